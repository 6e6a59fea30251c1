"""Frame sampling against 1.5's way: OpenCV seeks each sample of each of three views, through PNG.

python -m benchmarks.frames [HIGH.mp4 LEFT.mp4 RIGHT.mp4]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np
from PIL import Image

from benchmarks._measure import measure
from prm_judge import frames

INTERVAL = 72


def synthetic_video(path: Path, size: str, count: int) -> Path:
    """A moving test pattern with a fixed grain, so that it compresses about as footage does."""
    source = f"testsrc2=size={size}:rate=30,noise=alls=6"
    encoding = f"-frames:v {count} -c:v libx264 -preset veryfast -pix_fmt yuv420p".split()
    ffmpeg = imageio_ffmpeg.get_ffmpeg_exe()
    subprocess.run(
        [ffmpeg, "-v", "error", "-f", "lavfi", "-i", source, *encoding, path], check=True
    )
    return path


def the_old_way(views: list[Path], scratch: Path) -> list[list[frames.Frame]]:
    captures = [cv2.VideoCapture(str(view)) for view in views]
    count = min(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) for capture in captures)
    decoded: list[list[frames.Frame]] = [[] for _ in views]
    for capture, images in zip(captures, decoded, strict=True):
        for index in frames.sample_indices(count, INTERVAL):
            capture.set(cv2.CAP_PROP_POS_FRAMES, index)
            cv2.imwrite(str(scratch / "frame.png"), capture.read()[1])
            images.append(np.asarray(Image.open(scratch / "frame.png").convert("RGB")))
    return decoded


def our_way(views: list[Path]) -> list[list[frames.Frame]]:
    count = min(frames.probe(view).frame_count for view in views)
    return frames.read_views(views, frames.sample_indices(count, INTERVAL))


def compare(name: str, views: list[Path], scratch: Path) -> None:
    results: list[list[list[frames.Frame]]] = []
    ours = measure(lambda: results.append(our_way(views)))
    old = measure(lambda: results.append(the_old_way(views, scratch)))
    pairs = zip(results[0][-1], results[1][-1], strict=True)
    error = max(np.abs(a.astype(np.int16) - b).mean() for a, b in pairs)
    print(
        f"{name}: {old.cpu:.1f} s against {ours.cpu:.1f} s of CPU, {old.cpu / ours.cpu:.1f}x "
        f"(wall {old.wall / ours.wall:.1f}x); largest mean pixel difference {error:.2f}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cameras = [Path(argument) for argument in sys.argv[1:]] or [
            synthetic_video(scratch / f"{view}.mp4", "640x480", 1500) for view in "abc"
        ]
        compare("Three cameras", cameras, scratch)
        long = synthetic_video(scratch / "long.mp4", "1280x720", 10_000)
        compare("10,000 frames of 720p in all three slots", [long] * 3, scratch)


if __name__ == "__main__":
    main()
