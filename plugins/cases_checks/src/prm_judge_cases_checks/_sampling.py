"""One sampling step for each task, in seconds, so that its policies' curves can be compared."""

import contextlib
import dataclasses
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from prm_judge import CaseError, frames
from prm_judge.files import map_over_files
from prm_judge.grouping import grouped
from prm_judge.notices import MIN_POINTS
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase
from prm_judge_cases_checks._recordings import shows_video

_USUAL_FPS = 30
# Of a typical video, so that one stray clip of a few frames can't multiply the judge's work.
_MOST_POINTS = 100


class _Video(NamedTuple):
    fps: float
    seconds: float
    preferred_step: float


def with_intervals(
    cases: Sequence[EvalCase], judge: BasePRMAdapter, steps: dict[str, float]
) -> list[EvalCase]:
    """`steps` has those chosen earlier, by task, and gains the new ones."""
    if judge.preferred_interval(1) is None:
        return list(cases)
    filmed = [case for case in cases if shows_video(judge, case)]
    found = map_over_files(lambda case: _video(case, judge), filmed, threads=True)
    videos = {case.key: video for case, video in zip(filmed, found, strict=True) if video}
    intervals: dict[str, int] = {}
    readable = (case for case in filmed if case.key in videos)
    for task, own in grouped(readable, lambda case: f"{case.benchmark}/{case.task_name}").items():
        step = steps.setdefault(task, _step([videos[case.key] for case in own]))
        intervals |= {case.key: max(1, round(step * videos[case.key].fps)) for case in own}
    return [
        dataclasses.replace(case, frame_interval=n) if (n := intervals.get(case.key)) else case
        for case in cases
    ]


def _video(case: EvalCase, judge: BasePRMAdapter) -> _Video | None:
    with contextlib.suppress(CaseError, OSError, ZeroDivisionError):  # the judging reports it
        info = frames.probe(case.clip())
        last = info.frame_count - 1
        seconds = (info.timestamps([last]) or [last / _USUAL_FPS])[0]
        preferred = judge.preferred_interval(info.frame_count) or 1
        return _Video(last / seconds, seconds, preferred * seconds / last)
    return None


def _step(videos: Sequence[_Video]) -> float:
    lengths = [video.seconds for video in videos]
    enough = max(min(lengths) / MIN_POINTS, statistics.median(lengths) / _MOST_POINTS)
    step = min(enough, statistics.median(video.preferred_step for video in videos))
    slowest = min(video.fps for video in videos)
    # Whole frames of the slowest camera, so that every clock can keep to it.
    whole_frames = int(step * slowest + 0.05)
    return whole_frames / slowest if whole_frames else step
