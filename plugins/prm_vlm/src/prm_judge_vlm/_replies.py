"""The reply's schema, and its validation: servers don't all enforce a schema."""

import json
import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

_JSON_START = re.compile(r"\[\s*\{|\{")
_LONGEST_REASON = 1000


class Score(NamedTuple):
    value: float
    reason: str


class Miss(NamedTuple):
    """Why a frame has no score."""

    cause: str
    retryable: bool = False


Reading = Score | Miss


def response_format(ids: list[int]) -> dict[str, Any]:
    # The reason comes before the score, so that the model writes it first.
    entry = _strict_object(
        id={"type": "integer", "description": f"One of {', '.join(map(str, ids))}."},
        reason={"type": "string"},
        score={"type": "integer", "description": "From 0 to 100."},
    )
    schema = _strict_object(frames={"type": "array", "items": entry})
    named = {"name": "frame_scores", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _strict_object(**properties: Any) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def read_scores(text: str, ids: list[int]) -> dict[int, Reading]:
    """A reading for each id. Entries are matched by id, never by position."""
    entries = _entries(text)
    if entries is None:
        return dict.fromkeys(ids, Miss("The reply is not the JSON that was asked for."))
    by_id = defaultdict(list)
    for entry in entries:
        if isinstance(entry, dict):
            by_id[_number(entry.get("id"))].append(entry)
    return {frame_id: _reading(by_id[frame_id]) for frame_id in ids}


def _entries(text: str) -> list[Any] | None:
    # With no schema enforced, the JSON may come after a model's thinking, or in a code fence.
    answer = text.rpartition("</think>")[2]
    if not (start := _JSON_START.search(answer)):
        return None
    try:
        found = json.JSONDecoder().raw_decode(answer, start.start())[0]
    except (ValueError, RecursionError):
        return None
    entries = found.get("frames", [found]) if isinstance(found, dict) else found
    return entries if isinstance(entries, list) else None


def _reading(entries: list[dict[str, Any]]) -> Reading:
    if not entries:
        return Miss("The reply leaves out a frame.")
    scores = {_number(entry.get("score")) for entry in entries}
    if len(scores) > 1:
        return Miss("The reply gives one frame different scores.")
    score = scores.pop()
    # 0.8 most likely means 80%, but that would be a guess.
    if score is None or not (score == 0 or 1 <= score <= 100):
        return Miss("A score is not a whole number from 0 to 100.")
    reason = str(entries[0].get("reason") or "").strip()[:_LONGEST_REASON]
    return Score(score, reason.encode(errors="replace").decode())


def _number(value: object) -> float | None:
    try:
        number = float(str(value).strip().removesuffix("%"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
