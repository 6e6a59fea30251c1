"""Content hashes, and the cache that they name files in."""

import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import platformdirs

from prm_judge.files import to_json


def cache_root(chosen: Path | None = None) -> Path:
    chosen = chosen or Path(os.environ.get("PRMJUDGE_CACHE_DIR", "").strip()).expanduser()
    return platformdirs.user_cache_path("prm-judge") if chosen == Path() else chosen


def value_digest(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


def file_version(path: Path) -> tuple[int, int] | None:
    """Changes when the file does. None if it can't be seen."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def file_digest(path: Path) -> str:
    status = path.stat()
    return _hash_file(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(maxsize=4096)
def _hash_file(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
