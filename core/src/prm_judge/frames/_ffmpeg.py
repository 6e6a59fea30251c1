"""Run the ffmpeg binary that imageio-ffmpeg ships."""

import re
from pathlib import Path

import imageio_ffmpeg

from prm_judge.frames._formats import LONGEST_SIDE


def command(*arguments: str) -> list[str]:
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-v", "error", *arguments]


def video_input(path: Path) -> list[str]:
    # `file:` keeps a colon or a leading dash in the name from meaning anything.
    return ["-max_pixels", str(LONGEST_SIDE**2), "-i", f"file:{path}", "-map", "0:V:0"]


def complaint(stderr: bytes) -> str:
    """ffmpeg's first error line, without its memory addresses."""
    first = stderr.decode(errors="replace").strip().partition("\n")[0]
    return re.sub(r"\[[^\]]* @ \w+\] ", "", first).rstrip(".")
