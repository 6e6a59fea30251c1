"""Each measure as a value from 0 to 1 for each rollout, where more is better.

The statistics work on those values alone. Only time is turned back into its own unit.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from prm_judge import CaseError, frames
from prm_judge.digests import file_version
from prm_judge.files import map_over_files
from prm_judge.measures import Grading
from prm_judge.outcomes import Measure, Outcome
from prm_judge.results import CaseResult
from prm_judge.schema import Clip
from prm_judge_metrics_stats._methods.moments import Array

Figure = tuple[float | None, ...]
"""A value and its ends."""
REACHED = "reached:"
_Task = tuple[str, str]
_NEAR_THE_PEAK = _NEAR_THE_LIMIT = 0.95


class Reading(NamedTuple):
    """What a rollout's label allows: one value, or a range if it doesn't say enough."""

    least: float
    most: float
    call: float | None = None
    """The judge's own value."""


_ANYTHING = Reading(0, 1)


class Readings(NamedTuple):
    """A column each. NaN marks what is unknown."""

    labels: Array
    least: Array
    most: Array
    calls: Array


def _score_of_call(rollout: CaseResult) -> float:
    """With no judge, a rollout gets a score that tells nothing, and its labels decide."""
    return rollout.outcome.call.score if rollout.outcome.call else 0


@attrs.frozen
class Gauge:
    name: str
    reading: Callable[[CaseResult], Reading]
    score: Callable[[CaseResult], float] = _score_of_call
    """What the judge says that goes with this measure, which random labels then correct."""
    time_limits: Mapping[_Task, float] = attrs.Factory(dict)
    stretch: Callable[[CaseResult], float] | None = None
    """Where only successes show how long a trial could take, the true limit may well be longer.
    This is what a rollout would lose if the limit were twice as long."""
    applies: Callable[[CaseResult], bool] | None = None
    """To which rollouts, if not to all."""

    def read(self, rollouts: Sequence[CaseResult]) -> Readings:
        rows = np.array(list(map(self.reading, rollouts)), np.float64).reshape(-1, 3)
        least, most, calls = np.hsplit(rows, 3)
        return Readings(np.where(least == most, least, np.nan), least, most, calls)

    @property
    def seconds(self) -> float | None:
        """For time: what the range from 0 to 1 stands for."""
        return max(self.time_limits.values(), default=None)

    @property
    def has_scale(self) -> bool:
        """False for time, until some rollout has one."""
        return self.name != "time" or bool(self.time_limits)


SUCCESS_GAUGE = Gauge("success", lambda rollout: _success(rollout.outcome))


def in_own_unit(figure: Figure, seconds: float | None) -> Figure:
    """`seconds` is that of the gauge."""
    if seconds is None:
        return figure
    value, low, high = (None if part is None else round(seconds * (1 - part), 9) for part in figure)
    return value, high, low


def gap_in_own_unit(gap: Figure, seconds: float | None) -> Figure:
    return in_own_unit(
        tuple(part if part is None or not seconds else 1 + part for part in gap), seconds
    )


def deciding_measure(rollouts: Sequence[CaseResult], chosen: Measure | None) -> Measure:
    return _grading(rollouts).deciding(chosen)


def gauge_of(measure: str, rollouts: Sequence[CaseResult], time_limit: float | None) -> Gauge:
    if measure == "credit":
        return _credit_gauge(rollouts)
    if measure == "time":
        limits, guessed = _time_limits(rollouts, time_limit)
        gauge = _time_gauge(limits)

        def stretch(rollout: CaseResult) -> float:
            is_at_limit = rollout.success is False and _task(rollout) in guessed
            return limits[_task(rollout)] / (gauge.seconds or 1) if is_at_limit else 0

        return attrs.evolve(gauge, stretch=stretch) if guessed and limits else gauge
    return SUCCESS_GAUGE


def gauges_of(
    rollouts: Sequence[CaseResult], deciding: Measure, time_limit: float | None
) -> Iterator[Gauge]:
    """Those that these rollouts' labels, or a judge that knows their stages, have something for."""
    yield SUCCESS_GAUGE
    if deciding == "credit" or _grading(rollouts).gives_credit:
        yield _credit_gauge(rollouts)
    outcomes = (rollout.outcome for rollout in rollouts)
    labelled = [one for one in outcomes if one.label or _stages_called(one) is not None]
    if deciding == "time" or any(outcome.time_to_success is not None for outcome in labelled):
        yield gauge_of("time", rollouts, time_limit)
    if any(outcome.interventions for outcome in labelled):
        yield Gauge("assisted", lambda rollout: _assisted(rollout.outcome))
    rubrics = dict.fromkeys(outcome.rubric for outcome in labelled if outcome.rubric.stages)
    on_the_way = {s for rubric in {r.outcome.rubric for r in rollouts} for s in rubric.stages[:-1]}
    for stage in dict.fromkeys(stage for rubric in rubrics for stage in rubric.stages):
        yield attrs.evolve(
            _stage_gauge(stage) if stage in on_the_way else SUCCESS_GAUGE,
            name=REACHED + stage,
            applies=functools.partial(_has_stage, stage),
        )


def within_tasks(gauge: Gauge) -> Gauge:
    """Time as a share of each task's own limit, which suits a figure of one task."""
    return _time_gauge(gauge.time_limits, each_its_own=True)


def _grading(rollouts: Sequence[CaseResult]) -> Grading:
    return Grading((rollout.case, rollout.outcome) for rollout in rollouts)


def _task(rollout: CaseResult) -> _Task:
    return rollout.case.benchmark, rollout.case.task_name


