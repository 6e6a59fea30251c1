"""Sums by group, for all metrics at once: a row for each rollout, a column for each metric.

In simulations, a column is a simulated run.
"""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.intp]
Mask = NDArray[np.bool_]

Limits = tuple[Array | float, Array | float]
"""The least and the most that an unknown value can be."""

ALPHA = 0.05
ANYTHING: Limits = (0.0, 1.0)


@attrs.frozen
class Moments:
    """A row for each group. An empty group has zeros throughout."""

    count: Array
    mean: Array
    squares: Array
    """The sum of squared deviations from the mean."""

    @classmethod
    def of(cls, values: Array, group: Index, groups: int) -> Moments:
        defined = ~np.isnan(values)
        count = totals(defined.astype(np.float64), group, groups)
        mean = ratio(totals(np.where(defined, values, 0), group, groups), count)
        deviations = np.where(defined, values - mean[group], 0)
        return cls(count, mean, totals(deviations**2, group, groups))

    @property
    def variance(self) -> Array:
        """0 where a group has fewer than two values."""
        return ratio(self.squares, self.count - 1)


@attrs.frozen
class Scales:
    """What each metric's values can be. A metric is taken at its unit's word only if they fit."""

    bounded: Mask
    """Within [0, 1]."""
    never_negative: Mask

    @classmethod
    def of(cls, values: Array, is_percent: Sequence[bool]) -> Scales:
        never_negative = np.asarray(~(values < 0).any(axis=0))
        bounded = np.array(is_percent, bool) & never_negative & ~(values > 1).any(axis=0)
        return cls(bounded, never_negative)


def totals(values: Array, group: Index, groups: int) -> Array:
    columns = values.shape[1]
    cells = (group[:, None] * columns + np.arange(columns)).ravel()
    sums = np.bincount(cells, values.ravel(), groups * columns)
    return sums.astype(np.float64, copy=False).reshape(groups, columns)


def ratio(numerator: Array | Mask | float, denominator: Array) -> Array:
    """0 where the denominator is not positive."""
    quotient: Array = numerator / np.where(denominator > 0, denominator, np.inf)
    return quotient
