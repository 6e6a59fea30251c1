"""The folder for a paper, in which people also keep files of their own, and edit ours."""

import contextlib
import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.files import read_json, write_file, write_json

log = logging.getLogger("prm_judge")
FOLDER = "paper"
_WRITTEN = ".written.json"


def update_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Write the files, and remove those that are None. Only a file that is as an earlier report
    left it is replaced or removed."""
    written, fresh = _written(folder), {n: _digest(own) for n, own in files.items() if own}
    found = {
        name: _digest(path.read_bytes()) for name in files if (path := folder / name).is_file()
    }
    ours = {n: own for n, own in found.items() if own == fresh.get(n) or own in written}
    # Noted first, so that after a crash both the old and the new files are known.
    write_json(folder / _WRITTEN, sorted({*ours.values(), *fresh.values()}))
    for name, content in files.items():
        if content is None:
            if name in ours:
                (folder / name).unlink(missing_ok=True)
        elif name not in found or ours.get(name, fresh[name]) != fresh[name]:
            write_file(folder / name, content)
    write_json(folder / _WRITTEN, sorted(fresh.values()))
    for name in (name for name in fresh if name in found and name not in ours):
        log.warning(
            "%s is not as prm-judge wrote it, so it was kept. Move it to renew it.", folder / name
        )


def _written(folder: Path) -> list[str]:
    with contextlib.suppress(PrmJudgeError, TypeError):
        return list(read_json(folder / _WRITTEN))
    return []


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
