"""Bounded means and their differences, stratified by task."""

from collections.abc import Callable

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.design import Design, Pairing
from prm_judge_metrics_stats._methods.moments import (
    ALPHA,
    Array,
    Index,
    Mask,
    Moments,
    ratio,
    totals,
)
from prm_judge_metrics_stats._methods.padded import Interval, padded, student


@attrs.frozen
class Sample:
    """One policy's values in [0, 1]. NaN marks an undefined one."""

    design: Design
    values: Array
    unknown: Mask
    """Where a value exists, but the rollout could not be judged."""

    def units(self, fill: float = np.nan) -> Array:
        return self.design.units(np.where(self.unknown, fill, self.values))


def stratified(tasks: Moments, share: Array, row: Index, rows: int) -> tuple[Array, Array, Array]:
    """The value, variance and size of `rows` figures, where task k belongs to figure `row[k]`."""

    def total(values: Array) -> Array:
        return totals(values, row, rows)

    weight = ratio(share, total(share)[row])
    value, unit_weight = total(weight * tasks.mean), ratio(weight**2, tasks.count)
    variance = total(unit_weight * _spread(tasks, value[row]))
    size = np.maximum(ratio(1, total(unit_weight)), 1)
    return np.where(total(share) > 0, value, np.nan), variance, size


def mean(sample: Sample, *, equal_tasks: bool, alpha: float = ALPHA) -> Interval:
    design = sample.design

    def estimate(fill: float) -> Interval:
        tasks = design.by_task(sample.units(fill))
        defined = ~np.isnan(np.where(sample.unknown, fill, sample.values))
        share = totals(defined.astype(np.float64), design.task, design.tasks)
        one = np.zeros(design.tasks, np.intp)
        found = stratified(tasks, np.sign(share) if equal_tasks else share, one, 1)
        return padded(found[0][0], found[1][0], found[2][0], 0, 1, alpha)

    seeds = seed_means(design, sample.values, design.weights(equal_tasks=equal_tasks))
    return over_seeds(bounds(estimate, sample.unknown.any()), seeds, alpha=alpha).clipped(0, 1)


def task_means(sample: Sample) -> Interval:
    """As `mean`, with a row for each task."""
    design = sample.design

    def estimate(fill: float) -> Interval:
        tasks = design.by_task(sample.units(fill))
        return padded(*stratified(tasks, tasks.count, np.arange(design.tasks), design.tasks), 0, 1)

    return bounds(estimate, sample.unknown.any())


def difference(pairing: Pairing, a: Sample, b: Sample) -> Interval:
    """a − b over the shared tasks, weighted equally."""

    def estimate(fill: float) -> Interval:
        units_a, units_b = a.units(fill), b.units(1 - fill)
        pairs = pairing.by_task(units_a[pairing.in_a] - units_b[pairing.in_b])
        return across_tasks(*pairing.sides(units_a, units_b), pairs)

    seeds = [
        seed_means(s.design, s.values, s.design.weights(equal_tasks=True, tasks=pairing.shared))
        for s in (a, b)
    ]
    return over_seeds(bounds(estimate, a.unknown.any() or b.unknown.any()), *seeds).clipped(-1, 1)


def outscoring(pairing: Pairing, a: Sample, b: Sample) -> Interval:
    """The chance that a's rollout outscores b's, less the chance of the reverse."""

    def estimate(fill: float) -> Interval:
        units_a, units_b = a.units(fill).round(9), b.units(1 - fill).round(9)
        pairs = pairing.by_task(np.sign(units_a[pairing.in_a] - units_b[pairing.in_b]))
        if (pairing.shared & ~pairing.paired).any():
            task_a, task_b = a.design.unit_task, b.design.unit_task
            units_a, units_b = (
                placements(units_a, task_a, units_b, task_b),
                placements(units_b, task_b, units_a, task_a),
            )
        side_a, side_b = pairing.sides(units_a, units_b)
        # Either side's placements give Mann and Whitney's statistic; both give its variance.
        return across_tasks(side_a, attrs.evolve(side_b, mean=np.zeros_like(side_b.mean)), pairs)

    return bounds(estimate, a.unknown.any() or b.unknown.any())


