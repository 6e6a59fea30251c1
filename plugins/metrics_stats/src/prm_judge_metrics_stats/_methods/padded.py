"""The padded interval, which serves every bounded mean and difference."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Mask, ratio


@attrs.frozen
class Interval:
    """An entry for each column. The value is NaN where it is undefined."""

    value: Array
    low: Array
    high: Array
    p: Array
    """Against a true value of 0."""
    error: Array
    size: Array
    """How many independent units it is worth."""

    def covering(self, other: Interval) -> Interval:
        """The outer ends and the larger p, or 1 if the two point different ways."""
        p = np.where(self.value * other.value < 0, 1, np.fmax(self.p, other.p))
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return attrs.evolve(self, low=low, high=high, p=p)

    def clipped(self, low: float, high: float) -> Interval:
        return attrs.evolve(self, low=self.low.clip(low, high), high=self.high.clip(low, high))

    def where(self, columns: Mask, other: Interval) -> Interval:
        pairs = zip(*(attrs.astuple(side, recurse=False) for side in (self, other)), strict=True)
        return Interval(*(np.where(columns, *pair) for pair in pairs))

    def ends(self, column: int = 0) -> tuple[float | None, float | None, float | None]:
        """The value and its ends, as JSON has them."""
        figures = (float(part[column]) + 0 for part in (self.value, self.low, self.high))
        value, low, high = (figure if np.isfinite(figure) else None for figure in figures)
        return (None, None, None) if value is None else (value, low, high)


def padded(
    value: Array, variance: Array, size: Array, low: float, high: float, alpha: float = ALPHA
) -> Interval:
    """As if one more unit had come out at each end of the range: outcomes too rare to have turned
    up are then allowed for (Agresti and Caffo)."""
    value = value.round(12)  # weights add up to 1 only roughly
    centre = (size * value + low + high) / (size + 2)
    squares = size * (size - 1) * variance + size * (value - centre) ** 2
    error = np.sqrt(squares + (low - centre) ** 2 + (high - centre) ** 2) / (size + 2)
    found = student(centre, error, np.maximum(size - 1, 1), size, alpha)
    return attrs.evolve(found, value=value).clipped(low, high)


def student(
    value: Array, error: Array, degrees_of_freedom: Array, size: Array, alpha: float = ALPHA
) -> Interval:
    """With no error to go by, it has no ends."""
    distinct, position = np.unique(degrees_of_freedom, return_inverse=True)
    critical_value = special.stdtrit(distinct, 1 - alpha / 2)[position].reshape(
        degrees_of_freedom.shape
    )
    half = np.where(error > 0, critical_value * error, np.nan)
    p = np.where(
        error > 0, 2 * special.stdtr(degrees_of_freedom, -ratio(np.abs(value), error)), np.nan
    )
    return Interval(value, value - half, value + half, p, error, size)


def independent_difference(a: Interval, b: Interval) -> Interval:
    """The difference of two independent figures, from their ends (Zou and Donner)."""
    value = a.value - b.value
    below, above = (
        np.hypot(a.value - a.low, b.high - b.value),
        np.hypot(a.high - a.value, b.value - b.low),
    )
    error = np.where(value > 0, below, above) / special.ndtri(1 - ALPHA / 2)
    p = 2 * special.ndtr(-np.abs(value) / np.maximum(error, 1e-12))
    return Interval(value, value - below, value + above, p, error, np.minimum(a.size, b.size))
