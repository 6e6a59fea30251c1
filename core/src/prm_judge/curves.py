"""Many curves at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

K = TypeVar("K")
_POINTS_AT_ONCE = 200_000


def stacked(
    curves: Mapping[K, NDArray[np.float64]],
) -> Iterator[tuple[list[K], NDArray[np.float64]]]:
    """Blocks of curves of one length, one to a row, with their keys."""
    by_length: dict[int, list[K]] = defaultdict(list)
    for key, curve in curves.items():
        by_length[len(curve)].append(key)
    for length, group in by_length.items():
        size = max(1, _POINTS_AT_ONCE // length)
        for keys in (group[start : start + size] for start in range(0, len(group), size)):
            yield keys, np.stack([curves[key] for key in keys])
