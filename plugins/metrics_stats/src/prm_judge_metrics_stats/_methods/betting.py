"""Intervals that hold however often one looks, by betting (Waudby-Smith and Ramdas)."""

from __future__ import annotations

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.moments import ALPHA, Array

_BETS = np.array([0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9])
ENOUGH = 2 / ALPHA
"""The wealth that rules a mean out, on one side of a 95% interval."""


def log_wealth(differences: Array, mean: float) -> Array:
    """After each difference in [−1, 1], from betting that their mean is above `mean`."""
    gains = np.log1p(np.multiply.outer(_BETS, (differences - mean) / (1 + mean)))
    wealth: Array = special.logsumexp(gains.cumsum(axis=1), axis=0) - np.log(len(_BETS))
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
        looks = log_wealth(self.worst, mean)[self.round_size - 1 :: self.round_size]
        return np.maximum.accumulate(looks)

    def is_within(self, margin: float) -> Array:
        """At each look."""
        margin = min(margin, 1 - 1e-9)
        evidence = np.minimum(self.evidence_above(-margin), (-self).evidence_above(-margin))
        return np.asarray(evidence >= np.log(ENOUGH))

    def ends(self) -> tuple[float, float]:
        """The highest lower end and the lowest upper end of any look."""
        return self._lower_end(), -(-self)._lower_end() + 0

    def p_value(self) -> float:
        most = max(side.evidence_above(0).max(initial=0) for side in (self, -self))
        return float(min(1, 2 * np.exp(-most)))

    def _lower_end(self) -> float:
        from scipy.optimize import brentq  # slow to import, and needed by few runs

        def excess(mean: float) -> float:
            return float(self.evidence_above(mean).max(initial=0) - np.log(ENOUGH))

        return float(brentq(excess, -1 + 1e-9, 1)) if excess(-1 + 1e-9) > 0 else -1.0
