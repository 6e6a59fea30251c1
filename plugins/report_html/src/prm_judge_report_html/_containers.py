"""Tell from its header whether browsers play a video. Asking ffmpeg would take far longer."""

import itertools
import os
import re
import struct
from pathlib import Path
from typing import BinaryIO

import attrs

from prm_judge.frames import mp4_boxes

_MAX_INDEX_BYTES = 16 * 2**20
_MAX_BOXES_BEFORE_INDEX = 16
_H264_8_BIT_420_PROFILES = (66, 77, 100)
_VIDEO_TRACK = re.compile(rb"hdlr.{8}vide", re.S)
_WEBM = re.compile(rb"\x1aE\xdf\xa3.{0,64}webm.*V_(VP8|VP9|AV1)", re.S)
_CLUSTER_AT_ZERO = re.compile(rb"\x1fC\xb6u.{1,14}\xe7\x81\x00", re.S)


@attrs.frozen
class Header:
    suffix: str
    """`.mp4` or `.webm`, by content."""
    starts_at_zero: bool
    """If not, or if the header can't tell, only the file's packets give its first frame's time."""
    fps: float | None = None
    """The mean frame rate, where the header tells."""


def playable_header(path: Path) -> Header | None:
    """None unless the file is H.264, VP9 or AV1 in an MP4, or a WebM. Raises `OSError`."""
    with open(path, "rb", buffering=0) as file:
        head = file.read(4096)
        if head[4:8] != b"ftyp":
            return (
                Header(".webm", bool(_CLUSTER_AT_ZERO.search(head))) if _WEBM.match(head) else None
            )
        try:
            return _video_track(_index_box(file))
        except (struct.error, ValueError, IndexError, OverflowError):
            return None


def _index_box(file: BinaryIO) -> bytes:
    for kind, start, end in itertools.islice(mp4_boxes(file), _MAX_BOXES_BEFORE_INDEX):
        if kind == b"moov":
            return os.pread(file.fileno(), min(end - start, _MAX_INDEX_BYTES), start)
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
    if not (frames and ticks and ticks_per_second):
        return Header(".mp4", starts_at_zero=False)
    edits = index.rfind(b"elst", index.rindex(b"trak", 0, clock), clock)
    if edits < 0:  # Reordered frames start late, unless an edit list makes up for it.
        starts_at_zero = b"ctts" not in index
    else:  # An edit that starts at -1 is a pause before the first frame.
        (first,) = struct.unpack_from(">16xq" if index[edits + 4] else ">12xi", index, edits + 4)
        starts_at_zero = first >= 0
    return Header(".mp4", starts_at_zero, frames * ticks_per_second / ticks)
