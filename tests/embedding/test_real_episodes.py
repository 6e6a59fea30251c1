import numpy as np
import pytest

import prm_judge
from prm_judge import frames
from tests.embedding import truth
from tests.support import encode_video, outside_data, prmjudge, write_jsonl

pytestmark = pytest.mark.slow


def test_follows_both_real_episodes(tmp_path):
    manifest = outside_data("data/table/cases.jsonl")
    prmjudge("run", "--manifest", manifest, "--prm", "embedding", "--run-root", tmp_path / "run")
    first, second = prm_judge.open_run(tmp_path / "run").results
    for trace in (first.trace, second.trace):
        pearson, error = truth.agreement(trace, truth.real_progress)
        assert pearson >= 0.88 and error <= 0.10
        assert trace.progress[0] <= 0.1 and trace.progress[-1] >= 0.9
        assert 24 <= len(trace.progress) <= 49
        assert not trace.warnings


def test_half_a_video_ends_near_half_and_a_reversed_one_falls(tmp_path):
    case = truth.real_cases()["episode_001"]
    count = frames.probe(case["video"]).frame_count
    reverse = frames.read_frames(case["video"], np.linspace(count - 1, 0, 12).astype(int).tolist())
    half = {"path": case["video"], "end_frame": count // 2}
    rows = [
        case | {"case_id": "half", "video": half},
        case | {"case_id": "backwards", "video": str(encode_video(tmp_path / "b.mp4", reverse))},
    ]
    manifest = write_jsonl(tmp_path / "cases.jsonl", rows)
    run = prm_judge.run(manifest, prm="embedding", run_root=tmp_path / "run")
    curves = {result.case.case_id: result.trace.progress for result in run.results}
    assert abs(curves["half"][-1] - 0.5) <= 0.1
    assert curves["backwards"][0] >= 0.9 and curves["backwards"][-1] <= 0.1
    assert np.corrcoef(curves["backwards"], np.arange(12))[0, 1] <= -0.88
