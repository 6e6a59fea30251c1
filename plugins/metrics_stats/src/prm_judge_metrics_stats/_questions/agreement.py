"""Whether policies rank alike under two conditions, such as simulation and the robot."""

from collections.abc import Iterator, Mapping

import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.ranks import correlation, kendall, rank_violation
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.orders import by_name
from prm_judge_metrics_stats._questions.policies import Policy, weakest

_LEAST_POLICIES = 4
_REAL = ("real", "robot", "real robot", "real world", "real_world", "hardware")


def rank_agreement(
    policies: Mapping[str, Mapping[Value, Policy]], baseline: Value | None, measure: str
) -> Iterator[Row]:
    """For each value but the baseline, on the tasks that every policy ran under both."""
    for value in by_name({value for own in policies.values() for value in own} - {baseline}):
        pairs = {
            model: (own[baseline], own[value])
            for model, own in policies.items()
            if baseline is not None and baseline in own and value in own
            if own[baseline].has_figure(measure) and own[value].has_figure(measure)
        }
        if len(pairs) < _LEAST_POLICIES:
            continue
        tasks = np.all([side.design.has_task for pair in pairs.values() for side in pair], axis=0)
        if not tasks.any():
            continue
        found = {m: [side.estimate(measure, tasks) for side in pair] for m, pair in pairs.items()}
        first, second = np.array(
            [[one.interval.value[0] for one in own] for own in found.values()]
        ).T
        if np.isnan(first + second).any():
            continue
        # A violation weighs as much as the true gap, and the truth is the robot's.
        sides = (second, first) if str(value).lower() in _REAL else (first, second)
        yield {
            "value": value,
            "baseline": baseline,
            "policies": len(pairs),
            "kendall_tau": kendall(first.tolist(), second.tolist()),
            "pearson": correlation(first, second),
            "mmrv": rank_violation(sides[0].tolist(), sides[1].tolist()),
            "points": [
                {"model": model, "x": x.interval.ends(), "y": y.interval.ends()}
                | {"source": weakest([x.source, y.source])}
                | {"cases": [rollout.key for side in pairs[model] for rollout in side.rollouts]}
                for model, (x, y) in found.items()
            ],
        }
