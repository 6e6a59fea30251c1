"""Means and differences of metrics without bounds, such as times."""

import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.moments import Array, Index, Mask, Moments, ratio, totals
from prm_judge_metrics_stats._methods.padded import Ends, Interval, student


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

    def leaning(low: Array, high: Array) -> Ends:
        """Times and counts lean right, so the upper end is on the log scale, to second order."""
        lean = ratio((high - mean) ** 2, 2 * mean) * never_negative
        return np.maximum(low, np.where(never_negative, 0, -np.inf)), high + lean

    return found.with_ends(leaning)


def unbounded_difference(pairing: Pairing, units_a: Array, units_b: Array) -> Interval:
    """The largest p of Student's test and of shuffling the policies' names."""
    a, b = pairing.a.by_task(units_a), pairing.b.by_task(units_b)
    used = pairing.shared[:, None] & (a.count > 0) & (b.count > 0)
    tasks, gaps = used.sum(axis=0).astype(np.float64), (a.mean - b.mean) * used
    value = ratio(gaps.sum(axis=0), tasks)
    value[np.abs(value) < 1e-12 * np.abs([a.mean, b.mean]).max(axis=(0, 1))] = 0
    task = pairing.a.unit_task[pairing.in_a]
    products = pairing.by_task(
        (units_a[pairing.in_a] - a.mean[task]) * (units_b[pairing.in_b] - b.mean[task])
    )
    variances, degrees = _task_variances(a, b, products, (gaps - value) * used, used)
    variance, smaller = variances.sum(axis=0), np.minimum(a.count, b.count) * used
    noise = ratio(variances**2, degrees).sum(axis=0)
    degrees_of_freedom = np.where(noise > 0, ratio(variance**2, noise), smaller.sum(axis=0) - 1)
    size = np.maximum(ratio(tasks**2, ratio(1, smaller).sum(axis=0)), 1)
    # As if one more rollout had shown no difference, so that equal differences leave some doubt.
    error = np.sqrt(ratio(variance, tasks**2) + (value / size) ** 2)
    found = student(value, error, np.maximum(degrees_of_freedom, 1), size)
    shuffled = (_shuffled_variances(a, b, products.count, variances) * used).sum(axis=0)
    shuffled_p = 2 * special.ndtr(-ratio(np.abs(value), ratio(np.sqrt(shuffled), tasks)))
    p = np.fmax.reduce([found.p, shuffled_p, _least_p(a, b, products.count, used)]).clip(max=1)

    def ends_at(alpha: float) -> Ends:
        half = np.maximum(found.ends_at(alpha)[1] - value, np.abs(value) * (p >= alpha))
        return value - half, value + half

    return Interval(np.where(tasks > 0, value, np.nan), ends_at, p, error, size)


def _task_variances(
    a: Moments, b: Moments, products: Moments, distance: Array, used: Mask
) -> tuple[Array, Array]:
    """The variance of each task's difference, and its degrees of freedom: Welch and
    Satterthwaite's where no trial is shared, and those of the paired test where all are."""
    # A lone rollout takes its rival's spread.
    sides = ((a, b), (b, a))
    parts = np.array([ratio(x.variance, x.count) + y.variance * (x.count == 1) for x, y in sides])
    own_degrees = np.array([np.where(x.count == 1, y.count, x.count) - 1 for x, y in sides])
    welch = ratio(parts.sum(axis=0) ** 2, ratio(parts**2, own_degrees).sum(axis=0))
    paired = _paired_share(a, b, products.count)
    degrees = (1 - paired) * welch + paired * own_degrees.min(axis=0)
    scale = np.sqrt(a.count * (a.count - 1) * b.count * (b.count - 1))
    variances = np.maximum(parts.sum(axis=0) - 2 * ratio(products.mean * products.count, scale), 0)
    # With one rollout a side, the spread between the tasks stands in.
    unrepeated, tasks = used & (a.count + b.count == 2), used.sum(axis=0).astype(np.float64)
    lone = unrepeated.sum(axis=0).astype(np.float64)
    between = ratio((distance**2 * unrepeated).sum(axis=0) * ratio(tasks, tasks - 1), lone)
    lone_degrees = ratio(np.maximum(lone - 1, 1), lone)
    return np.where(unrepeated, between, variances) * used, np.where(
        unrepeated, lone_degrees, degrees
    )


def _shuffled_variances(a: Moments, b: Moments, pairs: Array, variances: Array) -> Array:
    """Of each task's difference, were the policies' names shuffled within the task or its pairs."""
    total, smaller, gaps = a.count + b.count, np.minimum(a.count, b.count), a.mean - b.mean
    squares = a.squares + b.squares + ratio(a.count * b.count, total) * gaps**2
    within_task = ratio(squares, total - 1) * ratio(total, a.count * b.count)
    within_pairs = ratio((smaller - 1) * variances + gaps**2, smaller)
    paired = _paired_share(a, b, pairs)
    return np.asarray((1 - paired) * within_task + paired * within_pairs)


def _paired_share(a: Moments, b: Moments, pairs: Array) -> Array:
    return ratio(pairs, np.maximum(a.count, b.count))


def _least_p(a: Moments, b: Moments, pairs: Array, used: Mask) -> Array:
    """No shuffle is rarer than one among all the ways to shuffle."""
    lone_a, lone_b = a.count - pairs, b.count - pairs
    log_ways = special.gammaln(lone_a + lone_b + 1) + np.log(2) * pairs
    log_ways -= special.gammaln(lone_a + 1) + special.gammaln(lone_b + 1)
    least: Array = 2 * np.exp(-(log_ways * used).sum(axis=0))
    return least
