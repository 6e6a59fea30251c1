"""The prediction cache: a raw trace and the judge's small files, in one zip for each key."""

import json
import logging
import zipfile
import zlib
from pathlib import Path
from typing import Any

from prm_judge._base import codec
from prm_judge._base.errors import CaseError
from prm_judge._store.case_files import RESULT
from prm_judge.digests import value_digest
from prm_judge.files import atomic_path, to_json, write_file
from prm_judge.prm._traces import checked_trace
from prm_judge.schema import ProgressTrace

log = logging.getLogger("prm_judge")
_TRACE = ".trace.json"
_MAX_FILE_BYTES = 4 * 2**20


class PredictionCache:
    def __init__(self, root: Path, judge_identity: dict[str, Any]) -> None:
        self._root = root / "predictions-v1"
        self._judge = value_digest(judge_identity)
        self._is_writable = True

    def get(self, inputs_digest: str, case_id: str, output_dir: Path) -> ProgressTrace | None:
        """The stored trace, with its files restored to `output_dir`. A damaged entry is a miss."""
        try:
            with zipfile.ZipFile(self._entry(inputs_digest)) as entry:
                files = {Path(name).name: entry.read(name) for name in entry.namelist()}
            trace = checked_trace(
                codec.decode(json.loads(files.pop(_TRACE)), ProgressTrace), case_id
            )
        except _DAMAGE:
            return None
        for name, content in files.items():
            write_file(output_dir / name, content)
        raw_name = Path(trace.raw_output_path or "").name
        trace.raw_output_path = str(output_dir / raw_name) if raw_name in files else None
        return trace

    def put(self, inputs_digest: str, trace: ProgressTrace, output_dir: Path) -> None:
        if not self._is_writable or any(gap.retryable for gap in trace.gaps):
            return
        try:
            with (
                atomic_path(self._entry(inputs_digest)) as temporary,
                zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as entry,
            ):
                entry.writestr(_TRACE, to_json(trace.as_dict()))
                for file in output_dir.glob("[!.]*"):
                    if file.name != RESULT and file.is_file() and _is_small(file):
                        entry.writestr(file.name, file.read_bytes())
        except OSError as error:
            self._is_writable = False
            log.warning("Can't write to the cache %s (%s); going on.", self._root, error.strerror)

    def _entry(self, inputs_digest: str) -> Path:
        key = value_digest([self._judge, inputs_digest])
        return self._root / key[:2] / f"{key}.zip"


_DAMAGE = (
    *(OSError, EOFError, RuntimeError, ValueError, KeyError, TypeError),
    *(CaseError, zipfile.BadZipFile, zlib.error),
)


def _is_small(file: Path) -> bool:
    return file.stat().st_size <= _MAX_FILE_BYTES
