"""From scores to progress, as Robo-Dopamine defines it."""

from collections.abc import Iterator, Sequence

import attrs

from prm_judge_dopamine._episode import BACKWARD, FORWARD, Pair
from prm_judge_dopamine._replies import parse_score


@attrs.frozen
class Reading:
    """A pair's reply and what follows from it. None stands for unknown."""

    pair: Pair
    reply: str
    hop: float | None
    progress: float | None


def read_mode(pairs: Sequence[Pair], replies: Sequence[str]) -> Iterator[Reading]:
    """One mode's pairs, in order of time. Nothing is clipped here."""
    progress: float | None = None
    for index, (pair, reply) in enumerate(zip(pairs, replies, strict=True)):
        hop = parse_score(reply)
        if hop is None:
            progress = None
        elif pair.mode == BACKWARD:
            progress = 1 + hop
        elif pair.mode == FORWARD or index == 0:  # the first hop counts even if negative
            progress = hop
        elif progress is not None:
            progress += hop * (1 - progress if hop >= 0 else progress)
        yield Reading(pair, reply, hop, progress)
