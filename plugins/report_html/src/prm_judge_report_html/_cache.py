"""Files that are made once and kept."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

import filelock
import platformdirs


def user_cache() -> Path:
    chosen = os.environ.get("PRMJUDGE_CACHE_DIR", "").strip()
    root = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("prm-judge")
    return root / "report"


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """`make` writes the file atomically. Threads and processes that need it too wait for it."""
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_name(f".{path.name}.lock")
        with filelock.FileLock(lock):
            try:
                if not path.is_file():
                    make(path)
            finally:
                lock.unlink(missing_ok=True)
    return path
