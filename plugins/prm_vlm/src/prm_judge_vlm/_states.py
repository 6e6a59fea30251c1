"""Read a case's simulator states, and line them up with its frames."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.files import read_jsonl
from prm_judge.schema import Clip

Columns = dict[str, Any]
"""For each name, a sequence with one value for each frame."""

_MOST_BYTES, _MOST_NAMES = 256 * 2**20, 256
_COUNTERS = ("frame", "frame_index", "step")
# Clocks would give away the order of shuffled frames. `base` is RobotArena's, and unused there.
_LEFT_OUT = {*_COUNTERS, "t", "time", "timestamp", "timestamps", "base"}


def read_states(path: Path, clip: Clip) -> Columns:
    try:
        columns = _read_npz(path) if path.suffix.lower() == ".npz" else _read_lines(path)
    except OSError as error:
        raise CaseError(f"Can't read the states {path}: {error.strerror}.") from None
    except PrmJudgeError as error:
        raise CaseError(str(error)) from None
    kept = {name: column for name, column in columns.items() if name not in _LEFT_OUT}
    if not kept:
        raise CaseError(f"{path} holds no robot or object state. Correct states, or leave it out.")
    for name in _COUNTERS:
        _check_rising(path, name, columns.get(name))
    return {name: column[_own_rows(path, name, column, clip)] for name, column in kept.items()}


def _read_npz(path: Path) -> Columns:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(e.file_size for e in archive.infolist()), len(archive.namelist()))
        with np.load(path, allow_pickle=False) as arrays:
            names = {name.strip().lower(): name for name in arrays}
            return {key: np.atleast_1d(arrays[name]) for key, name in names.items()}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError):
        raise CaseError(
            f"{path} is damaged, or holds pickled objects. Save plain arrays with numpy.savez."
        ) from None


def _read_lines(path: Path) -> Columns:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise CaseError(f"{path} is not a states file. Give an .npz or a .jsonl.")
    size = path.stat().st_size
    _check_size(path, size)
    rows = [row for _, row in read_jsonl(path)]
    names = dict.fromkeys(name for row in rows for name in row)
    _check_size(path, size, len(names))
    return {name: [row.get(name) for row in rows] for name in names}


def _check_size(path: Path, size: int, names: int = 0) -> None:
    if size > _MOST_BYTES or names > _MOST_NAMES:
        raise CaseError(
            f"{path} is over the limit for states: {_MOST_BYTES // 2**20} MiB and {_MOST_NAMES} "
            "names. Keep only the robot and the objects."
        )


def _check_rising(path: Path, name: str, column: Any) -> None:
    try:
        steps = np.diff(np.asarray([] if column is None else column, np.float64).ravel())
    except (TypeError, ValueError, OverflowError):
        return  # not a counter after all
    if (steps <= 0).any():
        raise CaseError(
            f"{path}: {name} does not rise at row {int(np.argmax(steps <= 0)) + 2}. Write one row "
            "for each frame, in order."
        )


def _own_rows(path: Path, name: str, column: Any, clip: Clip) -> slice:
    """States may cover the episode alone, or all of the video that it is cut from."""
    count = frames.probe(clip).frame_count
    if len(column) == count:
        return slice(None)
    whole = attrs.evolve(clip, start_frame=0, end_frame=None)
    if not clip.is_whole and len(column) == frames.probe(whole).frame_count:
        return slice(clip.start_frame, clip.start_frame + count)
    raise CaseError(
        f"The states don't fit the video: {path} has {len(column):,} rows of {name} for "
        f"{count:,} frames. Give one row for each frame, or use --vlm-states none."
    )
