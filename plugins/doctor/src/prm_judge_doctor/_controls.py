"""Altered rollouts whose answers are known without labels."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge import frames
from prm_judge.schema import Clip, EvalCase, ProgressTrace
from prm_judge.text import count
from prm_judge_doctor._findings import Check
from prm_judge_doctor._footage import rearranged

LEAST_RISE = 0.3
_TOLERANCE = 0.2
_UNRELATED_TASKS = ("water the plant with the watering can", "hang a shirt on a coat hook")


@attrs.frozen
class Curve:
    """Unsmoothed progress in [0, 1], at shares of the rollout's length."""

    values: NDArray[np.float64]
    shares: NDArray[np.float64]

    @classmethod
    def of(cls, trace: ProgressTrace) -> Curve:
        values = np.array(trace.progress)
        values = values.cumsum() if trace.source_type == "delta" else values
        scale = trace.source_scale or ("0_100" if np.abs(values).max() > 1.5 else "0_1")
        places = np.array(trace.frame_indices or trace.timestamps or range(len(values)), float)
        last = max([places[-1], *(gap.frame_index for gap in trace.gaps if trace.frame_indices)])
        shares = places / last if last else np.ones_like(places)
        return cls((values / 100 if scale == "0_100" else values).clip(0, 1), shares)

    @property
    def start(self) -> float:
        """A judge that gives the first frame no point takes it as its zero."""
        return float(self.values[0]) if self.shares[0] == 0 else 0.0

    @property
    def end(self) -> float:
        return float(self.values[-1])

    @property
    def rise(self) -> float:
        return self.end - self.start

    @property
    def around_halfway(self) -> list[float]:
        """The points on either side of it."""
        before, after = self.values[self.shares <= 0.5], self.values[self.shares >= 0.5]
        return [before[-1] if len(before) else self.start, after[0] if len(after) else self.end]


def _stays_low(original: Curve, control: Curve) -> bool:
    return control.end <= original.start + original.rise / 2


def _stays_flat(original: Curve, control: Curve) -> bool:
    is_low = original.rise < LEAST_RISE or _stays_low(original, control)
    return is_low and float(np.ptp(control.values)) <= _TOLERANCE


def _stops_halfway(original: Curve, control: Curve) -> bool:
    expected = original.around_halfway
    return min(expected) - _TOLERANCE <= control.end <= max(expected) + _TOLERANCE


@attrs.frozen
class Control:
    name: str
    passes: Callable[[Curve, Curve], bool]
    """Called with the curves of the rollout and of its control."""
    fault: str


BACKWARDS = Control(
    "played backwards",
    _stays_low,
    "The judge credits undoing the task, so it may be reading the clock or mere motion. Check "
    "its prompt and goal image, or choose another judge.",
)
FROZEN = Control(
    "frozen on frame 0",
    _stays_flat,
    "The judge sees progress where nothing moves, so it may be reading the clock or guessing. "
    "Check its prompt and weights, or choose another judge.",
)
HALFWAY = Control(
    "cut off halfway",
    _stops_halfway,
    "A frame's score depends on where the video ends, so unfinished rollouts may pass as "
    "finished. Check the judge's prompt, or choose another judge.",
)
OTHER_TASK = Control(
    "another instruction",
    _stays_low,
    "The judge credits a task that was not done, so it may ignore the instruction, or go by the "
    "goal image alone. Check its prompt, or choose another judge.",
)
CONTROLS = (BACKWARDS, FROZEN, HALFWAY, OTHER_TASK)


def altered(
    control: Control, case: EvalCase, views: Sequence[str], tasks: Sequence[str], folder: Path
) -> EvalCase:
    """The control's case, with nothing left in it that tells how the rollout ended."""
    folder.mkdir(parents=True)
    case = dataclasses.replace(
        case, case_id=folder.name, label=None, progress=None, progress_path=None, timestamps=None
    )
    if control is OTHER_TASK:
        task = _least_alike(case.task, tasks)
        return dataclasses.replace(case, task=task, task_name=task)
    length = min(frames.probe(case.clip(view)).frame_count for view in views)

    @functools.cache
    def alter(clip: Clip) -> Clip:
        if control is HALFWAY:
            return attrs.evolve(clip, end_frame=clip.start_frame + (length + 1) // 2)
        indices = range(length)[::-1] if control is BACKWARDS else [0] * length
        return rearranged(clip, indices, folder / str(alter.cache_info().misses))

    clips = {view: alter(case.clip(view)) for view in views}
    return dataclasses.replace(case, videos={}, clips=clips, states=None)


def _least_alike(task: str, tasks: Sequence[str]) -> str:
    """One of the user's own, unless all are so alike that this rollout may do them too."""

    def overlap(other: str) -> float:
        mine, theirs = set(task.lower().split()), set(other.lower().split())
        return len(mine & theirs) / max(1, len(mine | theirs))

    others = [other for other in tasks if other != task and overlap(other) < 0.5]
    return min(others or _UNRELATED_TASKS, key=overlap)


def checked(control: Control, pairs: Sequence[tuple[Curve, Curve]], errors: Sequence[str]) -> Check:
    """A control passes on most of its rollouts, since any judge is sometimes wrong."""
    if not pairs:
        return Check(
            control.name, "warning", f"Not tested, as the judge gave no score: {errors[0]}"
        )
    passed = sum(control.passes(*pair) for pair in pairs)
    ends = median(curve.end for _, curve in pairs)
    if control is HALFWAY:
        whole = median(np.interp(0.5, o.shares, o.values) for o, _ in pairs)
        baseline = f"{whole:.0%} at that frame of the whole"
    else:
        baseline = f"{median(original.end for original, _ in pairs):.0%} as recorded"
    detail = f"Right on {passed} of {count(len(pairs), 'rollout')}: ends at {ends:.0%}, against "
    detail += f"{baseline}."
    if errors:
        detail += f" {len(errors)} more got no score: {errors[0]}"
    if 2 * passed > len(pairs):
        return Check(control.name, "ok", detail)
    return Check(control.name, "failed", f"{detail} {control.fault}")
