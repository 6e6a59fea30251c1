"""Open and lock a run folder: ours, whole or interrupted, or one that 1.5 wrote."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import filelock

from prm_judge._errors import PrmJudgeError, describe
from prm_judge._store import legacy
from prm_judge._store.journal import read_journal
from prm_judge._store.records import Locate, Record, case_from_json, record_from_json
from prm_judge.files import read_jsonl
from prm_judge.schema import EvalCase

FORMAT_VERSION = 1
PARAMS, DISCOVERY = "run_params.json", "discovery_manifest.json"
PER_CASE, SUMMARY = "per_case.jsonl", "run_summary.json"
_LOCK = ".run.lock"


@attrs.define
class StoredRun:
    root: Path
    params: dict[str, Any]
    cases: list[EvalCase]
    """The selected cases, in manifest order."""
    records: dict[str, Record]
    """By case key. Cases that a narrower selection left out are kept here too."""
    metric_definitions: list[dict[str, Any]] = attrs.Factory(list)

    @property
    def is_legacy(self) -> bool:
        return "format_version" not in self.params


def is_run(root: Path) -> bool:
    return (root / PARAMS).is_file()


def read_params(root: Path) -> dict[str, Any]:
    if not is_run(root):
        inside = sorted(path.parent for path in root.glob(f"*/{PARAMS}"))
        hint = f" Did you mean {inside[-1]}?" if inside else ""
        raise PrmJudgeError(f"{root} is not a run folder: it has no {PARAMS}.{hint}")
    with _damage_reported(root / PARAMS):
        params: dict[str, Any] = _read_json(root / PARAMS)
        if params.get("format_version", 0) > FORMAT_VERSION:
            raise PrmJudgeError(f"{root} was written by a newer prm-judge. Upgrade to open it.")
    return params


def read_run(root: Path) -> StoredRun:
    stored = StoredRun(root, read_params(root), [], {})
    locate = _locator(root, stored.params)
    shards = sorted(root.glob("shards/*"))
    folders = [root] if (root / PER_CASE).is_file() or not shards else shards
    # The journal is read first: a run that is ending removes it after writing the records.
    journal = list(read_journal(root))
    for file in (folder / PER_CASE for folder in folders):
        for number, row in read_jsonl(file, fold_keys=False) if file.is_file() else ():
            with _damage_reported(f"{file}:{number}"):
                _add_record(stored, row, locate)
    with _damage_reported(root):
        for row in journal:
            _add_record(stored, row, locate)
    lists = [root / DISCOVERY] if (root / DISCOVERY).is_file() else [s / DISCOVERY for s in shards]
    for file in lists:
        with _damage_reported(file):
            rows = (
                map(legacy.upgrade_row, _read_json(file)) if stored.is_legacy else _read_json(file)
            )
            stored.cases += [case_from_json(row, locate) for row in rows]
    listed = {case.key: case for case in stored.cases}
    stored.cases = list(listed.values()) or [record.case for record in stored.records.values()]
    for key in listed.keys() & stored.records.keys():
        stored.records[key].case = listed[key]
    if not stored.is_legacy and (root / SUMMARY).is_file():
        with contextlib.suppress(ValueError, KeyError):  # derived, and about to be rebuilt
            stored.metric_definitions = _read_json(root / SUMMARY)["metrics"]["definitions"]
    return stored


@contextlib.contextmanager
def locked(root: Path) -> Iterator[None]:
    """Hold the folder against other writers. The system frees the lock if the process dies."""
    root.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(root / _LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise PrmJudgeError(
            f"Another run is writing to {root}. Wait for it, or choose another --run-root."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _add_record(stored: StoredRun, row: dict[str, Any], locate: Locate) -> None:
    if "folder" not in row:
        row = legacy.upgrade_row(row, stored.params.get("prm"))
    record = record_from_json(row, locate)
    stored.records[record.case.key] = record


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


@contextlib.contextmanager
def _damage_reported(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PrmJudgeError(
            f"{place} is damaged ({describe(error)}). Restore it, or run again in a new folder."
        ) from None


def _locator(root: Path, params: dict[str, Any]) -> Locate:
    """Finds stored paths again: 1.5's relative ones, and any that moved along with the run."""
    working = Path(params.get("working_directory") or "")
    written_at = working / str(params.get("run_root") or root)
    has_moved = os.path.abspath(written_at) != os.path.abspath(root)
    manifest = params.get("manifest")
    bases = [working, (working / manifest).parent] if isinstance(manifest, str) else [working]

    @functools.lru_cache(maxsize=4096)
    def locate(stored: str) -> Path:
        path = Path(stored)
        if path.is_absolute() and not has_moved:
            return path
        moved = os.path.abspath(root / os.path.relpath(working / path, written_at))
        nearby = [root / path, root.absolute().parent / path, Path.cwd() / path]
        candidates = [*(base / path for base in bases), Path(moved), *nearby]
        return next((c.absolute() for c in candidates if os.path.exists(c)), candidates[0])

    return locate
