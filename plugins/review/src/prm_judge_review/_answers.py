"""The outcome and the marks that a request from the labelling page gives."""

from collections.abc import Mapping
from typing import Any

import attrs

from prm_judge.marks import MARK_FIELDS, Marks, parse_marks, parse_seconds
from prm_judge.rubrics import Rubric
from prm_judge.schema import Clip
from prm_judge_review._clock import episode_seconds

_SUCCESS = "success"
"""The page's name for the only stage of a task without a rubric."""


def parse_answer(
    request: Mapping[str, Any], rubric: Rubric, clip: Clip | None
) -> tuple[str, Marks]:
    """The fields are those of a label. `moments` adds to them, by stage, seconds of the video as
    it was played. Raises `ValueError`."""
    word, marks = parse_marks({field: request.get(field) for field in ("label", *MARK_FIELDS)})
    moments, last = _moments(request, clip), rubric.stages[-1] if rubric else _SUCCESS
    if moments.keys() == {last} and not (rubric and marks.stage_times):
        marks = attrs.evolve(marks, time_to_success=moments[last])
    elif moments:
        marks = attrs.evolve(marks, stage_times=(marks.stage_times or {}) | moments)
    if not rubric and (request.get("stage") or moments.keys() - {last}):
        raise ValueError("this task no longer has stages. Reload the page.")
    word, marks = rubric.settled(word, marks)
    if word is None:
        raise ValueError("give a label, a stage or a credit.")
    return word, marks


def _moments(request: Mapping[str, Any], clip: Clip | None) -> dict[str, float]:
    if not isinstance(played := request.get("moments", {}), dict):
        raise ValueError("moments must give seconds by stage.")
    parsed = {stage: parse_seconds(seconds) for stage, seconds in played.items()}
    return {stage: episode_seconds(clip, at) for stage, at in parsed.items() if at is not None}
