"""Give each figure of the groups, the leaderboard and the medians its interval."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from prm_judge.results import Row, Run
from prm_judge_metrics_stats._estimates import mean_intervals, median_interval
from prm_judge_metrics_stats._moments import Array, Index, Moments, Scales, matrix


def add_intervals(run: Run) -> None:
    scored = run.scored
    values = matrix(scored, run.metrics)
    scales = Scales.of(values, run.metrics)
    groups = {(g["benchmark"], g["model"], g["task"]): i for i, g in enumerate(run.groups)}
    policies = {(row["benchmark"], row["model"]): i for i, row in enumerate(run.leaderboard)}
    cases = [result.case for result in scored]
    group = np.array([groups[c.benchmark, c.model, c.task_name] for c in cases], np.intp)
    policy_of_group = np.array([policies[key[:2]] for key in groups], np.intp)
    tasks = Moments.of(values, group, len(groups))
    equal_tasks = run.config["task_weighting"] == "tasks"

    alone = np.arange(len(groups))
    _store(run, run.groups, *mean_intervals(tasks, alone, len(groups), scales, equal_tasks=False))
    low, high = mean_intervals(
        tasks, policy_of_group, len(policies), scales, equal_tasks=equal_tasks
    )
    _store(run, run.leaderboard, low, high)

    # Among the medians, a rate stays a rate and keeps its interval.
    columns = [i for i, metric in enumerate(run.metrics) if metric.unit != "rate"]
    for members in _split(np.arange(len(scored)), policy_of_group[group]):
        policy = policy_of_group[group[members[0]]]
        strata = _split(members, group[members]) if equal_tasks else [members]
        ordered = [np.sort(values[stratum], axis=0) for stratum in strata]  # NaN goes last
        sizes = [(~np.isnan(block)).sum(axis=0).tolist() for block in ordered]
        for i in columns:
            if samples := [b[: n[i], i] for b, n in zip(ordered, sizes, strict=True) if n[i]]:
                ends = median_interval(samples, bounded=scales.bounded[i])
                low[policy, i], high[policy, i] = ends
    _store(run, run.medians, low, high)


def _split(items: Index, keys: Index) -> list[Index]:
    order = np.argsort(keys, kind="stable")
    return np.split(items[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(items) else []


def _store(run: Run, rows: Sequence[Row], low: Array, high: Array) -> None:
    for row, pairs in zip(rows, np.stack([low, high], axis=-1).tolist(), strict=True):
        row["intervals"] = {
            metric.name: ends if math.isfinite(sum(ends)) else None
            for metric, ends in zip(run.metrics, pairs, strict=True)
        }
