"""Content hashes of files, folders and a case's inputs."""

from __future__ import annotations

import functools
import hashlib
import os
from pathlib import Path
from typing import Any

import platformdirs

from prm_judge.files import to_json
from prm_judge.frames._images import image_files
from prm_judge.prm.base import CaseInputs


def cache_root(chosen: Path | None = None) -> Path:
    chosen = chosen or Path(os.environ.get("PRMJUDGE_CACHE_DIR", "").strip()).expanduser()
    return platformdirs.user_cache_path("prm-judge") if chosen == Path() else chosen


def value_digest(value: Any) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


def inputs_digest(task: str, inputs: CaseInputs) -> str:
    clips = [
        (role, _path_digest(clip.path), clip.start_frame, clip.end_frame, clip.fps)
        for role, clip in sorted(inputs.clips.items())
    ]
    files = [(r, _path_digest(p)) for r, p in sorted({**inputs.images, **inputs.files}.items())]
    return value_digest([task, clips, files, inputs.values])


def file_digest(path: Path) -> str:
    status = path.stat()
    return _hash_file(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _path_digest(path: Path) -> str | None:
    """None for an unreadable path, which the judge then reports if it needs it."""
    try:
        if path.is_dir():
            return value_digest([file_digest(file) for file in image_files(path)])
        return file_digest(path) if path.is_file() else None
    except OSError:
        return None


@functools.lru_cache(maxsize=4096)
def _hash_file(path: Path, *_version: int) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
