"""Intervals that hold however often one looks, by betting (Waudby-Smith and Ramdas)."""

from __future__ import annotations

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.moments import ALPHA, Array

_BETS = np.array([0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])
ENOUGH = 2 / ALPHA
"""The wealth that rules a mean out, on one side of a 95% interval."""


def enough_among(policies: int, *, follows_a_look: bool = False) -> float:
    """The wealth that drops one of several policies. A plain run's verdict on the first trials has
    already used most of the allowed error, so after one it takes twice as much."""
    return max(ENOUGH, (policies - 1) / ALPHA) * (2 if follows_a_look else 1)


def log_wealth(differences: Array, mean: float) -> Array:
    """After each difference in [−1, 1] of the last axis, from betting on a mean above `mean`."""
    gains = np.log1p(np.multiply.outer(_BETS, (differences - mean) / (1 + mean))).cumsum(axis=-1)
    most = gains.max(axis=0)
    wealth: Array = most + np.log(np.exp(gains - most).mean(axis=0))
    return wealth


@attrs.frozen
class Stream:
    """Paired differences in the order run. An unjudged pair lies between `worst` and `best`."""

    worst: Array
    best: Array
    round_size: int = 1
    """One looks only after whole rounds."""

    def __neg__(self) -> Stream:
        return Stream(-self.best, -self.worst, self.round_size)

    def evidence_above(self, mean: float) -> Array:
        """At each look, the logarithm of the most wealth so far."""
        return np.maximum.accumulate(self._looks(mean), axis=-1)

    def is_within(self, margin: float) -> Array:
        """At each look."""
        margin = min(margin, 1 - 1e-9)
        evidence = np.minimum(self.evidence_above(-margin), (-self).evidence_above(-margin))
        return np.asarray(evidence >= np.log(ENOUGH))

    def is_above(self, mean: float, enough: float = ENOUGH) -> bool:
        """By all the trials: some look has shown it, and the later ones have not undone that."""
        return self._surplus(max(mean, -1 + 1e-9), enough) > 0

    def ends(self, enough: float = ENOUGH) -> tuple[float, float]:
        return self._lower_end(enough), -(-self)._lower_end(enough) + 0

    def p_value(self) -> float:
        most = max(side.evidence_above(0).max(initial=0) for side in (self, -self))
        return float(min(1, 2 * np.exp(-most)))

    def _looks(self, mean: float) -> Array:
        return log_wealth(self.worst, mean)[..., self.round_size - 1 :: self.round_size]

    def _surplus(self, mean: float, enough: float) -> float:
        """Above 0 if the wealth has been enough, and is still more than the stake."""
        looks = self._looks(mean)
        return float(min(looks.max() - np.log(enough), looks[-1])) if len(looks) else -1.0

    def _lower_end(self, enough: float) -> float:
        from scipy.optimize import brentq  # slow to import, and needed by few runs

        if not self.is_above(-1, enough):
            return -1.0
        return float(brentq(self._surplus, -1 + 1e-9, 1, args=(enough,)))
