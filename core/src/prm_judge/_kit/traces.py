"""Check what a judge returned, so that a failure never becomes a score."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from typing import Any

import orjson

from prm_judge._base.errors import CaseError
from prm_judge.files import to_json
from prm_judge.schema import ProgressTrace


def checked_trace(trace: object, case_id: str) -> ProgressTrace:
    """The trace with plain, finite values throughout. Raises `CaseError`."""
    if not isinstance(trace, ProgressTrace):
        raise CaseError(f"The judge returned {type(trace).__name__}, not a ProgressTrace.")
    if trace.source_scale not in (None, "auto", "0_1", "0_100"):
        raise CaseError(f'source_scale is {trace.source_scale!r}. Use "0_1" or "0_100".')
    if trace.source_type not in ("absolute", "delta"):
        raise CaseError(f'source_type is {trace.source_type!r}. Use "absolute" or "delta".')
    progress = finite_numbers(trace.progress, "progress")
    points: dict[str, Any] = {
        name: finite_numbers(values, name)
        for name in ("timestamps", "frame_indices", "success_probs")
        if (values := getattr(trace, name)) is not None and len(values)
    }
    if trace.reasons:
        points["reasons"] = [str(reason) for reason in trace.reasons]
    for name, values in points.items():
        if len(values) != len(progress):
            raise CaseError(
                f"{name} has {len(values)} values for {len(progress)} points. Give one for each."
            )
    if (times := points.get("timestamps")) and times != sorted(times):
        raise CaseError("The timestamps go backwards. Give the points in order of time.")
    if "frame_indices" in points:
        points["frame_indices"] = [int(index) for index in points["frame_indices"]]
    absent: dict[str, Any] = dict.fromkeys(
        ("timestamps", "frame_indices", "success_probs", "reasons")
    )
    checked = dataclasses.replace(
        trace,
        case_id=case_id,
        progress=progress,
        source_scale=None if trace.source_scale == "auto" else trace.source_scale,
        **(absent | points),
    )
    try:
        stored = orjson.loads(to_json(checked.as_dict() | dict.fromkeys(("progress", *points))))
    except (TypeError, AttributeError) as error:
        raise CaseError(f"The trace can't be stored as JSON: {error}.") from None
    checked.metadata, checked.raw_output_path = stored["metadata"] or {}, stored["raw_output_path"]
    return checked


def finite_numbers(values: Any, name: str) -> list[float]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple):
        raise CaseError(f"{name} must be a list of numbers, not {type(values).__name__}.")
    if not values:
        raise CaseError(f"{name} is empty. A curve needs at least one point.")
    if set(map(type, values)) == {float} and math.isfinite(sum(values)):
        return list(values)
    return [_finite(value, f"{name}[{index}]") for index, value in enumerate(values)]


def _finite(value: Any, position: str) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    shown = "null" if value is None else "NaN" if value != value else repr(value)[:40]
    raise CaseError(f"{position} is {shown}, not a finite number. Correct or remove that point.")
