"""Frames in `.npy` and `.npz` files, read one at a time and never through pickle."""

import contextlib
import functools
import io
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from prm_judge._base.errors import CaseError
from prm_judge.frames._formats import check_claim

_CHANNELS = (1, 3, 4)
_MOST_HEADER_BYTES = 2**14
_MOST_BYTES_AT_ONCE = 2**29


class StoredArray:
    """Raw frames, T x H x W x C or T x C x H x W. A subclass gives `stored_frames`."""

    kind = "array"

    def __init__(self, name: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.name, self.shape, self.dtype = name, shape, dtype
        if dtype.kind not in "uif":
            raise CaseError(f"{name} holds {dtype} values. Save the frames as uint8.")
        if len(shape) != 4 or not {shape[1], shape[3]} & set(_CHANNELS):
            raise CaseError(f"{name} has shape {shape}. Save T x H x W x C or T x C x H x W.")
        if min(shape) <= 0:
            raise CaseError(f"{name} has no frames. Record it again.")
        self.count = shape[0]
        self.channel_axis = 2 if shape[3] in _CHANNELS else 0
        height, width = shape[1:3] if self.channel_axis else shape[2:]
        check_claim(name, self.count, width, height)
        self.pixels = width * height

    def read(self, indices: Sequence[int]) -> list[NDArray[np.uint8]]:
        return [self._as_rgb(frame) for frame in self.stored_frames(indices)]

    def _as_rgb(self, frame: NDArray[Any]) -> NDArray[np.uint8]:
        frame = np.moveaxis(frame, self.channel_axis, 2)
        frame = frame.repeat(3, axis=2) if frame.shape[2] == 1 else frame[..., :3]
        if frame.dtype != np.uint8:
            frame = np.rint(frame.astype(np.float32) * self._gain).clip(0, 255)
        return np.array(frame, np.uint8, order="C")

    @functools.cached_property
    def _gain(self) -> int:
        """Decided on the whole array, so that a dark frame is scaled like the others."""
        extremes = np.array([(f.min(), f.max()) for f in self.stored_frames(range(self.count))])
        low, high = extremes.min(), extremes.max()
        if not (low >= -0.01 and high <= 255.5):
            raise CaseError(
                f"{self.name} holds values from {low:g} to {high:g}. Save 0-255, or floats in 0-1."
            )
        return 255 if self.dtype.kind == "f" and high <= 1.01 else 1

    def stored_frames(self, indices: Iterable[int]) -> Iterator[NDArray[Any]]:
        raise NotImplementedError


class ArrayFile(StoredArray):
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            start = io.BytesIO(file.read(_MOST_HEADER_BYTES))
            version_1 = npy.read_magic(start) == (1, 0)
            read_header = npy.read_array_header_1_0 if version_1 else npy.read_array_header_2_0
            shape, self.is_fortran, dtype = read_header(start)
            self.offset = start.tell()
        super().__init__(path, shape, dtype)
        at_once = math.prod(shape if self.is_fortran else shape[1:]) * dtype.itemsize
        if at_once > _MOST_BYTES_AT_ONCE:
            raise CaseError(
                f"{path} needs {at_once >> 20:,} MiB for one frame, over the limit of 512. Save it "
                "as uint8 in C order, as np.ascontiguousarray gives it."
            )

    def stored_frames(self, indices: Iterable[int]) -> Iterator[NDArray[Any]]:
        size = math.prod(self.shape[1:]) * self.dtype.itemsize
        with self._open() as file:
            if self.is_fortran:  # its frames are interleaved, so it has to be read whole
                yield from npy.read_array(file, allow_pickle=False)[list(indices)]
                return
            for index in indices:
                file.seek(self.offset + index * size)
                data = file.read(size)
                if len(data) < size:
                    raise CaseError(f"{self.path} is truncated at frame {index}. Copy it again.")
                yield np.frombuffer(data, self.dtype).reshape(self.shape[1:])

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        try:
            if self.path.suffix.lower() == ".npy":
                with self.path.open("rb") as file:
                    yield file
                return
            with zipfile.ZipFile(self.path) as archive:
                names = archive.namelist()
                with archive.open("arr_0.npy" if "arr_0.npy" in names else names[0]) as member:
                    yield member
        except (ValueError, IndexError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise CaseError(f"{self.path} is not a NumPy array: {error}. Save it again.") from None
