import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import prm_judge
from prm_judge_metrics_stats._methods.ranks import holm_factors, kendall, letters
from tests.stats.runs import case, comparison, judged, metric_plugin, policy, warning
from tests.support import prmjudge, read_json, warning_codes


def noisy(mean, size, seed, spread=0.08):
    return np.random.default_rng(seed).normal(mean, spread, size).clip(0.06, 0.98)


@pytest.mark.slow
def test_a_clear_lead_is_stored_and_said(tmp_path):
    a, b = noisy(0.5, 40, 0), noisy(0.7, 40, 1)
    judged(tmp_path, policy("a", a) + policy("b", b))
    shown = prmjudge("report", "--run-root", tmp_path / "run").stdout
    rows = {r["metric"]: r for r in read_json(tmp_path / "run/run_summary.json")["comparisons"]}
    assert list(rows) == ["SR", "MP", "TAIL"]
    row, welch = rows["MP"], stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert [row[k] for k in ("benchmark", "model_a", "model_b", "paired")] == [
        "manifest",
        "a",
        "b",
        False,
    ]
    assert row["difference"] == pytest.approx(a.mean() - b.mean())
    assert row["ci_low"] < welch.low < welch.high < row["ci_high"] < 0
    assert row["p_adjusted"] < 1e-4
    lead, low, high = (round(-100 * row[key]) for key in ("difference", "ci_high", "ci_low"))
    assert row["sentence"].startswith(f"b leads a by {lead} points ({low} to {high}).")
    assert "a against b is not resolved at this sample size" in rows["SR"]["sentence"]
    assert "No clear winner" in shown and "By the judge, b gets further in 9" in shown


def test_tasks_weigh_equally_and_unshared_ones_are_named(tmp_path):
    cases = policy("a", [0.9] * 30, "one") + policy("a", [0.2] * 2, "two") + policy("a", [1], "own")
    cases += policy("b", [0.5] * 3, "one") + policy("b", [0.4] * 9, "two")
    run = judged(tmp_path, cases)
    row = comparison(run, "MP")
    assert row["difference"] == pytest.approx((0.4 - 0.2) / 2)
    assert (row["num_tasks"], row["tasks_only_a"]) == (2, ["own"])
    assert "Left out: 1 unshared task" in row["sentence"]
    assert "b lacks own" in warning(run, "unequal_tasks").message


def test_policies_with_no_shared_task_or_benchmark_are_not_compared(tmp_path):
    cases = policy("a", [1] * 9, "one") + policy("b", [0.2] * 9, "two")
    run = judged(tmp_path, cases + policy("c", [0.5] * 9, "one", benchmark="other"))
    assert run.summary["comparisons"] == []
    assert "unequal_tasks" in warning_codes(run)


def test_shared_seeds_resolve_what_unpaired_rollouts_cannot(tmp_path):
    luck = np.random.default_rng(2).uniform(0.1, 0.85, 52)
    a, b = luck + noisy(0.5, 52, 3, 0.02) - 0.42, luck[:50]
    paired = judged(tmp_path / "1", policy("a", a, trials=True) + policy("b", b, trials=True)[::-1])
    row = comparison(paired, "MP")
    assert row["paired"] and row["leader"] == "a"
    assert row["difference"] == pytest.approx(a.mean() - b.mean())
    assert (row["unmatched_a"], row["unmatched_b"]) == (2, 0)
    unpaired = judged(tmp_path / "2", policy("a", a) + policy("b", b))
    assert comparison(unpaired, "MP")["leader"] is None


def test_trials_that_barely_overlap_all_count(tmp_path):
    cases = policy("a", [0.8] * 10, trials=True)
    cases += [case("b", i, 0.1 if i else 0.8, trial=9 + i) for i in range(10)]
    run = judged(tmp_path, cases)
    row = comparison(run, "MP")
    assert row["rollouts"] == 10 and row["difference"] == pytest.approx(0.63)


