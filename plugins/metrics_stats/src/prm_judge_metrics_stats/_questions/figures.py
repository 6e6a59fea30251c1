"""`Run.outcomes`: each policy's figure in each measure, on each task and on all of them."""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import Source
from prm_judge.results import CaseResult, OutcomeFigure, Standing
from prm_judge_metrics_stats._methods.corrected import Scores
from prm_judge_metrics_stats._methods.design import Design
from prm_judge_metrics_stats._methods.means import Sample, task_means
from prm_judge_metrics_stats._methods.moments import Array, Mask, Moments
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._questions.gauges import REACHED, Figure, in_own_unit, within_tasks
from prm_judge_metrics_stats._questions.policies import Basis, Policy, is_too_vague
from prm_judge_metrics_stats._questions.standings import Benchmark


class TaskFigure(NamedTuple):
    figure: Figure
    source: Source
    rollouts: int
    labelled: int
    known: int
    total: float
    """Of the known values."""


def outcome_figures(benchmarks: Sequence[Benchmark]) -> Iterator[OutcomeFigure]:
    """Over all tasks, they are the verdict's figures."""
    for benchmark in benchmarks:
        yield from _with_funnels(benchmark, list(_each_measure(benchmark)))


def narrowing(shares: Sequence[Figure]) -> list[Figure]:
    """The shares that reach a rubric's stages, in order. Each is estimated by itself, so from a
    sample one can come out below a later stage's, which implies it. It is then raised to that."""
    raised, least = [], 0.0
    for value, low, high in reversed(shares):
        if value is not None and high is not None:
            value = least = max(value, least)
            high = max(high, value)
        raised.append((value, low, high))
    return [*reversed(raised)]


def _each_measure(benchmark: Benchmark) -> Iterator[OutcomeFigure]:
    for measure, competitors in benchmark.measured.items():
        policies = {policy.name: policy for policy in competitors.policies}
        by_task = policies
        if len(set(competitors.gauge.time_limits.values())) > 1:
            by_task = {p.name: p for p in competitors.by(within_tasks(competitors.gauge)).policies}
        for standing in benchmark.standings:
            sides = policies[standing.model], by_task[standing.model]
            yield from _figures(benchmark, standing, measure, *sides)


def _with_funnels(benchmark: Benchmark, figures: list[OutcomeFigure]) -> list[OutcomeFigure]:
    """Over all tasks, the stages have an order only if the tasks share them."""
    stages: dict[str | None, tuple[str, ...]] = {
        rollout.case.task_name: rollout.outcome.rubric.stages for rollout in benchmark.rollouts
    }
    if len(shared := set(stages.values()) - {()}) == 1:
        stages[None] = shared.pop()
    found = {(one.model, one.task, one.measure): one for one in figures}
    for model, task in dict.fromkeys(key[:2] for key in found):
        keys = [(model, task, REACHED + stage) for stage in stages.get(task, ())]
        own = {key: found[key] for key in keys if key in found}
        shares = narrowing([(one.value, one.ci_low, one.ci_high) for one in own.values()])
        for (key, one), (value, _, high) in zip(own.items(), shares, strict=True):
            found[key] = attrs.evolve(one, value=value, ci_high=high)
    return list(found.values())


def figure_on(benchmark: Benchmark, policy: Policy, tasks: Mask) -> tuple[Figure, Source]:
    """On those of the tasks that the verdict is about, if there are any."""
    measure = policy.gauge.name
    if policy.covers(benchmark.common_tasks) and (tasks & benchmark.common_tasks).any():
        tasks = tasks & benchmark.common_tasks
    found = policy.estimate(measure, tasks)
    has_figure = policy.has_figure(measure) and policy.name not in benchmark.broken
    return found.interval.ends() if has_figure else (None, None, None), found.source


def _median_time(policy: Policy, rollouts: Sequence[CaseResult]) -> float | None:
    """Of the successes whose time is known."""
    times = [t for rollout in rollouts if (t := policy.time_of(rollout)) is not None]
    return statistics.median(times) if times else None


