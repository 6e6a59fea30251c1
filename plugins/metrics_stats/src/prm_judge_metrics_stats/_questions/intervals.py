"""Give each figure of the groups, the leaderboard and the medians its interval."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from prm_judge.results import Metric, Row, Run
from prm_judge_metrics_stats._methods.design import Design
from prm_judge_metrics_stats._methods.means import stratified
from prm_judge_metrics_stats._methods.medians import median_ends
from prm_judge_metrics_stats._methods.moments import Array, Index, Moments, Scales, totals
from prm_judge_metrics_stats._methods.padded import padded
from prm_judge_metrics_stats._methods.student import unbounded_means
from prm_judge_metrics_stats._questions.policies import matrix, trial_numbers


def with_intervals(run: Run) -> Run:
    scored = run.scored
    values = matrix(scored, run.metrics)
    scales = Scales.of(values, [metric.is_percent for metric in run.metrics])
    groups = {(g["benchmark"], g["model"], g["task"]): i for i, g in enumerate(run.groups)}
    policies = {(row["benchmark"], row["model"]): i for i, row in enumerate(run.leaderboard)}
    policy = np.array([policies[key[:2]] for key in groups], np.intp)
    cases = [rollout.case for rollout in scored]
    group = np.array([groups[c.benchmark, c.model, c.task_name] for c in cases], np.intp)
    design = Design.of(len(groups), group, trial_numbers(group.tolist(), cases, {}))
    units = design.units(values)
    tasks = design.by_task(units)
    rollouts = totals((~np.isnan(values)).astype(np.float64), group, len(groups))

    by_group = mean_ends(tasks, rollouts, np.arange(len(groups)), len(groups), scales)
    share = np.sign(rollouts) if run.equal_tasks else rollouts
    by_policy = mean_ends(tasks, share, policy, len(policies), scales)

    # Among the medians, a rate stays a rate and keeps its interval.
    by_median = by_policy.copy()
    columns = [i for i, metric in enumerate(run.metrics) if metric.unit != "rate"]
    for members in _split(np.arange(len(units)), policy[design.unit_task]):
        own = design.unit_task[members]
        strata = _split(members, own) if run.equal_tasks else [members]
        ordered = [np.sort(units[stratum], axis=0) for stratum in strata]  # NaN goes last
        sizes = [(~np.isnan(block)).sum(axis=0).tolist() for block in ordered]
        for i in columns:
            if samples := [b[: n[i], i] for b, n in zip(ordered, sizes, strict=True) if n[i]]:
                by_median[policy[own[0]], i] = median_ends(samples, bounded=scales.bounded[i])
    return attrs.evolve(
        run,
        groups=_with_ends(run.groups, run.metrics, by_group),
        leaderboard=_with_ends(run.leaderboard, run.metrics, by_policy),
        medians=_with_ends(run.medians, run.metrics, by_median),
    )


def mean_ends(tasks: Moments, share: Array, row: Index, rows: int, scales: Scales) -> Array:
    """By figure, metric and end. NaN marks an end that can't be had."""
    found = padded(*stratified(tasks, share, row, rows), 0, 1)
    if not scales.bounded.all():
        others = unbounded_means(tasks, share, row, rows, scales.never_negative)
        found = found.where(scales.bounded, others)
    return np.stack([found.low, found.high], axis=-1)


def _split(items: Index, keys: Index) -> list[Index]:
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(items) else []


def _with_ends(rows: Sequence[Row], metrics: Sequence[Metric], ends: Array) -> list[Row]:
    names = [metric.name for metric in metrics]
    return [
        row | {"intervals": {n: _interval(row[n], *e) for n, e in zip(names, own, strict=True)}}
        for row, own in zip(rows, ends.tolist(), strict=True)
    ]


def _interval(value: float | None, low: float, high: float) -> list[float] | None:
    """The figure counts each repeat of a trial and the interval only one, so it is taken in."""
    if value is None or not math.isfinite(low + high):
        return None
    return [min(low, value), max(high, value)]
