"""Ridge regression from a frame's vector to progress, and from progress to a chance of success."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration import crossfit
from prm_judge_calibration.crossfit import Floats
from prm_judge_embedding._fitted.folder import Camera
from prm_judge_embedding._fitted.scores import Outcomes
from prm_judge_embedding._pixels import spread_over

Vectors = NDArray[np.float16]
Folds = NDArray[np.intp]
_MOST_FRAMES = 1_200
_FEWEST_OF_EACH = 4
RIDGE = 0.1
_LEAST_SUCCESS = 0.25
"""Bounds the stretch of a head that can hardly tell a success."""
_START_MARGIN, _MOTION_MARGIN = 1.3, 1.05


def frames_of_each(episodes: int) -> int:
    return max(_FEWEST_OF_EACH, _MOST_FRAMES // episodes)


def thinned(vectors: Vectors, most: int) -> Vectors:
    return vectors[spread_over(len(vectors), most)]


def outputs(head: NDArray[np.float32], vectors: Vectors) -> Floats:
    """For each frame, its progress and the logit of success."""
    return np.asarray(vectors.astype(np.float64) @ head[:-1] + head[-1])


def fit_camera(episodes: Sequence[Vectors], outcomes: Outcomes, folds: Folds, last: int) -> Camera:
    """A head without each fold up to `last`, then one from all of them."""
    used = within_limit(outcomes)
    training = TrainingSet([episodes[index] for index in used], outcomes[used])
    heads = [training.head(folds[used] != fold) for fold in (*range(last + 1), -1)]
    starts = np.array([episode[0] for episode in episodes], np.float32)
    start = starts.mean(axis=0)
    farthest = float(np.linalg.norm(starts - start, axis=1).max())
    # Where all starts are alike, the arm's own motion says what a large change is.
    reach = max(_START_MARGIN * farthest, _MOTION_MARGIN * training.spread)
    return Camera(np.array(heads, np.float32), start, reach)


class TrainingSet:
    """A success climbs from 0 to 1 along its path, and a failure stays at 0. What both share,
    such as the arm's reach, thus earns little, and what only successes show earns the rest."""

    def __init__(self, episodes: Sequence[Vectors], outcomes: Outcomes) -> None:
        self._outcomes, self._lengths = outcomes, np.array([len(one) for one in episodes])
        self._vectors = np.concatenate(episodes).astype(np.float32)
        self._origin = self._vectors.mean(axis=0)
        self._vectors -= self._origin
        self._products = (self._vectors @ self._vectors.T).astype(np.float64)
        self._targets = np.concatenate(
            [_ramp(one) * won for one, won in zip(episodes, outcomes, strict=True)]
        )
        self.spread = float(np.sqrt(self._products.diagonal().mean()))

    def head(self, kept: Outcomes) -> Floats:
        """Every number in it, the scale and the threshold too, comes from the `kept` episodes."""
        rows = np.flatnonzero(kept.repeat(self._lengths))
        outcomes, lengths = self._outcomes[kept], self._lengths[kept]
        products = self._products[np.ix_(rows, rows)]
        means = products.mean(axis=0)
        centred = products - means - means[:, None] + means.mean()
        variance = centred.diagonal().mean() + 1e-9
        # An episode's weight does not go by its length, which would leak the outcome.
        weights = (crossfit.balanced(outcomes) * lengths.mean() / lengths).repeat(lengths)
        inverse = np.linalg.inv(centred / variance + 1 + np.diag(RIDGE / weights))
        duals = inverse @ self._targets[rows]
        slopes = (duals - duals.mean()) @ self._vectors[rows] / variance
        centre = self._origin + self._vectors[rows].mean(axis=0)
        line = np.append(slopes, duals.sum() - slopes @ centre)

        # Each episode's end as a fit without that episode sees it, in closed form.
        own = [slice(stop - n, stop) for stop, n in zip(lengths.cumsum(), lengths, strict=True)]
        ends = outcomes - np.array([np.linalg.solve(inverse[s, s], duals[s])[-1] for s in own])
        success, failure = ends[outcomes].mean(), ends[~outcomes].mean()
        (slope,), _ = crossfit.logistic(ends[:, None], outcomes)
        # More progress never makes success less likely.
        slope = max(slope, 1.0)
        logit = line * slope
        logit[-1] -= slope * (success + failure) / 2
        return np.column_stack([line / max(success, _LEAST_SUCCESS), logit])


def _ramp(episode: Vectors) -> Floats:
    """By the path travelled, so that a pause adds nothing. It is squared because a path's first
    part, the reach, does little to the object."""
    steps = np.linalg.norm(np.diff(episode.astype(np.float64), axis=0), axis=1)
    if not steps.any():
        return np.ones(len(episode))
    return np.asarray(np.append(0, steps.cumsum() / steps.sum()) ** 2)


def within_limit(outcomes: Outcomes) -> NDArray[np.intp]:
    """The episodes to learn from. The cost grows with the cube of their frames."""
    most = _MOST_FRAMES // _FEWEST_OF_EACH
    rare, common = sorted((np.flatnonzero(outcomes), np.flatnonzero(~outcomes)), key=len)
    rare = rare[spread_over(len(rare), min(len(rare), most // 2))]
    common = common[spread_over(len(common), min(len(common), most - len(rare)))]
    return np.sort(np.append(rare, common))
