"""RoboMeter's resizing, without torchvision."""

import math

import numpy as np
from PIL import Image

from prm_judge import CaseError
from prm_judge.frames import Frame

TOKEN_SIDE = 32
_MIN_PIXELS, _MAX_PIXELS, _MAX_ASPECT = 4096, 16_777_216, 200


def resized(frame: Frame) -> Frame:
    height, width = _model_size(frame.shape[0], frame.shape[1])
    # In one call, Pillow's order of passes, and so the pixels, depend on its version.
    image = Image.fromarray(frame).resize((width, frame.shape[0]), Image.Resampling.BICUBIC)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


def _model_size(height: int, width: int) -> list[int]:
    sides = (height, width)
    if max(sides) > _MAX_ASPECT * min(sides):
        raise CaseError(
            f"The frames are {width} x {height}, over the aspect ratio limit of {_MAX_ASPECT}. "
            "Crop them."
        )
    tokens = [max(1, round(side / TOKEN_SIDE)) for side in sides]
    pixels = math.prod(tokens) * TOKEN_SIDE**2
    if pixels > _MAX_PIXELS:
        shrink = math.sqrt(height * width / _MAX_PIXELS)
        tokens = [math.floor(side / shrink / TOKEN_SIDE) for side in sides]
    elif pixels < _MIN_PIXELS:
        growth = math.sqrt(_MIN_PIXELS / (height * width))
        tokens = [math.ceil(side * growth / TOKEN_SIDE) for side in sides]
    return [count * TOKEN_SIDE for count in tokens]
