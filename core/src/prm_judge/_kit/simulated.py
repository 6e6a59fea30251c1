"""A small simulated rollout, for trying a judge where there is no real one."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

TASK = "push the red block onto the green pad"
FRAMES, FPS = 40, 10


def episode() -> NDArray[np.uint8]:
    frames = np.full((FRAMES, 96, 128, 3), 200, np.uint8)
    frames[:, 56:80, 96:124] = (40, 160, 60)
    for step, frame in enumerate(frames):
        left = 4 + 96 * step // (FRAMES - 1)
        frame[40:60, left : left + 20] = (210, 40, 40)
    return frames
