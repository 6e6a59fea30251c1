import contextlib
import math
from pathlib import Path
from typing import Any

import attrs

from prm_judge import CaseError, frames
from prm_judge.plugin import option
from prm_judge.prm.base import BasePRMAdapter, CaseInputs, CasePlan
from prm_judge.schema import EvalCase, ProgressTrace, finite_numbers

_MODEL_JUDGES_INTERVAL = 72
# Judges overshoot their scale, but not by as much again.
_HIGHEST = 200
_LOWEST_START = -1.5
_CARRIED = ("success_probs", "stages", "stages_reached", "ending", "evidence")


@attrs.frozen(kw_only=True)
class RecordedOptions:
    frame_interval: int | None = option(
        None,
        "Frames between samples. With recorded, only a dry run's point counts use it.",
        affects_results=False,
        minimum=1,
    )


class RecordedJudge(BasePRMAdapter):
    reads_frame_ranges = True
    uses_gpu = False
    writes_files = False

    def __init__(self, options: RecordedOptions) -> None:
        self._interval = options.frame_interval

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        if case.progress is None:
            # A dry run with this judge is how a manifest of videos is checked without a model.
            return super().case_inputs(case)
        values = [case.progress, case.timestamps, case.source_scale]
        said = _said_earlier(case)
        return CaseInputs(values=[*values, said] if said else values)

    def preferred_interval(self, frame_count: int) -> int | None:
        return None if self._interval else _MODEL_JUDGES_INTERVAL

    def plan_case(self, case: EvalCase) -> CasePlan:
        if case.progress is not None:
            _check_range(case.progress, case.source_scale)
            return CasePlan(points=len(case.progress), cost=1)
        interval = self._interval or case.frame_interval or _MODEL_JUDGES_INTERVAL
        samples = frames.sample_indices(frames.probe(case.clip()).frame_count, interval)
        note = (
            f"at --frame-interval {interval}; no recorded curve, so it needs a judge with a model"
        )
        return CasePlan(points=len(samples) - 1, cost=1, note=note)

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        if case.progress is None:
            raise CaseError(
                "The rollout has no recorded curve. Give it progress or progress_path, or choose a "
                "judge that reads video with --prm."
            )
        said = _said_earlier(case)
        return ProgressTrace(
            case_id=case.case_id,
            progress=case.progress,
            timestamps=case.timestamps,
            source_scale=case.source_scale,
            raw_output_path=case.progress_path,
            metadata={"adapter": "recorded", **said.pop("metadata", {})},
            **said,
        )


def _said_earlier(case: EvalCase) -> dict[str, Any]:
    """What a run's judge gave beside the curve, and calls and pages rest on."""
    if (trace := case.earlier_trace) is None:
        return {}
    said = {name: getattr(trace, name) for name in _CARRIED}
    said["metadata"] = {k: v for k, v in trace.metadata.items() if k.endswith("_accuracy")}
    return {name: value for name, value in said.items() if value}


def _check_range(values: list[Any], scale: str | None) -> None:
    """Step counts, returns and sentinels would be clipped to 0% or 100%."""
    with contextlib.suppress(TypeError, ValueError, OverflowError, IndexError):
        if math.hypot(*values) <= _HIGHEST and values[0] >= _LOWEST_START:
            return  # most curves, in one quick pass
    values = finite_numbers(values, "progress")
    low, high = min(values), max(values)
    is_a_return = scale is None and values[0] < _LOWEST_START and high <= -_LOWEST_START
    if max(high, -low) > _HIGHEST or is_a_return:
        raise CaseError(
            f"The curve runs from {low:g} to {high:g}, which is no progress out of 1 or out of "
            "100. Rescale it, or remove the points that stand for a missing value."
        )
