"""What media files look like from outside."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm")
HDF5_SUFFIXES = (".hdf5", ".h5", ".hdf")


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
