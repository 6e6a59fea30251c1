"""A task's labelled rollouts as vectors, beside those that an earlier judge has kept."""

from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from prm_judge import CaseError, frames
from prm_judge.rubrics import Rubric
from prm_judge.schema import Clip
from prm_judge_embedding._fitted import heads
from prm_judge_embedding._fitted.bank import Vectors, telling_patches, vectors_of
from prm_judge_embedding._fitted.evidence import MOST_SUCCESSES
from prm_judge_embedding._fitted.features import FeatureReader, Patches, samples
from prm_judge_embedding._fitted.folder import Camera, Task
from prm_judge_embedding._fitted.labelled import Recording
from prm_judge_embedding._fitted.lessons import Lesson, moments_of

Wanted = list[tuple[Recording | None, dict[str, Clip]]]
"""None stands for a demonstration."""


@attrs.frozen(eq=False)
class Example:
    lesson: Lesson
    vectors: dict[str, Vectors]
    """By view. A demonstration has only the main one."""
    key: str | None = None
    """Of its case, if it is one of this fit's sources."""
    earlier_call: bool | None = None


@attrs.frozen(eq=False)
class Bank:
    patches: Patches
    sources: list[str]
    """For each, the mark of the footage that it came from."""
    successes: Patches | None = None
    """The last frames of a few, in the main view."""


@attrs.frozen(eq=False)
class Seen:
    example: Example
    patches: dict[str, Patches]


def watch(
    wanted: Wanted, rubric: Rubric, reader: FeatureReader, tick: Callable[[], object]
) -> tuple[list[Seen], list[str]]:
    """Those that can be read, and what is wrong with the others."""
    seen, problems = [], []
    for rollout, clips in wanted:
        try:
            seen.append(_seen(rollout, clips, rubric, reader, len(wanted)))
        except CaseError as error:
            problems.append(f"{rollout.case.key if rollout else 'a demonstration'}: {error}")
        tick()
    return seen, problems


def gather(
    seen: Sequence[Seen], earlier: tuple[Task, Mapping[str, Camera]] | None
) -> tuple[list[Example], dict[str, Bank]]:
    """In an order that no name affects, with demonstrations last. A new label of the same footage
    replaces an earlier one. Without their videos, earlier lessons hold only for their own bank."""
    labelled = [one for one in seen if one.example.key]
    known = {one.example.lesson.marks[1] for one in labelled}
    others = {one.example.lesson.marks[1]: one for one in seen}
    seen = [*labelled, *(one for mark, one in others.items() if mark not in known)]
    seen.sort(key=lambda one: _order(one.example))
    kept = [one for one in _kept(*earlier) if one.lesson.marks[1] not in others] if earlier else []
    if earlier and kept:
        banks = {
            view: Bank(c.bank, c.sources) for view, c in earlier[1].items() if c.bank is not None
        }
    else:
        banks = {view: _bank(seen, view) for view in (seen[0].patches if seen else ())}
    ends = [one.patches["video"][-1] for one in seen if one.example.lesson.is_success]
    if earlier and kept and (old := earlier[1]["video"].successes) is not None:
        relabelled = [one.patches["video"][-1] for one in seen]
        ends += [end for end in old if not any(np.array_equal(end, new) for new in relabelled)]
    if ends:
        banks["video"] = attrs.evolve(banks["video"], successes=np.array(ends[:MOST_SUCCESSES]))
    examples = kept + [
        attrs.evolve(
            one.example,
            vectors={
                v: vectors_of(own, banks[v].patches) for v, own in one.patches.items() if v in banks
            },
        )
        for one in seen
    ]
    used = heads.within_limit(np.array([example.lesson.is_success for example in examples], bool))
    return sorted((_thinned(examples[place], len(used)) for place in used), key=_order), banks


def _seen(
    rollout: Recording | None,
    clips: dict[str, Clip],
    rubric: Rubric,
    reader: FeatureReader,
    of: int,
) -> Seen:
    indices = {view: _indices(clip, of) for view, clip in clips.items()}
    footage = {view: reader.read(clip, indices[view]) for view, clip in clips.items()}
    outcome, stages = rollout and rollout.outcome, len(rubric.stages)
    moments: list[float | None] = moments_of(outcome) if outcome else [None] * stages
    trial = rollout.case.trial if rollout else None
    is_timed = any(moment is not None for moment in moments)
    lesson = Lesson(
        marks=footage["video"].marks,
        is_success=not outcome or bool(outcome.label_success),
        furthest=outcome.stages_reached if outcome else stages or None,
        moments=moments,
        trial=None if trial is None else str(trial),
        policy=rollout.case.model if rollout else None,
        times={view: _times(clips[view], own, is_timed) for view, own in indices.items()},
    )
    key, call = (rollout.case.key, rollout.outcome.judge_success) if rollout else (None, None)
    return Seen(Example(lesson, {}, key, call), {v: own.patches for v, own in footage.items()})


def _indices(clip: Clip, of: int) -> list[int]:
    indices = samples(clip)
    return [indices[row] for row in heads.frames_kept(len(indices), of)]


def _times(clip: Clip, indices: list[int], is_timed: bool) -> list[float | None]:
    times = frames.probe(clip).timestamps(indices) if is_timed else None
    return [*times] if times else [None] * len(indices)


def _bank(seen: Sequence[Seen], view: str) -> Bank:
    own = [one for one in seen if view in one.patches]
    parts = [telling_patches(one.patches[view], len(own)) for one in own]
    marks = [
        one.example.lesson.marks[1] for one, part in zip(own, parts, strict=True) for _ in part
    ]
    return Bank(np.concatenate(parts), marks)


def _kept(task: Task, cameras: Mapping[str, Camera]) -> list[Example]:
    rest = {view: iter(camera.episodes) for view, camera in cameras.items()}
    return [
        Example(lesson, {view: next(rest[view]) for view in lesson.times if view in rest})
        for lesson in task.lessons
    ]


def _thinned(example: Example, of: int) -> Example:
    rows = {view: heads.frames_kept(len(own), of) for view, own in example.vectors.items()}
    times = {view: [example.lesson.times[view][row] for row in own] for view, own in rows.items()}
    vectors = {view: example.vectors[view][own] for view, own in rows.items()}
    return attrs.evolve(example, lesson=attrs.evolve(example.lesson, times=times), vectors=vectors)


def _order(example: Example) -> tuple[bool, tuple[str, ...]]:
    return example.lesson.policy is None, example.lesson.marks[::-1]