def _success(outcome: Outcome) -> Reading:
    if (success := outcome.label_success) is None:
        return Reading(0, 1, outcome.judge_success)
    return Reading(success, success, outcome.judge_success)


def _assisted(outcome: Outcome) -> Reading:
    return Reading(1, 1) if outcome.is_assisted else _success(outcome)._replace(call=None)


def _stages_called(outcome: Outcome) -> int | None:
    return outcome.call.stages_reached if outcome.call else None


def _how_far(rollout: CaseResult) -> float:
    """The curve's peak tells failures apart, where a probability of success does not. The curve of
    a judge that knows the stages ends at the credit."""
    if _stages_called(rollout.outcome) is not None:
        return float(rollout.unsmoothed[-1])
    return (_score_of_call(rollout) + float(rollout.unsmoothed.max(initial=0))) / 2


def _credit_gauge(rollouts: Sequence[CaseResult]) -> Gauge:
    grading = _grading(rollouts)

    def reading(rollout: CaseResult) -> Reading:
        outcome, called = rollout.outcome, _stages_called(rollout.outcome)
        call = None if called is None else outcome.rubric.credit(called)
        return Reading(*grading.credit_range(rollout.case, outcome), call)

    return Gauge("credit", reading, _how_far)


def _stage_gauge(stage: str) -> Gauge:
    def reading(rollout: CaseResult) -> Reading:
        outcome, stages = rollout.outcome, rollout.outcome.rubric.stages
        if stage not in stages:
            return _ANYTHING
        place, called = stages.index(stage), _stages_called(outcome)
        call = None if called is None else called > place
        if stage == stages[-1]:
            return _success(outcome)._replace(call=call)
        if outcome.label is None or (reached := outcome.stages_reached) is None:
            return Reading(0, 1, call)
        return Reading(reached > place, reached > place, call)

    def score(rollout: CaseResult) -> float:
        call = reading(rollout).call
        return _how_far(rollout) if call is None else call

    return Gauge(stage, reading, score)


def _has_stage(stage: str, rollout: CaseResult) -> bool:
    return stage in rollout.outcome.rubric.stages


def _time_gauge(limits: Mapping[_Task, float], *, each_its_own: bool = False) -> Gauge:
    """The time that a rollout saves. A failure takes as long as its task's limit."""
    if not limits:
        return Gauge(
            "time", lambda r: Reading(0, 0) if r.outcome.label_success is False else _ANYTHING
        )
    longest = max(limits.values())

    def saved(rollout: CaseResult, seconds: float) -> float:
        limit = limits[_task(rollout)]
        return 1 - min(seconds, limit) / (limit if each_its_own else longest)

    def reading(rollout: CaseResult) -> Reading:
        outcome, failing, call = rollout.outcome, saved(rollout, math.inf), None
        if outcome.call and outcome.call.time_to_success is not None:
            call = saved(rollout, outcome.call.time_to_success)
        elif outcome.judge_success is False:
            call = failing
        if outcome.label_success is False:
            return Reading(failing, failing, call)
        if outcome.label and (seconds := outcome.time_to_success) is not None:
            return Reading(saved(rollout, seconds), saved(rollout, seconds), call)
        return Reading(failing, saved(rollout, 0), call)

    def score(rollout: CaseResult) -> float:
        failing, curve = saved(rollout, math.inf), rollout.unsmoothed
        if not len(curve):
            return failing
        place = int((curve >= _NEAR_THE_PEAK * curve.max()).argmax())
        clock = rollout.trace.timestamps if rollout.trace else None
        moment = clock[place] if clock else limits[_task(rollout)] * place / len(curve)
        return failing + _score_of_call(rollout) * (saved(rollout, moment) - failing)

    return Gauge("time", reading, score, limits)


def _time_limits(
    rollouts: Sequence[CaseResult], given: float | None
) -> tuple[dict[_Task, float], set[_Task]]:
    """Each task's longest rollout or time, or else the longest of the others; and the tasks that
    have failures, none of which lasted that long and so shows it to be the limit."""
    limits = dict.fromkeys(map(_task, rollouts), given or 0.0)
    longest_failure: dict[_Task, float] = {}
    if given is None:
        is_slow = any(rollout.case.videos and not rollout.is_scored for rollout in rollouts)
        lengths = map_over_files(_length, rollouts, threads=is_slow)
        for rollout, seconds in zip(rollouts, lengths, strict=True):
            task = _task(rollout)
            limits[task] = max(limits[task], seconds, *rollout.outcome.stage_times.values())
            if rollout.success is False:
                lasted = 0 if rollout.outcome.is_assisted else seconds
                longest_failure[task] = max(longest_failure.get(task, 0), lasted)
    longest = max(limits.values(), default=0)
    limits = {task: limit or longest for task, limit in limits.items() if longest}
    return limits, {
        task
        for task in limits
        if longest_failure.get(task, math.inf) < _NEAR_THE_LIMIT * limits[task]
    }


def _length(rollout: CaseResult) -> float:
    """By its label or its recording. 0 if neither tells."""
    marks, recorded = rollout.outcome.label or rollout.case.marks, 0.0
    if rollout.trace and rollout.trace.timestamps:
        recorded = rollout.trace.timestamps[-1]
    elif "video" in rollout.case.videos:
        recorded = _video_length(clip := rollout.case.clip(), file_version(clip.path))
    return max(marks.time_to_success or 0, recorded)


@functools.lru_cache(maxsize=2**16)
def _video_length(clip: Clip, _version: object) -> float:
    """Remembered, since a served run is analysed again after each label."""
    with contextlib.suppress(CaseError, OSError):
        video = frames.probe(clip)
        return (video.timestamps([video.frame_count - 1]) or [0])[0]
    return 0
