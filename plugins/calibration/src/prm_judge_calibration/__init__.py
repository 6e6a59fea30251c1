"""With `--calibrate`, each task's labels turn any judge's curves into success probabilities."""

import dataclasses
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import CALIBRATED
from prm_judge.plugin import Calibrator, hookimpl, option
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Run
from prm_judge.text import count, listed
from prm_judge_calibration import crossfit
from prm_judge_calibration.crossfit import Floats


@attrs.frozen(kw_only=True)
class CalibrationOptions:
    calibrate: bool = option(
        False, "Learn from each task's labels which curves are successes, out of fold."
    )


@hookimpl
def prmjudge_calibrators() -> list[Calibrator]:
    summary = "A cross-fitted logistic regression for each task."
    return [Calibrator("logistic", _calibrated, options=CalibrationOptions, help=summary)]


def _calibrated(run: Run, options: CalibrationOptions) -> Run:
    """The run with cross-fitted `success_probs`. The stored traces stay raw."""
    if not options.calibrate:
        return run
    tasks = grouped(run.scored, lambda r: (r.case.benchmark, r.case.task_name))
    found = {key: probs for task in tasks.values() for key, probs in _probabilities(task)}
    notes = Notes()
    if left := [rollout for rollout in run.scored if rollout.key not in found]:
        names = sorted({rollout.case.task_name for rollout in left})
        notes += Notes.warning(
            "not_calibrated",
            f"The judge's own calls stand in {count(len(names), 'task')} ({listed(names)}): "
            f"--calibrate needs {crossfit.MIN_OF_EACH} successes and {crossfit.MIN_OF_EACH} "
            "failures of a task, each from another trial. Label more with `prmjudge serve`.",
            left,
        )
    rollouts = tuple(_with_probabilities(one, found.get(one.key)) for one in run.results)
    return notes.added_to(attrs.evolve(run, results=rollouts))


def _probabilities(task: Sequence[CaseResult]) -> Iterator[tuple[str, Floats]]:
    groups = crossfit.linked([_marks(rollout) for rollout in task])
    labelled = [index for index, rollout in enumerate(task) if rollout.label]
    outcomes = np.array([task[index].outcome.label_success for index in labelled], bool)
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


def _marks(rollout: CaseResult) -> list[tuple[str, str]]:
    marks = {"trial": rollout.case.trial, "video": rollout.video_digest}
    return [(kind, str(value)) for kind, value in marks.items() if value is not None]


def _inputs(rollout: CaseResult) -> Floats:
    """At each point: the progress, its peak so far, and any probability of the judge's own."""
    columns = [rollout.unsmoothed, np.maximum.accumulate(rollout.unsmoothed)]
    if rollout.trace and rollout.trace.success_probs:
        columns.append(np.array(rollout.trace.success_probs))
    return np.column_stack(columns)


def _with_probabilities(rollout: CaseResult, probabilities: Floats | None) -> CaseResult:
    if probabilities is None or rollout.trace is None:
        return rollout
    rounded = probabilities.round(4).tolist()
    return attrs.evolve(
        rollout,
        trace=dataclasses.replace(rollout.trace, success_probs=rounded),
        details={**rollout.details, CALIBRATED: rounded[-1]},
    )
