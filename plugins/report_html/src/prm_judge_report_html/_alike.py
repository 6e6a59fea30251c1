"""Each task's failures, in groups that end alike."""

from typing import Any

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import Outcome
from prm_judge.results import Run
from prm_judge_report_html._clusters import clusters
from prm_judge_report_html._links import Source
from prm_judge_report_html._strips import may_show, pictures_of

_MOST_STRIPS = 12
"""The page takes the other groups' frames from their videos, when they are looked at."""


def failure_groups(run: Run, sources: list[dict[str, Source]]) -> list[dict[str, Any]]:
    """Those of the task with the most failures first. A group's `cases` begin with the most
    typical, and `shown` is the first of them that has a video."""
    groups: list[dict[str, Any]] = [
        {"cases": cases, "shown": next((n for n in cases if may_show(sources[n])), None)}
        for cases in _groups(run)
    ]
    stored = [group for group in groups if group["shown"] is not None][:_MOST_STRIPS]
    pictures = pictures_of(run.results[group["shown"]] for group in stored)
    for group, own in zip(stored, pictures, strict=True):
        group["pictures"] = own
    return groups


def _groups(run: Run) -> list[list[int]]:
    endings = {
        number: np.array(result.trace.ending, np.float64)
        for number, result in enumerate(run.results)
        # One that got there with help ends as a success does, and its reason is known.
        if result.success is False and not result.outcome.is_assisted
        if result.is_scored and result.trace and result.trace.ending
    }

    def task_of(number: int) -> tuple[str, str, int]:
        case = run.results[number].case
        return case.benchmark, case.task_name, len(endings[number])

    tasks = grouped((n for n, ending in endings.items() if np.isfinite(ending).all()), task_of)
    groups = []
    for numbers in sorted(tasks.values(), key=len, reverse=True):
        if len(numbers) > 1:
            numbers.sort(key=lambda number: run.results[number].key)
            stages = [_stage(run.results[number].outcome) for number in numbers]
            found = clusters(np.array([endings[number] for number in numbers]), stages)
            groups += [[numbers[row] for row in rows] for rows in found]
    return groups


def _stage(outcome: Outcome) -> int | None:
    """A label that gives no stage must not part a failure from those that look like it."""
    if outcome.stages_reached is None and outcome.call:
        return outcome.call.stages_reached
    return outcome.stages_reached
