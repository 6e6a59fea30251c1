"""Many curves at once, and the spacing of their samples."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prm_judge.grouping import grouped
from prm_judge.schema import ProgressTrace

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


def sampling_steps(trace: ProgressTrace | None) -> tuple[str, list[float]] | None:
    """The unit, and the steps between samples in order of size. The last step, which only reaches
    the final frame, is left out, and so is a trace whose gaps have their own warning."""
    if trace is None or trace.gaps:
        return None
    clock = trace.timestamps or trace.frame_indices or ()
    if len(clock) < 3:
        return None
    steps: list[float] = np.sort(np.diff(clock[:-1]).round(6)).tolist()
    return "s" if trace.timestamps else "frames", steps
