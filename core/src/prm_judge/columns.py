"""A run as plain tables: a row for each rollout, or for each point of its curves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prm_judge.files import to_json

Columns = dict[str, list[Any]]
"""By name. A column holds values of one type, and None where there is none."""
_IDENTITY = ("benchmark", "model", "task_name", "case_id")


def rollout_columns(run: Any, results: Sequence[Any]) -> Columns:
    """A metadata key is a column of its own name, or `metadata.NAME` if that is taken."""
    columns = {
        name: [getattr(r.case, name) for r in results] for name in (*_IDENTITY, "trial", "task")
    }
    for name in ("status", "error", "label", "success"):
        columns[name] = [getattr(result, name) for result in results]
    columns["judge_success"] = [result.outcome.judge_success for result in results]
    for name in ("label_source", "failure_kind"):
        columns[name] = [result.details.get(name) for result in results]
    for metric in run.metrics:
        columns[metric.name] = [result.metrics.get(metric.name) for result in results]
    columns["video"] = [
        str(r.case.videos.get("video") or r.case.remote_videos.get("video", "")) or None
        for r in results
    ]
    columns["outcome_source"] = [result.outcome.source for result in results]
    for name in ("reason", "credit", "stage", "time_to_success", "interventions"):
        columns[name] = [getattr(result.outcome, name) for result in results]
    columns["implied"] = [_implied(result.outcome) for result in results]
    taken = {name.casefold() for name in columns}
    metadata = [dict(_flat(result.case.metadata)) for result in results]
    for key in dict.fromkeys(key for own in metadata for key in own):
        values = [own.get(key) for own in metadata]
        if values != columns.get(key):
            columns[f"metadata.{key}" if key.casefold() in taken else key] = values
    return {name: of_one_type(values) for name, values in columns.items()}


def curve_columns(results: Sequence[Any]) -> Columns:
    names = (*_IDENTITY, "point", "frame_index", "seconds", "progress", "unsmoothed", "raw")
    columns: Columns = {name: [] for name in names}
    for result in results:
        if size := len(result.curve):
            trace, absent = result.trace, [None] * size
            parts = (
                *([getattr(result.case, name)] * size for name in _IDENTITY),
                range(size),
                trace.frame_indices or absent,
                trace.timestamps or absent,
                result.curve.tolist(),
                result.unsmoothed.tolist(),
                trace.progress,
            )
            for column, part in zip(columns.values(), parts, strict=True):
                column += part
    return columns


def _implied(outcome: Any) -> str | None:
    """The cells that no label gave, so that they are not taken as given if the table comes back."""
    cells = {name: getattr(outcome, name) for name in ("stage", "credit")}
    own = (f"{k}={v}" for k, v in cells.items() if v not in (None, getattr(outcome.label, k, None)))
    return "; ".join(own) or None


def _flat(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in metadata.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def of_one_type(values: list[Any]) -> list[Any]:
    values = [None if isinstance(v, float) and v != v else v for v in values]
    kinds = set(map(type, values)) - {type(None)}
    are_exact = all(abs(value) < 2**53 for value in values if type(value) is int)
    if kinds in ({str}, {bool}) or (kinds <= {int, float} and are_exact):
        return values
    return [v if v is None or isinstance(v, str) else to_json(v).decode() for v in values]
