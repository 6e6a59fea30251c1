"""Ridge regression from the frames of some episodes, with held-out fits in closed form."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration.crossfit import Floats

PENALTY = 0.1


class Ridge:
    """`weights` are the episodes'. They don't go by an episode's length, which would leak its
    outcome."""

    def __init__(self, episodes: Sequence[NDArray[np.float32]], weights: Floats) -> None:
        lengths = np.array([len(one) for one in episodes])
        self._own = [slice(end - n, end) for end, n in zip(lengths.cumsum(), lengths, strict=True)]
        inputs = np.concatenate(episodes)
        self._centre = inputs.mean(axis=0)
        self._inputs = inputs - self._centre
        products = (self._inputs @ self._inputs.T).astype(np.float64)
        self._variance = products.diagonal().mean() + 1e-9
        penalties = PENALTY / (weights * lengths.mean() / lengths).repeat(lengths)
        self._inverse = np.linalg.inv(products / self._variance + 1 + np.diag(penalties))

    def fit(self, targets: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        """A column for each target, with the intercept last; and each episode's values as a fit
        without it sees them."""
        duals = self._inverse @ np.concatenate(targets)
        slopes = self._inputs.T @ duals / self._variance
        held_out = [
            own - np.linalg.solve(self._inverse[rows, rows], duals[rows])
            for own, rows in zip(targets, self._own, strict=True)
        ]
        return np.vstack([slopes, duals.sum(axis=0) - self._centre @ slopes]), held_out
