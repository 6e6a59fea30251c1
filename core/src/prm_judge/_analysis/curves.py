"""From raw traces to curves in [0, 1]: deltas, scale, clipping, then the plugins' steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge._errors import CaseError, PrmJudgeError
from prm_judge._run_options import ScaleOptions
from prm_judge.plugin import Postprocessor
from prm_judge.results import CaseResult

_PERCENT_ABOVE = 1.5
_STATED_UNIT_LIMIT = 2.0
_POINTS_AT_ONCE = 200_000


def process_curves(
    results: Sequence[CaseResult],
    options: ScaleOptions,
    steps: Sequence[tuple[Postprocessor, Any]],
) -> dict[str, str]:
    """Set each result's curves, or its error. Returns the scale applied, by case key."""
    scales = _scale(results, options)
    by_length: dict[int, list[CaseResult]] = defaultdict(list)
    for result in results:
        if result.error is None:
            by_length[len(result.unsmoothed)].append(result)
    for length, group in by_length.items():
        size = max(1, _POINTS_AT_ONCE // length)
        for start in range(0, len(group), size):
            _apply_steps(group[start : start + size], steps)
    return scales


def _scale(results: Sequence[CaseResult], options: ScaleOptions) -> dict[str, str]:
    measured = []
    for result in results:
        if (trace := result.trace) is not None:
            values = np.array(trace.progress, np.float64)
            if "delta" in (options.source_type, trace.source_type):
                values = values.cumsum()
            stated = trace.source_scale or result.case.source_scale
            measured.append((result, values, float(np.abs(values).max()), stated))
    in_percent = [r for r, _, peak, stated in measured if not stated and peak > _PERCENT_ABOVE]
    scales = {}
    for result, values, peak, stated in measured:
        scale: str = options.normalize
        try:
            if scale == "auto":
                scale = _checked(stated, peak) if stated else _inferred(peak, in_percent)
        except CaseError as error:
            result.error = str(error)
            continue
        scales[result.key] = scale
        result.unsmoothed = (values / 100 if scale == "0_100" else values).clip(0, 1)
    return scales


def _checked(stated: str, peak: float) -> str:
    if stated == "0_1" and peak > _STATED_UNIT_LIMIT:
        raise CaseError(
            f"The curve's source_scale is 0_1, but it reaches {peak:g}. Correct source_scale, "
            "or give --normalize."
        )
    return stated


def _inferred(peak: float, in_percent: list[CaseResult]) -> str:
    if peak > _PERCENT_ABOVE:
        return "0_100"
    if in_percent and peak > 0:
        raise CaseError(
            f"The curve's scale is ambiguous: it peaks at {peak:g}, while others, such as "
            f"{in_percent[0].case.case_id}, are out of 100. Give --normalize 0_100, or state "
            "each case's source_scale."
        )
    return "0_1"


def _apply_steps(results: list[CaseResult], steps: Sequence[tuple[Postprocessor, Any]]) -> None:
    curves: NDArray[np.float64] = np.stack([result.unsmoothed for result in results])
    for step, options in steps:
        stepped = np.asarray(step.apply(curves, options), np.float64)
        if stepped.shape != curves.shape or not np.isfinite(stepped).all():
            raise PrmJudgeError(f"The curve step {step.name} must keep the shape and give no NaN.")
        curves = stepped
    for result, curve in zip(results, curves.clip(0, 1), strict=True):
        result.curve = curve
