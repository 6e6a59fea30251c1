"""95% intervals for one policy's rates, means and medians. NaN marks an end that can't be had."""

from __future__ import annotations

import functools
import statistics

import numpy as np
from scipy import special

from prm_judge_metrics_stats._moments import ALPHA, Array, Index, Moments, Scales, Z, ratio, totals

# The weight, in rollouts, of an extreme outcome that the sample may have missed. At 1, binary data
# would get the Clopper-Pearson interval; 0.75 keeps the chance of a miss under 5% and is narrower.
_UNSEEN = 0.75


def wilson(rate: Array | float, size: Array | float) -> tuple[Array, Array]:
    pull = Z**2 / size
    half = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = ((rate + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return np.where(rate > 0, low, 0), np.where(rate < 1, high, 1)


def mean_intervals(
    tasks: Moments, row: Index, rows: int, scales: Scales, *, equal_tasks: bool
) -> tuple[Array, Array]:
    """The ends for `rows` figures, where task k belongs to figure `row[k]`."""

    def total(values: Array) -> Array:
        return totals(values, row, rows)

    share = np.sign(tasks.count) if equal_tasks else tasks.count
    weight = ratio(share, total(share)[row])
    mean, cases = total(weight * tasks.mean), total(tasks.count)
    mean = np.where(scales.bounded, mean.round(12), mean)  # weights add up to 1 only roughly
    case_weight = ratio(weight**2, tasks.count)
    size = np.maximum(ratio(1, total(case_weight)), 1)

    # A task with one value has no spread of its own, so its distance from the mean stands in.
    alone = tasks.count == 1
    distance = (tasks.mean - mean[row]) ** 2 * ratio(cases, cases - 1)[row]
    within, between = case_weight * tasks.variance, total(case_weight * distance * alone)
    variance = total(within) + between
    noise = total(ratio(within**2, tasks.count - 1))
    noise += between**2 / np.maximum(total(alone * 1.0) - 1, 1)

    low, high = _student(mean, variance, ratio(variance**2, noise), scales)
    rate, fraction = scales.rate, scales.bounded & ~scales.rate
    low[:, rate], high[:, rate] = wilson(mean[:, rate], size[:, rate])
    low[:, fraction], high[:, fraction] = _bounded(
        *(x[:, fraction] for x in (mean, variance, size))
    )
    return np.where(cases > 0, low, np.nan), np.where(cases > 0, high, np.nan)


def median_interval(tasks: list[Array], *, bounded: bool) -> tuple[float, float]:
    """For the median of the tasks' medians. Each task's values are sorted."""
    low, high = map(statistics.median, zip(*map(_order_statistics, tasks), strict=True))
    if np.isinf(low):
        low, high = _order_statistics(np.sort([statistics.median(task) for task in tasks]))
    if not bounded:
        return (low, high) if -np.inf < low < high else (np.nan, np.nan)
    if high - low < 1e-9:  # equal, but for rounding
        ends = _bounded(np.array(low), np.array(0.0), np.array(sum(map(len, tasks))))
        low, high = float(ends[0]), max(float(ends[1]), high)
    return max(low, 0), min(high, 1)


def corrected_rate(labels: Array, scores: Array, others: Array) -> tuple[float, float, float]:
    """The prediction-powered rate and its interval, from the labels and judge's scores of a random
    sample, and the scores of all other cases."""
    labelled, everything = len(labels), np.concatenate([scores, others])
    trust = 0.0
    if labelled > 2 and len(others) and np.ptp(everything) > 1e-9:
        covariance = np.cov(labels, scores)[0, 1]
        trust = np.clip(covariance / ((1 + labelled / len(others)) * everything.var(ddof=1)), 0, 1)
    rate, size = float(labels.mean()), float(labelled)
    if trust > 0:
        residuals = labels - trust * scores
        rate = float(np.clip(trust * others.mean() + residuals.mean(), 0, 1))
        # A few labels may all agree with a judge that errs, so an unseen error is added.
        squares = residuals.var() * labelled + _UNSEEN
        variance = squares / (labelled - 2) / labelled + trust**2 * everything.var() / len(others)
        # Wilson's interval, for the number of labels that would be as precise alone.
        size = float(np.clip(rate * (1 - rate) / variance, labelled, len(everything)))
    low, high = wilson(rate, size)
    return rate, float(low), float(high)


def _student(mean: Array, variance: Array, freedom: Array, scales: Scales) -> tuple[Array, Array]:
    half = np.full_like(mean, np.nan)
    known = ~scales.bounded & (variance > (1e-12 * mean) ** 2)
    half[known] = special.stdtrit(freedom[known], 1 - ALPHA / 2) * np.sqrt(variance[known])
    # Times and counts lean right, so their upper end is taken on the log scale, to second order.
    lean = ratio(half**2, 2 * mean) * scales.never_negative
    return np.maximum(mean - half, np.where(scales.never_negative, 0, -np.inf)), mean + half + lean


def _bounded(mean: Array, variance: Array, size: Array) -> tuple[Array, Array]:
    return _lower_end(mean, variance, size), 1 - _lower_end(1 - mean, variance, size)


def _lower_end(mean: Array, variance: Array, size: Array) -> Array:
    """A quantile of the Bayesian bootstrap with an unseen 0 added, as a beta of its moments."""
    seen = size / (size + _UNSEEN)
    centre = np.clip(mean * seen, 1e-12, None)
    spread = seen**2 * variance + centre**2 * (1 - seen) / seen / (size + _UNSEEN + 1)
    strength = np.maximum(centre * (1 - centre) / spread - 1, 1e-3)
    end: Array = special.betaincinv(centre * strength, (1 - centre) * strength, ALPHA / 2)
    return np.clip(end, 0, np.maximum(mean, 0))


def _order_statistics(values: Array) -> tuple[float, float]:
    rank = _outer_rank(len(values))
    return (float(values[rank - 1]), float(values[-rank])) if rank else (-np.inf, np.inf)


@functools.cache
def _outer_rank(size: int) -> int:
    """The median lies below the value of this rank at most 2.5% of the time. 0 below 6 values."""
    return int((special.bdtr(np.arange(size // 2), size, 0.5) <= ALPHA / 2).sum())
