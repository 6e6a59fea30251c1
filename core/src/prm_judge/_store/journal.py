"""The journal: each judged case is appended the moment it finishes."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from prm_judge.files import to_json

JOURNAL = "journal.jsonl"
# A write survives a kill at once, but a lost machine only after a sync. Syncing at most this
# often keeps cheap cases cheap; any case that took longer is synced as it lands.
_SYNC_INTERVAL_S = 0.05


def read_journal(root: Path) -> Iterator[dict[str, Any]]:
    if (root / JOURNAL).is_file():
        with (root / JOURNAL).open("rb") as file:
            for line in file:
                try:
                    yield orjson.loads(line)
                except orjson.JSONDecodeError:
                    continue  # cut short by a crash or a full disk, so the case is judged again


class Journal:
    def __init__(self, root: Path) -> None:
        self._file = (root / JOURNAL).open("ab")
        self._synced = 0.0
        if self._file.tell():
            self._file.write(b"\n")  # ends a line that a crash may have left open

    def append(self, row: dict[str, Any]) -> None:
        self._file.write(to_json(row) + b"\n")
        self._file.flush()
        if time.monotonic() - self._synced > _SYNC_INTERVAL_S:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
