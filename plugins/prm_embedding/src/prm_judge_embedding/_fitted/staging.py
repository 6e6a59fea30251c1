"""When a rollout reached each stage, from heads that ask of one frame: has it been reached yet?"""

import numpy as np

from prm_judge_calibration.crossfit import Floats

_SURE = 1e3


def placed(guesses: Floats, known: Floats, furthest: int) -> Floats:
    """Whether each stage has been reached at each frame, in the order of stages that best fits the
    `guesses`, starts at none and ends at the `furthest`. `known` is NaN where no label says."""
    votes = np.where(np.isnan(known), guesses - 0.5, (known - 0.5) * _SURE)
    gains = np.column_stack([np.zeros(len(votes)), votes.cumsum(axis=1)])[:, : furthest + 1]
    best = np.full(gains.shape, -np.inf)
    best[0, 0] = 0
    for frame in range(1, len(gains)):
        best[frame] = np.maximum.accumulate(best[frame - 1]) + gains[frame]
    path = [furthest]
    for row in best[-2::-1]:
        path.append(int(row[: path[-1] + 1].argmax()))
    return np.asarray(np.array(path[::-1])[:, None] > np.arange(guesses.shape[1]), np.float64)
