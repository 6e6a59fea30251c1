"""Find the frames of a recording that are not of its episode, from small copies of them."""

import itertools

import attrs
import numpy as np

from prm_judge.frames import keyframes, probe, thumbnails
from prm_judge.schema import Clip

_ALL_UP_TO = 128
_AT_EACH_END, _BETWEEN = 14, 48
_FEWEST_KEYFRAMES = 16
_CLOSER_LOOKS, _CLOSER_FRAMES = 6, 600
_NEARBY = 8
_MOST_FOREIGN = 5
# In levels of 255.
_NOISE, _BLACK, _CHANGED, SMALLEST_CUT = 2, 20, 16, 0.1


@attrs.frozen
class Faults:
    is_black: bool = False
    head: int = 0
    """Blank or foreign frames at the start."""
    tail: int = 0
    cuts: tuple[int, ...] = ()
    """The first frame after each cut inside."""
    is_frozen: bool = False
    """One picture is repeated for over half of the recording, up to one of its ends."""


def find_faults(clip: Clip) -> Faults:
    count = probe(clip).frame_count
    seen = _Seen(clip, count)
    if all(picture.max() <= _BLACK and np.ptp(picture) <= _CHANGED for picture in seen.values()):
        return Faults(is_black=True)
    first, last = seen.past_blanks(range(count)), seen.past_blanks(range(count - 1, -1, -1))
    kept = range(first, last + 1)
    seen.look_closer(kept)
    cuts = seen.cuts(kept)
    reach = min(_MOST_FOREIGN, len(kept) // 5)
    start = max((cut for cut in cuts if cut <= first + reach), default=first)
    stop = min((cut for cut in cuts if cut > last - reach), default=last + 1)
    inside = tuple(cut for cut in cuts if start < cut < stop)
    return Faults(False, start, count - stop, inside, seen.is_frozen(range(start, stop)))


def distance(one: np.ndarray, other: np.ndarray) -> float:
    return float((np.abs(np.subtract(one, other, dtype=np.int16)) - _NOISE).clip(0).mean())


def changed_share(one: np.ndarray, other: np.ndarray) -> float:
    return float((np.abs(np.subtract(one, other, dtype=np.int16)).max(axis=2) > _CHANGED).mean())


class _Seen(dict[int, np.ndarray]):
    """Small pictures, by frame."""

    def __init__(self, clip: Clip, count: int) -> None:
        self._clip = clip
        # Other frames of a long video would cost a pass over all of it.
        keys = keyframes(clip) if count > _ALL_UP_TO else []
        pool = [*keys, count - 1] if len(keys) >= _FEWEST_KEYFRAMES else range(count)
        places = np.linspace(0, len(pool) - 1, _BETWEEN).round().astype(int)
        self._spread = sorted({pool[place] for place in places})
        ends = {*range(_AT_EACH_END), *range(count - _AT_EACH_END, count)}
        self._add(set(range(count)) if count <= _ALL_UP_TO else {*ends, *self._spread})

    def past_blanks(self, order: range) -> int:
        """The first frame with a picture, if the blank ones before it end in one step."""
        pictured = next((i for i in order if i in self and not self._is_blank(i)), order[0])
        if pictured == order[0]:
            return pictured
        self._add(set(order[: order.index(pictured) + _AT_EACH_END]))
        pictured = next(i for i in order if not self._is_blank(i))
        is_sudden = self._distance(pictured - order.step, pictured) > _CHANGED
        return pictured if is_sudden else order[0]

    def look_closer(self, kept: range) -> None:
        """Add every frame of the gaps across which the picture changes unusually much."""
        gaps = list(itertools.pairwise(index for index in self._spread if index in kept))
        changes = [self._distance(*gap) for gap in gaps]
        suspects = [
            (change, gaps[i])
            for i, change in enumerate(changes)
            if change
            > 1.3 * max(SMALLEST_CUT, *changes[max(0, i - 2) : i], *changes[i + 1 :][:2], 0)
        ]
        widest = max((high - low for low, high in gaps), default=1)
        looks = min(_CLOSER_LOOKS, max(1, _CLOSER_FRAMES // widest))
        self._add(
            {
                index
                for _, (low, high) in sorted(suspects)[-looks:]
                for index in range(low - _NEARBY - 1, high + _NEARBY + 1)
                if index in kept
            }
        )

    def cuts(self, kept: range) -> list[int]:
        steps = {i: self._distance(i - 1, i) for i in self if i - 1 in self and i in kept[1:]}
        moves = {i for i, step in steps.items() if step >= SMALLEST_CUT}
        lone = [i for i in moves if i - 1 not in moves and i + 1 not in moves]
        # Some recorders hold each picture for many frames, so that every move is a jump.
        held = sorted(lone, key=steps.__getitem__)[-2:] if 2 * len(lone) > len(moves) else []
        found = []
        for i, step in sorted(steps.items()):
            nearby = [j for j in range(i - _NEARBY, i + _NEARBY + 1) if j != i and j in kept[1:]]
            if step < SMALLEST_CUT or len(nearby) < 4 or not all(j in steps for j in nearby):
                continue
            usual = max(steps[j] for j in (*nearby, *held) if j != i)
            if self._is_cut(i, step / max(usual, 1e-3), kept):
                found.append(i)
        return found

    def is_frozen(self, kept: range) -> bool:
        indices = sorted(index for index in self if index in kept)
        for order in (indices, indices[::-1]):
            moved = next((i for i in order if self._distance(i, order[0])), None)
            same = order[-1] if moved is None else order[order.index(moved) - 1]
            if abs(same - order[0]) > max(_NEARBY, len(kept) / 2):
                return True
        return False

    def _is_cut(self, index: int, ratio: float, kept: range) -> bool:
        """A jump, `ratio` times any nearby: to another scene, or to how this one starts or ends.

        A jump alone is not enough, since an object may fall or a lamp light up.
        """
        is_early = index - kept[0] <= min(_MOST_FOREIGN, len(kept) // 5)
        own, other, far = (index, index - 1, kept[-1]) if is_early else (index - 1, index, kept[0])
        step = self._distance(own, other)
        changed = changed_share(self[own], self[other])
        likeness = self._distance(other, far) / max(step, self._distance(own, far))
        return bool(
            (ratio > 4 and changed > 0.25)
            or (ratio > 3 and likeness < 0.8)
            or (ratio > 2 and likeness < 0.5)
            or (ratio > 1.3 and likeness < 0.05)
        )

    def _is_blank(self, index: int) -> bool:
        return bool(np.ptp(self[index], axis=(0, 1)).max() <= 2 * _NOISE)

    def _distance(self, one: int, other: int) -> float:
        return distance(self[one], self[other])

    def _add(self, indices: set[int]) -> None:
        if new := sorted(indices - self.keys()):
            pictures = thumbnails(self._clip, new)
            self.update(zip(new, (picture.astype(np.int16) for picture in pictures), strict=True))
