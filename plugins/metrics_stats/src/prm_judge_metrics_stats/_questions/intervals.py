"""Give each figure of the groups, the leaderboard, the medians and the outcomes its interval."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.results import Metric, OutcomeFigure, Row, Run
from prm_judge_metrics_stats._methods.corrected import Scores
from prm_judge_metrics_stats._methods.design import Design
from prm_judge_metrics_stats._methods.means import Sample, stratified, task_means
from prm_judge_metrics_stats._methods.medians import median_ends
from prm_judge_metrics_stats._methods.moments import Array, Index, Moments, Scales, totals
from prm_judge_metrics_stats._methods.padded import padded
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._methods.student import unbounded_means
from prm_judge_metrics_stats._questions.policies import Policy, matrix, trial_numbers
from prm_judge_metrics_stats._questions.standings import Benchmark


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


def success_figures(run: Run, benchmarks: Sequence[Benchmark]) -> Iterator[OutcomeFigure]:
    """`run.outcomes` with their intervals. Over all tasks, they are the verdict's figures."""
    figures = {(one.benchmark, one.model, one.task): one for one in run.outcomes}
    for benchmark in benchmarks:
        for standing in benchmark.standings:
            policy = benchmark.policies[standing.model]
            yield attrs.evolve(
                figures[benchmark.name, policy.name, None],
                value=standing.success,
                ci_low=standing.ci_low,
                ci_high=standing.ci_high,
                source=standing.source,
            )
            tasks = np.flatnonzero(policy.design.has_task).tolist()
            own = {t: figures[benchmark.name, policy.name, benchmark.tasks[t]] for t in tasks}
            if standing.success is None:
                yield from _settled_tasks(policy, own, policy.name not in benchmark.broken)
            else:
                yield from _by_task(policy, own)


def _settled_tasks(
    policy: Policy, figures: Mapping[int, OutcomeFigure], is_sound: bool
) -> Iterator[OutcomeFigure]:
    """Where a policy has no rate, a task has one only if all of its outcomes are known."""
    for figure in _by_task(policy, figures):
        if is_sound and figure.known == figure.rollouts:
            yield figure
        else:
            yield attrs.evolve(figure, value=None, ci_low=None, ci_high=None)


def _by_task(policy: Policy, figures: Mapping[int, OutcomeFigure]) -> Iterator[OutcomeFigure]:
    """All tasks' bounds are taken at once. Only a sample of labels needs the full estimate."""
    design = policy.design
    by_calls, by_labels = (
        task_means(Sample(design, known, np.isnan(known)))
        for known in (policy.calls, policy.labels)
    )
    has_random_labels = np.bincount(design.task, policy.is_random[:, 0], design.tasks) > 0
    sampled = {t: f for t, f in figures.items() if has_random_labels[t] and f.labelled < f.rollouts}
    corrected = dict(_corrected(policy, sampled))
    for task, figure in figures.items():
        bounds = by_labels if figure.labelled else by_calls
        ends = _interval(figure.value, float(bounds.low[task, 0]), float(bounds.high[task, 0]))
        low, high = ends or (None, None)
        yield corrected.get(task) or attrs.evolve(figure, ci_low=low, ci_high=high)


def _corrected(
    policy: Policy, figures: Mapping[int, OutcomeFigure]
) -> Iterator[tuple[int, OutcomeFigure]]:
    """Tasks of one layout are the columns of one estimate, since there may be thousands."""
    design, scores, only_task = policy.design, policy.scores, np.ones(1, bool)
    members = grouped(range(len(design.task)), design.task.tolist().__getitem__)

    def layout(task: int) -> tuple[tuple[int, ...], ...]:
        units, seeds = design.unit[members[task]].tolist(), design.seed[members[task]].tolist()
        first = {unit: place for place, unit in enumerate(dict.fromkeys(units))}
        return tuple(first[unit] for unit in units), tuple(seeds)

    for (units, seeds), tasks in grouped(figures, layout).items():
        rows = np.transpose([members[task] for task in tasks])
        own = Design.of(1, np.zeros(len(units), np.intp), np.array(units), np.array(seeds))
        sample = Scores(
            own, scores.score[rows, 0], scores.label[rows, 0], scores.is_random[rows, 0]
        )
        rate = Rate.of(own, sample.label, policy.outcomes[rows, 0], only_task)
        rate = rate.corrected(sample, policy.slope, only_task)
        found = rate.interval()
        for column, task in enumerate(tasks):
            figure, (value, low, high) = figures[task], found.ends(column)
            if rate.is_sample[column] or 2 * figure.labelled < figure.rollouts:
                figure = attrs.evolve(figure, source="corrected")
            yield task, attrs.evolve(figure, value=value, ci_low=low, ci_high=high)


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
