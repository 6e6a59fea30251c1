"""Files that are made once and kept."""

from collections.abc import Callable
from pathlib import Path

import filelock

from prm_judge.digests import cache_root


def user_cache() -> Path:
    return cache_root() / "report"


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
