"""How a rollout ends, as a short vector by which failures that look alike can be grouped."""

import functools

import numpy as np
from numpy.typing import NDArray

from prm_judge_embedding._fitted.bank import Vectors

_LENGTH = 32


def ending(vectors: Vectors) -> list[float]:
    """The change from the first frame to the last, so that what a scene always had counts little.
    No head has a say, so all of a task's rollouts can be compared, whichever fold scored them."""
    change = vectors[-1].astype(np.float64) - vectors[0]
    return list((change @ _directions(len(change))).round(3).tolist())


@functools.cache
def _directions(width: int) -> NDArray[np.float64]:
    """Random ones roughly keep distances. `RandomState` gives the same in every NumPy version."""
    return np.random.RandomState(0).normal(0, _LENGTH**-0.5, (width, _LENGTH))
