"""From a second of the copy that the page plays to a second of the episode."""

import bisect
import contextlib

from prm_judge import CaseError, frames
from prm_judge.schema import Clip

_ROUNDING = 1e-3


def has_clock(clip: Clip | None) -> bool:
    """Images and arrays without an `fps` play at a made-up rate."""
    with contextlib.suppress(CaseError):
        return clip is not None and frames.probe(clip).timestamps([0]) is not None
    return False


def episode_seconds(clip: Clip | None, played: float) -> float:
    """The timestamp, as a trace has it, of the frame that was on screen."""
    if clip is None or not has_clock(clip):
        raise ValueError("this rollout has no frame rate, so it can't be timed. Type its time.")
    info = frames.probe(clip)
    times = info.timestamps(range(info.frame_count)) or []
    # The copy of a part of a video plays at an even rate, even if it was not recorded so.
    starts = times
    if info.fps and not clip.is_whole:
        starts = [frame / info.fps for frame in range(len(times))]
    return times[bisect.bisect(starts, played + _ROUNDING) - 1]
