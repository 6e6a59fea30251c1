"""A judged case, and its JSON form."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base import codec
from prm_judge.marks import parse_label
from prm_judge.schema import EvalCase, ProgressTrace, view_name

Locate = Callable[[str], Path]


@attrs.frozen
class Record:
    """What judging left: a raw trace, an error or, with no judge, neither."""

    case: EvalCase
    folder: str
    trace: ProgressTrace | None = None
    error: str | None = None
    traceback: str | None = None
    inputs_digest: str | None = None
    code_digest: str | None = None
    """Of the judge's source, where no version stands for it."""
    video_digest: str | None = None
    earlier: Record | None = None
    """Beside an error: the finished record of the case's earlier inputs, should they return."""
    metrics: dict[str, Any] = attrs.Factory(dict)
    """As last stored."""

    @property
    def finished(self) -> Record | None:
        return self if self.trace else self.earlier

    def as_json(self) -> dict[str, Any]:
        status = "ok" if self.error is None else "error"
        row = self.case.as_dict() | {"case_task": self.case.task, "status": status} | _encode(self)
        if self.trace is not None:
            row["scale_stated"] = self.trace.source_scale is not None
        return row | ({"earlier": self.earlier.as_json()} if self.earlier else {})


_encode = codec.stored_as(
    Record,
    optional=("trace", "error", "traceback", "code_digest", "video_digest"),
    never=("case", "earlier", "metrics"),
)


def record_from_json(row: dict[str, Any], locate: Locate) -> Record:
    return codec.decode(_record_fields(row), Record, locate)


def case_from_json(row: dict[str, Any], locate: Locate) -> EvalCase:
    return codec.decode(_case_fields(row), EvalCase, locate)


def _record_fields(row: dict[str, Any]) -> dict[str, Any]:
    folder, trace, earlier = row["folder"], row.get("trace"), row.get("earlier")
    if folder.startswith("/") or ".." in folder.split("/"):
        raise ValueError(f"the rollout folder {folder} lies outside the run")
    if trace and not row.get("scale_stated"):
        trace = trace | {"source_scale": None}  # it was inferred, and may be inferred anew
    return row | {
        "case": _case_fields(row),
        "trace": trace or None,
        # An error beside a trace came from the curve settings, so it is decided again.
        "error": None if trace else row.get("error"),
        "earlier": _record_fields(earlier) if earlier and not trace else None,
        "metrics": row.get("metrics") or {},
    }


def _case_fields(row: dict[str, Any]) -> dict[str, Any]:
    def clip(value: str | dict[str, Any]) -> dict[str, Any]:
        return {"path": value} if isinstance(value, str) else value

    views = {view_name(view): path for view, path in row["videos"].items() if path}
    remote = {view: url for view, url in views.items() if url.startswith(("http://", "https://"))}
    return {key: row[key] for key in _CASE_KEYS if row.get(key) not in (None, "")} | {
        "task": row["task"],
        "label": parse_label(row["label"]),
        "marks": row.get("marks") or {},
        "videos": {view: path for view, path in views.items() if view not in remote},
        "remote_videos": remote,
        "clips": {view: clip(value) for view, value in row.get("clips", {}).items()},
        "reference_videos": [clip(value) for value in row.get("reference_videos", ())],
    }


# A plugin's details lie in the same row, and may be named like a field that is never stored.
_CASE_KEYS = (
    *("case_id", "task_name", "benchmark", "model", "metadata", "trial"),
    *("goal_image", "progress_path", "states", "source_scale"),
)
