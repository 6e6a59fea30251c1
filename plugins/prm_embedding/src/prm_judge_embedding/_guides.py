"""Turn one frame's features into progress. No frame's score depends on when it comes."""

from __future__ import annotations

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge import CaseError

Features = NDArray[np.float32]
"""Frames x patches x channels. Each patch has unit length."""

_TEMPERATURE = 0.15
"""With the frames' size and the depth, it was chosen among 48 variants on two real episodes."""
_MAX_STRETCH = 2
_SAME_STATE = 0.05
"""Frames count as one state when their distance is below this share of the reference's spread."""
_VISIBLE_CHANGE = 0.3
"""A patch's squared distance that compression noise stays below."""


@attrs.frozen
class Placement:
    progress: float
    strangeness: float = 0.0
    """The distance to the nearest reference frame, in units of the reference's spread."""


@attrs.frozen(eq=False)
class Demonstration:
    """A successful episode as a path through feature space, from 0 to 1."""

    keyframes: NDArray[np.float16]
    positions: NDArray[np.float64]
    patch_weights: NDArray[np.float32]
    spread: float
    """The mean distance between two of its frames."""
    ends_like_start: bool

    @classmethod
    def from_features(cls, features: Features, name: str) -> Demonstration:
        if not _differs_visibly(features, features[0]):
            raise CaseError(
                f"Nothing changes in the reference {name}. Give a whole successful demonstration, "
                "or give a single picture as goal_image."
            )
        variance = features.var(axis=0).sum(axis=-1)
        weights = variance / variance.sum()
        distances = _distances(features, features, weights)
        spread = float(distances.mean())
        # Pauses collapse to one frame, so that a goal which is held lies wholly at 1.
        kept = [len(features) - 1]
        for index in reversed(range(kept[0])):
            if distances[index, kept[0]] > _SAME_STATE * spread:
                kept.insert(0, index)
        travelled = np.cumsum([0, *np.sqrt(distances[kept[:-1], kept[1:]])])
        positions = travelled / travelled[-1]
        # Averaging pulls both ends inwards, so stretch until its own ends score 0 and 1.
        first, last = _soft_position(distances[[0, -1]][:, kept], positions)
        return cls(
            keyframes=features[kept].astype(np.float16),
            positions=(positions - first) / max(last - first, 1 / _MAX_STRETCH),
            patch_weights=weights,
            spread=spread,
            ends_like_start=bool(distances[0, -1] <= _SAME_STATE * spread),
        )

    def place(self, features: Features) -> list[Placement]:
        distances = _distances(features, self.keyframes.astype(np.float32), self.patch_weights)
        progress = _soft_position(distances, self.positions).clip(0, 1)
        strangeness = distances.min(axis=1) / self.spread
        return list(map(Placement, progress.tolist(), strangeness.tolist()))


@attrs.frozen(eq=False)
class GoalLine:
    """The straight line from an episode's first frame, at 0, to its goal image, at 1."""

    start: NDArray[np.float32]
    direction: NDArray[np.float32]

    @classmethod
    def from_features(cls, features: Features) -> GoalLine:
        start, goal = features
        if not _differs_visibly(goal, start):
            raise CaseError(
                "The goal_image looks the same as the first frame, so there is no way from one to "
                "the other to measure. Give reference_videos, or a picture of the finished task."
            )
        change = np.square(goal - start).sum(axis=-1, keepdims=True)
        return cls(start, (goal - start) * change / np.square(change).sum())

    def place(self, features: Features) -> list[Placement]:
        progress = np.tensordot(features - self.start, self.direction).clip(0, 1)
        return list(map(Placement, progress.tolist()))


def _distances(a: Features, b: Features, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each pair of frames, the weighted mean of their patches' cosine distances."""
    similarity = np.tensordot(a, b * weights[:, None], axes=((1, 2), (1, 2)))
    return np.asarray(np.maximum(1 - similarity, 0))


def _soft_position(
    distances: NDArray[np.float32], positions: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each row, the keyframes' mean position under a softmax that favours the nearest."""
    excess = distances - distances.min(axis=1, keepdims=True)
    closeness = np.exp(-excess / (_TEMPERATURE * distances.std(axis=1, keepdims=True) + 1e-9))
    return np.asarray(closeness @ positions / closeness.sum(axis=1))


def _differs_visibly(features: Features, other: Features) -> bool:
    return bool(np.square(features - other).sum(axis=-1).max() > _VISIBLE_CHANGE)
