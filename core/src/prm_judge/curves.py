"""Many curves at once."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prm_judge.grouping import grouped

K = TypeVar("K")
_POINTS_AT_ONCE = 200_000


def stacked(
    curves: Mapping[K, NDArray[np.float64]],
) -> Iterator[tuple[list[K], NDArray[np.float64]]]:
    """Blocks of curves of one length, one to a row, with their keys."""
    for length, group in grouped(curves, lambda key: len(curves[key])).items():
        size = max(1, _POINTS_AT_ONCE // length)
        for keys in (group[start : start + size] for start in range(0, len(group), size)):
            yield keys, np.stack([curves[key] for key in keys])
