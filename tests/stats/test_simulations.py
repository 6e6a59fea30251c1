"""Quick, seeded versions of benchmarks/coverage.py."""

import numpy as np
import pytest

from benchmarks import coverage, stages
from tests.stats.runs import judged, policy
from tests.support import outside_data


@pytest.mark.slow
@pytest.mark.parametrize("simulate", coverage.SIMULATIONS, ids=lambda simulate: simulate.__name__)
def test_the_targets_are_met(simulate):
    runs = {coverage.power: coverage.RUNS, coverage.votes: 600, coverage.cross_fitted: 1000}.get(
        simulate, 2000
    )
    rows = list(simulate(np.random.default_rng(0), runs))
    assert rows and [row for row in rows if not row.is_met] == []


@pytest.mark.slow
@pytest.mark.parametrize("simulate", stages.SIMULATIONS, ids=lambda simulate: simulate.__name__)
def test_the_targets_of_credit_and_time_are_met(simulate):
    rows = list(simulate(np.random.default_rng(0), stages.RUNS))
    assert rows and [row for row in rows if not row.is_met] == []


@pytest.mark.slow
def test_thirty_labels_a_policy_overrule_a_fooled_judge():
    rows = coverage.metaworld(outside_data("data/metaworld/embedding_curves.jsonl"), draws=100)
    assert [row.is_met for row in rows] == [True] * 3


@pytest.mark.slow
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