def task_figures(policy: Policy) -> dict[int, TaskFigure]:
    """All tasks' bounds are taken at once. Only a sample of labels needs the full estimate."""
    design, exact = policy.design, policy.known("outcomes")
    columns = (np.ones_like(exact), policy.has_label, policy.is_random, policy.is_unfounded)
    values = np.hstack([*columns, policy.outcomes, exact])
    moments = Moments.of(values, design.task, design.tasks)
    counts, sums = (
        moments.count.astype(int).tolist(),
        (moments.mean * moments.count).round(9).tolist(),
    )

    # As in the figure over all tasks, the repeats of a trial are averaged first.
    means = design.by_task(design.units(policy.outcomes)).mean[:, 0].tolist()

    def bounds(basis: Basis) -> tuple[list[float], list[float]]:
        known = policy.known(basis)
        found = task_means(Sample(design, known, np.isnan(known), policy.limits(basis)))
        return found.low[:, 0].tolist(), found.high[:, 0].tolist()

    by_calls, by_labels, figures, sampled = bounds("calls"), bounds("labels"), {}, []
    for task in np.flatnonzero(design.has_task).tolist():
        rollouts, labelled, drawn, unfounded = map(int, sums[task][:4])
        guessed, known = counts[task][4:]
        is_clear = not is_too_vague(unfounded, labelled)
        figure: Figure = (None, None, None)
        if known and is_clear:
            value = means[task]
            low, high = (ends[task] for ends in (by_labels if labelled else by_calls))
            figure = value, min(low, value), max(high, value)
        source: Source = "labels" if 2 * labelled > guessed else "judge"
        figures[task] = TaskFigure(figure, source, rollouts, labelled, known, sums[task][5])
        if drawn and labelled < rollouts and is_clear:
            sampled.append(task)
    for task, figure, is_sample in _corrected(policy, sampled):
        own = figures[task]
        is_corrected = is_sample or 2 * own.labelled < own.rollouts
        figures[task] = own._replace(
            figure=figure, source="corrected" if is_corrected else own.source
        )
    return figures


def _figures(
    benchmark: Benchmark, standing: Standing, measure: str, policy: Policy, by_task: Policy
) -> Iterator[OutcomeFigure]:
    tasks = np.bincount(policy.design.task, policy.applies[:, 0], policy.design.tasks) > 0
    if not tasks.any():
        return
    overall, source = figure_on(benchmark, policy, tasks)
    if measure in ("success", "credit", "time"):
        overall = standing.figure(measure)
        source = standing.source if measure == benchmark.measure else source
    found = {task: own for task, own in task_figures(by_task).items() if tasks[task]}
    members = grouped(policy.rollouts, lambda r: r.case.task_name) if measure == "time" else {}

    def described(
        task: str | None, figure: Figure, source: Source, parts: Sequence[TaskFigure]
    ) -> OutcomeFigure:
        total = round(sum(part.total for part in parts))
        timed = (policy.rollouts if task is None else members[task]) if members else ()
        return OutcomeFigure(
            benchmark=benchmark.name,
            model=policy.name,
            task=task,
            measure=measure,
            value=figure[0],
            ci_low=figure[1],
            ci_high=figure[2],
            source=source,
            rollouts=sum(part.rollouts for part in parts),
            labelled=sum(part.labelled for part in parts),
            known=sum(part.known for part in parts),
            successes=None if measure in ("credit", "time") else total,
            median=_median_time(policy, timed),
        )

    yield described(None, overall, source, list(found.values()))
    for task, own in found.items():
        name = benchmark.tasks[task]
        # Where a policy has no figure, a task has one only if all of its values are known.
        is_settled = own.known == own.rollouts and policy.name not in benchmark.broken
        figure = own.figure if overall[0] is not None or is_settled else (None, None, None)
        limit = policy.gauge.time_limits.get((benchmark.name, name))
        yield described(name, in_own_unit(figure, limit), own.source, [own])


def _corrected(policy: Policy, sampled: Sequence[int]) -> Iterator[tuple[int, Figure, bool]]:
    """Tasks of one layout are the columns of one estimate, since there may be thousands."""
    if not sampled:
        return
    design, scores, only_task = policy.design, policy.scores, np.ones(1, bool)
    members = grouped(range(len(design.task)), design.task.tolist().__getitem__)

    def layout(task: int) -> tuple[tuple[int, ...], ...]:
        units, seeds = design.unit[members[task]].tolist(), design.seed[members[task]].tolist()
        first = {unit: place for place, unit in enumerate(dict.fromkeys(units))}
        return tuple(first[unit] for unit in units), tuple(seeds)

    columns = np.hstack(
        [
            policy.labels,
            policy.outcomes,
            *policy.limits("labels"),
            scores.score,
            scores.label,
            *scores.slack,
        ]
    )
    for (units, seeds), tasks in grouped(sampled, layout).items():
        rows = np.transpose([members[task] for task in tasks])
        own = Design.of(1, np.zeros(len(units), np.intp), np.array(units), np.array(seeds))
        parts: Array = np.moveaxis(columns[rows], -1, 0)
        labels, outcomes, least, most, score, guesses, below, above = parts
        sample = Scores(own, score, guesses, scores.is_random[rows, 0], (below, above))
        rate = Rate.of(own, labels, outcomes, only_task, (least, most))
        rate = rate.corrected(sample, policy.slope, only_task)
        found = rate.interval()
        for column, task in enumerate(tasks):
            yield task, found.ends(column), bool(rate.is_sample[column])
