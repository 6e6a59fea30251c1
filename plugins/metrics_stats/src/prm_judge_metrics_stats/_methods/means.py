"""Bounded means and their differences, stratified by task."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.design import Design, Pairing
from prm_judge_metrics_stats._methods.moments import (
    ANYTHING,
    Array,
    Index,
    Limits,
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
    limits: Limits = ANYTHING

    def units(self, fill: float = np.nan) -> Array:
        """Unknown values are at their least for a fill of 0, and at their most for 1."""
        least, most = self.limits
        return self.design.units(np.where(self.unknown, least + fill * (most - least), self.values))


def stratified(tasks: Moments, share: Array, row: Index, rows: int) -> tuple[Array, Array, Array]:
    """The value, variance and size of `rows` figures, where task k belongs to figure `row[k]`."""

    def total(values: Array) -> Array:
        return totals(values, row, rows)

    weight = ratio(share, total(share)[row])
    value, unit_weight = total(weight * tasks.mean), ratio(weight**2, tasks.count)
    variance = total(unit_weight * _spread(tasks, value[row]))
    size = np.maximum(ratio(1, total(unit_weight)), 1)
    return np.where(total(share) > 0, value, np.nan), variance, size


@attrs.frozen
class Mean:
    """An estimate for each column, in the form from which differences are taken too."""

    value: Array
    influence: Array
    """By unit: its part in the estimate's error. The squares add up to the variance."""
    size: Array
    extra_variance: Array
    """For errors that no unit shows."""

    @classmethod
    def of(cls, design: Design, units: Array, used: Mask) -> Mean:
        """Over the tasks that `used` marks and that have a value, weighted equally."""
        tasks, task = design.by_task(units), design.unit_task
        used = used & (tasks.count > 0)
        weight = ratio(used, used.sum(axis=0))
        value = (weight * tasks.mean).sum(axis=0)
        # A lone unit has no variance, so its distance from the overall mean stands in.
        centre = np.where(tasks.count == 1, value, tasks.mean)
        scale = weight / np.sqrt(np.maximum(tasks.count * (tasks.count - 1), 1))
        influence = np.where(np.isnan(units), 0, (units - centre[task]) * scale[task])
        size = np.maximum(ratio(1, ratio(weight**2, tasks.count).sum(axis=0)), 1)
        return cls(np.where(used.any(axis=0), value, np.nan), influence, size, np.zeros_like(size))

    @property
    def variance(self) -> Array:
        return np.asarray((self.influence**2).sum(axis=0) + self.extra_variance)

    def less(self, other: Mean, pairing: Pairing | None) -> Interval:
        """The difference of the two means. Shared trials only enter through their covariance."""
        variance = self.variance + other.variance
        if pairing:
            together = self.influence[pairing.in_a] * other.influence[pairing.in_b]
            variance = np.maximum(variance - 2 * together.sum(axis=0), 0)
        return padded(self.value - other.value, variance, np.minimum(self.size, other.size), -1, 1)

    def where(self, columns: Mask, other: Mean) -> Mean:
        pairs = zip(*(attrs.astuple(side, recurse=False) for side in (self, other)), strict=True)
        return Mean(*(np.where(columns, *pair) for pair in pairs))


def mean(sample: Sample, *, equal_tasks: bool) -> Interval:
    design = sample.design

    def estimate(fill: float) -> Interval:
        tasks = design.by_task(sample.units(fill))
        defined = ~np.isnan(np.where(sample.unknown, fill, sample.values))
        share = totals(defined.astype(np.float64), design.task, design.tasks)
        one = np.zeros(design.tasks, np.intp)
        found = stratified(tasks, np.sign(share) if equal_tasks else share, one, 1)
        return padded(found[0][0], found[1][0], found[2][0], 0, 1)

    seeds = seed_means(design, sample.values, design.weights(design.has_task))
    return over_seeds(bounds(estimate, sample.unknown.any()), seeds).clipped(0, 1)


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
        one, other = _means(pairing, a.units(fill), b.units(1 - fill))
        return one.less(other, pairing)

    seeds = [seed_means(s.design, s.values, s.design.weights(pairing.shared)) for s in (a, b)]
    return over_seeds(bounds(estimate, a.unknown.any() or b.unknown.any()), *seeds).clipped(-1, 1)


