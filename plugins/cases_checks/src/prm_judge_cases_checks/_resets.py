"""Propose where trials start in an uncut recording, whose camera runs on through each reset."""

import itertools

import numpy as np

from prm_judge.frames import Frame, probe
from prm_judge.schema import Clip
from prm_judge_cases_checks._cuts import cuts_among, small_copies
from prm_judge_cases_checks._faults import distance

_LOOKS_A_SECOND = 4
_SHORTEST_REST, _SHORTEST_TRIAL = 3, 8
"""In looks."""
_STILL, _LEFT, _BACK = 0.05, 0.3, 0.9
"""Shares of a brisk move, of how far the recording strays, and of how far the trial did."""
_CLOCKLESS_FPS = 10


def find_starts(clip: Clip) -> list[int]:
    """The first frame of each trial."""
    info = probe(clip)
    return starts_among(small_copies(clip, range(info.frame_count)), info.fps or _CLOCKLESS_FPS)


def starts_among(pictures: list[Frame], fps: float) -> list[int]:
    """Cuts are exact, so they are preferred where they part as many trials."""
    return max([0, *cuts_among(pictures)], _after_resets(pictures, fps), key=len)


def _after_resets(pictures: list[Frame], fps: float) -> list[int]:
    """A trial starts at the end of a rest whose picture has come back towards the first rest's.

    A rest at a trial's end is about as far from that as the trial ever got."""
    stride = max(1, round(fps / _LOOKS_A_SECOND))
    looks = pictures[::stride]
    if not (rests := _ends_of_rests(looks)):
        return []
    starts = rests[:1]
    away = [distance(look, looks[starts[0]]) for look in looks]
    far = _LEFT * np.percentile(away, 90)
    for rest in rests[1:]:
        furthest = max(away[starts[-1] : rest])
        if furthest < max(far, away[starts[-1]] / _BACK):
            starts[-1] = rest  # the trial had not begun yet
        elif away[rest] < _BACK * furthest and rest - starts[-1] >= _SHORTEST_TRIAL:
            starts.append(rest)
    return [start * stride for start in starts if len(looks) - start >= _SHORTEST_TRIAL]


def _ends_of_rests(looks: list[Frame]) -> list[int]:
    moves = np.array([distance(*pair) for pair in itertools.pairwise(looks)])
    if not moves.size:
        return []
    noise, brisk = np.percentile(moves, [5, 90])
    ends, place = [], 0
    for is_still, run in itertools.groupby(moves <= noise + _STILL * (brisk - noise)):
        place += (length := len([*run]))
        ends += [place] if is_still and length >= _SHORTEST_REST else []
    return ends
