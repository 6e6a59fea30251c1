"""What the random labels did for each policy."""

from collections.abc import Sequence

import numpy as np

from prm_judge.outcomes import SuccessRule
from prm_judge.results import Row
from prm_judge_metrics_stats._methods.corrected import corrected_rate
from prm_judge_metrics_stats._methods.means import Sample, mean
from prm_judge_metrics_stats._questions.policies import Policy
from prm_judge_metrics_stats._questions.standings import Benchmark


def corrected_rates(benchmarks: Sequence[Benchmark], rule: SuccessRule) -> list[Row]:
    """Empty unless some policy has random labels."""
    policies = [(b.name, b.policies[s.model]) for b in benchmarks for s in b.standings]
    if not any(policy.is_random.any() for _, policy in policies):
        return []
    score = {"judge": "success_probability", "raw": "raw peak"}.get(rule.source, "MP")
    return [
        {"benchmark": benchmark, "model": policy.name, **_figures(policy), "score": score}
        for benchmark, policy in policies
        if policy.is_random.any() or not policy.unlabelled
    ]


def _figures(policy: Policy) -> Row:
    equal_tasks = policy.equal_tasks
    is_whole = not policy.unlabelled
    found = policy.success() if is_whole else corrected_rate(policy.scores, equal_tasks=equal_tasks)
    drawn = np.where(policy.is_random | is_whole, policy.labels, np.nan)
    by_labels, by_judge = (
        mean(Sample(policy.design, values, np.zeros((1, 1), bool)), equal_tasks=equal_tasks).ends()
        for values in (drawn, policy.calls)
    )
    return dict(zip(("rate", "ci_low", "ci_high"), found.ends(), strict=True)) | {
        "judge_rate": by_judge[0],
        "label_rate": by_labels[0],
        "label_interval": by_labels[1:],
        "labelled": int((~np.isnan(drawn)).sum()),
        "num_cases": len(policy.rollouts),
    }
