"""A frame as a vector: how well it shows each of some patches that matter in its task.

Such a vector says what is in the picture and not where, so it outlasts a bump to the camera.
"""

import math

import numpy as np
from numpy.typing import NDArray

from prm_judge_embedding._fitted.features import Patches, unit

Vectors = NDArray[np.float16]
"""A row for each frame."""
_MOST_PATCHES, _MOST_OF_EACH = 2048, 32
_FRAMES_AT_ONCE = 24


def telling_patches(episode: Patches, episodes: int) -> Patches:
    """Those of its last frame that are least like any of its first, and the reverse: what came,
    and what went. No label has a say."""
    number = min(_MOST_OF_EACH, _MOST_PATCHES // episodes) // 2
    likeness = unit(episode[-1]) @ unit(episode[0]).T
    came, went = (likeness.max(axis=axis).argsort(kind="stable")[:number] for axis in (1, 0))
    return np.concatenate([episode[-1][came], episode[0][went]])


def vectors_of(episode: Patches, bank: Patches | None) -> Vectors:
    """Each patch of the bank's cosine with the frame's most similar. Format 1 has no bank."""
    sought, starts = None if bank is None else unit(bank).T, range(0, len(episode), _FRAMES_AT_ONCE)
    parts = (unit(episode[start : start + _FRAMES_AT_ONCE]) for start in starts)
    rows = [_pooled(part) if sought is None else (part @ sought).max(axis=1) for part in parts]
    return np.concatenate(rows).astype(np.float16)


def _pooled(patches: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each channel's maximum in 3 x 3 overlapping windows, each half the frame wide."""
    side = math.isqrt(patches.shape[1])
    grid = patches.reshape(len(patches), side, side, -1)
    spans = [slice(side * start // 4, side * (start + 2) // 4) for start in range(3)]
    bands = [grid[:, rows].max(axis=1) for rows in spans]
    return np.hstack([band[:, columns].max(axis=1) for band in bands for columns in spans])
