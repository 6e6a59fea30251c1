"""One task's fit, and what its out-of-fold scores say of it and of the labels."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from prm_judge.rubrics import Rubric
from prm_judge.text import count
from prm_judge_calibration import crossfit
from prm_judge_embedding._fitted import heads, scores
from prm_judge_embedding._fitted.examples import Bank, Example
from prm_judge_embedding._fitted.first_frames import first_frame_auroc, is_telling, reach, starts_of
from prm_judge_embedding._fitted.folder import Camera, Task
from prm_judge_embedding._fitted.readings import read

_DOUBT = 0.8
_MOST_POLICIES = 12


class TooFewLabels(Exception):
    pass


@attrs.frozen
class Doubt:
    key: str
    label: str
    probability: float
    """Of success, out of fold."""


@attrs.frozen(kw_only=True)
class TaskReport:
    """The figures are out of fold, on the labelled rollouts. Those that need both outcomes are
    None where the only successes are demonstrations."""

    name: str
    successes: int
    failures: int
    demonstrations: int
    views: list[str]
    accuracy: scores.Accuracy | None
    accuracy_across_policies: scores.Accuracy | None
    """With each policy's rollouts held out together, where the others have both outcomes."""
    stage_accuracy: scores.Accuracy | None
    """The share of labelled furthest stages that it gets exactly."""
    unseen_stages: list[str]
    """Those at which no labelled rollout ends."""
    timed: int
    """The rollouts that gave moments."""
    baseline: scores.Accuracy | None
    first_frame_auroc: float | None
    first_frame_tells: bool
    doubts: list[Doubt]

    @property
    def beats_guessing(self) -> bool:
        return self.accuracy is not None and self.accuracy.low > 0.5


def check(labels: Sequence[bool], demonstrations: int) -> None:
    successes, failures = sum(labels), len(labels) - sum(labels)
    if min(successes + demonstrations, failures) < crossfit.MIN_OF_EACH:
        raise TooFewLabels(
            f"It has {count(successes, 'success', 'successes')}, {count(failures, 'failure')} and "
            f"{count(demonstrations, 'demonstration')}. Label at least {crossfit.MIN_OF_EACH} "
            "of each outcome; ten of each is a good start."
        )


