"""Each task's labels turn any judge's curves into success probabilities."""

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

# With so many labels, holding out a fifth costs the fit nothing, and saves most of the time.
_MANY_LABELS, _FOLDS_OF_MANY = 200, 5


@attrs.frozen(kw_only=True)
class CalibrationOptions:
    calibrate: bool | None = option(
        None,
        "Learn from each task's labels which curves are successes, out of fold. Default: only "
        "where there is no --success-threshold, and the judge gives no probability.",
    )


@hookimpl
def prmjudge_calibrators() -> list[Calibrator]:
    summary = "A cross-fitted logistic regression for each task."
    return [Calibrator("logistic", _calibrated, options=CalibrationOptions, help=summary)]


def _calibrated(run: Run, options: CalibrationOptions) -> Run:
    """By default, only where the judge could call no success otherwise. The stored traces stay
    raw."""
    wanted = [] if options.calibrate is False else run.scored
    if options.calibrate is None:
        has_threshold = run.rule.is_given and run.rule.source != "judge"
        wanted = [r for r in wanted if not has_threshold and r.trace and not r.trace.success_probs]
    tasks = grouped(wanted, lambda r: (r.case.benchmark, r.case.task_name)).values()
    fitted = (list(_calibrated_task(task, bool(options.calibrate))) for task in tasks)
    found = {r.key: r for task in fitted if options.calibrate or _beats_chance(task) for r in task}
    left = [rollout for rollout in wanted if rollout.key not in found]
    if found:
        run = attrs.evolve(run, results=tuple(found.get(one.key, one) for one in run.results))
    if not options.calibrate or not wanted:
        return run
    if not left:
        source = run.rule.source
        rule = attrs.evolve(run.rule, source=source if source == "label" else "judge")
        return attrs.evolve(run, rule=rule)
    names = sorted({rollout.case.task_name for rollout in left})
    return Notes.warning(
        "not_calibrated",
        f"{count(len(names), 'task is', 'tasks are')} not calibrated ({listed(names)}): that needs "
        f"{crossfit.MIN_OF_EACH} successes and {crossfit.MIN_OF_EACH} failures of a task, each "
        "from another trial. Label more with `prmjudge serve`.",
        left,
    ).added_to(run)


def _beats_chance(task: Sequence[CaseResult]) -> bool:
    """Whether it calls most of the held-out successes rightly, and most of the failures."""
    by_label = grouped((one for one in task if one.label), lambda one: one.outcome.label_success)
    return all(
        np.mean([(one.details[CALIBRATED] >= 0.5) == success for one in own]) > 0.5
        for success, own in by_label.items()
    )


def _calibrated_task(task: Sequence[CaseResult], with_curves: bool) -> Iterator[CaseResult]:
    """Nothing, if the task has too few labels."""
    labelled = [index for index, rollout in enumerate(task) if rollout.label]
    outcomes = np.array([task[index].outcome.label_success for index in labelled], bool)
    if outcomes.all() or not outcomes.any():
        return
    groups = crossfit.linked([_marks(rollout) for rollout in task])
    if not crossfit.has_enough(groups[labelled], outcomes):
        return
    has_own = all(rollout.trace and rollout.trace.success_probs for rollout in task)
    inputs = [_inputs(rollout, has_own) for rollout in task]
    ends = np.array([own[:, -1] for own in inputs])
    folds = crossfit.folds(groups[labelled], outcomes)
    if len(labelled) > _MANY_LABELS:
        folds %= _FOLDS_OF_MANY
    fold_of = dict(zip(groups[labelled].tolist(), folds.tolist(), strict=True))
    own_fold = np.array([fold_of.get(group, -1) for group in groups.tolist()])
    for fold in np.unique(own_fold):
        kept = folds != fold
        slopes, intercept = crossfit.logistic(ends[labelled][kept], outcomes[kept])
        members = np.flatnonzero(own_fold == fold)
        chances = crossfit.probability(ends[members] @ slopes + intercept).round(4)
        for index, chance in zip(members.tolist(), chances.tolist(), strict=True):
            rollout, trace = task[index], task[index].trace
            if with_curves and trace:
                curve = crossfit.probability(slopes @ inputs[index] + intercept)
                trace = dataclasses.replace(trace, success_probs=curve.round(4).tolist())
            yield attrs.evolve(
                rollout, trace=trace, details={**rollout.details, CALIBRATED: chance}
            )


def _marks(rollout: CaseResult) -> list[tuple[str, str]]:
    marks = {"trial": rollout.case.trial, "video": rollout.video_digest}
    return [(kind, str(value)) for kind, value in marks.items() if value is not None]


def _inputs(rollout: CaseResult, has_own: bool) -> Floats:
    """A row each for the progress, its peak so far, and any probability of the judge's own."""
    rows = [rollout.unsmoothed, np.maximum.accumulate(rollout.unsmoothed)]
    if has_own and rollout.trace:
        rows.append(np.array(rollout.trace.success_probs))
    return np.array(rows)
