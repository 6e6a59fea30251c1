"""How well out-of-fold scores agree with labels."""

import math

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration.crossfit import Floats

Outcomes = NDArray[np.bool_]
_Z_95 = 1.959964


@attrs.frozen
class Accuracy:
    """A share that is called rightly, with a 95% interval."""

    value: float
    low: float
    high: float


def balanced_accuracy(calls: Outcomes, outcomes: Outcomes) -> Accuracy | None:
    """The mean of the shares of successes and of failures. Their Wilson intervals are joined by
    Newcombe's square-and-add rule."""
    if outcomes.all() or not outcomes.any():
        return None
    sides = [share(right) for right in (calls[outcomes], ~calls[~outcomes])]
    value = sum(side.value for side in sides) / 2
    below = math.hypot(*(side.value - side.low for side in sides)) / 2
    above = math.hypot(*(side.high - side.value for side in sides)) / 2
    return Accuracy(value, value - below, value + above)


def auroc(scores: Floats, outcomes: Outcomes) -> float:
    failures, successes = np.sort(scores[~outcomes]), scores[outcomes]
    ranks = failures.searchsorted(successes, "left") + failures.searchsorted(successes, "right")
    return float(ranks.mean() / 2 / len(failures))


def share(right: Outcomes) -> Accuracy:
    """With its Wilson interval."""
    value, pull = float(right.mean()), _Z_95**2 / len(right)
    half = math.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    centre = (value + pull / 2) / (1 + pull)
    return Accuracy(value, centre - half, centre + half)
