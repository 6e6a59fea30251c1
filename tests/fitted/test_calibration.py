"""`--calibrate`, on recorded curves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prm_judge
from prm_judge_calibration import crossfit
from tests.support import prmjudge, records, warning_codes, write_jsonl


def rows(task, success, failure, labelled=12):
    """A judge whose curves end near these two levels. Every other rollout is a success."""
    noise = np.random.default_rng(0).normal(0, 0.02, 20)
    return [
        {
            "case_id": f"{task}{n}",
            "task": task,
            "trial": n // 2,
            "progress": np.linspace(0, (failure, success)[n % 2] + noise[n], 10).tolist(),
            "label": ("failure", "success")[n % 2] if n < labelled else None,
        }
        for n in range(20)
    ]


def run(folder, cases, **options):
    folder.mkdir(exist_ok=True)
    source = write_jsonl(folder / "cases.jsonl", cases)
    return prm_judge.run(source, prm="recorded", run_root=folder / "run", **options)


@pytest.mark.slow
def test_each_task_gets_its_own_threshold_and_the_traces_stay_raw(tmp_path):
    root = run(tmp_path, rows("low", 0.5, 0.2) + rows("high", 0.9, 0.6)).root
    raw = [record["trace"] for record in records(root).values()]
    prmjudge("report", "--run-root", root, "--calibrate")
    calibrated = prm_judge.open_run(root)
    assert [result.outcome.judge_success for result in calibrated.results] == [False, True] * 20
    assert calibrated.config["success_source"] == "judge"
    assert [record["trace"] for record in records(root).values()] == raw
    assert all(0 < record["calibrated_probability"] < 1 for record in records(root).values())
    prmjudge("report", "--run-root", root, "--no-calibrate")
    assert not any(result.outcome.judge_success for result in prm_judge.open_run(root).results)
    assert not any("calibrated_probability" in record for record in records(root).values())


def test_a_label_never_reaches_its_own_trial(tmp_path):
    cases = rows("a", 0.5, 0.2)
    edited = [cases[0] | {"label": "success"}, *cases[1:]]
    before, after = (
        [r.trace.success_probs[-1] for r in run(tmp_path / name, c, calibrate=True).results]
        for name, c in (("before", cases), ("after", edited))
    )
    assert after[:2] == before[:2]
    assert after[2:] != pytest.approx(before[2:], abs=0.01)


def test_a_task_with_too_few_labels_keeps_its_verdicts(tmp_path):
    done = run(
        tmp_path,
        rows("a", 0.5, 0.2) + rows("b", 1.4, 0.2, labelled=3),
        calibrate=True,
        success_threshold=0.99,
    )
    assert [result.outcome.judge_success for result in done.results] == [False, True] * 20
    assert "not_calibrated" in warning_codes(done)
    assert done.results[-1].trace.success_probs is None


@given(st.lists(st.tuples(st.sets(st.integers(0, 60), max_size=2), st.booleans()), min_size=1))
def test_folds_keep_marks_together_and_leave_both_outcomes(items):
    groups = crossfit.linked([marks for marks, _ in items])
    outcomes = np.array([outcome for _, outcome in items])
    folds = crossfit.folds(groups, outcomes)
    for mark in range(61):
        assert len({f for f, (marks, _) in zip(folds, items, strict=True) if mark in marks}) <= 1
    if crossfit.has_enough(groups, outcomes):
        assert all(set(outcomes[folds != fold]) == {True, False} for fold in folds)
