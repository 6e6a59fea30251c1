"""Arrays of one shape, kept in memory while they are few and in a temporary file beyond that."""

import math
import tempfile
import weakref

import numpy as np
from numpy.typing import NDArray

_MEMORY_BYTES = 64 * 2**20


class Spool:
    def __init__(self) -> None:
        self.shape: tuple[int, ...] = ()
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        weakref.finalize(self, self._file.close)

    @property
    def memory_bytes(self) -> int:
        return min(_MEMORY_BYTES, len(self._slots) * math.prod(self.shape))

    def __contains__(self, key: int) -> bool:
        return key in self._slots

    def __setitem__(self, key: int, array: NDArray[np.uint8]) -> None:
        self.shape = array.shape
        self._slots[key] = self._free.pop() if self._free else len(self._slots)
        self._file.seek(self._slots[key] * array.size)
        self._file.write(array.tobytes())

    def __getitem__(self, key: int) -> NDArray[np.uint8]:
        size = math.prod(self.shape)
        self._file.seek(self._slots[key] * size)
        return np.frombuffer(bytearray(self._file.read(size)), np.uint8).reshape(self.shape)

    def discard(self, key: int) -> None:
        if key in self._slots:
            self._free.append(self._slots.pop(key))
