"""Tell whether a picture is a grid of smaller ones, and which of its tiles are empty."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
from PIL import Image

from prm_judge.frames import Frame, iter_frames, keyframes, probe
from prm_judge.schema import Clip

_LOOKS, _WITHIN_FRAMES, _LONGEST_SIDE = 4, 750, 900
# In pixels: robomimic's pictures, which are the smallest in common use.
_SMALLEST_TILE, _MOST_ACROSS = 84, 16
# Of a tile's side: borders and margins move a seam this far from its even place.
_SLACK = 0.05
_SEAM, _REPEAT = 0.6, 0.2
# In levels of 255.
_STEP, _FLAT, _MOVED = 5, 16, 24


@attrs.frozen
class Grid:
    columns: int = 1
    rows: int = 1
    filled: int = 1
    repeats: bool = False
    """The tiles show one scene from one place, as rollouts do and cameras don't."""


def boxes(frame: Frame, columns: int, rows: int) -> list[tuple[int, int, int, int]]:
    """Each tile's width, height, left and top, in reading order."""
    height, width = frame.shape[:2]
    return [
        (width // columns, height // rows, width * column // columns, height * row // rows)
        for row in range(rows)
        for column in range(columns)
    ]


def some_frames(clip: Clip) -> list[Frame]:
    # Other frames of a long video may cost a pass over all of it.
    keys = keyframes(clip)
    pool = keys if len(keys) >= _LOOKS else range(probe(clip).frame_count)[:_WITHIN_FRAMES]
    spread = {pool[(len(pool) - 1) * n // (_LOOKS - 1)] for n in range(_LOOKS)}
    return list(iter_frames(clip, sorted(spread)))


def filled_tiles(frames: Sequence[Frame], columns: int, rows: int) -> list[bool]:
    tiles = _insides(frames, columns, rows)
    return [bool(np.ptp(tile, axis=(1, 2)).max() > _FLAT) for tile in tiles]


def find_grid(frames: Sequence[Frame]) -> Grid:
    """The finest grid whose lines are all seams, or at whose pitch the picture repeats."""
    height, width = frames[0].shape[:2]
    if max(height, width) < 2 * _SMALLEST_TILE:
        return Grid()
    factor = -(-max(height, width) // _LONGEST_SIDE)
    small = [np.asarray(Image.fromarray(frame).reduce(factor)) for frame in frames]
    stack = np.stack(small).astype(np.int16)
    across = _divisions(stack, width // _SMALLEST_TILE)
    down = _divisions(stack.swapaxes(1, 2), height // _SMALLEST_TILE)
    for columns, rows in sorted(itertools.product(across, down), key=lambda n: -n[0] * n[1]):
        repeats = across[columns] and down[rows]
        # Half of an ordinary picture, as a horizon or a door's edge leaves it, has an odd shape.
        narrowest, widest = (0.5, 2.4) if repeats and columns * rows > 2 else (0.7, 1.9)
        if columns * rows > 1 and narrowest <= (width / columns) / (height / rows) <= widest:
            moved = (np.ptp(tile, axis=0).max() > _MOVED for tile in _insides(small, columns, rows))
            if sum(moved) > 1:
                return Grid(columns, rows, sum(filled_tiles(small, columns, rows)), repeats)
    return Grid()


def _insides(frames: Sequence[Frame], columns: int, rows: int) -> list[Frame]:
    """Each tile over time, without its rim, where a border may lie."""
    return [
        np.stack([f[y + h // 8 : y + h - h // 8, x + w // 8 : x + w - w // 8] for f in frames])
        for w, h, x, y in boxes(frames[0], columns, rows)
    ]


def _divisions(stack: np.ndarray, most: int) -> dict[int, bool]:
    """The numbers of columns that the pictures may have, each with whether the columns repeat."""
    found = {1: True}
    if most < 2:
        return found
    seams, likeness, width = _seams(stack), _likeness(stack), stack.shape[2]
    for number in range(2, min(most, _MOST_ACROSS) + 1):
        pitch = width / number
        slack = 1 + round(_SLACK * pitch)
        lines = [round(pitch * n) for n in range(1, number)]
        # A scene's own repeats, as of floorboards, also show at less than a tile's width.
        inside = likeness[round(pitch / 4) : round(pitch * 3 / 4)].max()
        repeats = likeness[lines[0] - slack : lines[0] + slack + 1].max() - max(inside, 0) > _REPEAT
        if repeats or all(seams[x - slack : x + slack + 1].max() > _SEAM for x in lines):
            found[number] = bool(repeats)
    return found


def _seams(stack: np.ndarray) -> np.ndarray:
    """For each column, the share of its pixels at which the picture breaks off."""
    steps = np.abs(stack[:, :, 2:] - stack[:, :, :-2])
    steps = np.maximum(np.maximum(steps[..., 0], steps[..., 1]), steps[..., 2])
    wide = np.pad(steps, ((0, 0), (0, 0), (3, 3)), "edge")
    is_break = steps > _STEP + 2 * np.minimum(wide[:, :, :-6], wide[:, :, 6:])
    return np.pad(is_break.mean(axis=(0, 1)), 1)


def _likeness(stack: np.ndarray) -> np.ndarray:
    """For each shift to the side, how well the picture's upright edges meet themselves."""
    # What stands still: an object that moves at an even pace would meet itself too.
    grey = np.median(stack.mean(axis=3), axis=0)
    # Clipped, so that a few strong lines, such as borders, don't speak for the whole picture.
    edges = (grey[:, 3:] - grey[:, :-3]).clip(-_FLAT, _FLAT)
    width = edges.shape[1]
    overlap = np.fft.irfft((np.abs(np.fft.rfft(edges, 2 * width)) ** 2).sum(axis=0))[:width]
    energy = (edges**2 + 1).sum(axis=0)  # the noise of a bare picture says nothing
    both = energy.cumsum()[::-1] * energy[::-1].cumsum()[::-1]
    return np.asarray(overlap / np.sqrt(both))
