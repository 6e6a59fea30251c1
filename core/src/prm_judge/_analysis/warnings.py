"""Run-wide warnings that follow from the traces alone."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from prm_judge._options import flag_of
from prm_judge.results import Run
from prm_judge.schema import Notice

MIN_POINTS = 8


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def add_trace_warnings(run: Run) -> None:
    if run.unfinished:
        run.warn(
            "run_incomplete",
            f"The run stopped with {count(run.unfinished, 'case')} not judged, so its figures are "
            f"partial. Run the same command with --run-root {run.root} to go on.",
        )
    traces = [(result, result.trace) for result in run.scored if result.trace is not None]
    run.warnings += merged(
        Notice(warning.code, warning.message, (result.key,))
        for result, trace in traces
        for warning in trace.warnings
    )
    if gapped := [(result, trace.gaps) for result, trace in traces if trace.gaps]:
        missing = sum(len(gaps) for _, gaps in gapped)
        run.warn(
            "judge_gaps",
            f"The judge gave no score for {count(missing, 'sample')} in "
            f"{count(len(gapped), 'case')}; their curves skip those points. "
            f"The first cause: {gapped[0][1][0].reason}",
            [result for result, _ in gapped],
        )
    short = [(r, t) for r, t in traces if t.frame_indices and len(t.progress) < MIN_POINTS]
    if short:
        frames = min((trace.frame_indices or [0])[-1] + 1 for _, trace in short)
        seconds = min((t.timestamps[-1] for _, t in short if t.timestamps), default=0)
        message = short_curve_message(len(short), frames, seconds, run.params)
        run.warn("short_curve", message, [result for result, _ in short])
    usage: dict[str, float] = defaultdict(int)
    for _, trace in traces:
        for name, amount in trace.usage.items():
            usage[name] += amount
    if usage:
        run.summary["usage"] = dict(usage)


def short_curve_message(cases: int, frames: int, seconds: float, params: Mapping[str, Any]) -> str:
    """Names the judge's own sampling flag: `frame_interval`, or one that ends in `fps`."""
    rates = [name for name in params.get("judge", {}).get("settings", ()) if name.endswith("fps")]
    if rates and seconds > 0:
        remedy = f"{flag_of(rates[0])} {math.ceil((MIN_POINTS + 1) / seconds)} or more"
    else:
        remedy = f"--frame-interval {max(1, (frames - 1) // MIN_POINTS)} or less"
    return (
        f"{count(cases, 'video')} gave fewer than {MIN_POINTS} points, too few for smoothing and "
        f"the path metrics to mean much. Use {remedy}."
    )


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """One warning for each code, in the first one's words."""
    by_code: dict[str, list[Notice]] = defaultdict(list)
    for notice in notices:
        by_code[notice.code].append(notice)
    return [
        Notice(code, same[0].message, tuple(dict.fromkeys(k for n in same for k in n.cases)))
        for code, same in by_code.items()
    ]
