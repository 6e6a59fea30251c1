"""LeRobot datasets: a file for each episode (v2), or many episodes in one file (v3)."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from prm_judge import PrmJudgeError
from prm_judge._kit.supplied import read_json
from prm_judge.files import read_jsonl
from prm_judge.schema import Clip
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, reading
from prm_judge_cases_folders._tree import Tree

_SUCCESS = "next.success"


@attrs.frozen
class _Episode:
    index: int
    tasks: list[str]
    data_file: Path
    cameras: dict[str, Clip]


def read(tree: Tree) -> Found:
    """Several datasets in one folder are one policy each."""
    found = Found("LeRobot datasets")
    for root in tree.datasets:
        dataset = read_dataset(root)
        for rollout in dataset.rollouts:
            rollout.policy = tree.name_of(root)
        found.rollouts += dataset.rollouts
        found.caveats += dataset.caveats
        if len(tree.datasets) == 1:
            found.layout = dataset.layout
    return found


def read_dataset(root: Path) -> Found:
    dataset = _Dataset(root)
    episodes = sorted(dataset.episodes(), key=lambda episode: episode.index)
    found = Found(f"a LeRobot {dataset.version} dataset")
    exists = functools.cache(Path.exists)
    trials: Counter[str] = Counter()
    for episode in episodes:
        task = dataset.instruction(episode)
        trials[task] += 1
        if cameras := {name: clip for name, clip in episode.cameras.items() if exists(clip.path)}:
            rollout = Rollout(
                name=f"episode_{episode.index:06d}",
                cameras=cameras,
                benchmark="lerobot",
                task=task,
                instruction=task,
                trial=trials[task] - 1,
                outcomes=dataset.outcomes(episode),
            )
            found.rollouts.append(rollout)
    if not found.rollouts:
        cause = "lists no episode" if not episodes else "has none of its episodes' videos"
        raise PrmJudgeError(f"The LeRobot dataset {root} {cause}. Download or copy it whole.")
    if len(found.rollouts) < len(episodes):
        message = (
            f"only {len(found.rollouts)} of the {len(episodes)} episodes of {root.name} have "
            "videos, so the results cover only those. Download or copy the rest."
        )
        found.caveats.append(Caveat("partial_videos", message))
    if dataset.has_labels and (unlabelled := [r for r in found.rollouts if not r.outcomes]):
        message = f"data/ holds no {_SUCCESS} for some episodes, so they have no label."
        found.caveats.append(Caveat("missing_labels", message, unlabelled))
    return found


class _Dataset:
    def __init__(self, root: Path) -> None:
        self._root, self._info_file = root, root / "meta" / "info.json"
        with reading(self._info_file):
            self._info = read_json(self._info_file)
            self.version = str(self._info["codebase_version"]).strip().lower()
            if not self.version.startswith(("v2.", "v3.")):
                raise PrmJudgeError(
                    f"{root} is a LeRobot {self.version} dataset. Convert it to v2.1 or v3.0."
                )
            features = self._info["features"]
            self._fps = float(self._info["fps"])
            self._chunk_size = int(self._info.get("chunks_size") or 1000)
            self._cameras = [key for key, feature in features.items() if _is_camera(feature)]
            self.has_labels = _SUCCESS in features
        if not self._cameras:
            raise PrmJudgeError(
                f"The LeRobot dataset {root} has no camera stored as video. If its pictures are "
                "inside the parquet files, convert them with `lerobot-edit-dataset "
                "--operation.type convert_image_to_video`."
            )
        self._values = functools.cache(_values_by_episode)

    def episodes(self) -> Iterator[_Episode]:
        if self.version.startswith("v2."):
            file = self._root / "meta" / "episodes.jsonl"
            for number, row in read_jsonl(file):
                with reading(Path(f"{file}:{number}")):
                    yield self._episode_with_own_files(row)
            return
        for file in sorted(self._root.glob("meta/episodes/*/[!.]*.parquet")):
            with reading(file):
                yield from map(self._episode_in_shared_files, _table(file).to_pylist())

    def outcomes(self, episode: _Episode) -> dict[str, bool]:
        values = self._frame_values(episode, _SUCCESS) if self.has_labels else []
        return {_SUCCESS: any(values)} if values else {}

    def instruction(self, episode: _Episode) -> str:
        tasks = episode.tasks
        # The episode's own list is in no order; its frames have the order.
        if len(tasks) != 1 and (indices := self._frame_values(episode, "task_index")):
            with reading(self._root / "meta"):
                tasks = [self._task_texts[index] for index in indices]
        return ", then ".join(task.strip() for task in tasks)

    def _frame_values(self, episode: _Episode, column: str) -> list[Any]:
        return self._values(episode.data_file, column).get(episode.index, [])

    @functools.cached_property
    def _task_texts(self) -> dict[int, str]:
        if self.version.startswith("v2."):
            rows = [row for _, row in read_jsonl(self._root / "meta" / "tasks.jsonl")]
        else:
            rows = _table(self._root / "meta" / "tasks.parquet").to_pylist()
        return {int(r["task_index"]): str(r.get("task") or r["__index_level_0__"]) for r in rows}

    def _episode_with_own_files(self, row: dict[str, Any]) -> _Episode:
        index = int(row["episode_index"])
        place = {"episode_index": index, "episode_chunk": index // self._chunk_size}
        cameras = {k: Clip(self._fill("video_path", video_key=k, **place)) for k in self._cameras}
        return _Episode(index, _tasks(row), self._fill("data_path", **place), cameras)

    def _episode_in_shared_files(self, row: dict[str, Any]) -> _Episode:
        def place(prefix: str) -> dict[str, int]:
            return {key: int(row[f"{prefix}/{key}"]) for key in ("chunk_index", "file_index")}

        cameras = {}
        for key in self._cameras:
            # The offsets are sums of floats: `to_timestamp` could let in the next episode.
            start = round(row[f"videos/{key}/from_timestamp"] * self._fps)
            file = self._fill("video_path", video_key=key, **place(f"videos/{key}"))
            cameras[key] = Clip(file, start, start + int(row["length"]))
        data_file = self._fill("data_path", **place("data"))
        return _Episode(int(row["episode_index"]), _tasks(row), data_file, cameras)

    def _fill(self, template: str, **fields: object) -> Path:
        with reading(self._info_file):
            return self._root / str(self._info[template].format(**fields))


def _is_camera(feature: dict[str, Any]) -> bool:
    details = feature.get("info") or feature.get("video_info") or {}
    is_depth = details.get("video.is_depth_map") or details.get("is_depth_map")
    return feature["dtype"] == "video" and not is_depth


def _tasks(row: dict[str, Any]) -> list[str]:
    tasks = row.get("tasks") or []
    return [tasks] if isinstance(tasks, str) else [str(task) for task in tasks]


def _table(file: Path, only: tuple[str, ...] = ()) -> Any:
    from pyarrow import parquet

    with parquet.ParquetFile(file) as source:
        names = [name for name in source.schema_arrow.names if not name.startswith("stats/")]
        return source.read([name for name in names if not only or name in only])


def _values_by_episode(file: Path, column: str) -> dict[int, list[Any]]:
    """Each episode's distinct values of a frame column, in the order that they appear."""
    if not file.exists():
        return {}
    values: dict[int, list[Any]] = defaultdict(list)
    with reading(file):
        table = _table(file, ("episode_index", column))
        # A column of shape (1,) is stored as scalars by some writers and as lists by others.
        columns = [np.ravel(table[name].to_pylist()).tolist() for name in ("episode_index", column)]
        for episode, value in dict.fromkeys(zip(*columns, strict=True)):
            if value is not None and value == value:  # NaN is not an outcome
                values[episode].append(value)
    return values
