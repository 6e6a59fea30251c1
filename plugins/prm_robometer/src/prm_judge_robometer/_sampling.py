"""Which frames are judged, and which of them the model sees together."""

import numpy as np

from prm_judge.frames import ClipInfo

Window = tuple[int, ...]
"""The frames of one prompt, as positions among the sampled frames."""


def sample_frames(info: ClipInfo, fps: float) -> list[int]:
    """Evenly spaced source frames, as RoboMeter's client picks them. With no clock, all."""
    total = info.frame_count
    count = max(1, round(min(total, total * fps / info.fps))) if info.fps else total
    return [int(index) for index in np.linspace(0, total - 1, count)]


def windows_of(count: int, length: int | None) -> list[Window]:
    """A window that spans the past of each frame; with no `length`, one window of all frames."""
    if length is None:
        return [tuple(range(count))]
    return [tuple(slot * t // (length - 1) for slot in range(length)) for t in range(count)]
