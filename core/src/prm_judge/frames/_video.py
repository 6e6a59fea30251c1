"""Decode exact frames of a video by index, skipping the packets that they don't need."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from prm_judge._base.errors import CaseError
from prm_judge.frames import _ffmpeg
from prm_judge.frames._packets import list_packets


class VideoFile:
    kind = "video"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.packets = list_packets(path)
        self.count = len(self.packets.frame_packets)
        self.pixels = self.packets.pixels

    def read(self, indices: Sequence[int], rough: str = "") -> list[NDArray[np.uint8]]:
        """The frames at ascending, distinct `indices`: exact, or quickly through the ffmpeg filters
        `rough`."""
        if self.packets.pts_are_reliable:
            wanted = self.packets.frame_packets[indices]
            select = _within("pts", [(pts, pts) for pts in self.packets.pts[wanted].tolist()])
            keep = _within("n", self._needed_packets(wanted))
            frames, complaint = self._decode(len(indices), select, rough, keep)
            if not complaint:
                return frames
        # Some streams, such as open-GOP H.264, only decode cleanly in one full pass.
        frames, complaint = self._decode(
            len(indices), _within("n", [(i, i) for i in indices]), rough
        )
        if complaint:
            raise CaseError(
                f"{self.path} ({self.packets.codec}) can't be decoded: {complaint}. "
                "Copy or export it again."
            )
        return frames

    def _needed_packets(self, wanted: NDArray[np.intp]) -> list[tuple[int, int]]:
        """For each frame, the packets from the last keyframe shown before it up to its own."""
        pts, keyframes = self.packets.pts, self.packets.keyframes
        previous = np.searchsorted(pts[keyframes], pts[wanted], side="right") - 1
        return list(zip(keyframes[previous.clip(0)].tolist(), wanted.tolist(), strict=True))

    def _decode(
        self, count: int, select: str, rough: str, keep: str | None = None
    ) -> tuple[list[NDArray[np.uint8]], str]:
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
            # Expressions go through files, as they can outgrow a command line.
            arguments = ["-copyts"]
            if keep is not None:
                Path(scratch, "keep").write_text(f"noise=amount=0:drop=not({_escaped(keep)})")
                arguments += ["-/bsf:v", f"{scratch}/keep"]
            filters = f"select={_escaped(select)}"
            if rough:
                arguments += ["-threads", "1", "-filter_threads", "1", "-skip_loop_filter", "all"]
                filters += f",{rough}"
            Path(scratch, "select").write_text(filters)
            arguments += [*_ffmpeg.video_input(self.path), "-/filter:v", f"{scratch}/select"]
            # Without passthrough, ffmpeg repeats frames to fill the gaps between samples.
            arguments += ["-fps_mode", "passthrough", "-enc_time_base", "demux"]
            arguments += ["-frames:v", str(count), "-pix_fmt", "rgb24", "-c:v", "ppm"]
            command = _ffmpeg.command(*arguments, "-threads", "1", "-f", "image2pipe", "-")
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
                assert process.stdout is not None
                frames = _read_ppm_stream(process.stdout)
            errors.seek(0)
            complaint = _ffmpeg.complaint(errors.read())
        if not complaint and len(frames) != count:
            complaint = f"it gave {len(frames)} of {count} frames"
        return frames, complaint


def _read_ppm_stream(stream: IO[bytes]) -> list[NDArray[np.uint8]]:
    frames = []
    while stream.readline():
        width, height = map(int, stream.readline().split())
        stream.readline()
        frame = np.empty((height, width, 3), np.uint8)
        if stream.readinto(frame.data) != frame.size:  # type: ignore[attr-defined]
            break
        frames.append(frame)
    return frames


def _within(variable: str, ranges: list[tuple[int, int]]) -> str:
    """An ffmpeg expression that is true inside any of the inclusive `ranges`."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return _balanced_tree(variable, merged)


def _balanced_tree(variable: str, ranges: list[tuple[int, int]]) -> str:
    # ffmpeg's parser fails on a flat sum of more than about 100 terms.
    if len(ranges) == 1:
        return f"between({variable},{ranges[0][0]},{ranges[0][1]})"
    middle = len(ranges) // 2
    below, above = (_balanced_tree(variable, half) for half in (ranges[:middle], ranges[middle:]))
    return f"if(lt({variable},{ranges[middle][0]}),{below},{above})"


def _escaped(expression: str) -> str:
    return expression.replace(",", r"\,")
