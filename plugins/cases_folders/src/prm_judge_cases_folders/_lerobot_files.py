"""Find and read a LeRobot dataset's files."""

import functools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from prm_judge_cases_folders._cameras import short_name
from prm_judge_cases_folders._rollouts import reading
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES

DATA = ""
"""In place of a camera: the tables of frames."""
Place = tuple[int, ...]
"""An episode's number (v2), or a chunk's and a file's (v3)."""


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
    values: dict[str, list[Any]]
    """Each column's distinct values, in the order that they appear."""


def table(file: Path, only: tuple[str, ...] = ()) -> Any:
    from pyarrow import parquet

    with parquet.ParquetFile(file) as source:
        names = [name for name in source.schema_arrow.names if not name.startswith("stats/")]
        return source.read([n for n in names if not only or n in only], use_threads=False)


def frames_by_episode(file: Path, columns: tuple[str, ...]) -> dict[int, Frames]:
    with reading(file):
        content = table(file, ("episode_index", *columns))
        # A column of shape (1,) is stored as scalars by some writers and as lists by others.
        cells = {name: np.ravel(content[name].to_pylist()) for name in content.column_names}
        owners = cells.pop("episode_index")
        indices, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
        episodes = {
            int(index): Frames(range(start, start + size), defaultdict(list))
            for index, start, size in zip(indices, starts, sizes, strict=True)
        }
        for name, column in cells.items():
            for index, value in dict.fromkeys(zip(owners.tolist(), column.tolist(), strict=True)):
                if value is not None and value == value:  # NaN is not an outcome
                    episodes[index].values[name].append(value)
    return episodes
