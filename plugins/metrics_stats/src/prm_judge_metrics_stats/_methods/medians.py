"""Intervals of medians, from order statistics."""

import functools
import statistics

import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.moments import ALPHA, Array
from prm_judge_metrics_stats._methods.padded import padded


def median_ends(tasks: list[Array], *, bounded: bool) -> tuple[float, float]:
    """For the median of the tasks' medians. Each task's values are sorted."""
    low, high = map(statistics.median, zip(*map(_order_statistics, tasks), strict=True))
    if np.isinf(low):
        low, high = _order_statistics(np.sort([statistics.median(task) for task in tasks]))
    if not bounded:
        return (low, high) if -np.inf < low < high else (np.nan, np.nan)
    if high - low < 1e-9:  # equal, but for rounding
        constant = padded(np.array([low]), np.zeros(1), np.full(1, sum(map(len, tasks))), 0, 1)
        low, high = float(constant.low[0]), float(constant.high[0])
    return max(low, 0), min(high, 1)


def _order_statistics(values: Array) -> tuple[float, float]:
    rank = _outer_rank(len(values))
    return (float(values[rank - 1]), float(values[-rank])) if rank else (-np.inf, np.inf)


@functools.cache
def _outer_rank(size: int) -> int:
    """The median lies below the value of this rank at most 2.5% of the time. 0 below 6 values."""
    return int((special.bdtr(np.arange(size // 2), size, 0.5) <= ALPHA / 2).sum())
