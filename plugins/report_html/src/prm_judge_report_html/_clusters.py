"""Sort vectors into a few groups, by cutting one group in two while that explains much."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from prm_judge.grouping import grouped

Points = NDArray[np.float64]
Members = NDArray[np.intp]
_MOST_GROUPS, _MOST_ROUNDS = 6, 20
_LEAST_GAIN = 0.05
"""The share of all the points' scatter that a cut must explain."""


def clusters(points: Points, kinds: Sequence[Hashable]) -> list[list[int]]:
    """The rows of each group, the most typical first, and the largest group first. Rows of
    different `kinds` never share a group. Nothing is random, and the cost is linear in the rows."""
    groups = [np.array(rows) for rows in grouped(range(len(points)), kinds.__getitem__).values()]
    most = min(_MOST_GROUPS, round(math.sqrt(len(points))))
    least_gain = _LEAST_GAIN * _scatter(points)
    while len(groups) < most:
        cuts = [_cut(points, rows) for rows in groups]
        best = max(range(len(cuts)), key=lambda place: cuts[place][0])
        gain, halves = cuts[best]
        if gain <= least_gain:
            break
        groups[best : best + 1] = halves
    groups.sort(key=len, reverse=True)
    return [rows[_distances(points[rows]).argsort(kind="stable")].tolist() for rows in groups]


def _cut(points: Points, rows: Members) -> tuple[float, list[Members]]:
    """Two-means, from a cut across the direction of most spread. Gives the scatter saved."""
    own = points[rows] - points[rows].mean(axis=0)
    side = own @ np.linalg.svd(own, full_matrices=False)[2][0] > 0
    for _ in range(_MOST_ROUNDS):
        if side.all() or not side.any():
            break
        one, other = own[side].mean(axis=0), own[~side].mean(axis=0)
        before, side = side, (own - (one + other) / 2) @ (one - other) > 0
        if (before == side).all():
            break
    if side.all() or not side.any():
        return 0, [rows]
    gain = _scatter(own) - _scatter(own[side]) - _scatter(own[~side])
    # The sign of the direction is the library's whim, and must not order the groups.
    return gain, [rows[side == side[0]], rows[side != side[0]]]


def _distances(points: Points) -> Points:
    """Squared, from their mean."""
    return np.asarray(np.square(points - points.mean(axis=0)).sum(axis=1))


def _scatter(points: Points) -> float:
    return float(_distances(points).sum())
