"""Shrink a run's millions of curve points. `unpack` in static/packing.js reverses this."""

import base64
import itertools
import zlib
from collections.abc import Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T", bound=Hashable)
_LIMIT = 2**31 - 1
_HOLE = -(2**31)
_SERIES_AT_ONCE = 1000


def pack(series: Sequence[Any], steps_per_unit: int) -> dict[str, Any]:
    """Lists or arrays of numbers, where None is a hole.

    Values are rounded down, so that none passes a milestone which it did not reach.
    """
    blocks = []
    for start in range(0, len(series), _SERIES_AT_ONCE):
        block = series[start : start + _SERIES_AT_ONCE]
        values = np.concatenate([np.asarray(one, np.float64) for one in block])
        steps = np.floor(values * steps_per_unit + 0.01).clip(-_LIMIT, _LIMIT)
        whole = np.nan_to_num(steps, nan=_HOLE).astype("<i4")
        changes = np.diff(whole, prepend=np.int32(0))
        # Small changes differ only in their low bytes, so the others compress to nothing.
        planes = changes.view(np.uint8).reshape(-1, 4).T.tobytes()
        blocks.append(base64.b64encode(zlib.compress(planes, 1)).decode())
    ends = list(itertools.accumulate(map(len, series)))
    return {"blocks": blocks, "ends": ends, "stepsPerUnit": steps_per_unit}


class Pool(Generic[T]):
    """Numbers each distinct value, so that the page holds it once."""

    def __init__(self) -> None:
        self._numbers: dict[T, int] = {}

    def number(self, value: T) -> int:
        return self._numbers.setdefault(value, len(self._numbers))

    @property
    def values(self) -> list[T]:
        return list(self._numbers)
