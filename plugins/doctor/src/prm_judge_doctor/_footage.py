"""Make the videos that the doctor shows a judge."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from prm_judge import frames, testing
from prm_judge.schema import Clip, EvalCase


def simulated_case(folder: Path) -> EvalCase:
    episode, video, goal = (
        testing.simulated_episode(),
        folder / "simulated.mp4",
        folder / "goal.png",
    )
    np.save(array := folder / "simulated.npy", episode)
    frames.write_video(array, video, default_fps=testing.FPS)
    Image.fromarray(episode[-1]).save(goal)
    return EvalCase(
        "simulated", testing.TASK, {"video": video}, goal_image=goal, progress=[0.0, 1.0]
    )


def rearranged(clip: Clip, indices: Sequence[int], stem: Path) -> Clip:
    """A clip of the same kind and mean rate, with these of its frames."""
    info, pictures = frames.probe(clip), frames.iter_frames(clip, indices)
    first = next(pictures)
    pictures = itertools.chain([first], pictures)
    if info.kind == "video":
        _write_video(path := stem.with_suffix(".mp4"), pictures, first, info.fps or 1)
    elif info.kind == "array":
        shape, path = (len(indices), *first.shape), stem.with_suffix(".npy")
        array = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
        for number, picture in enumerate(pictures):
            array[number] = picture
        array.flush()
    else:
        (path := stem).mkdir()
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(path / f"{number:07}.png", compress_level=1)
    return Clip(path, fps=clip.fps)


def _write_video(
    path: Path, pictures: Iterator[frames.Frame], first: frames.Frame, fps: float
) -> None:
    # Not quite lossless, which for a long rollout would take gigabytes.
    writer = imageio_ffmpeg.write_frames(
        f"file:{path}",
        first.shape[1::-1],
        codec="libx264rgb",
        pix_fmt_out="rgb24",
        quality=None,
        macro_block_size=1,
        ffmpeg_log_level="error",
        input_params=["-r", str(fps)],
        output_params=["-preset", "ultrafast", "-crf", "6", "-g", "30"],
    )
    with contextlib.closing(writer):
        writer.send(None)
        for picture in pictures:
            writer.send(picture.tobytes())
