import re

import numpy as np
import pytest
from scipy import stats

import prm_judge
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.stats.runs import case, judged, policy, table, warning
from tests.support import (
    AWKWARD_VIDEOS,
    outside_data,
    prmjudge,
    read_json,
    warning_codes,
    write_jsonl,
)

DISAGREES = "judge_disagrees_with_labels"


def labelled(successes, failures, model="a"):
    outcomes = [(v, "success") for v in successes] + [(v, "failure") for v in failures]
    return [case(model, i, float(v), label=label) for i, (v, label) in enumerate(outcomes)]


@pytest.mark.slow
def test_published_curves_open_with_the_missed_successes(tmp_path):
    manifest = outside_data("data/rollouts/cases.jsonl")
    shown = prmjudge(
        "run",
        "--manifest",
        manifest,
        "--prm",
        "recorded",
        "--run-root",
        tmp_path,
        "--success-threshold",
        0.99,
    )
    assert "the judge misses" in shown.stdout and "goes by the labels" in shown.stdout
    summary = read_json(tmp_path / "run_summary.json")
    assert DISAGREES in [warning["code"] for warning in summary["warnings"]]
    assert summary["audit"]["labelled"] == 16
    assert summary["audit"]["confusion"] == {"tp": 2, "fp": 0, "tn": 8, "fn": 6}


@pytest.mark.slow
def test_the_advised_threshold_ends_the_warning(tmp_path):
    run = judged(tmp_path, labelled(np.linspace(0.8, 0.95, 10), np.linspace(0.2, 0.6, 10)))
    best = run.summary["audit"]["best_threshold"]
    assert (best["threshold"], best["cross_validated_accuracy"]) == (0.7, 1)
    [advice] = re.findall(r"`prmjudge (.*)`", warning(run, DISAGREES).message)
    prmjudge(*advice.split())
    summary = read_json(run.root / "run_summary.json")
    assert (
        not summary["warnings"] and "The judge agrees with 20 of 20 labels." in summary["findings"]
    )


def test_a_threshold_fitted_to_noise_is_not_advised(tmp_path):
    rng = np.random.default_rng(0)
    run = judged(tmp_path, labelled(rng.uniform(0.1, 0.9, 15), rng.uniform(0.1, 0.9, 15)))
    best = run.summary["audit"]["best_threshold"]
    assert best["cross_validated_accuracy"] < best["accuracy"]
    assert "No threshold mends it" in warning(run, DISAGREES).message


def test_auroc_counts_ties_as_half(tmp_path):
    successes, failures = [0.9, 0.5, 0.5, 0.3], [0.5, 0.4, 0.2]
    auroc = judged(tmp_path, labelled(successes, failures)).summary["audit"]["auroc"]
    expected = pytest.approx(stats.mannwhitneyu(successes, failures).statistic / 12)
    assert auroc == {
        "MP": expected,
        "TAIL": expected,
        "last": expected,
        "success_probability": None,
    }


def test_the_judges_success_probability_is_audited(tmp_path):

    class Contrary(BasePRMAdapter):
        def predict(self, case, output_dir):
            chance = 0.1 if case.label == "success" else 0.9
            return ProgressTrace(case.case_id, [0, 0.5], success_probs=[0.5, chance])

    video = str(AWKWARD_VIDEOS / "plain.mp4")
    rows = [row | {"video": video} for row in labelled([1, 1], [1, 1])]
    manifest = write_jsonl(tmp_path / "cases.jsonl", rows)
    run = prm_judge.run(manifest, prm=Contrary(), run_root=tmp_path / "run", success_source="judge")
    assert run.summary["audit"]["auroc"]["success_probability"] == 0
    assert "misses 2 of 2 labelled successes and passes 2 of 2" in warning(run, DISAGREES).message


def test_labels_of_one_outcome_leave_auroc_and_threshold_undefined(tmp_path):
    run = judged(tmp_path, labelled([0.8, 0.9, 0.7], []))
    assert set(run.summary["audit"]["auroc"].values()) == {None}
    assert run.summary["audit"]["best_threshold"] is None
    assert "labels of both outcomes" in warning(run, DISAGREES).message


def test_labels_never_audit_themselves(tmp_path):
    run = judged(tmp_path, labelled([0.8, 0.9], [0.2, 1]), success_source="label")
    assert run.summary["audit"]["confusion"] == {"tp": 0, "fp": 1, "tn": 1, "fn": 2}
    assert "The verdict goes by the labels" in warning(run, DISAGREES).message


def test_a_disagreement_is_listed_with_its_case_and_the_labels_origin(tmp_path):
    odd = case("a", 99, 0.4, label="success", label_source="file name")
    run = judged(tmp_path, [*labelled([1] * 9, [0.3] * 9), odd])
    [row] = table(run, "audit_disagreements").rows
    assert (row["label"], row["verdict"], row["label_source"]) == (
        "success",
        "failure",
        "file name",
    )
    assert row["cases"] == run.summary["audit"]["disagreements"] == [run.results[-1].key]
    assert run.summary["audit"]["label_sources"] == {"manifest": 18, "file name": 1}
    assert DISAGREES not in warning_codes(run)


def test_a_reversed_ranking_is_reported(tmp_path):
    cases = labelled([0.9, 0.9, 0.9], [0.2], "a") + labelled([1], [1, 0.2, 0.2], "b")
    run = judged(tmp_path, cases)
    [ranking] = run.summary["audit"]["rankings"]
    assert (ranking["alike"], ranking["kendall_tau"], ranking["mmrv"]) == (False, -1, 0.5)
    assert any("rank the policies differently" in finding for finding in run.findings)


def test_a_task_scored_zero_throughout_is_put_down_to_the_judge(tmp_path):
    white = policy("a", [0] * 17, "white") + policy("b", [0] * 3, "white", label="success")
    idle = policy("a", [0, 0], "dark") + policy("b", [0.7], "dark") + policy("a", [0], "alone")
    flat = warning(judged(tmp_path, white + idle), "flat_task")
    assert len(flat.cases) == 20
    assert "flat on white (20 rollouts), despite 3 labelled successes" in flat.message


def test_oscillation_is_flagged_before_smoothing_and_without_labels(tmp_path):
    curves = [[0, 1, 0, 1, 0, 1], [0, 0.5, 0.9, 0.1, 0.6, 1], [0.4, 0.5] * 9]
    run = judged(tmp_path, [case("a", i, 1) | {"progress": c} for i, c in enumerate(curves)])
    assert warning(run, "oscillating_curves").cases == (run.results[0].key,)
    assert "audit" not in run.summary
