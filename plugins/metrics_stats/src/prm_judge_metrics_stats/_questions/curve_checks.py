"""Signs of trouble that need no labels, in the curves before smoothing and in their clocks."""

import statistics
from collections import defaultdict

import attrs
import numpy as np

from prm_judge.results import CaseResult, Run

SWING = 0.4
_REVERSALS = 3
_FLAT = 0.05
_OTHER_RATE, _UNEVEN = 1.25, 2


@attrs.frozen
class SamplingGap:
    """The policies of a task with the shortest and the longest usual step."""

    task: str
    unit: str
    fastest: tuple[float, str]
    slowest: tuple[float, str]


@attrs.define
class CurveFaults:
    flat: list[CaseResult] = attrs.Factory(list)
    """Every rollout of the tasks on which no curve moves."""
    oscillating: list[CaseResult] = attrs.Factory(list)
    uneven: list[CaseResult] = attrs.Factory(list)
    sampling_gaps: dict[SamplingGap, list[CaseResult]] = attrs.Factory(dict)


def curve_faults(run: Run) -> CurveFaults:
    tasks: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for rollout in run.scored:
        tasks[rollout.case.benchmark, rollout.case.task_name].append(rollout)
    found = CurveFaults(oscillating=[rollout for rollout in run.scored if _oscillates(rollout)])
    for (_, task), rollouts in tasks.items():
        if _is_flat_task(rollouts):
            found.flat += rollouts
        if len({rollout.case.model for rollout in rollouts}) > 1:
            _check_sampling(task, rollouts, found)
    return found


def _is_flat_task(rollouts: list[CaseResult]) -> bool:
    # One flat curve is just a rollout that did nothing, unless its label says otherwise.
    is_telling = len(rollouts) > 1 or rollouts[0].label == "success"
    return is_telling and all(
        len(rollout.unsmoothed) > 1 and np.ptp(rollout.unsmoothed) < _FLAT for rollout in rollouts
    )


def _oscillates(rollout: CaseResult) -> bool:
    steps = rollout.unsmoothed[1:] - rollout.unsmoothed[:-1]
    rises = steps[np.abs(steps) >= SWING - 1e-9] > 0
    return int(np.count_nonzero(rises[1:] != rises[:-1])) >= _REVERSALS


def _check_sampling(task: str, rollouts: list[CaseResult], found: CurveFaults) -> None:
    steps: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rollout in rollouts:
        if sampled := steps_of(rollout):
            unit, ordered = sampled
            steps[unit][rollout.case.model].append(usual := ordered[len(ordered) // 2])
            if ordered[-1] > _UNEVEN * usual or _UNEVEN * ordered[0] < usual:
                found.uneven.append(rollout)
    for unit, by_model in steps.items():
        usual_steps = [(statistics.median(own), model) for model, own in by_model.items()]
        gap = SamplingGap(task, unit, min(usual_steps), max(usual_steps))
        if gap.slowest[0] > _OTHER_RATE * gap.fastest[0]:
            found.sampling_gaps[gap] = rollouts


def steps_of(rollout: CaseResult) -> tuple[str, list[float]] | None:
    """The unit, and the steps between samples in order of size. The last step, which only reaches
    the final frame, is left out, and so is a trace whose gaps have their own warning."""
    trace = rollout.trace
    clock = trace and not trace.gaps and (trace.timestamps or trace.frame_indices)
    if not trace or not clock or len(clock) < 3:
        return None
    steps: list[float] = np.sort(np.diff(clock[:-1]).round(6)).tolist()
    return "s" if trace.timestamps else "frames", steps
