"""How well a score tells labelled successes from failures."""

import math

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.design import NO_TRIAL, Design
from prm_judge_metrics_stats._methods.means import Mean, placements
from prm_judge_metrics_stats._methods.moments import Array, Index, Mask
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.ranks import midranks

_FOLDS = 5
_SEED = 0


def auroc(scores: Array, success: Mask) -> float | None:
    """Over the cases whose score is not NaN. None unless both outcomes are among them."""
    scores, success = scores[~np.isnan(scores)], success[~np.isnan(scores)]
    successes, failures = int(success.sum()), int((~success).sum())
    if not successes or not failures:
        return None
    wins = midranks(scores)[success].sum() - successes * (successes + 1) / 2
    return float(wins / (successes * failures))


def auroc_difference(scores: Array, success: Mask) -> Interval:
    """The first column's AUROC less the second's, with DeLong's variance, padded."""
    sides = []
    for own in (success, ~success):
        here, there = (np.zeros(int(mask.sum()), np.intp) for mask in (own, ~own))
        placed = placements(scores[own], here, scores[~own], there) / 2
        design = Design.of(1, here, np.full_like(here, NO_TRIAL))
        gains = design.units(placed[:, :1] - placed[:, 1:])
        sides.append(Mean.of(design, gains, np.ones((1, 1), bool)))
    return sides[0].less(attrs.evolve(sides[1], value=np.zeros(1)), None)


def best_threshold(scores: Array, success: Mask) -> float:
    """A short number in the widest of the gaps between scores that sort the most cases rightly."""
    values, position = np.unique(scores, return_inverse=True)
    gain = np.bincount(position, np.where(success, -1, 1))
    right = np.concatenate([[0], np.cumsum(gain)])
    if values[-1] >= 1:
        right[-1] = -np.inf  # no threshold lies above 1
    edges = np.concatenate([[0], values, [1]])
    gap = int(np.argmax(np.where(right == right.max(), np.diff(edges), -1)))
    low, high = edges[gap : gap + 2].tolist()
    middle: float = (low + high) / 2
    if high - low < 1e-9:
        return float(high)
    # Rounding moves it by at most a quarter of the gap.
    return round(middle, max(1, math.ceil(-math.log10((high - low) / 2))))


def held_out_calls(scores: Array, success: Mask, unit: Index, repeats: int) -> Array:
    """How often each case is called rightly by a threshold fitted without its trial."""
    rng, right = np.random.default_rng(_SEED), np.zeros(len(scores))
    _, unit = np.unique(unit, return_inverse=True)
    rate = np.bincount(unit, success) / np.bincount(unit)
    for _ in range(repeats):
        # Dealt in order of outcome, so that each fold gets its share of both.
        fold = (np.argsort(np.lexsort((rng.random(len(rate)), rate))) % _FOLDS)[unit]
        for held in (fold == number for number in np.unique(fold)):
            threshold = best_threshold(scores[~held], success[~held])
            right[held] += (scores[held] >= threshold) == success[held]
    return right / repeats
