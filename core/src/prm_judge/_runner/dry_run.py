"""Open every file that the judge would read, and say what a run would do."""

from collections import Counter
from pathlib import Path
from typing import Any

import attrs

from prm_judge import frames
from prm_judge._base.errors import CaseError, describe
from prm_judge.files import map_over_files
from prm_judge.notices import MIN_POINTS, merged, short_curve_message
from prm_judge.prm._traces import checked_trace
from prm_judge.prm.base import BasePRMAdapter, CasePlan
from prm_judge.schema import Clip, EvalCase, Notice, ProgressTrace


@attrs.define
class CheckedCase:
    case: EvalCase
    frames: int | None = None
    seconds: float = 0.0
    plan: CasePlan = attrs.Factory(CasePlan)
    problems: list[str] = attrs.Factory(list)


@attrs.frozen
class DryRun:
    """What `prm_judge.check` found. The cases are ready when `problems` is empty."""

    cases: list[CheckedCase]
    problems: list[str]
    warnings: list[Notice]
    counts: dict[str, int]
    manifest: Path | None = None
    """The selected cases, written as a manifest that can be edited and run."""


def check_cases(cases: list[EvalCase], judge: BasePRMAdapter, params: dict[str, Any]) -> DryRun:
    checks = list(map_over_files(lambda case: _check(case, judge), cases, threads=True))
    counts: Counter[str] = Counter()
    for check in checks:
        counts.update(check.plan.counts)
    warnings = merged(
        attrs.evolve(warning, cases=(check.case.key,))
        for check in checks
        for warning in check.plan.warnings
    )
    if short := [c for c in checks if c.frames and (c.plan.points or MIN_POINTS) < MIN_POINTS]:
        fewest, seconds = min((check.frames or 0, check.seconds) for check in short)
        message = short_curve_message(len(short), fewest, seconds, params)
        warnings.append(Notice("short_curve", message, tuple(c.case.key for c in short)))
    problems = [f"{c.case.origin or c.case.key}: {p}" for c in checks for p in c.problems]
    return DryRun(checks, problems, warnings, dict(counts))


def _check(case: EvalCase, judge: BasePRMAdapter) -> CheckedCase:
    check = CheckedCase(case)
    try:
        inputs = judge.case_inputs(case)
        sources: dict[str, Clip | Path] = {**inputs.clips, **inputs.images, **inputs.files}
        for role, source in sources.items():
            try:
                if isinstance(source, Clip):
                    _open_clip(source, check)
                elif role in inputs.images:
                    frames.read_image(source)
                elif not source.exists():
                    raise CaseError(f"{source} does not exist. Correct the path.")
            except CaseError as error:
                check.problems.append(f"{role}: {error}")
        if case.progress is not None:
            checked_trace(ProgressTrace(case.case_id, case.progress, case.timestamps), case.case_id)
        if not check.problems:
            check.plan = judge.plan_case(case)
    except Exception as error:
        check.problems.append(describe(error))
    return check


def _open_clip(clip: Clip, check: CheckedCase) -> None:
    info = frames.probe(clip)
    last = info.frame_count - 1
    frames.read_frames(clip, [0, last])
    if check.frames is None:
        check.frames, check.seconds = info.frame_count, (info.timestamps([last]) or [0.0])[0]
