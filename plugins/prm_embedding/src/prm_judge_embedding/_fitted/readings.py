"""What the heads of a rollout's cameras say together. Each point rests on the frames up to it."""

from collections.abc import Sequence

import attrs
import numpy as np

from prm_judge.rubrics import Rubric
from prm_judge_calibration.crossfit import Floats, probability
from prm_judge_embedding._fitted import heads

_SHARPNESS = 10
"""A stage counts in part while its margin is within about a fifth of the threshold."""


@attrs.frozen(eq=False)
class Reading:
    progress: Floats
    chances: Floats
    """Of success."""
    stages_reached: list[int] | None


def read(outputs: Sequence[Floats], rubric: Rubric) -> Reading:
    """`outputs` are each camera's, the main one first. One with another number of frames is read at
    the same shares of its length."""
    shares = np.linspace(0, 1, len(outputs[0]))
    votes = np.mean([own[(shares * (len(own) - 1)).round().astype(int)] for own in outputs], axis=0)
    chances = probability(votes[:, heads.LOGIT])
    if not rubric:
        return Reading(votes[:, heads.PROGRESS].clip(0, 1), chances, None)
    margins = votes[:, heads.STAGES]
    # A success implies every stage.
    done = np.maximum(probability(_SHARPNESS * margins[:, :-1]), chances[:, None])
    done = np.column_stack([done, chances])
    worths = np.diff([0, *rubric.credits])
    return Reading((done @ worths).clip(0, 1), chances, (done >= 0.5).sum(axis=1).tolist())
