"""Write a run folder's own files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base import codec
from prm_judge._store.journal import JOURNAL
from prm_judge._store.records import Record
from prm_judge._store.stored_run import DISCOVERY, PARAMS, PER_CASE, SUMMARY, StoredRun
from prm_judge.files import atomic_path, to_json, write_json
from prm_judge.results import CaseResult, Metric, Run, Verdict

_encode_metric = codec.stored_as(Metric, never=("compute",))


def write_plan(stored: StoredRun) -> None:
    """The settings and the selected cases."""
    _write_synced(stored.root / PARAMS, [to_json(stored.params, indent=True)])
    _write_synced(
        stored.root / DISCOVERY, [to_json([c.as_dict() for c in stored.cases], indent=True)]
    )


def write_records(run: Run, stored: StoredRun, curve_settings: Mapping[str, Any]) -> None:
    results = [*run.results, *run.unfair]

    def lines() -> Iterable[bytes]:
        for result in results:
            row = _full_record(result, stored.records[result.key], curve_settings)
            row["output_dir"] = f"{run.root}/{result.folder}"
            yield to_json(row)

    # Judged cases outside today's selection wait in the journal, so that none is paid for twice.
    selected = {result.key for result in results}
    set_aside = [r for key, r in stored.records.items() if key not in selected and r.finished]
    if set_aside:
        _write_synced(run.root / JOURNAL, (to_json(r.as_json()) for r in stored.records.values()))
    _write_synced(run.root / PER_CASE, lines())
    _write_synced(run.root / PARAMS, [to_json(run.params, indent=True)])
    if set_aside:
        _write_synced(run.root / JOURNAL, (to_json(record.as_json()) for record in set_aside))
    else:
        (run.root / JOURNAL).unlink(missing_ok=True)


def write_summary(run: Run, providers: Mapping[str, str]) -> None:
    ids = {result.key: result.case.case_id for result in run.results}
    warnings = [
        {
            "code": warning.code,
            "message": warning.message,
            "cases": [ids[key] for key in warning.cases if key in ids],
            "case_keys": [key for key in warning.cases if key in ids],
        }
        for warning in run.warnings
    ]
    definitions = [_encode_metric(m) | {"plugin": providers.get(m.name)} for m in run.metrics]
    summary = {
        "total_cases": len(run.results) + len(run.unfair) + run.unfinished,
        "processed_ok": len(run.results) - len(run.failed),
        "processed_error": len(run.failed),
        "unfinished": run.unfinished,
        "verdicts": [_verdict_entry(verdict) for verdict in run.verdicts],
        "outcomes": [attrs.asdict(figure) for figure in run.outcomes],
        "warnings": warnings,
        "findings": run.findings,
        "metrics": {
            "groups": run.groups,
            "leaderboard": run.leaderboard,
            "medians": run.medians,
            "config": run.config,
            "definitions": definitions,
        },
    }
    write_json(run.files_dir / SUMMARY, {**summary, **run.summary})


def _verdict_entry(verdict: Verdict) -> dict[str, Any]:
    step = verdict.next_step
    entry = attrs.asdict(verdict, filter=attrs.filters.exclude("covers"))
    return entry | {"next_step": step.text, "next_kind": step.kind, "next_count": step.count}


def _full_record(
    result: CaseResult, record: Record, curve_settings: Mapping[str, Any]
) -> dict[str, Any]:
    row = (
        record if record.case is result.case else attrs.evolve(record, case=result.case)
    ).as_json()
    if result.error is not None:
        return {**row, "status": "error", "error": result.error}
    if not result.is_scored or result.label == "unfair":
        return {**result.details, **row}
    row["trace"]["source_scale"] = row["trace"]["source_scale"] or result.scale
    row["progress_raw"] = row["trace"]["progress"]
    row["progress_processed"] = result.curve
    row["postprocess"] = curve_settings
    row["metrics"] = result.metrics
    return row | {key: value for key, value in result.details.items() if key not in row}


def _write_synced(path: Path, lines: Iterable[bytes]) -> None:
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.writelines(line + b"\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())
