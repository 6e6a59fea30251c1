"""Per-task and per-policy figures, over the cases where each metric is defined."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal

import attrs

from prm_judge._options import option
from prm_judge.results import CaseResult, Metric, Row, Run

_Values = dict[str, list[float]]


@attrs.frozen(kw_only=True)
class AggregateOptions:
    task_weighting: Literal["episodes", "tasks"] = option(
        "episodes", "Weight every episode equally, or average within tasks first."
    )


def aggregate(run: Run, options: AggregateOptions) -> None:
    policies: dict[tuple[str, str], dict[str, list[CaseResult]]] = defaultdict(dict)
    for result in run.results:
        case = result.case
        policies[case.benchmark, case.model].setdefault(case.task_name, []).append(result)
    for (benchmark, model), tasks in sorted(policies.items()):
        names = {"benchmark": benchmark, "model": model}
        by_task = []
        for task, results in sorted(tasks.items()):
            values = _defined_values(results, run.metrics)
            by_task.append(values)
            run.groups.append(
                {**names, "task": task, **_sizes(results)} | _figures([values], run.metrics)
            )
        everything = [result for results in tasks.values() for result in results]
        scored_tasks = {result.case.task_name for result in everything if result.error is None}
        policy = {**names, "num_tasks": len(scored_tasks), **_sizes(everything)}
        if options.task_weighting == "episodes":
            by_task = [_defined_values(everything, run.metrics)]
        run.leaderboard.append(policy | _figures(by_task, run.metrics))
        run.medians.append(policy | _figures(by_task, run.metrics, statistics.median))
    run.config["task_weighting"] = options.task_weighting


def _sizes(results: list[CaseResult]) -> Row:
    errors = sum(result.error is not None for result in results)
    return {"num_cases": len(results) - errors, "num_errors": errors}


def _defined_values(results: list[CaseResult], metrics: Sequence[Metric]) -> _Values:
    return {
        metric.name: [v for r in results if (v := r.metrics.get(metric.name)) is not None]
        for metric in metrics
    }


def _figures(
    strata: list[_Values],
    metrics: Sequence[Metric],
    centre: Callable[[list[float]], float] = statistics.fmean,
) -> Row:
    """Each metric's centre within each stratum, then across strata. A rate stays a rate."""
    row: Row = {}
    counts = {}
    for metric in metrics:
        average = statistics.fmean if metric.unit == "rate" else centre
        filled = [values[metric.name] for values in strata if values[metric.name]]
        row[metric.name] = average([average(values) for values in filled]) if filled else None
        counts[metric.name] = sum(map(len, filled))
    return {**row, "counts": counts}
