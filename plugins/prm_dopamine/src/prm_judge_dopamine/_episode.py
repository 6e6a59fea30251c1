"""Which frames of a case are sampled, and which fill each pair's eight slots."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np

from prm_judge import CaseError, frames
from prm_judge.schema import Clip, EvalCase
from prm_judge_dopamine._options import AUTO_POINTS, USUAL_INTERVAL, DopamineOptions

INCREMENTAL, FORWARD, BACKWARD = "incremental", "forward", "backward"
MAIN_VIEW = "video"
_MAX_FRAME_BYTES = 16 * 2**30


class ImageKey(NamedTuple):
    view: str
    frame: int = 0


START, GOAL = ImageKey(MAIN_VIEW), ImageKey("goal")


@attrs.frozen
class Pair:
    mode: str
    frame: int
    """The AFTER frame, which times the pair's point."""
    slots: tuple[ImageKey, ...]
    """The start, the goal, three views before and three views after."""


Step = tuple[Pair, ...]
"""One sample's pair in each mode."""


def _camera_clips(case: EvalCase) -> dict[str, Clip]:
    """What fills the front, left wrist and right wrist slots."""
    given = {*case.videos, *case.remote_videos}
    wrist = "wrist_video" if "wrist_video" in given else MAIN_VIEW
    return {
        view: case.clip(view if view in given or view == MAIN_VIEW else wrist)
        for view in (MAIN_VIEW, "left_wrist_video", "right_wrist_video")
    }


def blank_goal() -> frames.Frame:
    """The size and colour of the placeholder that the model's authors use."""
    return np.full((170, 274, 3), 237, np.uint8)


@attrs.frozen(kw_only=True)
class Episode:
    clips: dict[str, Clip]
    """Each distinct clip, under the first camera that it fills."""
    cameras: tuple[str, ...]
    """The key in `clips` of each of the three cameras."""
    goal: Path | None
    modes: tuple[str, ...]
    interval: int
    samples: list[int]
    timestamps: list[float] | None
    """Of the samples after the first."""
    frame_counts: dict[str, int]

    @classmethod
    def of(cls, case: EvalCase, options: DopamineOptions) -> Episode:
        names: dict[Clip, str] = {}
        cameras = tuple(names.setdefault(clip, view) for view, clip in _camera_clips(case).items())
        clips = {view: clip for clip, view in names.items()}
        infos = {view: frames.probe(clip) for view, clip in clips.items()}
        counts = {view: info.frame_count for view, info in infos.items()}
        length, shortest = min((count, view) for view, count in counts.items())
        if length < 2:
            raise CaseError(
                f"{clips[shortest].path} has one frame, and a pair needs two. Give a whole rollout."
            )
        interval = options.frame_interval or case.frame_interval or USUAL_INTERVAL
        mode = options.eval_mode
        if interval == "auto":
            interval = max(1, round((length - 1) / AUTO_POINTS))
        samples = frames.sample_indices(length, interval)
        return cls(
            clips=clips,
            cameras=cameras,
            goal=case.goal_image or options.goal_fallback,
            modes=(INCREMENTAL, FORWARD, BACKWARD) if mode == "fused" else (mode,),
            interval=interval,
            samples=samples,
            timestamps=infos[MAIN_VIEW].timestamps(samples[1:]),
            frame_counts=counts,
        )

    def steps(self) -> list[Step]:
        return [
            tuple(self._pair(mode, previous, frame) for mode in self.modes)
            for previous, frame in zip(self.samples, self.samples[1:], strict=False)
        ]

    def _pair(self, mode: str, previous: int, frame: int) -> Pair:
        before = {INCREMENTAL: self._at(previous), FORWARD: self._at(0), BACKWARD: (GOAL,) * 3}
        return Pair(mode, frame, (START, GOAL, *before[mode], *self._at(frame)))

    def _at(self, frame: int) -> tuple[ImageKey, ...]:
        return tuple(ImageKey(view, frame) for view in self.cameras)

    def images(self) -> Iterator[tuple[ImageKey, frames.Frame]]:
        """The goal and each sampled frame, once."""
        yield GOAL, frames.read_image(self.goal) if self.goal else blank_goal()
        for view, clip in self.clips.items():
            shape = None
            for index, frame in zip(
                self.samples, frames.iter_frames(clip, self.samples), strict=True
            ):
                if frame.nbytes * len(self.samples) * len(self.clips) > _MAX_FRAME_BYTES:
                    raise CaseError(
                        f"{len(self.samples):,} samples of {clip.path} pass the limit of 16 GiB "
                        "of frames for a rollout. Raise --frame-interval."
                    )
                if frame.shape != (shape := shape or frame.shape):
                    raise CaseError(f"{clip.path} changes size part-way. Export it at one size.")
                yield ImageKey(view, index), frame
