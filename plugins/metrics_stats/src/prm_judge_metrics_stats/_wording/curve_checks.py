"""Warnings about the curves and their clocks."""

import itertools
from collections.abc import Iterator

from prm_judge.records import Notes
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.curve_checks import SWING, CurveFaults

_DEPENDENT = "Smoothing, stagnation (STR) and the other path metrics depend on the sampling"


def curve_notes(found: CurveFaults) -> Iterator[Notes]:
    if flat := found.flat:
        tasks = dict.fromkeys((rollout.case.benchmark, rollout.case.task_name) for rollout in flat)
        text = (
            f"Every curve is flat on {listed([t for _, t in tasks])} ({count(len(flat), 'case')})"
        )
        if successes := sum(rollout.label == "success" for rollout in flat):
            text += f", despite {count(successes, 'labelled success', 'labelled successes')}"
        yield Notes.warning(
            "flat_task",
            f"{text}. The judge may not see this task or robot at all, so watch a few videos "
            "before blaming the policies.",
            flat,
        )
    if found.oscillating:
        yield Notes.warning(
            "oscillating_curves",
            f"In {count(len(found.oscillating), 'case')} the curve jumps back and forth by "
            f"{SWING:.0%} or more before smoothing. That is more often the judge than the robot: "
            "watch the videos, and check the judge's checkpoint and prompt.",
            found.oscillating,
        )
    if gap := next(iter(found.sampling_gaps), None):
        (short, fast), (long, slow) = gap.fastest, gap.slowest
        yield Notes.warning(
            "sampling_rates_differ",
            f"The policies were sampled at different rates: on {gap.task}, {fast} every "
            f"{short:.3g} {gap.unit} and {slow} every {long:.3g}. {_DEPENDENT}, so judge them "
            "again at one rate in seconds (see --frame-interval).",
            itertools.chain(*found.sampling_gaps.values()),
        )
    if found.uneven:
        yield Notes.warning(
            "uneven_sampling",
            f"In {count(len(found.uneven), 'case')} the samples are unevenly spaced. "
            f"{_DEPENDENT}, so check the recordings for dropped frames.",
            found.uneven,
        )
