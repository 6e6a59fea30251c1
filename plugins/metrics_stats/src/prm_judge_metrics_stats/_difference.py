"""The difference between two policies, with tasks weighted equally, for all metrics at once."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._moments import ALPHA, Array, Mask, Moments, Scales, ratio


@attrs.frozen
class Difference:
    """An entry for each metric. With no `tasks`, the rest mean nothing."""

    estimate: Array
    low: Array
    high: Array
    p: Array
    error: Array
    """The standard error, for planning further rollouts."""
    tasks: Array
    size: Array
    """The rollouts, or pairs, behind the smaller side."""


def difference(a: Moments, b: Moments, pairs: Moments, scales: Scales) -> Difference:
    """A row for each task: a task is either in `pairs`, as differences, or in `a` and `b`."""
    both = (a.count > 0) & (b.count > 0)
    used = both | (pairs.count > 0)
    tasks = used.sum(axis=0).astype(np.float64)
    by_task = (a.mean - b.mean) * both + pairs.mean
    estimate = ratio(by_task.sum(axis=0), tasks)
    estimate[np.abs(estimate) < 1e-12 * np.abs([a.mean, b.mean, by_task]).max(axis=(0, 1))] = 0
    smaller = np.minimum(a.count, b.count) + pairs.count
    size = np.maximum(ratio(tasks**2, ratio(1, smaller).sum(axis=0)), 1)

    variance, freedom = _variance(a, b, pairs, both, by_task - estimate, used)
    # As if one more rollout had shown no difference, so that equal differences leave some doubt.
    error = np.sqrt(ratio(variance, tasks**2) + (estimate / size) ** 2)
    t = special.stdtrit(freedom, 1 - ALPHA / 2)
    # An outcome this rare may not have turned up at all.
    unseen = (1 - ALPHA ** (1 / size)) * scales.bounded
    error = np.where(scales.rate, np.maximum(error, unseen / t), error)

    shuffled_error = ratio(np.sqrt(_shuffled_variance(a, b, pairs, both)), tasks)
    p = np.maximum.reduce(
        [
            2 * special.stdtr(freedom, -ratio(np.abs(estimate), error)),
            2 * special.ndtr(-ratio(np.abs(estimate), shuffled_error)),
            _least_p(a, b, pairs),
            np.where(scales.rate & ~both.any(axis=0), _discordant_p(pairs), 0),
        ]
    ).clip(max=1)

    low, high = _ends(estimate, t * error, unseen, p < ALPHA, scales)
    planning_error = np.maximum(error, shuffled_error)
    return Difference(estimate, low, high, p, planning_error, tasks, smaller.sum(axis=0))


def _ends(estimate: Array, half: Array, unseen: Array, resolved: Mask, scales: Scales) -> Array:
    """The interval excludes 0 exactly when the test does, and allows for an unseen outcome."""
    lead = np.abs(estimate)
    half = np.where(resolved, half, np.maximum.reduce([half, unseen, lead]))
    near, far = lead - half, np.maximum(lead + half, unseen)
    ends = np.where(estimate < 0, [-far, -near], [near, far]) + 0.0  # never -0.0
    return np.where(scales.bounded, ends.clip(-1, 1), np.where(half > 0, ends, np.nan))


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
    freedoms = [np.where(x.count == 1, y.count, x.count) - 1 for x, y in ((a, b), (b, a))]
    freedoms.append(pairs.count - 1)
    variance = np.sum(parts, axis=(0, 1)) + between
    noise = ratio(np.square(parts), np.array(freedoms)).sum(axis=(0, 1))
    noise += between**2 / np.maximum(unrepeated.sum(axis=0) - 1, 1)
    most = (np.minimum(a.count, b.count) + pairs.count).sum(axis=0) - 1
    return variance, np.maximum(np.where(noise > 0, ratio(variance**2, noise), most), 1)


def _shuffled_variance(a: Moments, b: Moments, pairs: Moments, both: Mask) -> Array:
    """Of the same sum, were the policies' names shuffled within each task or pair."""
    total = a.count + b.count
    squares = a.squares + b.squares + ratio(a.count * b.count, total) * (a.mean - b.mean) ** 2
    unpaired = ratio(squares, total - 1) * ratio(total, a.count * b.count) * both
    variance: Array = (unpaired + ratio(_sum_of_squares(pairs), pairs.count**2)).sum(axis=0)
    return variance


def _least_p(a: Moments, b: Moments, pairs: Moments) -> Array:
    """No shuffle is rarer than one among all the ways to shuffle."""
    log_ways = special.gammaln(a.count + b.count + 1)
    log_ways -= special.gammaln(a.count + 1) + special.gammaln(b.count + 1)
    least: Array = 2 * np.exp(-(log_ways + np.log(2) * pairs.count).sum(axis=0))
    return least


def _discordant_p(pairs: Moments) -> Array:
    """The exact binomial test on discordant pairs, whose counts turn fractional if weights vary."""
    weight = ratio(_sum_of_squares(pairs), pairs.count).sum(axis=0)
    step = ratio(ratio(_sum_of_squares(pairs), pairs.count**2).sum(axis=0), weight)
    discordant, lead = ratio(weight, step), ratio(np.abs(pairs.mean.sum(axis=0)), step)
    wins, losses = (discordant + lead) / 2, np.maximum(discordant - lead, 0) / 2
    return np.where(wins > 0, 2 * special.betainc(np.maximum(wins, 1e-9), losses + 1, 0.5), 1)


def _sum_of_squares(pairs: Moments) -> Array:
    return pairs.squares + pairs.count * pairs.mean**2