def fit_task(
    name: str, unfitted: Task, examples: Sequence[Example], banks: Mapping[str, Bank]
) -> tuple[Task, dict[str, Camera], TaskReport]:
    """`unfitted` has the task's names and its rubric. Demonstrations come last."""
    lessons = [example.lesson for example in examples]
    rollouts = [example for example in examples if example.lesson.policy is not None]
    outcomes = np.array([lesson.is_success for lesson in lessons])
    truth = outcomes[: len(rollouts)]
    check(truth.tolist(), len(examples) - len(rollouts))
    groups = crossfit.linked(
        [[*one.marks, ("trial", one.trial)] if one.trial else one.marks for one in lessons]
    )
    if not crossfit.has_enough(groups, outcomes):
        raise TooFewLabels(
            "All its successes, or all its failures, are of one trial or one video, so none can "
            "be held out. Label other trials."
        )
    folds = crossfit.folds(groups, outcomes)
    # Plain failures say nothing of where the stages part.
    is_graded = np.array([lesson.furthest is not None for lesson in lessons])
    has_stages = unfitted.rubric and crossfit.has_enough(folds[is_graded], outcomes[is_graded])
    rubric = unfitted.rubric if has_stages else Rubric()
    cameras = {}
    for view, bank in sorted(banks.items(), key=lambda item: item[0] != "video"):
        seen = np.array([view in example.vectors for example in examples])
        if crossfit.has_enough(folds[seen], outcomes[seen]):
            fits = [*(folds != fold for fold in range(folds.max() + 1)), np.ones_like(seen)]
            own = [_head(examples, kept & seen, view, bank, bool(rubric)) for kept in fits]
            vectors = [example.vectors[view] for example in examples if view in example.vectors]
            firsts = starts_of(vectors)
            cameras[view] = Camera(
                np.array(own),
                firsts,
                reach(firsts),
                bank.patches,
                bank.sources,
                vectors,
                bank.successes,
            )
    readings = [
        read([heads.outputs(c.heads[fold], one.vectors[v]) for v, c in cameras.items()], rubric)
        for one, fold in zip(rollouts, folds, strict=False)
    ]
    chances = np.array([reading.chances[-1] for reading in readings])
    starts = np.array([np.hstack([one.vectors[view][0] for view in cameras]) for one in rollouts])
    area = first_frame_auroc(starts, truth, folds[: len(rollouts)])
    earlier = [
        (e.earlier_call, e.lesson.is_success) for e in rollouts if e.earlier_call is not None
    ]
    exact = [
        reading.stages_reached[-1] == one.lesson.furthest
        for one, reading in zip(rollouts, readings, strict=True)
        if reading.stages_reached and one.lesson.furthest is not None
    ]
    ends = {lesson.furthest for lesson in lessons}
    report = TaskReport(
        name=name,
        successes=int(truth.sum()),
        failures=int((~truth).sum()),
        demonstrations=len(examples) - len(rollouts),
        views=list(cameras),
        accuracy=scores.balanced_accuracy(chances >= 0.5, truth),
        accuracy_across_policies=_across_policies(
            examples, {view: banks[view] for view in cameras}
        ),
        stage_accuracy=scores.share(np.array(exact)) if exact else None,
        unseen_stages=[rubric.name(n) for n in range(len(rubric.stages)) if n not in ends],
        timed=sum(any(moment is not None for moment in one.moments) for one in lessons),
        baseline=scores.balanced_accuracy(*np.array(earlier, bool).reshape(-1, 2).T),
        first_frame_auroc=area,
        first_frame_tells=area is not None and is_telling(area, truth),
        doubts=_doubts(rollouts, chances.tolist()),
    )
    dealt = list(zip(lessons, folds.tolist(), strict=True))
    task = attrs.evolve(
        unfitted,
        reach={view: camera.reach for view, camera in cameras.items()},
        fold_of_footage={mark: fold for lesson, fold in dealt for mark in lesson.marks},
        fold_of_trial={lesson.trial: fold for lesson, fold in dealt if lesson.trial},
        beats_guessing=report.beats_guessing,
        accuracy=report.accuracy,
        stage_accuracy=report.stage_accuracy,
        knows_stages=bool(rubric),
        lessons=lessons,
        first_frame_tells=report.first_frame_tells,
    )
    return task, cameras, report


def _head(
    examples: Sequence[Example], kept: scores.Outcomes, view: str, bank: Bank, has_stages: bool
) -> heads.Head:
    """The patches of a rollout that is held out are held out with it."""
    episodes, absent = [], set()
    for example, is_kept in zip(examples, kept, strict=True):
        lesson = example.lesson
        if is_kept:
            reached = lesson.reached(view)[:, : None if has_stages else 0]
            vectors = example.vectors[view]
            episodes.append(heads.Episode(vectors, lesson.is_success, lesson.furthest, reached))
        else:
            absent.add(lesson.marks[1])
    return heads.fit_head(episodes, np.array([source not in absent for source in bank.sources]))


def _across_policies(
    examples: Sequence[Example], banks: Mapping[str, Bank]
) -> scores.Accuracy | None:
    """A policy's rollouts may share their day's light, which a judge can learn for the outcome."""
    policies = np.array([example.lesson.policy or "" for example in examples])
    outcomes = np.array([example.lesson.is_success for example in examples])
    names, is_rollout = sorted(set(policies) - {""}), policies != ""
    if not 1 < len(names) <= _MOST_POLICIES:
        return None
    logits = np.zeros(len(examples))
    for name in names:
        kept = is_rollout & (policies != name)
        if min(outcomes[kept].sum(), (~outcomes[kept]).sum()) < crossfit.MIN_OF_EACH:
            return None
        for view, bank in banks.items():
            head = _head(examples, kept, view, bank, has_stages=False)
            for place in np.flatnonzero(policies == name).tolist():
                logits[place] += heads.outputs(head, examples[place].vectors[view])[-1, heads.LOGIT]
    return scores.balanced_accuracy(logits[is_rollout] >= 0, outcomes[is_rollout])


def _doubts(rollouts: Sequence[Example], chances: Sequence[float]) -> list[Doubt]:
    doubts = [
        Doubt(one.key, "success" if one.lesson.is_success else "failure", chance)
        for one, chance in zip(rollouts, chances, strict=True)
        if one.key and abs(chance - one.lesson.is_success) >= _DOUBT
    ]
    return sorted(doubts, key=lambda doubt: -abs(doubt.probability - 0.5))
