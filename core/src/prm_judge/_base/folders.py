"""A safe folder for each case, under PRM-as-a-Judge 1.5's name where that is safe."""

import functools
import hashlib
import re

_MAX_NAME_LENGTH = 200
_UNSAFE_RUN = re.compile(r"[^A-Za-z0-9._-]+")
_RUN_FILE = re.compile(r"visualizations|shards|paper|.*\.(jsonl?|md|xlsx|csv|tex|log|lock)", re.I)


def case_folder(benchmark: str, model: str, task_name: str, case_id: str) -> str:
    top = _folder_name(benchmark)
    if _RUN_FILE.fullmatch(top):
        top = with_hash(top, benchmark)
    return "/".join((top, _folder_name(model), _folder_name(task_name), _folder_name(case_id)))


@functools.lru_cache(maxsize=1024)
def _folder_name(text: str) -> str:
    name = _UNSAFE_RUN.sub("_", text).strip("_") or "sample"
    if not name.strip("."):
        return with_hash("sample", text)
    if len(name) > _MAX_NAME_LENGTH or not text.isascii():
        return with_hash(name[:_MAX_NAME_LENGTH], text)
    return name


def with_hash(name: str, original: str) -> str:
    return f"{name}-{hashlib.sha256(original.encode()).hexdigest()[:8]}"
