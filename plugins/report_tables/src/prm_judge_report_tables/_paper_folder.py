"""The folder for a paper, in which people also keep files of their own, and edit ours."""

import contextlib
import hashlib
from collections.abc import Mapping
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.files import read_json, write_file, write_json
from prm_judge.schema import Notice
from prm_judge.text import listed

FOLDER = "paper"
_WRITTEN = ".written.json"


def update_folder(folder: Path, files: Mapping[str, bytes | None]) -> list[Notice]:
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
    if not (kept := [name for name in fresh if name in found and name not in ours]):
        return []
    message = (
        f"In the folder {FOLDER}, you wrote or changed {listed(kept)}, so the run's latest figures "
        "were not written there. Rename what is yours, then report again."
    )
    return [Notice("paper_file_kept", message)]


def _written(folder: Path) -> list[str]:
    with contextlib.suppress(PrmJudgeError, TypeError):
        return list(read_json(folder / _WRITTEN))
    return []


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
