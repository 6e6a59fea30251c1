"""Open and lock a run folder: ours, whole or interrupted, or one that 1.5 wrote."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base import codec, temporaries
from prm_judge._base.errors import PrmJudgeError, describe
from prm_judge._compat import runs as legacy
from prm_judge._store.case_files import RESULT
from prm_judge._store.folders import assign_folders
from prm_judge._store.journal import JOURNAL, read_journal
from prm_judge._store.lock import held
from prm_judge._store.records import Locate, Record, case_from_json, record_from_json
from prm_judge.files import read_jsonl
from prm_judge.results import Metric
from prm_judge.schema import EvalCase
from prm_judge.text import listed

FORMAT_VERSION = 1
PARAMS, DISCOVERY = "run_params.json", "discovery_manifest.json"
PER_CASE, SUMMARY = "per_case.jsonl", "run_summary.json"
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


@attrs.define
class StoredRun:
    root: Path
    params: dict[str, Any]
    cases: list[EvalCase]
    """The selected cases, in manifest order."""
    records: dict[str, Record]
    """By case key. Cases that a narrower selection left out are kept here too."""
    metrics: dict[Metric, str] = attrs.Factory(dict)
    """As the summary describes them, each with the name of its plugin."""
    damage: list[str] = attrs.Factory(list)
    """What could not be read."""

    def folders_for(self, cases: list[EvalCase]) -> dict[str, str]:
        """A case that has a record keeps its folder."""
        return assign_folders(cases, {key: record.folder for key, record in self.records.items()})

    @property
    def is_partial(self) -> bool:
        """Whether its sources have cases that it was never meant to hold."""
        return bool(self.params.get("sequential") or self.params.get("num_shards"))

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
    try:
        params: dict[str, Any] = _read_json(root / PARAMS)
        if params.get("format_version", 0) > FORMAT_VERSION:
            raise PrmJudgeError(f"{root} was written by a newer prm-judge. Upgrade to open it.")
        # A merge used to keep the shards that it lacks only in a warning's words.
        for old in [w for w in params.get("source_warnings", ()) if w["code"] == "missing_shards"]:
            params["source_warnings"].remove(old)
            params["missing_shards"] = [*map(int, re.findall(r"\d+", old["message"]))]
        return legacy.upgrade_params(params)
    except _DAMAGE as error:
        raise PrmJudgeError(
            f"{root / PARAMS} is damaged ({describe(error)}). Restore it, or run again in a new "
            "folder."
        ) from None


def read_run(root: Path) -> StoredRun:
    """A damaged part costs only itself: each record is stored twice, and so is each case."""
    stored = StoredRun(root, read_params(root), [], {})
    locate = _locator(root, stored.params)
    # The journal is read first: a run that is ending removes it after writing the records.
    journal = list(read_journal(root))
    for file in (folder / PER_CASE for folder in legacy.folders_holding(root, PER_CASE)):
        with _damage_noted(stored, file):
            for number, row in read_jsonl(file, fold_keys=False, on_problem=stored.damage.append):
                with _damage_noted(stored, f"{file}:{number}"):
                    _add_record(stored, row, locate)
    for row in journal:
        with _damage_noted(stored, root / JOURNAL):
            _add_record(stored, row, locate)
    for file in (folder / DISCOVERY for folder in legacy.folders_holding(root, DISCOVERY)):
        with _damage_noted(stored, file):
            rows = [legacy.upgrade_row(r) if stored.is_legacy else r for r in _read_json(file)]
            stored.cases += [case_from_json(row, locate) for row in rows]
    by_key = {case.key: case for case in stored.cases}
    stored.cases = list(by_key.values()) or [record.case for record in stored.records.values()]
    if missing := by_key.keys() - stored.records.keys():
        folders = stored.folders_for(stored.cases)
        for key in missing:
            with contextlib.suppress(OSError, *_DAMAGE):
                _add_record(stored, _read_json(root / folders[key] / RESULT), locate, only=key)
    with contextlib.suppress(OSError, *_DAMAGE):  # derived, and about to be rebuilt
        definitions = _read_json(root / SUMMARY)["metrics"]["definitions"]
        stored.metrics = {codec.decode(one, Metric): one["plugin"] for one in definitions}
    return stored


def refuse_foreign_files(folder: Path, names: Iterable[str], flag: str) -> None:
    """Files of these names are the user's own, unless the folder holds a run or its export."""
    if is_run(folder) or (folder / SUMMARY).is_file():
        return
    if taken := [name for name in (PER_CASE, DISCOVERY, *names) if (folder / name).exists()]:
        raise PrmJudgeError(
            f"{folder} is not a run folder, and its {listed(taken)} would be overwritten. "
            f"Choose a new or empty {flag}."
        )


@contextlib.contextmanager
def locked(root: Path, *, briefly: bool = False) -> Iterator[None]:
    """Hold the folder against other writers."""
    root.mkdir(parents=True, exist_ok=True)
    with held(root, briefly=briefly):
        if is_run(root):
            temporaries.remove_all(root)
        yield


def _add_record(stored: StoredRun, row: dict[str, Any], locate: Locate, only: str = "") -> None:
    if "folder" not in row:
        row = legacy.upgrade_row(row, stored.params.get("prm"))
    record = record_from_json(row, locate)
    if only in ("", key := record.case.key):
        stored.records[key] = record


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


@contextlib.contextmanager
def _damage_noted(stored: StoredRun, place: object) -> Iterator[None]:
    try:
        yield
    except PrmJudgeError as error:
        stored.damage.append(str(error))
    except (FileNotFoundError, *_DAMAGE) as error:
        stored.damage.append(f"{place} is damaged ({describe(error)}).")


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
