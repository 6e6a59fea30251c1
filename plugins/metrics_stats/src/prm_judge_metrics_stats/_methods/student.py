"""Means and differences of metrics without bounds, such as times."""

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.moments import (
    ALPHA,
    Array,
    Index,
    Mask,
    Moments,
    ratio,
    totals,
)
from prm_judge_metrics_stats._methods.padded import Interval, student


def unbounded_means(
    tasks: Moments, share: Array, row: Index, rows: int, never_negative: Mask
) -> Interval:
    """For `rows` figures, where task k belongs to figure `row[k]`."""

    def total(values: Array) -> Array:
        return totals(values, row, rows)

    weight = ratio(share, total(share)[row])
    mean, units = total(weight * tasks.mean), total(tasks.count)
    unit_weight, alone = ratio(weight**2, tasks.count), tasks.count == 1
    # A task with one value has no spread of its own, so its distance from the mean stands in.
    distance = (tasks.mean - mean[row]) ** 2 * ratio(units, units - 1)[row]
    within, between = unit_weight * tasks.variance, total(unit_weight * distance * alone)
    variance = total(within) + between
    noise = total(ratio(within**2, tasks.count - 1))
    noise += between**2 / np.maximum(total(alone.astype(np.float64)) - 1, 1)
    error = np.sqrt(variance) * (variance > (1e-12 * mean) ** 2)
    found = student(mean, error, np.maximum(ratio(variance**2, noise), 1), units)
    # Times and counts lean right, so their upper end is taken on the log scale, to second order.
    lean = ratio((found.high - mean) ** 2, 2 * mean) * never_negative
    low = np.maximum(found.low, np.where(never_negative, 0, -np.inf))
    return attrs.evolve(found, low=low, high=found.high + lean)


def unbounded_difference(pairing: Pairing, units_a: Array, units_b: Array) -> Interval:
    """The largest p of Student's test and of shuffling the policies' names."""
    a, b = pairing.sides(units_a, units_b)
    pairs = pairing.by_task(units_a[pairing.in_a] - units_b[pairing.in_b])
    both = (a.count > 0) & (b.count > 0)
    used = both | (pairs.count > 0)
    tasks = used.sum(axis=0).astype(np.float64)
    by_task = (a.mean - b.mean) * both + pairs.mean
    value = ratio(by_task.sum(axis=0), tasks)
    value[np.abs(value) < 1e-12 * np.abs([a.mean, b.mean, by_task]).max(axis=(0, 1))] = 0
    smaller = np.minimum(a.count, b.count) + pairs.count
    size = np.maximum(ratio(tasks**2, ratio(1, smaller).sum(axis=0)), 1)
    variance, degrees_of_freedom = _variance(a, b, pairs, both, by_task - value, used)
    # As if one more rollout had shown no difference, so that equal differences leave some doubt.
    found = student(
        value, np.sqrt(ratio(variance, tasks**2) + (value / size) ** 2), degrees_of_freedom, size
    )
    shuffled_error = ratio(np.sqrt(_shuffled_variance(a, b, pairs, both)), tasks)
    shuffled_p = 2 * special.ndtr(-ratio(np.abs(value), shuffled_error))
    p = np.fmax.reduce([found.p, shuffled_p, _least_p(a, b, pairs)]).clip(max=1)
    # The interval excludes 0 exactly when the test does.
    half = np.maximum(found.high - value, np.abs(value) * (p >= ALPHA))
    value = np.where(tasks > 0, value, np.nan)
    return Interval(value, value - half, value + half, p, found.error, size)


def _variance(
    a: Moments, b: Moments, pairs: Moments, both: Mask, distance: Array, used: Mask
) -> tuple[Array, Array]:
    """Of the sum of the tasks' differences, with Welch and Satterthwaite's degrees of freedom."""
    unrepeated = used & (a.count * both + b.count * both + 2 * pairs.count == 2)
    tasks = used.sum(axis=0).astype(np.float64)
    # A lone rollout takes its rival's spread; with one a side, the spread between tasks stands in.
    between = (distance**2 * unrepeated).sum(axis=0) * ratio(tasks, tasks - 1)
    parts = [
        ratio(a.variance, a.count) * both + b.variance * (a.count == 1),
        ratio(b.variance, b.count) * both + a.variance * (b.count == 1),
        ratio(pairs.variance, pairs.count),
    ]
    each_degrees = [np.where(x.count == 1, y.count, x.count) - 1 for x, y in ((a, b), (b, a))]
    each_degrees.append(pairs.count - 1)
    variance = np.sum(parts, axis=(0, 1)) + between
    noise = ratio(np.square(parts), np.array(each_degrees)).sum(axis=(0, 1))
    noise += between**2 / np.maximum(unrepeated.sum(axis=0) - 1, 1)
    most = (np.minimum(a.count, b.count) + pairs.count).sum(axis=0) - 1
    return variance, np.maximum(np.where(noise > 0, ratio(variance**2, noise), most), 1)


def _shuffled_variance(a: Moments, b: Moments, pairs: Moments, both: Mask) -> Array:
    """Of the same sum, were the policies' names shuffled within each task or pair."""
    total = a.count + b.count
    squares = a.squares + b.squares + ratio(a.count * b.count, total) * (a.mean - b.mean) ** 2
    unpaired = ratio(squares, total - 1) * ratio(total, a.count * b.count) * both
    variance: Array = (
        unpaired + ratio(pairs.squares + pairs.count * pairs.mean**2, pairs.count**2)
    ).sum(axis=0)
    return variance


def _least_p(a: Moments, b: Moments, pairs: Moments) -> Array:
    """No shuffle is rarer than one among all the ways to shuffle."""
    log_ways = special.gammaln(a.count + b.count + 1)
    log_ways -= special.gammaln(a.count + 1) + special.gammaln(b.count + 1)
    least: Array = 2 * np.exp(-(log_ways + np.log(2) * pairs.count).sum(axis=0))
    return least