def placements(values: Array, task: Index, rivals: Array, rival_task: Index) -> Array:
    """For each value in [0, 1]: the share of its task's rivals below it, less the share above."""
    found = np.empty_like(values)
    # Spaced by task, so that one sorted list serves them all.
    own, others = values + 2 * task[:, None], np.sort(rivals + 2 * rival_task[:, None], axis=0)
    for column, ordered in enumerate(others.T):
        start, end = (np.searchsorted(ordered, 2 * task + edge) for edge in (-0.5, 1.5))
        below = np.searchsorted(ordered, own[:, column], "left") - start
        above = end - np.searchsorted(ordered, own[:, column], "right")
        found[:, column] = (below - above) / np.where(end > start, end - start, np.nan)
    return np.where(np.isnan(values), np.nan, found)


def across_tasks(a: Moments, b: Moments, pairs: Moments) -> Interval:
    """A task is either in `pairs`, as differences, or in `a` and `b`."""
    both = (a.count > 0) & (b.count > 0)
    used = both | (pairs.count > 0)
    weight = ratio(used, used.sum(axis=0))
    value = (weight * ((a.mean - b.mean) * both + pairs.mean)).sum(axis=0)
    variance = ratio(_spread(pairs, value), pairs.count)
    for side in (a, b):
        overall = ratio((side.mean * both).sum(axis=0), both.sum(axis=0))
        variance += ratio(_spread(side, overall), side.count) * both
    smaller = np.minimum(a.count, b.count) + pairs.count
    size = np.maximum(ratio(1, ratio(weight**2, smaller).sum(axis=0)), 1)
    value = np.where(used.any(axis=0), value, np.nan)
    return padded(value, (weight**2 * variance).sum(axis=0), size, -1, 1)


def bounds(estimate: Callable[[float], Interval], has_unknowns: object) -> Interval:
    """Leave the unjudged rollouts out of the value, and allow for their worst and best (Manski)."""
    found = estimate(np.nan)
    return found.covering(estimate(0).covering(estimate(1))) if has_unknowns else found


def seed_means(design: Design, values: Array, weights: Array) -> Array:
    """A row for each training seed."""
    seeds, weights = int(design.seed.max()) + 1, weights * ~np.isnan(values)
    sums = totals(np.nan_to_num(values) * weights, design.seed, seeds)
    return sums / _or_nan(totals(weights, design.seed, seeds))


def over_seeds(found: Interval, *sides: Array, alpha: float = ALPHA) -> Interval:
    """Widened to Welch's test on the seeds' means: of one side, or of the first less the second."""
    if all(len(side) == 1 for side in sides):
        return found
    moments = [Moments.of(side, np.zeros(len(side), np.intp), 1) for side in sides]
    parts = np.concatenate([ratio(side.variance, side.count) for side in moments])
    noise = ratio(parts**2, np.concatenate([side.count for side in moments]) - 1).sum(axis=0)
    value = moments[0].mean[0] - sum(side.mean[0] for side in moments[1:])
    variance = parts.sum(axis=0).round(18)
    degrees_of_freedom = np.maximum(ratio(variance**2, noise), 1)
    return found.covering(student(value, np.sqrt(variance), degrees_of_freedom, found.size, alpha))


def _spread(tasks: Moments, overall: Array) -> Array:
    """A lone unit has no variance, so its squared distance from the overall mean stands in."""
    return np.where(tasks.count == 1, (tasks.mean - overall) ** 2, tasks.variance)


def _or_nan(weights: Array) -> Array:
    return np.where(weights > 0, weights, np.nan)
