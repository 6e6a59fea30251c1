from pathlib import Path

import numpy as np
import pytest

from tests.support import CORE_ONLY, encode_video, prmjudge, records, write_jsonl

ADAPTER = Path(__file__).with_name("old_adapter.py")


@pytest.fixture
def arguments(tmp_path):
    levels = np.linspace(0, 255, 21)
    encode_video(tmp_path / "a.mp4", np.ones((21, 32, 32, 3)) * levels[:, None, None, None])
    rows = [{"case_id": f"c{i}", "task": "brighten", "video": "a.mp4"} for i in range(3)]
    rows[2]["video"] = {"path": "a.mp4", "start_frame": 10, "end_frame": 16}
    (tmp_path / "model").mkdir()
    return [
        *("eval", "--manifest", write_jsonl(tmp_path / "cases.jsonl", rows)),
        *("--plugins", ADAPTER, CORE_ONLY, "--run-root", tmp_path / "run"),
        *("--model-path", tmp_path / "model", "--frame-interval", 5),
    ]


@pytest.mark.slow
def test_an_old_adapter_runs_unedited_on_several_workers(arguments, tmp_path):
    prmjudge(*arguments, "--workers", 2, "--prm", "its_name_in_cli_py", "--smoothing", "none")
    rows = records(tmp_path / "run")
    assert rows["c0"]["progress_processed"] == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.02)
    assert rows["c0"]["trace"]["metadata"]["run_root"] == str(tmp_path / "run")
    assert rows["c2"]["trace"]["metadata"]["frames"] == 6, "it sees only the episode's range"
    assert rows["c2"]["progress_processed"] == pytest.approx([0.5, 0.75], abs=0.02)
    assert 1 <= len(list((tmp_path / "model").iterdir())) <= 2, "only workers build it"


@pytest.mark.slow
def test_a_dry_run_does_not_build_it(arguments, tmp_path):
    assert "21 frames" in prmjudge(*arguments, "--dry-run").stdout
    assert not list((tmp_path / "model").iterdir())


def test_a_missing_goal_image_is_the_cases_error(arguments, tmp_path):
    row = {"case_id": "a", "task": "brighten", "video": "a.mp4", "goal_image": "gone.png"}
    write_jsonl(tmp_path / "cases.jsonl", [row])
    prmjudge(*arguments, status=1)
    assert "gone.png does not exist" in records(tmp_path / "run")["a"]["error"]
