"""What media files look like from outside, and how large they may claim to be."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

from prm_judge._base.errors import CaseError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff", ".ppm")
HDF5_SUFFIXES = (".hdf5", ".h5", ".hdf")
# A file of a few bytes can claim any shape. These are nine hours at 30 fps, and twice 8K.
_MOST_FRAMES, LONGEST_SIDE = 10**6, 8192


def check_claim(name: object, count: int = 1, width: int = 1, height: int = 1) -> None:
    """Refuse a shape that no recording has, before anything is made of that size."""
    if count > _MOST_FRAMES:
        excess = f"{count:,} frames, over the limit of {_MOST_FRAMES:,}. Split it"
    elif width * height > LONGEST_SIDE**2:
        limit = f"{LONGEST_SIDE:,} x {LONGEST_SIDE:,}"
        excess = f"{width:,} x {height:,} pixels, over the limit of {limit}. Scale it down"
    else:
        return
    raise CaseError(f"{name} has {excess}, or copy it again if it is damaged.")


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
