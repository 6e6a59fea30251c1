"""The files that a write leaves behind if its process is killed."""

import contextlib
import functools
import os
import re
import threading
import time
from pathlib import Path

_MARK = ".prmjudge-"
# The first release's names had no mark, so they are known as ours only inside a run folder.
_NAME = re.compile(rf"({re.escape(_MARK)}|\.)(?P<pid>\d+)-\d{{3,}}\..+")
_ABANDONED_AFTER_S = 24 * 3600


def beside(path: Path) -> Path:
    _remove_abandoned(path.parent)
    return path.with_name(f"{_MARK}{os.getpid()}-{threading.get_native_id():03}.{path.name}")


def remove_all(root: Path) -> None:
    """For a tree that no other machine is writing to."""
    for folder, _, names in os.walk(root):
        for match in filter(None, map(_NAME.fullmatch, names)):
            if not _is_running(int(match["pid"])):
                Path(folder, match.string).unlink(missing_ok=True)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True


@functools.cache
def _remove_abandoned(folder: Path) -> None:
    """By age, since the writer may be alive on another machine."""
    with contextlib.suppress(OSError):
        for file in folder.glob(f"{_MARK}*"):
            if time.time() - file.stat().st_mtime > _ABANDONED_AFTER_S:
                file.unlink()
