"""A rollout's stalls, drops and recoveries, and the kind of its failure."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge.results import CaseResult

FAILURE_KINDS = ("never_started", "stalled", "regressed", "lost_goal", "looked_done")
_STALL_BAND = 0.03
_STALL_SHARE = 0.2
_STALL_STEPS = 2
# Judges rarely reach the success threshold even at the goal, and smoothing lowers a short peak.
_NEAR_GOAL = 0.85
_NEVER_STARTED_BELOW = 0.1


def may_stall(curves: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For curves of one length, one to a row: a quick test that spares most the search."""
    steps = math.ceil(_shortest_stall(curves.shape[1]))
    starts = max(0, curves.shape[1] - steps)
    low = high = curves[:, :starts]
    for offset in np.linspace(0, steps, 6).astype(int)[1:]:
        later = curves[:, offset : offset + starts]
        low, high = np.minimum(low, later), np.maximum(high, later)
    return np.asarray(((high - low <= _STALL_BAND + 1e-9) & (high < 1)).any(axis=1))


def find_events(
    rollout: CaseResult, min_change: float, threshold: float, *, with_stalls: bool
) -> list[dict[str, Any]]:
    """`start`, `point` and `end` index the curve; `point` is the moment to show."""
    curve: list[float] = rollout.curve.tolist()
    times = rollout.trace.timestamps if rollout.trace else None
    resting_level = min(threshold, _NEAR_GOAL) if rollout.success else threshold
    spans = [("stall", *span) for span in _stalls(curve, resting_level)] if with_stalls else []
    events = []
    for kind, start, end in [*spans, *_swings(curve, min_change)]:
        point = start
        if kind != "stall":
            # The steepest step before smoothing, which spreads it over its neighbours.
            steps = np.diff(rollout.unsmoothed[start : end + 1])
            point = start + 1 + int(steps.argmin() if kind == "drop" else steps.argmax())
        event: dict[str, Any] = {"kind": kind, "start": start, "point": point, "end": end}
        for key, index in (("start_time", start), ("time", point), ("end_time", end)):
            event[key] = times[index] if times else None
        events.append(event | {"level": curve[start], "change": curve[end] - curve[start]})
    return sorted(events, key=lambda event: event["point"])


def failure_kind(rollout: CaseResult, min_change: float, threshold: float) -> str:
    peak, last = float(rollout.curve.max()), float(rollout.curve[-1])
    if peak - last >= min_change:
        return "lost_goal" if peak >= min(threshold, _NEAR_GOAL) else "regressed"
    if rollout.outcome.judge_success or peak >= threshold:  # so only its label shows the failure
        return "looked_done"
    return "never_started" if peak < _NEVER_STARTED_BELOW else "stalled"


def _swings(curve: list[float], min_change: float) -> Iterator[tuple[str, int, int]]:
    """Falls of at least `min_change`, and the rises that follow, up to the level lost."""
    peak, trough = 0, None
    for index, value in enumerate(curve):
        if trough is None:
            if value >= curve[peak]:
                peak = index
            elif curve[peak] - value >= min_change:
                trough = index
        elif value < curve[trough]:
            trough = index
        elif value - curve[trough] >= min_change:
            yield "drop", peak, trough
            yield "recovery", trough, _end_of_rise(curve, index, curve[peak], min_change)
            peak, trough = index, None
    if trough is not None:
        yield "drop", peak, trough


def _end_of_rise(curve: list[float], start: int, level_lost: float, min_change: float) -> int:
    best = start
    for index in range(start, len(curve)):
        if curve[index] > curve[best]:
            best = index
        if curve[best] >= level_lost or curve[best] - curve[index] >= min_change:
            break
    return best


def _shortest_stall(points: int) -> float:
    return max(_STALL_STEPS, _STALL_SHARE * (points - 1))


def _stalls(curve: list[float], goal: float) -> Iterator[tuple[int, int]]:
    """Long stretches inside a narrow band. Resting at the goal is no stall."""
    shortest = _shortest_stall(len(curve))
    floor, start = 0, 0
    while start < len(curve):
        end, low, high = _extend(curve, start, len(curve), curve[start], curve[start])
        # The stretch may have begun inside the one before, which was too short to count.
        if end - floor >= shortest and 2 * (end - start + 1) >= shortest and high < goal:
            first = _extend(curve, start, floor - 1, low, high)[0]
            if end - first >= shortest:
                yield first, end
                floor = end + 1
        start = end + 1


def _extend(
    curve: list[float], start: int, stop: int, low: float, high: float
) -> tuple[int, float, float]:
    """The last index from `start` towards `stop` that keeps within the band, and the range."""
    step = 1 if stop > start else -1
    for index in range(start + step, stop, step):
        value = curve[index]
        if value - low > _STALL_BAND or high - value > _STALL_BAND:
            return index - step, low, high
        if value > high:
            high = value
        elif value < low:
            low = value
    return stop - step, low, high
