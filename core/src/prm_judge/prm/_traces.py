"""Check what a judge returned, so that a failure never becomes a score."""

import dataclasses
from typing import Any

import orjson

from prm_judge._base.errors import CaseError
from prm_judge.files import to_json
from prm_judge.schema import ProgressTrace, finite_numbers

_NUMBERS = ("timestamps", "frame_indices", "success_probs", "stages_reached")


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
        for name in _NUMBERS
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
    for name in points.keys() & {"frame_indices", "stages_reached"}:
        points[name] = [int(number) for number in points[name]]
    if any(not 0 <= n <= len(trace.stages or ()) for n in points.get("stages_reached", ())):
        raise CaseError("stages_reached must lie between 0 and the number of the trace's stages.")
    if trace.ending is not None:
        points["ending"] = finite_numbers(trace.ending, "ending")
    if trace.evidence is not None:
        points["evidence"] = [finite_numbers(row, "evidence") for row in trace.evidence]
        if len(set(map(len, points["evidence"]))) > 1:
            raise CaseError("The rows of evidence differ in length.")
    absent: dict[str, Any] = dict.fromkeys((*_NUMBERS, "reasons"))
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
