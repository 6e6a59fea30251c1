"""Copy any clip to an H.264 file."""

import contextlib
import itertools
import subprocess
import tempfile
from pathlib import Path

from prm_judge._base.errors import CaseError
from prm_judge.files import atomic_path
from prm_judge.frames import _ffmpeg
from prm_judge.frames._clips import ClipLike, as_clip, iter_frames, probe

_FOR_BROWSERS = "-c:v libx264 -preset veryfast -crf 23 -g 15 -pix_fmt yuv420p"
_LOSSLESS = "-c:v libx264rgb -preset ultrafast -qp 0"
_EVEN_SIZE = "pad=ceil(iw/2)*2:ceil(ih/2)*2"


def write_video(
    clip: ClipLike, path: Path, *, default_fps: float = 10, lossless: bool = False
) -> None:
    """Write the clip's frames to an MP4 that starts at time 0.

    A whole video keeps its timing. Other clips play at their mean rate, or at `default_fps`
    when they have no clock. Browsers play the result unless it is `lossless`.
    """
    clip = as_clip(clip)
    info = probe(clip)
    filters = "setpts=PTS-STARTPTS" + ("" if lossless else f",{_EVEN_SIZE}")
    frames = iter_frames(clip, range(info.frame_count))
    if info.kind == "video" and clip.is_whole and clip.fps is None:
        source, frames = _ffmpeg.video_input(clip.path), iter(())
    else:
        first = next(frames)
        frames = itertools.chain([first], frames)
        source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{first.shape[1]}x{first.shape[0]}"]
        source += ["-framerate", str(info.fps or default_fps), "-i", "pipe:0"]
    encoding = [
        "-vf",
        filters,
        *(_LOSSLESS if lossless else _FOR_BROWSERS).split(),
        "-map_metadata",
        "-1",
    ]
    encoding += ["-fps_mode", "passthrough", "-enc_time_base", "demux", "-movflags", "+faststart"]
    with atomic_path(path) as temporary, tempfile.TemporaryFile() as errors:
        command = _ffmpeg.command(*source, *encoding, "-f", "mp4", "-y", f"file:{temporary}")
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors)
        with contextlib.suppress(BrokenPipeError), process:
            assert process.stdin is not None
            for frame in frames:
                process.stdin.write(frame.data)
        if process.wait():
            errors.seek(0)
            raise CaseError(f"Can't convert {clip.path}: {_ffmpeg.complaint(errors.read())}.")
