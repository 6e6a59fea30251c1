"""How well a score tells labelled successes from failures."""

from __future__ import annotations

import math

import numpy as np

from prm_judge_metrics_stats._moments import Array, Mask
from prm_judge_metrics_stats._ranks import midranks

_FOLDS, _REPEATS = 5, 10
_SEED = 0


def auroc(scores: Array, success: Mask) -> float | None:
    """Over the cases whose score is not NaN. None unless both outcomes are among them."""
    scores, success = scores[~np.isnan(scores)], success[~np.isnan(scores)]
    successes, failures = int(success.sum()), int((~success).sum())
    if not successes or not failures:
        return None
    wins = midranks(scores)[success].sum() - successes * (successes + 1) / 2
    return float(wins / (successes * failures))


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


def held_out_accuracy(scores: Array, success: Mask) -> float:
    """Each case is judged by a threshold fitted without it, in repeated stratified folds."""
    rng, right = np.random.default_rng(_SEED), 0
    for _ in range(_REPEATS):
        order = np.lexsort((rng.random(len(scores)), success))
        for fold in range(min(_FOLDS, len(scores))):
            held = order[fold::_FOLDS]
            threshold = best_threshold(np.delete(scores, held), np.delete(success, held))
            right += int(((scores[held] >= threshold) == success[held]).sum())
    return right / (_REPEATS * len(scores))
