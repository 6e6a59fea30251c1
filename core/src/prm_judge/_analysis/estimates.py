"""Stage 5: per-task and per-policy figures, over the cases where each metric is defined."""

import statistics
from collections.abc import Callable, Sequence
from typing import Literal

import attrs

from prm_judge._base.options import option
from prm_judge.grouping import grouped
from prm_judge.outcomes import source_of
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Metric, OutcomeFigure, Row, Run

ROW_KEYS = (
    *("benchmark", "model", "task", "num_tasks", "num_cases", "num_errors", "counts"),
    *("intervals", "rank_range", "letters"),
)
"""What a row holds beside its metrics, so no metric may have one of these names."""
_Values = dict[str, list[float]]


@attrs.frozen(kw_only=True)
class AggregateOptions:
    task_weighting: Literal["episodes", "tasks"] = option(
        "episodes",
        "Whether the metrics weigh rollouts (episodes) or tasks equally. Success always weighs "
        "tasks equally.",
    )


def with_estimates(run: Run) -> Run:
    policies = grouped(run.results, lambda result: (result.case.benchmark, result.case.model))
    outcomes, groups, leaderboard, medians, metrics = [], [], [], [], run.metrics
    for _, everything in sorted(policies.items()):
        tasks = grouped(everything, lambda result: result.case.task_name)
        outcomes.append(_success(list(tasks.values()), None))
        strata = []
        for task, results in sorted(tasks.items()):
            outcomes.append(_success([results], task))
            strata.append(_defined_values(results, metrics))
            groups.append(_row(results, strata[-1:], metrics, task=task))
        if not run.equal_tasks:
            strata = [{m.name: [v for task in strata for v in task[m.name]] for m in metrics}]
        leaderboard.append(_row(everything, strata, metrics))
        medians.append(_row(everything, strata, metrics, statistics.median))
    run = attrs.evolve(
        run, outcomes=outcomes, groups=groups, leaderboard=leaderboard, medians=medians
    )
    notes = Notes(config={"task_weighting": "tasks" if run.equal_tasks else "episodes"})
    return notes.added_to(run)


def _success(strata: list[list[CaseResult]], task: str | None) -> OutcomeFigure:
    """The share of successes within each stratum, then across strata."""
    outcomes = [result.outcome for stratum in strata for result in stratum]
    known = [[s for result in stratum if (s := result.success) is not None] for stratum in strata]
    rates = [statistics.fmean(stratum) for stratum in known if stratum]
    return OutcomeFigure(
        benchmark=strata[0][0].case.benchmark,
        model=strata[0][0].case.model,
        task=task,
        value=statistics.fmean(rates) if rates else None,
        source=source_of(outcomes),
        rollouts=len(outcomes),
        labelled=sum(outcome.label is not None for outcome in outcomes),
        known=sum(map(len, known)),
        successes=sum(map(sum, known)),
    )


def _defined_values(rollouts: list[CaseResult], metrics: Sequence[Metric]) -> _Values:
    return {
        metric.name: [v for r in rollouts if (v := r.metrics.get(metric.name)) is not None]
        for metric in metrics
    }


def _row(
    rollouts: list[CaseResult],
    strata: list[_Values],
    metrics: Sequence[Metric],
    centre: Callable[[list[float]], float] = statistics.fmean,
    task: str | None = None,
) -> Row:
    """Each metric's centre within each stratum, then across strata. A rate stays a rate."""
    values, counts = {}, {}
    for metric in metrics:
        average = statistics.fmean if metric.unit == "rate" else centre
        filled = [stratum[metric.name] for stratum in strata if stratum[metric.name]]
        values[metric.name] = average([*map(average, filled)]) if filled else None
        counts[metric.name] = sum(map(len, filled))
    scored = [rollout.case for rollout in rollouts if rollout.error is None]
    row: Row = {"benchmark": rollouts[0].case.benchmark, "model": rollouts[0].case.model}
    if task is None:
        row["num_tasks"] = len({case.task_name for case in scored})
    else:
        row["task"] = task
    sizes = {"num_cases": len(scored), "num_errors": len(rollouts) - len(scored), "counts": counts}
    return row | sizes | values
