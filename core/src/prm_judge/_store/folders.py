"""A safe, distinct folder for each case, under PRM-as-a-Judge 1.5's name where that is safe."""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prm_judge.schema import EvalCase

_MAX_NAME_LENGTH = 200
_UNSAFE_RUN = re.compile(r"[^A-Za-z0-9._-]+")
_RUN_FILE = re.compile(r"visualizations|shards|.*\.(jsonl?|md|xlsx|csv|tex|log|lock)", re.I)


def case_folder(benchmark: str, model: str, task_name: str, case_id: str) -> str:
    top = _folder_name(benchmark)
    if _RUN_FILE.fullmatch(top):
        top = _with_hash(top, benchmark)
    return "/".join((top, _folder_name(model), _folder_name(task_name), _folder_name(case_id)))


def assign_folders(cases: Iterable[EvalCase], existing: Mapping[str, str]) -> dict[str, str]:
    """Map case keys to folders that differ even on a file system that ignores letter case."""
    folders = dict(existing)
    taken = {folder.lower() for folder in folders.values()}
    for case in cases:
        key = case.key
        if key in folders:
            continue
        folder = case_folder(case.benchmark, case.model, case.task_name, case.case_id)
        while folder.lower() in taken:
            folder = _with_hash(folder, key)
        taken.add(folder.lower())
        folders[key] = folder
    return folders


@functools.lru_cache(maxsize=1024)
def _folder_name(text: str) -> str:
    name = _UNSAFE_RUN.sub("_", text).strip("_") or "sample"
    if not name.strip("."):
        return _with_hash("sample", text)
    if len(name) > _MAX_NAME_LENGTH or not text.isascii():
        return _with_hash(name[:_MAX_NAME_LENGTH], text)
    return name


def _with_hash(name: str, original: str) -> str:
    return f"{name}-{hashlib.sha256(original.encode()).hexdigest()[:8]}"
