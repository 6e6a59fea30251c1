"""From pairwise tests to a ranking, and how alike two rankings are."""

import string
from collections.abc import Iterable, Sequence

import numpy as np

from prm_judge_metrics_stats._methods.moments import Array


def holm_factors(p: Array) -> Array:
    """By how much Holm's adjustment multiplies each p, along the first axis."""
    order = np.argsort(p, axis=0)
    ascending = np.maximum(np.take_along_axis(p, order, 0), 1e-300)
    adjusted = np.maximum.accumulate((ascending.T * np.arange(len(p), 0, -1)).T)
    factors = np.empty_like(p)
    np.put_along_axis(factors, order, adjusted / ascending, 0)
    return factors


def letters(size: int, resolved: Iterable[tuple[int, int]]) -> list[str]:
    """Policies are numbered best first. Two share a letter exactly when they are not resolved."""
    apart: list[set[int]] = [set() for _ in range(size)]
    for one, other in resolved:
        apart[one].add(other)
        apart[other].add(one)
    # Each group starts from a pair that no letter covers yet, and takes in everyone who fits.
    groups: list[list[int]] = []
    covered: list[set[int]] = [set() for _ in range(size)]
    for first in range(size):
        for second in [*range(first + 1, size), first]:
            if second in apart[first] or second in covered[first]:
                continue
            group = {first, second}
            for policy in range(size):
                if apart[policy].isdisjoint(group):
                    group.add(policy)
            for policy in group:
                covered[policy] |= group
            groups.append(sorted(group))
    groups.sort()
    return [
        "".join(_letter(i) for i, group in enumerate(groups) if policy in group)
        for policy in range(size)
    ]


def kendall(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Tau-b. None if either side ties everyone."""
    one, other = _order(first), _order(second)
    untied = np.sqrt(np.abs(one).sum() * np.abs(other).sum())
    return float((one * other).sum() / untied) if untied else None


def ranks_alike(first: Sequence[float], second: Sequence[float]) -> bool:
    return bool((_order(first) == _order(second)).all())


def rank_violation(reference: Sequence[float], judged: Sequence[float]) -> float:
    """MMRV: the mean over policies of the largest true gap that the judge gets the wrong way."""
    wrong = (_order(reference) > 0) != (_order(judged) > 0)
    return float((np.abs(np.subtract.outer(reference, reference)) * wrong).max(axis=1).mean())


def midranks(values: Array) -> Array:
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (np.cumsum(ties) - (ties - 1) / 2)[position]
    return ranks


def correlation(first: Array, second: Array) -> float | None:
    """Pearson's. None if either side is constant."""
    if len(first) < 2 or np.ptp(first) < 1e-12 or np.ptp(second) < 1e-12:
        return None
    one, other = first - first.mean(), second - second.mean()
    return float(np.clip(one @ other / np.sqrt((one @ one) * (other @ other)), -1, 1))


def _order(values: Sequence[float]) -> Array:
    signs: Array = np.sign(np.subtract.outer(values, values).round(12))
    return signs


def _letter(index: int) -> str:
    lap, place = divmod(index, len(string.ascii_letters))
    return string.ascii_letters[place] + (str(lap + 1) if lap else "")
