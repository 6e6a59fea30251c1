"""Quick, seeded versions of benchmarks/coverage.py."""

import numpy as np
import pytest

from benchmarks import coverage
from tests.stats.runs import judged, policy

DESIGNS = [[5], [5] * 3, [10] * 3, [50], [1] * 10]
RUNS = 2000
each_outcome = pytest.mark.parametrize("outcome", coverage.OUTCOMES, ids=lambda o: o.name)
both_ways = pytest.mark.parametrize("paired", [False, True])


@each_outcome
def test_leaderboard_intervals_cover(outcome):
    assert min(coverage.mean_coverage(outcome, sizes, RUNS) for sizes in DESIGNS) >= 0.93
    assert coverage.mean_coverage(outcome, [5, 5, 20], RUNS, equal_tasks=True) >= 0.93
    assert coverage.mean_coverage(outcome, [50] * 10, RUNS) <= 0.98


@pytest.mark.parametrize("equal_tasks", [False, True])
def test_median_intervals_cover(equal_tasks):
    outcome = coverage.OUTCOMES[3]
    assert coverage.median_coverage(outcome, [10] * 3, 500, equal_tasks=equal_tasks) >= 0.93


@each_outcome
@both_ways
def test_differences_cover_and_equal_policies_rarely_yield_a_winner(outcome, paired):
    for sizes in DESIGNS:
        assert coverage.difference_coverage(outcome, sizes, RUNS, paired=paired) >= 0.93
        assert coverage.false_winners(outcome, sizes, RUNS, paired=paired) <= 0.06


@both_ways
def test_a_real_lead_is_found(paired):
    assert coverage.power(coverage.OUTCOMES[0], [50] * 3, RUNS, paired=paired) > 0.85


def test_the_corrected_rate_covers_where_the_judge_does_not():
    found = coverage.correction(0.5, 50, 1000)
    assert found["corrected"] >= 0.93 and found["judge"] < 0.1 and found["width"] < 0.8


def test_whole_runs_of_equal_policies_agree_with_the_simulations(tmp_path):
    rng = np.random.default_rng(0)
    cases = [
        rollout
        for benchmark in range(60)
        for model in "abcde"
        for rollout in policy(model, rng.uniform(0.1, 0.9, 5), benchmark=f"b{benchmark}")
    ]
    run = judged(tmp_path, cases, compare_metrics="MP")
    rows = run.summary["comparisons"]
    assert np.mean([r["ci_low"] <= 0 <= r["ci_high"] for r in rows]) >= 0.93
    assert len({row["benchmark"] for row in rows if row["p_adjusted"] < 0.05}) <= 0.06 * 60
    ends = np.array([row["intervals"]["MP"] for row in run.leaderboard])
    assert ((ends[:, 0] <= 0.5) & (ends[:, 1] >= 0.5)).mean() >= 0.93
