"""Tell from its header whether browsers play a video. Starting ffmpeg costs 500 times as much."""

from __future__ import annotations

import os
import re
import struct
from pathlib import Path
from typing import BinaryIO

import attrs

_MAX_INDEX_BYTES = 16 * 2**20
_MAX_BOXES_BEFORE_INDEX = 16
_H264_8_BIT_420_PROFILES = (66, 77, 100)
_VIDEO_TRACK = re.compile(rb"hdlr.{8}vide", re.S)
_WEBM = re.compile(rb"\x1aE\xdf\xa3.{0,64}webm.*V_(VP8|VP9|AV1)", re.S)


@attrs.frozen
class Header:
    suffix: str
    """`.mp4` or `.webm`, by content."""
    fps: float | None = None
    """The mean frame rate, where the header tells."""


def playable_header(path: Path) -> Header | None:
    """None unless the file is H.264, VP9 or AV1 in an MP4, or a WebM. Raises `OSError`."""
    with open(path, "rb", buffering=0) as file:
        head = file.read(4096)
        if head[4:8] != b"ftyp":
            return Header(".webm") if _WEBM.match(head) else None
        try:
            return _video_track(_index_box(file))
        except (struct.error, ValueError, IndexError, OverflowError):
            return None


def _index_box(file: BinaryIO) -> bytes:
    offset = 0
    for _ in range(_MAX_BOXES_BEFORE_INDEX):
        length, kind, long_length = struct.unpack(">I4sQ", os.pread(file.fileno(), 16, offset))
        length = long_length if length == 1 else length
        if kind == b"moov":
            return os.pread(file.fileno(), min(length, _MAX_INDEX_BYTES), offset)
        offset += length
    return b""


def _video_track(index: bytes) -> Header | None:
    track = _VIDEO_TRACK.search(index)
    if track is None:
        return None
    description = index.index(b"stsd", track.end())
    codec = index[description + 16 : description + 20]
    if codec in (b"avc1", b"avc3"):
        if index[index.index(b"avcC", description) + 5] not in _H264_8_BIT_420_PROFILES:
            return None
    elif codec not in (b"vp09", b"av01"):
        return None
    clock = index.rindex(b"mdhd", 0, track.start())
    layout = ">20xIQ" if index[clock + 4] else ">12xII"
    ticks_per_second, ticks = struct.unpack_from(layout, index, clock + 4)
    (frames,) = struct.unpack_from(">8xI", index, index.index(b"stsz", description) + 4)
    # A fragmented file keeps its frames out of the index.
    return Header(".mp4", (frames * ticks_per_second / ticks or None) if ticks else None)
