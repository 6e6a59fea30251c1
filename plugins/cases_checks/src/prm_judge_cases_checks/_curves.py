"""Signs of trouble that need no labels, in the curves before smoothing and in their clocks."""

import statistics
from collections import defaultdict

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.notices import MIN_POINTS, short_curve_message
from prm_judge.plugin import Stages
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Run
from prm_judge.schema import ProgressTrace
from prm_judge.text import count, listed

_SWING = 0.4
_REVERSALS = 3
_FLAT = 0.05
_OTHER_RATE, _UNEVEN = 1.25, 2
_DEPENDENT = "Smoothing, stagnation (STR) and the other path metrics depend on the sampling"


class CurveChecks(Stages):
    def conclude(self, run: Run) -> Notes:
        return _trace_notes(run) + _curve_notes(run)


def _trace_notes(run: Run) -> Notes:
    notes, traces = Notes(), [(rollout, rollout.trace) for rollout in run.scored if rollout.trace]
    if gapped := [(rollout, trace.gaps) for rollout, trace in traces if trace.gaps]:
        missing = sum(len(gaps) for _, gaps in gapped)
        notes += Notes.warning(
            "judge_gaps",
            f"The judge gave no score for {count(missing, 'sample')} in "
            f"{count(len(gapped), 'rollout')}; their curves skip those points. "
            f"The first cause: {gapped[0][1][0].reason}",
            [rollout for rollout, _ in gapped],
        )
    if short := [(r, t) for r, t in traces if t.frame_indices and len(t.progress) < MIN_POINTS]:
        frames = min((trace.frame_indices or [0])[-1] + 1 for _, trace in short)
        seconds = min((t.timestamps[-1] for _, t in short if t.timestamps), default=0)
        message = short_curve_message(len(short), frames, seconds, run.params)
        notes += Notes.warning("short_curve", message, [rollout for rollout, _ in short])
    uncalled = [rollout for rollout, _ in traces if rollout.outcome.judge_success is None]
    if run.rule.source == "judge" and uncalled:
        notes += Notes.warning(
            "no_success_probability",
            f"The judge gave no success probability for {len(uncalled)} of {len(traces)} rollouts, "
            "so SR leaves them out. To go by their curves, use --success-source progress.",
            uncalled,
        )
    return notes


def _curve_notes(run: Run) -> Notes:
    notes = Notes()
    tasks = grouped(run.scored, lambda r: (r.case.benchmark, r.case.task_name))
    flat = {task: rollouts for task, rollouts in tasks.items() if _is_flat_task(rollouts)}
    if flat:
        rollouts = [rollout for members in flat.values() for rollout in members]
        despite = ""
        if successes := sum(rollout.label == "success" for rollout in rollouts):
            despite = f", despite {count(successes, 'labelled success', 'labelled successes')}"
        notes += Notes.warning(
            "flat_task",
            f"Every curve is flat on {listed([task for _, task in flat])} "
            f"({count(len(rollouts), 'rollout')}){despite}. The judge may not see "
            "this task or robot at all, so watch a few videos before blaming the policies.",
            rollouts,
        )
    if oscillating := [rollout for rollout in run.scored if _oscillates(rollout)]:
        notes += Notes.warning(
            "oscillating_curves",
            f"In {count(len(oscillating), 'rollout')} the curve jumps back and forth by "
            f"{_SWING:.0%} or more before smoothing. That is more often the judge than the robot: "
            "watch the videos, and check the judge's checkpoint and prompt.",
            oscillating,
        )
    return notes + _sampling_notes(tasks)


def _is_flat_task(rollouts: list[CaseResult]) -> bool:
    # One flat curve is just a rollout that did nothing, unless its label says otherwise.
    is_telling = len(rollouts) > 1 or rollouts[0].label == "success"
    return is_telling and all(
        len(rollout.unsmoothed) > 1 and np.ptp(rollout.unsmoothed) < _FLAT for rollout in rollouts
    )


def _oscillates(rollout: CaseResult) -> bool:
    steps = rollout.unsmoothed[1:] - rollout.unsmoothed[:-1]
    rises = steps[np.abs(steps) >= _SWING - 1e-9] > 0
    return int(np.count_nonzero(rises[1:] != rises[:-1])) >= _REVERSALS


def _sampling_notes(tasks: dict[tuple[str, str], list[CaseResult]]) -> Notes:
    uneven: list[CaseResult] = []
    unlike: dict[str, list[CaseResult]] = {}
    for (_, task), rollouts in tasks.items():
        if len({rollout.case.model for rollout in rollouts}) < 2:
            continue
        steps: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for rollout in rollouts:
            if sampled := _sampling_steps(rollout.trace):
                unit, ordered = sampled
                steps[unit][rollout.case.model].append(usual := ordered[len(ordered) // 2])
                if ordered[-1] > _UNEVEN * usual or _UNEVEN * ordered[0] < usual:
                    uneven.append(rollout)
        for unit, by_model in steps.items():
            usual_steps = sorted((statistics.median(own), m) for m, own in by_model.items())
            (short, fast), (long, slow) = usual_steps[0], usual_steps[-1]
            if long > _OTHER_RATE * short:
                example = f"on {task}, {fast} every {short:.3g} {unit} and {slow} every {long:.3g}"
                unlike[example] = rollouts
    notes = Notes()
    if unlike:
        notes += Notes.warning(
            "sampling_rates_differ",
            f"The policies were sampled at different rates: {next(iter(unlike))}. {_DEPENDENT}, so "
            "judge them again at one rate in seconds (see --frame-interval).",
            [rollout for rollouts in unlike.values() for rollout in rollouts],
        )
    if uneven:
        notes += Notes.warning(
            "uneven_sampling",
            f"In {count(len(uneven), 'rollout')} the samples are unevenly spaced. {_DEPENDENT}, so "
            "check the recordings for dropped frames.",
            uneven,
        )
    return notes


def _sampling_steps(trace: ProgressTrace | None) -> tuple[str, list[float]] | None:
    """The unit, and the steps between samples in order of size. The last step, which only reaches
    the final frame, is left out, and so is a trace whose gaps have their own warning."""
    if trace is None or trace.gaps:
        return None
    clock = trace.timestamps or trace.frame_indices or ()
    if len(clock) < 3:
        return None
    steps: list[float] = np.sort(np.diff(clock[:-1]).round(6)).tolist()
    return "s" if trace.timestamps else "frames", steps