def test_repeats_of_a_trial_count_as_one_pair(tmp_path):
    cases = [case("a", i, level, trial=i // 3) for i, level in enumerate([0.2, 0.5, 0.8, 0.9])]
    row = comparison(judged(tmp_path, cases + policy("b", [0.4, 0.6], trials=True)), "MP")
    assert row["rollouts"] == 2 and row["difference"] == pytest.approx(0.2)


def test_three_identical_leads_resolve_nothing(tmp_path):
    row = comparison(judged(tmp_path, policy("a", [0.9] * 3) + policy("b", [0.2] * 3)), "MP")
    assert row["p_adjusted"] >= 0.1 - 1e-9 and row["ci_low"] <= 0


def test_failed_cases_are_stated(tmp_path):
    broken = case("b", 99, 1) | {"progress": [0, "x"]}
    run = judged(tmp_path, [*policy("a", [0.8] * 4), *policy("b", [0.5] * 4), broken])
    row = comparison(run, "MP")
    assert row["difference"] == pytest.approx(0.3) and row["failed_b"] == 1
    assert "1 failed rollout" in row["sentence"]
    assert "any outcome of the rollouts that were not judged" in run.verdicts[0].basis


def test_more_rollouts_are_planned_for_the_stated_gap(tmp_path):
    run = judged(tmp_path, policy("a", [1] * 7 + [0.3] * 3) + policy("b", [1] * 5 + [0.3] * 5))
    row = comparison(run, "SR")
    # The textbook size for a gap of 10 points near 60%, at 80% power, is 380 a side.
    assert 370 <= row["more_rollouts"] <= 440
    assert 90 <= comparison(prm_judge.open_run(run.root, margin=0.2), "SR")["more_rollouts"] <= 110


def test_rank_ranges_and_letters(tmp_path):
    levels = {"a": 0.8, "b": 0.79, "c": 0.5, "d": 0.2}
    run = judged(tmp_path, [c for m, v in levels.items() for c in policy(m, noisy(v, 20, 0))])
    assert [r["rank_range"]["MP"] for r in run.leaderboard] == [[1, 2], [1, 2], [3, 3], [4, 4]]
    assert [r["letters"]["MP"] for r in run.leaderboard] == ["a", "a", "b", "c"]


def test_any_metric_can_be_compared_and_lower_may_be_better(tmp_path):
    cases = [case(m, i, 1, seconds=s + i % 3) for m, s in (("a", 20), ("b", 10)) for i in range(9)]
    run = judged(tmp_path, cases, metric_plugin(tmp_path), compare_metrics="time, PLL")
    success, row = run.summary["comparisons"]
    assert (success["metric"], row["metric"]) == ("SR", "TIME")
    assert row["difference"] == pytest.approx(10)
    assert re.fullmatch(r"b leads a by 10 s \([\d.]+ to [\d.]+\)\.", row["sentence"])
    assert [r["rank_range"]["TIME"] for r in run.leaderboard] == [[2, 2], [1, 1]]
    assert "Did you mean PPL?" in warning(run, "unknown_compare_metric").message


def test_a_missing_tail_is_no_fault(tmp_path):
    run = judged(tmp_path, policy("a", [1, 0.5]) + policy("b", [1, 0.2]), ["no:metrics_arena"])
    assert [row["metric"] for row in run.summary["comparisons"]] == ["SR", "MP"]
    assert not run.warnings


def test_twenty_policies_give_few_findings_and_the_same_figures_each_time(tmp_path):
    cases = [c for i in range(20) for c in policy(f"p{i:02}", noisy(0.2 + i / 30, 12, i))]
    run = judged(tmp_path, cases)
    assert len(run.summary["comparisons"]) == 3 * 190
    assert len(run.findings) <= 8 and len(run.verdicts[0].sentence) < 240
    assert prm_judge.open_run(run.root).summary["comparisons"] == run.summary["comparisons"]


def test_too_many_policies_keep_their_intervals(tmp_path):
    run = judged(tmp_path, [case(f"p{i}", 0, 0.5) for i in range(101)])
    assert "at most 100" in warning(run, "too_many_policies").message
    assert run.summary["comparisons"] == [] and run.leaderboard[0]["intervals"]["MP"]


def test_holm():
    p = np.array([0.04, 0.01, 0.03, 0.5])
    assert p * holm_factors(p) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@given(st.sets(st.sampled_from(list(itertools.combinations(range(7), 2)))))
def test_policies_share_a_letter_exactly_when_unresolved(resolved):
    groups = letters(7, resolved)
    assert all(groups) and groups[0].startswith("a")
    for i, j in itertools.combinations(range(7), 2):
        assert set(groups[i]).isdisjoint(groups[j]) == ((i, j) in resolved)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=9))
def test_kendall_matches_scipy(pairs):
    first, second = zip(*pairs, strict=True)
    expected = stats.kendalltau(first, second).statistic
    assert kendall(first, second) == (None if np.isnan(expected) else pytest.approx(expected))
