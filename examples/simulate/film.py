"""Render an episode from one of the scene's cameras."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg
import mujoco
import numpy as np
from numpy.typing import NDArray

from examples.simulate.episode import FPS, Episode


@dataclass(frozen=True)
class Camera:
    name: str
    width: int
    height: int
    crf: int
    """x264's quality, set so that the examples stay under 5 MB."""


MAIN, WRIST = Camera("main", 480, 352, crf=26), Camera("wrist", 256, 192, crf=30)


def film(episode: Episode, camera: Camera, path: Path) -> NDArray[np.uint8]:
    """Write an H.264 video that browsers play, and return its last frame."""
    model, data = episode.world.model, episode.world.data
    width, height = camera.width, camera.height
    settings = ["-crf", str(camera.crf), "-preset", "slow", "-movflags", "+faststart"]
    video = imageio_ffmpeg.write_frames(
        str(path), (width, height), fps=FPS, quality=None, output_params=settings
    )
    video.send(None)
    with mujoco.Renderer(model, height, width) as renderer:
        renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera.name == "main"
        drawn = np.full(model.nq, np.inf)
        for pose in episode.poses:
            if np.abs(pose - drawn).max() > 1e-4:  # rendering is slow, and many frames are still
                data.qpos[:] = drawn = pose
                mujoco.mj_forward(model, data)
                renderer.update_scene(data, camera.name)
                frame: NDArray[np.uint8] = renderer.render()
            video.send(frame)
    video.close()
    return frame
