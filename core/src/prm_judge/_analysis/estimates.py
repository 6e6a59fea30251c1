"""Stage 5: per-task and per-policy figures, over the cases where each metric is defined."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

import attrs

from prm_judge._base.options import option
from prm_judge.records import Estimates, Figures, Notes, Rollout, Study
from prm_judge.results import Metric

_Values = dict[str, list[float]]


@attrs.frozen(kw_only=True)
class AggregateOptions:
    task_weighting: Literal["episodes", "tasks"] = option(
        "episodes", "Weight every episode equally, or average within tasks first."
    )


def with_estimates(study: Study) -> Study:
    policies: dict[tuple[str, str], dict[str, list[Rollout]]] = defaultdict(dict)
    for rollout in study.rollouts:
        case = rollout.case
        policies[case.benchmark, case.model].setdefault(case.task_name, []).append(rollout)
    groups, leaderboard, medians, metrics = [], [], [], study.metrics
    for _, tasks in sorted(policies.items()):
        strata = []
        for task, rollouts in sorted(tasks.items()):
            strata.append(_defined_values(rollouts, metrics))
            groups.append(_figures(rollouts, strata[-1:], metrics, task=task))
        everything = [rollout for rollouts in tasks.values() for rollout in rollouts]
        if not study.equal_tasks:
            strata = [{m.name: [v for task in strata for v in task[m.name]] for m in metrics}]
        leaderboard.append(_figures(everything, strata, metrics))
        medians.append(_figures(everything, strata, metrics, statistics.median))
    notes = Notes(config={"task_weighting": "tasks" if study.equal_tasks else "episodes"})
    return study._with(notes, estimates=Estimates(groups, leaderboard, medians))


def _defined_values(rollouts: list[Rollout], metrics: Sequence[Metric]) -> _Values:
    return {
        metric.name: [v for r in rollouts if (v := r.metrics.get(metric.name)) is not None]
        for metric in metrics
    }


def _figures(
    rollouts: list[Rollout],
    strata: list[_Values],
    metrics: Sequence[Metric],
    centre: Callable[[list[float]], float] = statistics.fmean,
    task: str | None = None,
) -> Figures:
    """Each metric's centre within each stratum, then across strata. A rate stays a rate."""
    values, counts = {}, {}
    for metric in metrics:
        average = statistics.fmean if metric.unit == "rate" else centre
        filled = [stratum[metric.name] for stratum in strata if stratum[metric.name]]
        values[metric.name] = average([*map(average, filled)]) if filled else None
        counts[metric.name] = sum(map(len, filled))
    scored = [rollout.case for rollout in rollouts if rollout.error is None]
    return Figures(
        benchmark=rollouts[0].case.benchmark,
        model=rollouts[0].case.model,
        task=task,
        num_tasks=len({case.task_name for case in scored}) if task is None else None,
        num_cases=len(scored),
        num_errors=len(rollouts) - len(scored),
        values=values,
        counts=counts,
    )
