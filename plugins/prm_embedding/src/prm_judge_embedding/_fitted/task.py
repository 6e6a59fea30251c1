"""One task's fit, and what its out-of-fold scores say of it and of the labels."""

from collections.abc import Sequence

import attrs
import numpy as np

from prm_judge.text import count
from prm_judge_calibration import crossfit
from prm_judge_embedding._fitted import heads, scores
from prm_judge_embedding._fitted.first_frames import first_frame_auroc, is_telling
from prm_judge_embedding._fitted.folder import Camera, Task
from prm_judge_embedding._fitted.labelled import Recording

_DOUBT = 0.8


class TooFewLabels(Exception):
    pass


@attrs.frozen(eq=False)
class Example:
    rollout: Recording | None
    """None for a demonstration."""
    views: dict[str, heads.Vectors]
    marks: tuple[str, str]

    @property
    def is_success(self) -> bool:
        return self.rollout is None or bool(self.rollout.outcome.label_success)

    @property
    def trial(self) -> str | None:
        trial = self.rollout.case.trial if self.rollout else None
        return None if trial is None else str(trial)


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


def fit_task(name: str, examples: Sequence[Example]) -> tuple[Task, dict[str, Camera], TaskReport]:
    examples = _distinct(examples)
    rollouts = [example.rollout for example in examples if example.rollout]
    check(
        [bool(rollout.outcome.label_success) for rollout in rollouts], len(examples) - len(rollouts)
    )
    outcomes = np.array([example.is_success for example in examples])
    groups = crossfit.linked(
        [[*e.marks, ("trial", e.trial)] if e.trial else e.marks for e in examples]
    )
    if not crossfit.has_enough(groups, outcomes):
        raise TooFewLabels(
            "All its successes, or all its failures, are of one trial or one video, so none can "
            "be held out. Label other trials."
        )
    folds = crossfit.folds(groups, outcomes)
    cameras, last_logits = {}, []
    for view in examples[0].views:
        # Demonstrations, which come last, have only the main view.
        episodes = [example.views[view] for example in examples if view in example.views]
        seen = slice(len(episodes))
        if not crossfit.has_enough(folds[seen], outcomes[seen]):
            continue
        cameras[view] = camera = heads.fit_camera(
            episodes, outcomes[seen], folds[seen], folds.max()
        )
        held_out = zip(camera.heads[folds[: len(rollouts)]], episodes, strict=False)
        last_logits.append([heads.outputs(head, one[-1:])[0, 1] for head, one in held_out])
    truth, chances = outcomes[: len(rollouts)], crossfit.probability(np.mean(last_logits, axis=0))
    used = heads.within_limit(truth)
    starts = np.array([np.hstack([examples[i].views[view][0] for view in cameras]) for i in used])
    area = first_frame_auroc(starts, truth[used], folds[used])
    judged = np.array([rollout.outcome.judge_success is not None for rollout in rollouts])
    verdicts = np.array([bool(rollout.outcome.judge_success) for rollout in rollouts])
    report = TaskReport(
        name=name,
        successes=int(truth.sum()),
        failures=int((~truth).sum()),
        demonstrations=len(examples) - len(rollouts),
        views=list(cameras),
        accuracy=scores.balanced_accuracy(chances >= 0.5, truth),
        baseline=scores.balanced_accuracy(verdicts[judged], truth[judged]),
        first_frame_auroc=area,
        first_frame_tells=area is not None and is_telling(area, truth[used]),
        doubts=_doubts(rollouts, chances.tolist()),
    )
    dealt = list(zip(examples, folds.tolist(), strict=True))
    task = Task(
        benchmark=rollouts[0].case.benchmark,
        task_name=rollouts[0].case.task_name,
        reach={view: camera.reach for view, camera in cameras.items()},
        fold_of_footage={mark: fold for example, fold in dealt for mark in example.marks},
        fold_of_trial={example.trial: fold for example, fold in dealt if example.trial},
        beats_guessing=report.beats_guessing,
    )
    return task, cameras, report


def _distinct(examples: Sequence[Example]) -> list[Example]:
    """Without demonstrations that are labelled rollouts too, in an order that no name affects."""
    labelled = [example for example in examples if example.rollout]
    known = {example.marks[1] for example in labelled}
    others = {e.marks[1]: e for e in examples if e.marks[1] not in known}
    return sorted([*labelled, *others.values()], key=lambda e: (e.rollout is None, e.marks[::-1]))


def _doubts(rollouts: Sequence[Recording], chances: Sequence[float]) -> list[Doubt]:
    doubts = [
        Doubt(rollout.case.key, "success" if rollout.outcome.label_success else "failure", chance)
        for rollout, chance in zip(rollouts, chances, strict=True)
        if abs(chance - bool(rollout.outcome.label_success)) >= _DOUBT
    ]
    return sorted(doubts, key=lambda doubt: -abs(doubt.probability - 0.5))
