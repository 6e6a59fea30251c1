"""With `--calibrate`, each task's labels turn any judge's curves into success probabilities."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from prm_judge._kit import crossfit
from prm_judge._kit.crossfit import Floats
from prm_judge._kit.words import count, listed
from prm_judge.records import Notes, Rollout, Study

CALIBRATED = "calibrated_probability"


def with_calibration(study: Study) -> Study:
    """The study with cross-fitted `success_probs`. The stored traces stay raw."""
    tasks: dict[tuple[str, str], list[Rollout]] = defaultdict(list)
    for rollout in study.scored:
        tasks[rollout.case.benchmark, rollout.case.task_name].append(rollout)
    found = {key: probs for task in tasks.values() for key, probs in _probabilities(task)}
    notes = Notes()
    if left := [rollout for rollout in study.scored if rollout.key not in found]:
        names = sorted({rollout.case.task_name for rollout in left})
        notes += Notes.warning(
            "not_calibrated",
            f"The judge's own verdicts stand in {count(len(names), 'task')} ({listed(names)}): "
            f"--calibrate needs {crossfit.MIN_OF_EACH} successes and {crossfit.MIN_OF_EACH} "
            "failures of a task, each from another trial. Label more with `prmjudge serve`.",
            left,
        )
    rollouts = tuple(_with_probabilities(one, found.get(one.key)) for one in study.rollouts)
    return study._with(notes, rollouts=rollouts)


def _probabilities(task: Sequence[Rollout]) -> Iterator[tuple[str, Floats]]:
    groups = crossfit.linked([_marks(rollout) for rollout in task])
    labelled = [index for index, rollout in enumerate(task) if rollout.label]
    outcomes = np.array([rollout.label.is_success for rollout in task if rollout.label], bool)
    if not crossfit.has_enough(groups[labelled], outcomes):
        return
    inputs = [_inputs(rollout) for rollout in task]
    width = min(one.shape[1] for one in inputs)
    ends = np.array([inputs[index][-1, :width] for index in labelled])
    folds = crossfit.folds(groups[labelled], outcomes)
    fits = {
        fold: crossfit.logistic(ends[folds != fold], outcomes[folds != fold])
        for fold in (-1, *set(folds.tolist()))
    }
    fold_of = dict(zip(groups[labelled].tolist(), folds.tolist(), strict=True))
    for rollout, group, own in zip(task, groups.tolist(), inputs, strict=True):
        slopes, intercept = fits[fold_of.get(group, -1)]
        yield rollout.key, crossfit.probability(own[:, :width] @ slopes + intercept)


def _marks(rollout: Rollout) -> list[tuple[str, str]]:
    marks = {"trial": rollout.case.trial, "video": rollout.video_digest}
    return [(kind, str(value)) for kind, value in marks.items() if value is not None]


def _inputs(rollout: Rollout) -> Floats:
    """At each point: the progress, its peak so far, and any probability of the judge's own."""
    columns = [rollout.unsmoothed, np.maximum.accumulate(rollout.unsmoothed)]
    if rollout.trace and rollout.trace.success_probs:
        columns.append(np.array(rollout.trace.success_probs))
    return np.column_stack(columns)


def _with_probabilities(rollout: Rollout, probabilities: Floats | None) -> Rollout:
    if probabilities is None or rollout.trace is None:
        return rollout
    rounded = probabilities.round(4).tolist()
    return attrs.evolve(
        rollout,
        trace=dataclasses.replace(rollout.trace, success_probs=rounded),
        details={**rollout.details, CALIBRATED: rounded[-1]},
    )
