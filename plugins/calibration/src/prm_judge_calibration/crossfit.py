"""What it takes to learn from labels without scoring a rollout by a fit that saw it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
MIN_OF_EACH = 2
"""Trials with each outcome: one to hold out, and one to learn from meanwhile."""
_MOST_FOLDS = 20
_NEWTON_STEPS, _CONVERGED = 25, 1e-6
_PENALTY = 0.2
"""On the slopes of standardised inputs. It keeps them finite when the outcomes don't overlap."""


def linked(marks: Sequence[Collection[Hashable]]) -> NDArray[np.intp]:
    """A group number for each item. Items that share a mark, even by way of others, share it."""
    if all(len(own) == 1 for own in marks):  # nothing links two marks, and SciPy is slow to import
        known: dict[Hashable, int] = {}
        return np.array([known.setdefault(next(iter(own)), len(known)) for own in marks], np.intp)
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(len(marks)))
    first_with: dict[Hashable, int] = {}
    for item, own in enumerate(marks):
        for mark in own:
            sets.merge(item, first_with.setdefault(mark, item))
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(sets[i], len(numbers)) for i in range(len(marks))], np.intp)


def has_enough(groups: NDArray[np.intp], outcomes: NDArray[np.bool_]) -> bool:
    return min(len(set(groups[outcomes])), len(set(groups[~outcomes]))) >= MIN_OF_EACH


def folds(groups: NDArray[np.intp], outcomes: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Each item's fold. Groups stay whole, and each outcome is dealt over all the folds."""
    seen: dict[int, set[bool]] = defaultdict(set)
    for group, outcome in zip(groups.tolist(), outcomes.tolist(), strict=True):
        seen[group].add(outcome)
    order = sorted(seen, key=lambda group: (sum(seen[group]) / len(seen[group]), group))
    fold_of = {group: place % _MOST_FOLDS for place, group in enumerate(order)}
    return np.array([fold_of[group] for group in groups.tolist()], np.intp)


def balanced(outcomes: NDArray[np.bool_]) -> Floats:
    """Weights, 1 on average, under which the successes count as much as the failures."""
    return np.asarray(len(outcomes) / 2 / np.where(outcomes, outcomes.sum(), (~outcomes).sum()))


def probability(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def logistic(inputs: Floats, outcomes: NDArray[np.bool_]) -> tuple[Floats, float]:
    """The slopes and the intercept of a balanced logistic regression."""
    weights, centre, spread = balanced(outcomes), inputs.mean(axis=0), inputs.std(axis=0)
    spread[spread < 1e-9] = np.inf
    design = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])
    ridge = np.diag([*[_PENALTY] * inputs.shape[1], 1e-6])
    fitted = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = probability(design @ fitted)
        gradient = design.T @ (weights * (outcomes - chance)) - ridge @ fitted
        curvature = (design.T * weights * chance * (1 - chance)) @ design + ridge
        step = np.linalg.solve(curvature, gradient)
        fitted += step / max(1, np.abs(step).max())  # a whole step can overshoot
        if np.abs(step).max() < _CONVERGED:
            break
    slopes = fitted[:-1] / spread
    return slopes, float(fitted[-1] - slopes @ centre)
