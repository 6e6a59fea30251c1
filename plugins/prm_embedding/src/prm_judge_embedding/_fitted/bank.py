"""A frame as a vector: how well it shows each of some patches that matter in its task.

Such a vector says what is in the picture and not where, so it outlasts a bump to the camera.
"""

import math

import numpy as np
from numpy.typing import NDArray

from prm_judge_embedding._fitted.features import Patches, unit

Vectors = NDArray[np.float16]
"""A row for each frame."""
_MOST_PATCHES, _MOST_OF_EACH = 2048, 56
_FRAMES_AT_ONCE = 24


def telling_patches(episode: Patches, episodes: int) -> Patches:
    """What came and what went between its first frame and its last, and half as much of what had
    come by each quarter of its length. No label has a say."""
    number = min(_MOST_OF_EACH, _MOST_PATCHES // episodes) * 2 // 7
    first, last = episode[0], episode[-1]
    between = (episode[round((len(episode) - 1) * quarter / 4)] for quarter in (1, 2, 3))
    ends = [_new(last, first, number), _new(first, last, number)]
    return np.concatenate(ends + [_new(frame, first, number // 2) for frame in between])


def _new(frame: Patches, other: Patches, number: int) -> Patches:
    """Its patches that are least like the other's. Half must also be unlike those already chosen,
    or one large thing would take every place."""
    own = unit(frame)
    chosen: list[int] = []
    to_other = to_any = (own @ unit(other).T).max(axis=1)
    for turn in range(number):
        likeness = (to_other if 2 * turn < number else to_any).copy()
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
        to_any = np.maximum(to_any, own @ own[chosen[-1]])
    return frame[chosen]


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
