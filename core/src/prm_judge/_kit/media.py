"""What media files look like from outside."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from prm_judge._base.errors import CaseError
from prm_judge._kit.libraries import library

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm")
HDF5_SUFFIXES = (".hdf5", ".h5", ".hdf")


@contextlib.contextmanager
def hdf5_file(path: Path) -> Iterator[Any]:
    try:
        # Without a lock, so that a recorder can still append, and network disks work.
        with library("h5py", path).File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise CaseError(f"{path} is damaged or not HDF5: {error}. Copy it again.") from None


def mp4_boxes(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each top-level box's kind, start and stated end, which in a cut file lies past the file's."""
    start, size = 0, os.fstat(file.fileno()).st_size
    while start + 8 <= size:
        header = os.pread(file.fileno(), 16, start).ljust(16, b"\0")
        length, kind, long_length = struct.unpack(">I4sQ", header)
        length = long_length if length == 1 else length
        end = start + length if length >= 8 else size  # 0 means "to the end of the file"
        yield kind, start, end
        start = end
