"""The padded interval, which serves every bounded mean and difference."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Mask, ratio

Ends = tuple[Array, Array]


@attrs.frozen(slots=False)
class Interval:
    """An entry for each column. The value is NaN where it is undefined."""

    value: Array
    ends_at: Callable[[float], Ends]
    """For a significance level. They exclude 0 when `p` is below that level."""
    p: Array
    error: Array
    size: Array
    """How many independent units it is worth."""

    @functools.cached_property
    def _ends(self) -> Ends:
        return self.ends_at(ALPHA)

    @property
    def low(self) -> Array:
        return self._ends[0]

    @property
    def high(self) -> Array:
        return self._ends[1]

    def with_ends(self, change: Callable[[Array, Array], Ends]) -> Interval:
        return attrs.evolve(self, ends_at=lambda alpha: change(*self.ends_at(alpha)))

    def clipped(self, least: float, most: float) -> Interval:
        return self.with_ends(lambda low, high: (low.clip(least, most), high.clip(least, most)))

    def around(self, value: Array) -> Interval:
        """With another value, which the ends take in."""
        found = self.with_ends(lambda low, high: (np.fmin(low, value), np.fmax(high, value)))
        return attrs.evolve(found, value=value)

    def covering(self, other: Interval) -> Interval:
        """The outer ends and the larger p, or 1 if the two point different ways."""

        def outer_ends(alpha: float) -> Ends:
            (low, high), (other_low, other_high) = self.ends_at(alpha), other.ends_at(alpha)
            return np.fmin(low, other_low), np.fmax(high, other_high)

        p = np.where(self.value * other.value < 0, 1, np.fmax(self.p, other.p))
        return attrs.evolve(self, ends_at=outer_ends, p=p)

    def stricter(self, factor: float) -> Interval:
        """With every significance level divided by `factor`."""
        return attrs.evolve(self, ends_at=lambda a: self.ends_at(a / factor), p=self.p * factor)

    def where(self, columns: Mask, other: Interval) -> Interval:
        def ends_at(alpha: float) -> Ends:
            low, high = np.where(columns, self.ends_at(alpha), other.ends_at(alpha))
            return low, high

        value, p, error, size = (
            np.where(columns, getattr(self, name), getattr(other, name))
            for name in ("value", "p", "error", "size")
        )
        return Interval(value, ends_at, p, error, size)

    def is_narrower_than(self, other: Interval) -> Mask:
        return np.asarray(self.high - self.low < other.high - other.low)

    def ends(
        self, column: int = 0, alpha: float = ALPHA
    ) -> tuple[float | None, float | None, float | None]:
        """The value and its ends, as JSON has them."""
        parts = (self.value, *(self._ends if alpha == ALPHA else self.ends_at(alpha)))
        figures = (float(part[column]) + 0 for part in parts)
        value, low, high = (figure if np.isfinite(figure) else None for figure in figures)
        return (None, None, None) if value is None else (value, low, high)


def padded(value: Array, variance: Array, size: Array, low: float, high: float) -> Interval:
    """As if one more unit had come out at each end of the range: outcomes too rare to have turned
    up are then allowed for (Agresti and Caffo)."""
    value = value.round(12)  # weights add up to 1 only roughly
    centre = (size * value + low + high) / (size + 2)
    squares = size * (size - 1) * variance + size * (value - centre) ** 2
    error = np.sqrt(squares + (low - centre) ** 2 + (high - centre) ** 2) / (size + 2)
    found = student(centre, error, np.maximum(size - 1, 1), size)
    return attrs.evolve(found, value=value).clipped(low, high)


def student(value: Array, error: Array, degrees_of_freedom: Array, size: Array) -> Interval:
    """With no error to go by, it has no ends."""

    def ends_at(alpha: float) -> Ends:
        distinct, position = np.unique(degrees_of_freedom, return_inverse=True)
        critical_value = special.stdtrit(distinct, 1 - alpha / 2)[position]
        half = np.where(error > 0, critical_value.reshape(degrees_of_freedom.shape) * error, np.nan)
        return value - half, value + half

    p = np.where(
        error > 0, 2 * special.stdtr(degrees_of_freedom, -ratio(np.abs(value), error)), np.nan
    )
    return Interval(value, ends_at, p, error, size)


def independent_difference(a: Interval, b: Interval) -> Interval:
    """The difference of two independent figures, from their ends (Zou and Donner)."""
    value, usual = a.value - b.value, special.ndtri(1 - ALPHA / 2)
    below = np.hypot(a.value - a.low, b.high - b.value) / usual
    above = np.hypot(a.high - a.value, b.value - b.low) / usual

    def ends_at(alpha: float) -> Ends:
        critical_value = special.ndtri(1 - alpha / 2)
        return value - critical_value * below, value + critical_value * above

    error = np.where(value > 0, below, above)
    p = 2 * special.ndtr(-np.abs(value) / np.maximum(error, 1e-12))
    return Interval(value, ends_at, p, error, np.minimum(a.size, b.size))