def outscoring(pairing: Pairing, a: Sample, b: Sample) -> Interval:
    """The chance that a's rollout outscores b's, less the chance of the reverse.

    Where all of a task's trials are shared, a rollout meets its partner; elsewhere, every rival.
    """
    task_a, task_b, is_whole = a.design.unit_task, b.design.unit_task, pairing.is_whole

    def estimate(fill: float) -> Interval:
        units_a, units_b = a.units(fill).round(9), b.units(1 - fill).round(9)
        placed_a, placed_b = np.full_like(units_a, np.nan), np.full_like(units_b, np.nan)
        signs = np.sign(units_a[pairing.in_a] - units_b[pairing.in_b])
        placed_a[pairing.in_a], placed_b[pairing.in_b] = signs, 0 * signs
        if (pairing.shared & ~is_whole).any():
            among_b = placements(units_a, task_a, units_b, task_b)
            among_a = placements(units_b, task_b, units_a, task_a)
            placed_a = np.where(is_whole[task_a, None], placed_a, among_b)
            placed_b = np.where(is_whole[task_b, None], placed_b, among_a)
        one, other = _means(pairing, placed_a, placed_b)
        # Either side's placements give Mann and Whitney's statistic; both give its variance.
        return one.less(attrs.evolve(other, value=np.zeros_like(other.value)), pairing)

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


def _means(pairing: Pairing, units_a: Array, units_b: Array) -> tuple[Mean, Mean]:
    """Each side's, over the shared tasks in which both have a value."""
    used = pairing.shared[:, None]
    for design, units in ((pairing.a, units_a), (pairing.b, units_b)):
        used = used & (totals(~np.isnan(units) * 1.0, design.unit_task, design.tasks) > 0)
    return Mean.of(pairing.a, units_a, used), Mean.of(pairing.b, units_b, used)


def bounds(estimate: Callable[[float], Interval], has_unknowns: object) -> Interval:
    """Leave the unjudged rollouts out of the value, and allow for their worst and best (Manski)."""
    found = estimate(np.nan)
    return found.covering(estimate(0).covering(estimate(1))) if has_unknowns else found


def seed_means(design: Design, values: Array, weights: Array) -> Array:
    """A row for each training seed."""
    seeds, weights = int(design.seed.max()) + 1, weights * ~np.isnan(values)
    sums = totals(np.nan_to_num(values) * weights, design.seed, seeds)
    return sums / _or_nan(totals(weights, design.seed, seeds))


def over_seeds(found: Interval, *sides: Array) -> Interval:
    """Widened to Welch's test on the seeds' means: of one side, or of the first less the second."""
    if all(len(side) == 1 for side in sides):
        return found
    moments = [Moments.of(side, np.zeros(len(side), np.intp), 1) for side in sides]
    parts = np.concatenate([ratio(side.variance, side.count) for side in moments])
    noise = ratio(parts**2, np.concatenate([side.count for side in moments]) - 1).sum(axis=0)
    value = moments[0].mean[0] - sum(side.mean[0] for side in moments[1:])
    variance = parts.sum(axis=0).round(18)
    degrees_of_freedom = np.maximum(ratio(variance**2, noise), 1)
    return found.covering(student(value, np.sqrt(variance), degrees_of_freedom, found.size))


def _spread(tasks: Moments, overall: Array) -> Array:
    """A lone unit has no variance, so its squared distance from the overall mean stands in."""
    return np.where(tasks.count == 1, (tasks.mean - overall) ** 2, tasks.variance)


def _or_nan(weights: Array) -> Array:
    return np.where(weights > 0, weights, np.nan)
