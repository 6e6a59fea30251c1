"""List a video's packets without decoding them, and refuse a broken file."""

import re
import subprocess
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge._base.errors import CaseError
from prm_judge.frames import _ffmpeg
from prm_judge.frames._formats import check_claim, mp4_boxes

_KEYFRAME, _DISCARD = 0x1, 0x4
_NO_TIMESTAMP = -(2**63)
# More than other readers take, since one file of a dataset holds many episodes.
_MOST_PACKETS = 2_000_000
_INDEX_BYTES = 64 * 2**20
_PACKET = re.compile(r"^0, *(-?\d+), *(-?\d+), *(-?\d+), *\d+, 0x(\w+)(?:, F=0x(\w+))?", re.M)


@attrs.frozen
class Packets:
    """`frame_packets` and `times` are in display order; the other arrays in decoding order."""

    codec: str
    pts: NDArray[np.int64]
    checksums: NDArray[np.int64]
    keyframes: NDArray[np.intp]
    frame_packets: NDArray[np.intp]
    times: NDArray[np.float64]
    last_duration: float
    pixels: int
    pts_are_reliable: bool


def list_packets(path: Path) -> Packets:
    is_avi = _check_container(path)
    arguments = ["-copyts", *_ffmpeg.video_input(path), "-c", "copy", "-copyinkf", "-f", "framecrc"]
    command = _ffmpeg.command(*arguments, "-frames:v", str(_MOST_PACKETS + 1), "-")
    done = subprocess.run(command, capture_output=True, check=False)
    _check_limits(path, done)
    if done.returncode or done.stderr:
        raise CaseError(
            f"{path} is damaged or not a video: {_ffmpeg.complaint(done.stderr)}. "
            "Copy or export it again."
        )
    listing = done.stdout.decode(errors="replace")
    header = dict(re.findall(r"^#(\w+) 0: (.+)$", listing, re.M))
    rows = [
        (int(dts), int(pts), int(duration), int(checksum, 16), int(flags or "1", 16))
        for dts, pts, duration, checksum, flags in _PACKET.findall(listing)
    ]
    dts, pts, durations, checksums, flags = np.array(rows, np.int64).reshape(-1, 5).T
    keyframes = np.flatnonzero(flags & _KEYFRAME)
    if not keyframes.size:
        raise CaseError(f"{path} has no frames. Record or export it again.")

    # AVI stores no presentation times, so those that ffmpeg lists for it are guesses.
    reliable = not is_avi and _NO_TIMESTAMP not in pts and np.unique(pts).size == pts.size
    clock = pts if reliable else dts if _NO_TIMESTAMP not in dts else np.cumsum(durations)
    shown = np.flatnonzero(((flags & _DISCARD) == 0) & (clock >= clock[keyframes[0]]))
    if not shown.size:
        raise CaseError(f"{path} has no frames. Record or export it again.")
    shown = shown[np.argsort(clock[shown], kind="stable")]
    tick = float(Fraction(header["tb"]))
    width, height = header["dimensions"].split("x")
    return Packets(
        codec=header["codec_id"],
        pts=pts.copy(),
        checksums=checksums.copy(),
        keyframes=keyframes,
        frame_packets=shown,
        times=clock[shown].astype(np.float64) * tick,
        last_duration=float(durations[shown[-1]]) * tick,
        pixels=int(width) * int(height),
        pts_are_reliable=bool(reliable),
    )


def _check_limits(path: Path, done: "subprocess.CompletedProcess[bytes]") -> None:
    sizes = re.findall(
        rb"(?:Picture size|#dimensions 0:) (\d+)x(\d+)", done.stderr + done.stdout[:4096]
    )
    for width, height in sizes:
        check_claim(path, width=int(width), height=int(height))
    _check_length(path, done.stdout.count(b"\n0,"))


def _check_length(path: Path, packets: int) -> None:
    if packets > _MOST_PACKETS:
        raise CaseError(f"{path} has over {_MOST_PACKETS:,} frames, the limit. Cut it into parts.")


def _check_container(path: Path) -> bool:
    """Name the faults that ffmpeg misses or misnames. Returns whether the file is an AVI."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(64)
        if not head:
            raise CaseError(f"{path} is an empty file (0 bytes). Copy or record it again.")
        if head.startswith(b"version https://git-lfs"):
            raise CaseError(f"{path} is a Git LFS pointer, not a video. Run `git lfs pull`.")
        if head[4:8] == b"ftyp":
            _check_mp4_boxes(path, file, size)
    is_avi = head[:4] == b"RIFF"
    if is_avi and size < int.from_bytes(head[4:8], "little") < 2**32 - 1:
        raise CaseError(f"{path} is truncated: it ends inside its data. Copy it again.")
    return is_avi


def _check_mp4_boxes(path: Path, file: BinaryIO, size: int) -> None:
    has_index = is_cut = False
    for kind, start, end in mp4_boxes(file):
        if kind == b"moov":
            _check_length(path, _stated_packets(file, start, end))
        has_index |= kind == b"moov"
        # Some cameras append bytes that are no box; only a cut media box loses frames.
        is_cut = end > size and kind in (b"mdat", b"moov", b"moof")
    if not has_index:
        raise CaseError(
            f"{path} is missing its index (the moov box): the recording was not closed, "
            "or the copy is truncated. Record or copy it again."
        )
    if is_cut:
        raise CaseError(
            f"{path} is truncated: it has {size} of at least {end} bytes. Copy it again."
        )


def _stated_packets(file: BinaryIO, start: int, end: int) -> int:
    """What an MP4's index says of its first video track, which is quicker than listing them."""
    file.seek(start)
    index = file.read(min(end - start, _INDEX_BYTES))
    track = index.partition(b"hdlr" + bytes(8) + b"vide")[2]
    return int.from_bytes(track.partition(b"stsz" + bytes(4))[2][4:8], "big")
