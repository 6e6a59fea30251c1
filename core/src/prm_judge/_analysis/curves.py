"""Stage 2: curves in [0, 1], by way of deltas, scale, clipping, then the plugins' steps."""

from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge._analysis.traces import trace_notes
from prm_judge._base.errors import CaseError, PrmJudgeError
from prm_judge._base.options import option
from prm_judge.curves import stacked
from prm_judge.plugin import Postprocessor
from prm_judge.results import CaseResult, Run

Curve = NDArray[np.float64]
Steps = Sequence[tuple[Postprocessor, Any]]
_PERCENT_ABOVE = 1.5
_STATED_UNIT_LIMIT = 2.0


@attrs.frozen(kw_only=True)
class ScaleOptions:
    normalize: Literal["auto", "0_1", "0_100"] = option(
        "auto", "The scale of the raw curves. auto follows the judge, or else the values."
    )
    source_type: Literal["absolute", "delta"] = option(
        "absolute",
        "Whether the raw values are progress (absolute) or its changes (delta), to be summed.",
    )


def with_curves(run: Run, options: ScaleOptions, steps: Steps) -> Run:
    """A trace whose scale can't be told becomes its case's error."""
    scaled, errors = _scaled(run.results, options)
    curves = _stepped({key: curve for key, (_, curve) in scaled.items()}, steps)

    def finished(rollout: CaseResult) -> CaseResult:
        if (key := rollout.key) in scaled:
            scale, unsmoothed = scaled[key]
            return attrs.evolve(rollout, scale=scale, unsmoothed=unsmoothed, curve=curves[key])
        return attrs.evolve(rollout, error=errors.get(key, rollout.error))

    run = attrs.evolve(run, results=tuple(map(finished, run.results)))
    notes = trace_notes(run)
    return notes.added_to(attrs.evolve(run, results=tuple(map(_without_disowned, run.results))))


def _without_disowned(rollout: CaseResult) -> CaseResult:
    if not (rollout.trace and rollout.trace.abstains):
        return rollout
    none = np.empty(0)
    return attrs.evolve(rollout, trace=None, abstained=True, unsmoothed=none, curve=none)


def _scaled(
    rollouts: Sequence[CaseResult], options: ScaleOptions
) -> tuple[dict[str, tuple[str, Curve]], dict[str, str]]:
    """By case key: each scale with its curve, and the errors."""
    measured = []
    for rollout in rollouts:
        if (trace := rollout.trace) is not None:
            values = np.array(trace.progress, np.float64)
            if "delta" in (options.source_type, trace.source_type):
                values = values.cumsum()
            stated = trace.source_scale or rollout.case.source_scale
            measured.append((rollout, values, float(np.abs(values).max()), stated))
    in_percent = [r for r, _, peak, stated in measured if not stated and peak > _PERCENT_ABOVE]
    scaled, errors = {}, {}
    for rollout, values, peak, stated in measured:
        scale: str = options.normalize
        try:
            if scale == "auto":
                scale = _checked(stated, peak) if stated else _inferred(peak, in_percent)
            scaled[rollout.key] = scale, (values / 100 if scale == "0_100" else values).clip(0, 1)
        except CaseError as error:
            errors[rollout.key] = str(error)
    return scaled, errors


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
            "each rollout's source_scale."
        )
    return "0_1"


def _stepped(unsmoothed: dict[str, Curve], steps: Steps) -> dict[str, Curve]:
    done: dict[str, Curve] = {}
    for keys, curves in stacked(unsmoothed):
        for step, options in steps:
            shape, curves = curves.shape, np.asarray(step.apply(curves, options), np.float64)
            if curves.shape != shape or not np.isfinite(curves).all():
                raise PrmJudgeError(
                    f"The curve step {step.name} must keep the shape and give no NaN."
                )
        done.update(zip(keys, curves.clip(0, 1), strict=True))
    return done
