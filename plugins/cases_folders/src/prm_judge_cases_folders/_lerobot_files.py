"""Find and read a LeRobot dataset's files."""

import functools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge import PrmJudgeError
from prm_judge.files import read_parquet
from prm_judge_cases_folders._cameras import short_name
from prm_judge_cases_folders._columns import role_of
from prm_judge_cases_folders._rollouts import reading
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES

DATA = ""
"""In place of a camera: the tables of frames."""
Place = tuple[int, ...]
"""An episode's number (v2), or a chunk's and a file's (v3)."""
MOST_FRAMES, _MOST_EPISODES = 10**7, 250_000
"""In one file. LeRobot starts another after 100 MB."""


class Files:
    """Where a template and the disk disagree, and the disk is unambiguous, the disk decides."""

    def __init__(self, root: Path, info: dict[str, Any], cameras: list[str], numbers: int) -> None:
        self._root, self._info = root, info
        self._chunk_size = int(info.get("chunks_size") or 1000)
        self.on_disk: dict[str, dict[Place, list[Path]]] = defaultdict(lambda: defaultdict(list))
        named = {name: camera for camera in cameras for name in (short_name(camera), camera)}
        visited = set()
        for folder, below, names in os.walk(root, followlinks=True):
            parts = Path(folder).relative_to(root).parts
            if (real := os.path.realpath(folder)) in visited or parts[:1] in [
                ("meta",),
                ("scores",),
            ]:
                below.clear()
                continue
            visited.add(real)
            below[:] = [name for name in below if not name.startswith(".")]
            camera = next((named[part] for part in parts if part in named), None)
            chunks = [part for part in parts if part not in named]
            for name in (name for name in names if not name.startswith(".")):
                stem, suffix = os.path.splitext(name.lower())
                owner = DATA if suffix == ".parquet" else suffix in VIDEO_SUFFIXES and camera
                place = tuple(map(int, re.findall(r"\d+", " ".join([*chunks, stem]))))[-numbers:]
                if isinstance(owner, str) and len(place) == numbers:
                    self.on_disk[owner][place].append(Path(folder, name))
        self.find = functools.cache(self._find)

    def _find(self, camera: str, place: Place) -> Path | None:
        chunk = place[0] if len(place) > 1 else place[0] // self._chunk_size
        fields = dict.fromkeys(("episode_index", "file_index"), place[-1])
        fields |= dict.fromkeys(("episode_chunk", "chunk_index"), chunk)
        try:
            template = self._info["video_path" if camera else "data_path"]
            if (stated := self._root / template.format(video_key=camera, **fields)).exists():
                return Path(stated)
        except (LookupError, AttributeError, ValueError, OSError):
            pass
        found = self.on_disk[camera].get(place, [])
        return found[0] if len(found) == 1 else None


@attrs.define
class Frames:
    """What a table of frames says of one episode."""

    rows: range
    values: dict[str, NDArray[Any]]
    """Each column's values in order, with a value that lasts given once."""


def rows_of(file: Path) -> list[dict[str, Any]]:
    table = read_parquet(file, lambda name: not name.startswith("stats/"), most_rows=_MOST_EPISODES)
    return list(table.to_pylist())


def frames_by_episode(file: Path) -> dict[int, Frames]:
    with reading(file):
        content = read_parquet(file, _is_telling, most_rows=MOST_FRAMES)
        cells = {name: _scalars(content[name]) for name in content.column_names}
        owners = cells.pop("episode_index")
        order = np.argsort(owners, kind="stable")
        indices, starts = np.unique(owners[order], return_index=True)
        if len(indices) > _MOST_EPISODES:
            raise PrmJudgeError(f"{file} is over the limit of {_MOST_EPISODES:,} episodes.")
        return {
            int(index): Frames(
                range(rows[0], rows[0] + len(rows)),
                {name: _changes(column[rows]) for name, column in cells.items()},
            )
            for index, rows in zip(indices, np.split(order, starts[1:]), strict=False)
        }


def _is_telling(name: str) -> bool:
    # A label on every frame is a class, such as a subtask's.
    return name in ("episode_index", "task_index") or (name != "label" and bool(role_of(name)))


def _scalars(column: Any) -> NDArray[Any]:
    """A column of shape (1,) is stored as scalars by some writers and as lists by others."""
    if column.type.num_fields:
        from pyarrow import compute

        column = compute.list_element(column, 0)
    return np.asarray(column.to_numpy())


def _changes(values: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])
