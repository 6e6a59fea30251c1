"""Bring the rows of a PRM-as-a-Judge 1.5 run into today's form, in memory."""

from __future__ import annotations

from typing import Any

from prm_judge._errors import CaseError
from prm_judge._runner.traces import finite_numbers
from prm_judge._store.folders import case_folder
from prm_judge.schema import parse_label


def upgrade_row(row: dict[str, Any]) -> dict[str, Any]:
    """A row of `discovery_manifest.json` or `per_case.jsonl`."""
    row = {**row, "label": _label(row.get("label"))}
    row["task_name"] = row.get("task_name") or row["task"]
    row["folder"] = case_folder(row["benchmark"], row["model"], row["task_name"], row["case_id"])
    if trace := row.pop("trace", None):
        try:
            progress = finite_numbers(trace["progress"], "progress")
        except CaseError as error:
            return {**row, "error": str(error)}
        # 1.5 stored a trace's type without using it, and never checked its timestamps.
        timestamps = trace.get("timestamps") or []
        row["trace"] = {
            **trace,
            "progress": progress,
            "source_type": "absolute",
            "timestamps": timestamps if len(timestamps) == len(progress) else None,
        }
    return row


def _label(value: Any) -> str | None:
    try:
        return parse_label(value)
    except ValueError:
        return None  # as 1.5 treated it
