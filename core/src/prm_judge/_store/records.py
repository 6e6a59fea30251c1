"""A judged case, and its JSON form."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from prm_judge.schema import Clip, EvalCase, Gap, Notice, ProgressTrace, parse_label, view_name

Locate = Callable[[str], Path]


@attrs.define
class Record:
    """What judging left: a raw trace or an error. All else is derived from it."""

    case: EvalCase
    folder: str
    trace: ProgressTrace | None = None
    error: str | None = None
    traceback: str | None = None
    inputs_digest: str | None = None
    metrics: dict[str, float | None] = attrs.Factory(dict)
    """As last stored."""

    def as_json(self) -> dict[str, Any]:
        row = {
            **self.case.as_dict(),
            "case_task": self.case.task,
            "status": "ok" if self.error is None else "error",
            "folder": self.folder,
            "inputs_digest": self.inputs_digest,
        }
        if self.trace is not None:
            row["trace"] = self.trace.as_dict()
            row["scale_stated"] = self.trace.source_scale is not None
        failure = {"error": self.error, "traceback": self.traceback}
        return row | {key: text for key, text in failure.items() if text is not None}


def record_from_json(row: dict[str, Any], locate: Locate) -> Record:
    trace = trace_from_json(row["trace"]) if row.get("trace") else None
    if trace is not None and not row.get("scale_stated"):
        trace.source_scale = None  # the stored scale was inferred, and may be inferred anew
    folder = row["folder"]
    if folder.startswith("/") or ".." in folder.split("/"):
        raise ValueError(f"the case folder {folder} lies outside the run")
    return Record(
        case=case_from_json(row, locate),
        folder=folder,
        trace=trace,
        # An error beside a trace came from the curve settings, so it is decided again.
        error=None if trace else row["error"],
        traceback=row.get("traceback"),
        inputs_digest=row.get("inputs_digest"),
        metrics=row.get("metrics") or {},
    )


def trace_from_json(data: dict[str, Any]) -> ProgressTrace:
    gaps = [Gap(**gap) for gap in data.get("gaps", ())]
    warnings = [Notice(**warning) for warning in data.get("warnings", ())]
    return ProgressTrace(**{**data, "gaps": gaps, "warnings": warnings})


def case_from_json(row: dict[str, Any], locate: Locate) -> EvalCase:
    def clip(value: str | dict[str, Any]) -> Clip:
        fields: dict[str, Any] = {"path": value} if isinstance(value, str) else value
        return Clip(**{**fields, "path": locate(fields["path"])})

    def optional_path(key: str) -> Path | None:
        return locate(row[key]) if row.get(key) else None

    views = {view_name(view): path for view, path in row["videos"].items() if path}
    remote = {view: url for view, url in views.items() if url.startswith(("http://", "https://"))}
    return EvalCase(
        case_id=row["case_id"],
        task=row["task"],
        task_name=row["task_name"],
        videos={view: locate(path) for view, path in views.items() if view not in remote},
        remote_videos=remote,
        clips={view: clip(value) for view, value in row.get("clips", {}).items()},
        goal_image=optional_path("goal_image"),
        label=parse_label(row["label"]),
        benchmark=row["benchmark"],
        model=row["model"],
        metadata=row["metadata"],
        progress_path=optional_path("progress_path"),
        trial=row.get("trial"),
        reference_videos=[clip(value) for value in row.get("reference_videos", ())],
        states=optional_path("states"),
        source_scale=row.get("source_scale"),
    )
