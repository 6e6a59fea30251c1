"""What the random labels did for each policy."""

from collections.abc import Sequence

import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.means import Sample, mean
from prm_judge_metrics_stats._questions.policies import Policy
from prm_judge_metrics_stats._questions.standings import Benchmark


def corrected_rates(benchmarks: Sequence[Benchmark]) -> list[Row]:
    """Empty unless some policy has random labels."""
    if not any(p.is_random.any() for benchmark in benchmarks for p in benchmark.policies.values()):
        return []
    return [
        {"benchmark": benchmark.name, "model": policy.name, "score": _score(policy)}
        | {"rate": standing.success, "ci_low": standing.ci_low, "ci_high": standing.ci_high}
        | _figures(policy)
        for benchmark in benchmarks
        for standing in benchmark.standings
        for policy in benchmark.measured["success"].policies
        if policy.name == standing.model
        and standing.success is not None
        and (policy.is_random.any() or not policy.unlabelled)
    ]


def _score(policy: Policy) -> str:
    calls = (rollout.outcome.call for rollout in policy.rollouts)
    return "success_probability" if any(c and c.is_probability for c in calls) else "raw peak"


def _figures(policy: Policy) -> Row:
    drawn = np.where(policy.is_random | (not policy.unlabelled), policy.labels, np.nan)
    by_labels, by_judge = (
        mean(Sample(policy.design, values, np.zeros((1, 1), bool)), equal_tasks=True).ends()
        for values in (drawn, policy.calls)
    )
    return {
        "judge_rate": by_judge[0],
        "label_rate": by_labels[0],
        "label_interval": by_labels[1:],
        "labelled": int((~np.isnan(drawn)).sum()),
        "num_cases": len(policy.rollouts),
    }
