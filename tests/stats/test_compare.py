import json
import shutil

import pytest

import prm_judge
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.stats.runs import QUIET, case, judged, policy
from tests.support import AWKWARD_VIDEOS, outside_data, prmjudge, write_jsonl


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.slow
def test_curves_rankings_settings_and_cases_are_set_side_by_side(tmp_path):
    first = policy("a", [0.9, 0.8]) + policy("b", [0.5, 0.6]) + policy("c", [1])
    second = policy("a", [0.1, 0.8]) + policy("b", [0.5, 0.7])
    a = judged(tmp_path / "a", first).root
    b = judged(tmp_path / "b", second, success_threshold=0.65).root
    before = contents(tmp_path)
    found = prm_judge.compare(a, b)
    assert found["cases_compared"] == 4 and len(found["run_a"]["only_here"]) == 1
    assert found["settings"] == [{"name": "success_threshold", "a": 0.99, "b": 0.65}]
    assert [c["case_id"] for c in found["largest_differences"][:2]] == ["a-stack-0", "b-stack-1"]
    assert (found["verdicts"]["agree"], found["verdicts"]["compared"]) == (2, 4)
    [ranking] = [row for row in found["rankings"] if row["metric"] == "MP"]
    assert (ranking["alike"], ranking["kendall_tau"]) == (False, -1)
    assert json.loads(prmjudge("compare", a, b, "--json").stdout) == found
    shown = prmjudge("compare", a, b, "--top", "1").stdout
    assert "success_threshold: 0.99 in A, 0.65 in B" in shown
    assert "A: a > b" in shown and "B: b > a" in shown and "only in A: 1 rollout" in shown
    assert "a-stack-0" in shown and "b-stack-1" not in shown
    assert contents(tmp_path) == before


class Sampling(BasePRMAdapter):
    """Reads the same straight line at different frames."""

    def __init__(self, weights, frames):
        self.weights, self.frames = weights, frames

    def fingerprint(self):
        return {"weights": self.weights}

    def predict(self, case, output_dir):
        return ProgressTrace(case.case_id, [f / 20 for f in self.frames], frame_indices=self.frames)


def test_another_checkpoint_and_other_frames_are_named_and_lined_up(tmp_path):
    row = {"case_id": "x", "task": "stack", "video": str(AWKWARD_VIDEOS / "plain.mp4")}
    manifest = write_jsonl(tmp_path / "cases.jsonl", [row])
    for name, frames in (("early", [0, 1, 2, 3, 16]), ("late", [4, 8, 12, 16, 18, 20])):
        options = {"smoothing": "none", "outlier_method": "none", "plugins": QUIET}
        prm_judge.run(manifest, prm=Sampling(name, frames), run_root=tmp_path / name, **options)
    found = prm_judge.compare(tmp_path / "early", tmp_path / "late")
    assert {"name": "fingerprint weights", "a": "early", "b": "late"} in found["settings"]
    assert found["curves"]["sampled_differently"] == 1
    assert found["curves"]["mean_difference"] == pytest.approx(0)


def test_a_run_of_1_5_can_be_compared(tmp_path):
    old = outside_data("data/rollouts/run_1.5")
    manifest = outside_data("data/rollouts/cases.jsonl")
    ours = prm_judge.run(manifest, prm="recorded", run_root=tmp_path / "ours", plugins=QUIET)
    found = prm_judge.compare(old, ours.root)
    assert (found["cases_compared"], found["settings"]) == (16, [])
    assert found["curves"]["mean_difference"] == pytest.approx(0)
    other = shutil.copytree(old, tmp_path / "other", copy_function=shutil.copyfile)
    params = json.loads((old / "run_params.json").read_text()) | {"frame_interval": 10}
    (other / "run_params.json").write_text(json.dumps(params))
    assert prm_judge.compare(old, other)["settings"] == [
        {"name": "frame_interval", "a": 72, "b": 10}
    ]


def test_a_failed_case_is_left_out_and_named(tmp_path):
    a = judged(tmp_path / "a", policy("a", [0, 0.5]))
    b = judged(tmp_path / "b", [case("a", 0, 0), case("a", 1, 1) | {"progress": [0, "x"]}])
    found = prm_judge.compare(a.root, b.root)
    assert (found["cases_compared"], found["run_b"]["failed"]) == (1, [b.failed[0].key])
    assert found["curves"]["median_correlation"] is None


@pytest.mark.slow
def test_runs_of_different_cases_are_refused(tmp_path):
    a, b = (judged(tmp_path / model, policy(model, [1])).root for model in "ab")
    assert "no rollout in common" in prmjudge("compare", a, b, status=2).stderr
    assert "not a run folder" in prmjudge("compare", a, tmp_path, status=2).stderr
