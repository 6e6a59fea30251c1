"""Signs of a failing judge that need no labels. Both read the curves before smoothing."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.results import CaseResult, Run

_SWING = 0.4
_REVERSALS = 3
_FLAT = 0.05


def check_curves(run: Run) -> None:
    tasks: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for result in run.scored:
        tasks[result.case.benchmark, result.case.task_name].append(result)
    flat = {task: results for task, results in tasks.items() if _is_flat_task(results)}
    if flat:
        results = [result for members in flat.values() for result in members]
        successes = sum(result.label == "success" for result in results)
        despite = f", despite {count(successes, 'labelled success', 'labelled successes')}"
        run.warn(
            "flat_task",
            f"Every curve is flat on {listed([task for _, task in flat])} "
            f"({count(len(results), 'case')}){despite if successes else ''}. The judge may not see "
            "this task or robot at all, so watch a few videos before blaming the policies.",
            results,
        )
    if oscillating := [result for result in run.scored if _oscillates(result)]:
        run.warn(
            "oscillating_curves",
            f"In {count(len(oscillating), 'case')} the curve jumps back and forth by "
            f"{_SWING:.0%} or more before smoothing. That is more often the judge than the robot: "
            "watch the videos, and check the judge's checkpoint and prompt.",
            oscillating,
        )


def _is_flat_task(results: list[CaseResult]) -> bool:
    # One flat curve is just a rollout that did nothing, unless its label says otherwise.
    is_telling = len(results) > 1 or results[0].label == "success"
    return is_telling and all(
        len(result.unsmoothed) > 1 and np.ptp(result.unsmoothed) < _FLAT for result in results
    )


def _oscillates(result: CaseResult) -> bool:
    steps = result.unsmoothed[1:] - result.unsmoothed[:-1]
    rises = steps[np.abs(steps) >= _SWING - 1e-9] > 0
    return int(np.count_nonzero(rises[1:] != rises[:-1])) >= _REVERSALS
