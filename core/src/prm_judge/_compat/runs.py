"""Bring a run folder of 1.5 into today's form, in memory."""

from pathlib import Path
from typing import Any

from prm_judge._base.errors import CaseError
from prm_judge._base.folders import case_folder
from prm_judge.marks import parse_label
from prm_judge.schema import finite_numbers

# Only these stated their scale truly: for other adapters `0_1` was an unused default.
_JUDGES_OF_KNOWN_SCALE = ("dopamine", "robometer")
_JUDGE_FLAGS = (
    *("prm_path", "eval_mode", "frame_interval"),
    *("robometer_fps", "robometer_view", "robometer_use_frame_steps"),
)


def upgrade_params(params: dict[str, Any]) -> dict[str, Any]:
    """1.5 recorded every flag and no fingerprint. Only some of the flags change its scores."""
    judge = params.get("judge", {"name": params.get("prm"), "settings": params, "legacy": True})
    if not judge.get("legacy"):
        return params
    settings = {k: v for k, v in judge["settings"].items() if k in _JUDGE_FLAGS and v is not None}
    return params | {"judge": judge | {"settings": settings}}


def folders_holding(root: Path, name: str) -> list[Path]:
    """A run on several GPUs that was never merged has each file in its shards."""
    return [root] if (root / name).is_file() else sorted(root.glob("shards/*"))


def upgrade_row(row: dict[str, Any], judge: str | None = None) -> dict[str, Any]:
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
        row["scale_stated"] = judge in _JUDGES_OF_KNOWN_SCALE
        row["trace"] = {
            **trace,
            "progress": progress,
            "source_type": "absolute",
            "timestamps": timestamps if len(timestamps) == len(progress) else None,
        }
    return row


def other_weights(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """1.5 recorded only a path, so its last part is all that can be compared."""
    before, after = old.get("prm_path"), new.get("prm_path")
    if before and after and Path(before).name != Path(after).name:
        return [f"--prm-path was {before} and is now {after}"]
    return []


def _label(value: Any) -> str | None:
    try:
        return parse_label(value)
    except ValueError:
        return None  # as 1.5 treated it
