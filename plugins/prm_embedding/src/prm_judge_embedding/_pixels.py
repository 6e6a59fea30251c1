"""Frames as the encoder takes them, and the checkpoint that it reads."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from prm_judge import frames
from prm_judge.frames import Frame
from prm_judge.schema import Clip

DEFAULT_ENCODER = "facebook/dinov2-small"
ENCODER_FILES = ("*.safetensors", "*.json")


def read_shrunk(clip: Clip, indices: Iterable[int], side: int) -> list[Frame]:
    return [shrink(frame, side) for frame in frames.iter_frames(clip, indices)]


def shrink(frame: Frame, side: int) -> Frame:
    """The whole frame, squeezed square: a centre crop could cut off the objects."""
    return np.asarray(Image.fromarray(frame).resize((side, side), Image.Resampling.BICUBIC))


def spread_over(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced indices, the first and the last among them."""
    return sorted(set(np.linspace(0, count - 1, most).round().astype(int).tolist()))
