"""The least-squares slope of figures that stand in an order, such as a policy's nightly rates."""

import numpy as np

from prm_judge_metrics_stats._methods.moments import Array, ratio
from prm_judge_metrics_stats._methods.padded import Interval, student

_ENOUGH_FOR_SCATTER = 8


def slope(worst: Array, best: Array, size: Array, variance: Array) -> Interval:
    """By step, for each column. A row is a step, and NaN marks one without a figure.

    Each figure lies between `worst` and `best`, and has the `variance` of `size` units. With
    enough steps, the scatter about the line counts too, since a night can be good or bad as such.
    """
    is_there = ~np.isnan(worst + best + variance)
    worst, best, size, variance = (np.where(is_there, a, 0) for a in (worst, best, size, variance))
    steps, place = is_there.sum(axis=0) * 1.0, np.arange(len(worst))[:, None] * is_there
    offset = (place - ratio(place.sum(axis=0), steps)) * is_there
    weight = ratio(offset, (offset**2).sum(axis=0))
    error, units = np.sqrt((weight**2 * variance).sum(axis=0)), size.sum(axis=0)

    def fitted(figures: Array) -> Interval:
        value = np.where(steps > 1, (weight * figures).sum(axis=0), np.nan)
        residuals = (figures - ratio(figures.sum(axis=0), steps) - value * offset) * is_there
        scatter = np.sqrt(ratio((residuals**2).sum(axis=0), steps - 2) * (weight**2).sum(axis=0))
        by_trials = student(value, error, np.maximum(units - steps, 1), units)
        by_steps = student(value, scatter, np.maximum(steps - 2, 1), steps)
        return by_trials.covering(by_steps).where(steps >= _ENOUGH_FOR_SCATTER, by_trials)

    least, most = (fitted(np.where(weight > 0, a, b)) for a, b in ((worst, best), (best, worst)))
    return least.covering(most).around((least.value + most.value) / 2)


def padded_variance(value: Array, variance: Array, size: Array) -> Array:
    """Of a mean in [0, 1], with its units' spread padded by one more at each end of the range."""
    squares = size * (size - 1) * variance + value**2 + (1 - value) ** 2
    return np.asarray(squares / (size + 2) / size)
