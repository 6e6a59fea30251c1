"""Give each figure of the groups, the leaderboard and the medians its interval."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence

import attrs
import numpy as np
from scipy import special

from prm_judge.records import Estimates, Figures, Study
from prm_judge_metrics_stats._design import Design
from prm_judge_metrics_stats._means import stratified
from prm_judge_metrics_stats._moments import ALPHA, Array, Index, Moments, Scales, matrix, totals
from prm_judge_metrics_stats._padded import padded
from prm_judge_metrics_stats._policies import trial_numbers
from prm_judge_metrics_stats._student import unbounded_means


def with_intervals(study: Study) -> Estimates:
    old, scored = study.estimates, study.scored
    values = matrix(scored, study.metrics)
    scales = Scales.of(values, study.metrics)
    groups = {(g.benchmark, g.model, g.task): i for i, g in enumerate(old.groups)}
    policies = {(row.benchmark, row.model): i for i, row in enumerate(old.leaderboard)}
    policy = np.array([policies[key[:2]] for key in groups], np.intp)
    cases = [rollout.case for rollout in scored]
    group = np.array([groups[c.benchmark, c.model, c.task_name] for c in cases], np.intp)
    design = Design.of(len(groups), group, trial_numbers(group.tolist(), cases, {}))
    units = design.units(values)
    tasks = design.by_task(units)
    rollouts = totals((~np.isnan(values)).astype(np.float64), group, len(groups))

    by_group = mean_ends(tasks, rollouts, np.arange(len(groups)), len(groups), scales)
    share = np.sign(rollouts) if study.equal_tasks else rollouts
    by_policy = mean_ends(tasks, share, policy, len(policies), scales)

    # Among the medians, a rate stays a rate and keeps its interval.
    by_median = by_policy.copy()
    columns = [i for i, metric in enumerate(study.metrics) if metric.unit != "rate"]
    for members in _split(np.arange(len(units)), policy[design.unit_task]):
        own = design.unit_task[members]
        strata = _split(members, own) if study.equal_tasks else [members]
        ordered = [np.sort(units[stratum], axis=0) for stratum in strata]  # NaN goes last
        sizes = [(~np.isnan(block)).sum(axis=0).tolist() for block in ordered]
        for i in columns:
            if samples := [b[: n[i], i] for b, n in zip(ordered, sizes, strict=True) if n[i]]:
                by_median[policy[own[0]], i] = median_ends(samples, bounded=scales.bounded[i])
    return Estimates(
        _with_ends(old.groups, by_group),
        _with_ends(old.leaderboard, by_policy),
        _with_ends(old.medians, by_median),
    )


def mean_ends(tasks: Moments, share: Array, row: Index, rows: int, scales: Scales) -> Array:
    """By figure, metric and end. NaN marks an end that can't be had."""
    found = padded(*stratified(tasks, share, row, rows), 0, 1)
    if not scales.bounded.all():
        others = unbounded_means(tasks, share, row, rows, scales.never_negative)
        found = found.where(scales.bounded, others)
    return np.stack([found.low, found.high], axis=-1)


def median_ends(tasks: list[Array], *, bounded: bool) -> tuple[float, float]:
    """For the median of the tasks' medians. Each task's values are sorted."""
    low, high = map(statistics.median, zip(*map(_order_statistics, tasks), strict=True))
    if np.isinf(low):
        low, high = _order_statistics(np.sort([statistics.median(task) for task in tasks]))
    if not bounded:
        return (low, high) if -np.inf < low < high else (np.nan, np.nan)
    if high - low < 1e-9:  # equal, but for rounding
        constant = padded(np.array([low]), np.zeros(1), np.full(1, sum(map(len, tasks))), 0, 1)
        low, high = float(constant.low[0]), float(constant.high[0])
    return max(low, 0), min(high, 1)


def _order_statistics(values: Array) -> tuple[float, float]:
    rank = _outer_rank(len(values))
    return (float(values[rank - 1]), float(values[-rank])) if rank else (-np.inf, np.inf)


@functools.cache
def _outer_rank(size: int) -> int:
    """The median lies below the value of this rank at most 2.5% of the time. 0 below 6 values."""
    return int((special.bdtr(np.arange(size // 2), size, 0.5) <= ALPHA / 2).sum())


def _split(items: Index, keys: Index) -> list[Index]:
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(items) else []


def _with_ends(rows: Sequence[Figures], ends: Array) -> list[Figures]:
    """The figure counts each repeat of a trial and the interval only one, so it is taken in."""

    def interval(value: float | None, low: float, high: float) -> list[float] | None:
        if value is None or not math.isfinite(low + high):
            return None
        return [min(low, value), max(high, value)]

    return [
        attrs.evolve(
            row,
            intervals={
                n: interval(v, *e) for (n, v), e in zip(row.values.items(), own, strict=True)
            },
        )
        for row, own in zip(rows, ends.tolist(), strict=True)
    ]
