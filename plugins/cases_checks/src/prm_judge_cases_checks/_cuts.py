"""Find where one trial ends and the next begins, in a video of trials end to end."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prm_judge.frames import Frame, probe, thumbnails
from prm_judge.schema import Clip
from prm_judge_cases_checks._faults import SMALLEST_CUT, changed_share, distance

_SHORTEST_TRIAL = 8
_FRAMES_AT_ONCE = 3000
_NEARBY, _SUDDEN = 8, 1.5


class _Jump(NamedTuple):
    frame: int
    size: float
    suddenness: float
    """Its size over that of the larger move beside it."""
    is_new_scene: bool


def find_cuts(clip: Clip, most_frames: int | None = None) -> list[int]:
    """The first frame of each trial but the first."""
    frames = range(probe(clip).frame_count)[:most_frames]
    return cuts_among(small_copies(clip, frames)) if len(frames) >= 2 * _SHORTEST_TRIAL else []


def small_copies(clip: Clip, frames: range) -> list[Frame]:
    parts = (frames[start : start + _FRAMES_AT_ONCE] for start in frames[::_FRAMES_AT_ONCE])
    return [picture for part in parts for picture in thumbnails(clip, part)]


def cuts_among(pictures: list[Frame]) -> list[int]:
    """A cut is a jump to another scene, or to how trials start. A fall or a quick move is none."""
    cuts: dict[int, float] = {}
    jumps = list(_jumps(pictures))
    from_start = {jump: distance(pictures[jump.frame], pictures[0]) for jump in jumps}

    def score(jump: _Jump) -> float:
        left = from_start[jump] / jump.size
        return np.inf if jump.is_new_scene else jump.suddenness / max(left, 0.1) * (left < 1)

    def accept(candidates: list[_Jump], least: float) -> None:
        for jump in sorted((j for j in candidates if score(j) > least), key=score, reverse=True):
            if all(abs(jump.frame - edge) >= _SHORTEST_TRIAL for edge in (0, len(pictures), *cuts)):
                cuts[jump.frame] = jump.size

    accept([jump for jump in jumps if jump.suddenness > _SUDDEN], 3)
    # Plain cuts show how large the others are and how trials start, so those need less proof.
    if cuts:
        usual = statistics.median(cuts.values())
        jumps = [jump for jump in jumps if jump.size > usual / 2]
        compared: set[int] = set()
        while new := cuts.keys() - compared:
            compared |= new
            for jump in jumps:
                gaps = (distance(pictures[jump.frame], pictures[start]) for start in new)
                from_start[jump] = min(from_start[jump], *gaps)
            accept(jumps, 2)
    return sorted(cuts)


def _jumps(pictures: list[Frame]) -> Iterator[_Jump]:
    """The moves that are larger than both beside them."""
    steps = ((i, distance(pictures[i - 1], pictures[i])) for i in range(1, len(pictures)))
    # Some recorders hold each picture for many frames, so that every move would be a jump.
    moves = {frame: size for frame, size in steps if size >= SMALLEST_CUT}
    sizes = list(moves.values())

    def over_others(place: int, reach: int) -> float:
        others = sizes[max(0, place - reach) : place] + sizes[place + 1 : place + 1 + reach]
        return sizes[place] / max(others, default=SMALLEST_CUT)

    suddenness = [over_others(place, 1) for place in range(len(sizes))]
    # Where the picture always moves in jerks, only one far beyond those around it means anything.
    is_jerky = sum(ratio > _SUDDEN for ratio in suddenness) > len(sizes) / 4
    for place, (frame, size) in enumerate(moves.items()):
        is_far_beyond = over_others(place, _NEARBY) > 4
        if is_far_beyond or (suddenness[place] > 1 and not is_jerky):
            is_new = is_far_beyond and changed_share(*pictures[frame - 1 : frame + 1]) > 0.25
            yield _Jump(frame, size, suddenness[place], is_new)
