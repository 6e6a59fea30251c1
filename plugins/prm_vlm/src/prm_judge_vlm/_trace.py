"""Join a case's replies into its curve."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from prm_judge import CaseError, frames
from prm_judge.files import to_json, write_file
from prm_judge.schema import EvalCase, Gap, Notice, ProgressTrace
from prm_judge_vlm._replies import Miss, Reading, Score
from prm_judge_vlm._sampling import Request

if TYPE_CHECKING:
    from prm_judge_vlm._endpoint import Reply

_REPLIES = "vlm_replies.jsonl"
_FEWER_REPEATS = Notice(
    "vlm_fewer_repeats",
    "Some frames got a usable score in only some of the repeats; their medians use those.",
)


@attrs.frozen
class Exchange:
    """A request, every reply to it, and what became of each frame that it asked about."""

    request: Request
    replies: list[Reply]
    readings: dict[int, Reading]


def build_trace(case: EvalCase, exchanges: Sequence[Exchange], output_dir: Path) -> ProgressTrace:
    log = output_dir / _REPLIES
    _keep_replies(log, exchanges)
    repeats: dict[int, list[Reading]] = defaultdict(list)
    for exchange in exchanges:
        for frame_id, reading in exchange.readings.items():
            repeats[exchange.request.shown[frame_id]].append(reading)
    settled = {index: _settle(repeats[index]) for index in sorted(repeats)}
    scores = {index: v for index, v in settled.items() if isinstance(v, Score)}
    misses = {index: v for index, v in settled.items() if isinstance(v, Miss)}
    if not scores:
        cause = Counter(miss.cause for miss in misses.values()).most_common(1)[0][0]
        raise CaseError(f"No frame got a score. {cause} The replies are in {log}.")
    info = frames.probe(case.clip())
    times = dict(zip(misses, info.timestamps(misses) or (), strict=False))
    curves = {
        f"repeat {number}": [v.value / 100 if isinstance(v, Score) else None for v in readings]
        for number, readings in enumerate(zip(*(repeats[i] for i in scores), strict=True), 1)
    }
    models = {reply.model for exchange in exchanges for reply in exchange.replies if reply.model}
    return ProgressTrace(
        case_id=case.case_id,
        progress=[score.value for score in scores.values()],
        source_scale="0_100",
        frame_indices=list(scores),
        timestamps=info.timestamps(scores),
        reasons=[score.reason for score in scores.values()],
        gaps=[Gap(i, miss.cause, times.get(i), miss.retryable) for i, miss in misses.items()],
        warnings=[_FEWER_REPEATS] if any(None in curve for curve in curves.values()) else [],
        usage=_usage(exchanges),
        raw_output_path=log,
        metadata={"adapter": "vlm", "served_models": sorted(models)}
        | ({"curves": curves} if len(curves) > 1 else {}),
    )


def _settle(repeats: list[Reading]) -> Reading:
    """The median of a frame's scores, with the reason of the one nearest to it."""
    # A median short of a repeat that was merely lost on the way must not enter the cache.
    if lost := [v for v in repeats if isinstance(v, Miss) and v.retryable]:
        return lost[0]
    if not (scores := [v for v in repeats if isinstance(v, Score)]):
        return repeats[0]
    median = statistics.median(score.value for score in scores)
    return Score(median, min(scores, key=lambda score: abs(score.value - median)).reason)


def _usage(exchanges: Sequence[Exchange]) -> dict[str, float]:
    totals: Counter[str] = Counter()
    for exchange in exchanges:
        for reply in exchange.replies:
            if not (reply.miss and reply.miss.retryable):
                totals.update(reply.usage, requests=1, images=exchange.request.images)
    return dict(totals)


def _keep_replies(path: Path, exchanges: Sequence[Exchange]) -> None:
    rows = [
        {
            "repeat": exchange.request.repeat + 1,
            "attempt": attempt,
            "frames": {i: exchange.request.shown[i] for i in exchange.request.asked},
            "reply": reply.text,
            "failure": reply.miss and reply.miss.cause,
            "usage": reply.usage,
        }
        for exchange in exchanges
        for attempt, reply in enumerate(exchange.replies, 1)
    ]
    write_file(path, b"".join(to_json(row) + b"\n" for row in rows))
