"""By default a task has one step, in seconds, which gives its shortest video enough points."""

import numpy as np
import pytest

import prm_judge
from tests.stats.runs import QUIET
from tests.support import encode_video, numbered_frames, warning_codes


@pytest.fixture
def judge(tmp_path, server):
    def judge(videos, root="run", **options):
        rows = []
        for model, (count, fps) in videos.items():
            if not (path := tmp_path / f"{model}.mp4").exists():
                encode_video(path, numbered_frames(range(count)), fps)
            rows.append({"case_id": "c", "model": model, "task": "lift", "video": path})
        options |= {"dopamine_url": server.url, "dopamine_prompt": "builtin", "plugins": QUIET}
        run = prm_judge.run(rows, run_root=tmp_path / root, check_recordings=False, **options)
        assert "sampling_rates_differ" not in warning_codes(run)
        return {r.case.model: np.diff(r.trace.timestamps)[0].round(3) for r in run.results}

    return judge


@pytest.mark.slow
def test_policies_share_a_step_and_a_stored_run_keeps_it(judge):
    videos = {"quick": (160, 30), "slow": (200, 10)}
    assert judge(videos) == {"quick": 0.6, "slow": 0.6}
    assert judge(videos | {"quicker": (40, 30)}) == {"quick": 0.6, "slow": 0.6, "quicker": 0.6}
    assert judge(videos, "shard", num_shards=2, shard_index=1) == {"slow": 0.6}


@pytest.mark.slow
def test_long_videos_and_a_run_made_with_it_keep_the_interval_72(judge):
    assert judge({"long": (700, 30)}, "long") == {"long": 2.4}
    assert (
        judge({"quick": (160, 30)}, frame_interval=72)
        == judge({"quick": (160, 30)})
        == {"quick": 2.4}
    )
