"""LeRobot datasets: a file for each episode (v2), or many episodes in one file (v3)."""

import functools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.files import read_json, read_jsonl
from prm_judge.schema import Clip
from prm_judge_cases_folders._cameras import is_picture
from prm_judge_cases_folders._columns import take_columns, take_rewards
from prm_judge_cases_folders._labels import outcome_key
from prm_judge_cases_folders._lerobot_files import DATA, Files, Frames, frames_by_episode, rows_of
from prm_judge_cases_folders._names import read_names
from prm_judge_cases_folders._rollouts import (
    Caveat,
    Found,
    Rollout,
    damage,
    fold_keys,
    noted,
    number_trials,
    reading,
    some,
)
from prm_judge_cases_folders._tree import Tree


@attrs.frozen
class _Episode:
    index: int
    rollout: Rollout
    span: int | None
    """The frames between its timestamps, where it has any."""
    row: dict[str, Any]
    """What meta/ says of it."""
    steps: dict[str, Any]
    """What data/ says of its frames."""


def read(tree: Tree, scores: str | None = None, codes: Collection[str] = ()) -> Found:
    """Several datasets in one folder are one policy each, unless outcomes tell them apart."""
    found = Found("LeRobot datasets")
    problems: list[str] = []
    # The empty last part stands for the episodes' files.
    paths = [[*root.relative_to(tree.root).parts, ""] for root in tree.datasets]
    for root, name in zip(tree.datasets, read_names(paths, codes), strict=True):
        with noted(problems):
            dataset = read_dataset(root, scores, name.outcomes)
            sorting = [a for a, b in zip(name.written, name.bare, strict=True) if a != b]
            for rollout in dataset.rollouts:
                rollout.policy = "/".join(filter(None, name.bare))
                if name.outcomes:  # the episodes are counted anew for each outcome
                    rollout.name, rollout.trial = "/".join([*sorting, rollout.name]), None
            found.rollouts += dataset.rollouts
            found.caveats += dataset.caveats
            if len(tree.datasets) == 1:
                found.layout = dataset.layout
    if problems and not found.rollouts:
        raise PrmJudgeError(problems[0])
    found.caveats += damage(problems)
    return found


def read_dataset(
    root: Path, scores: str | None = None, outcomes: Mapping[str, str] | None = None
) -> Found:
    """`outcomes` are what its folder's name says of every episode."""
    dataset = Dataset(root)
    episodes = sorted(dataset.episodes(), key=lambda episode: episode.index)
    number_trials([episode.rollout for episode in episodes])
    take_columns(steps := {episode.rollout: episode.steps for episode in episodes})
    take_columns({episode.rollout: episode.row for episode in episodes}, "{} in meta/")
    for rollout in steps:
        rollout.outcomes.update(outcomes or {})
    take_rewards(steps)
    rollouts = [rollout for rollout in steps if rollout.cameras or rollout.outcomes]
    if not rollouts:
        lack = "none of its episodes' videos" if dataset.cameras else "no camera"
        cause = f"has {lack}, and no outcome" if episodes else "lists no episode"
        remedy = dataset.problems[0] if dataset.problems else "Download or copy it whole."
        raise PrmJudgeError(f"The LeRobot dataset {root} {cause}. {remedy}")
    found = Found(f"a LeRobot {dataset.version} dataset", rollouts)
    found.caveats += dataset.miscounts({episode.index for episode in episodes})
    found.caveats += damage(dataset.problems)
    if missing := [r.name for r in steps if not r.cameras and not r.outcomes]:
        message = (
            f"only {len(rollouts)} of the {len(episodes)} episodes of {root.name} have a video or "
            f"an outcome, so the results cover only those. Download or copy {some(missing)}."
        )
        found.caveats.append(Caveat("partial_videos", message))
    if uneven := [e.rollout for e in episodes if e.span not in (None, e.rollout.stated_frames)]:
        message = (
            f"the length and the timestamps of {some([r.name for r in uneven])} disagree. The "
            "shorter decides, so that no other episode's frames are judged."
        )
        found.caveats.append(Caveat("length_mismatch", message, uneven))
    unlabelled = [rollout for rollout in rollouts if not rollout.outcomes]
    if unlabelled and (dataset.states_outcomes or len(unlabelled) < len(rollouts)):
        message = f"no outcome is saved for {some([r.name for r in unlabelled])}, so no label."
        found.caveats.append(Caveat("missing_labels", message, unlabelled))
    if scores:
        from prm_judge_cases_folders._lerobot_scores import add_curves

        starts = {e.index: (e.rollout, e.row.get("dataset_from_index")) for e in episodes}
        add_curves(found, root, scores, starts, dataset.fps)
    for rollout in uneven:
        rollout.stated_frames = None  # said once is enough
    return found


class Dataset:
    def __init__(self, root: Path) -> None:
        self._root, file = root, root / "meta" / "info.json"
        self.problems: list[str] = []
        with reading(file):
            self._info = read_json(file)
            self.version = str(self._info["codebase_version"]).strip().lower()
            if not self.version.startswith(("v2.", "v3.")):
                raise PrmJudgeError(
                    f"{root} is a LeRobot {self.version} dataset. Convert it to v2.1 or v3.0."
                )
            self._is_v2 = self.version.startswith("v2.")
            features = self._info["features"]
            self.fps = float(self._info["fps"])
            self.cameras = [key for key, feature in features.items() if _is_camera(feature)]
            self.cameras = [key for key in self.cameras if is_picture(key)] or self.cameras
            self.pictured = {key for key in self.cameras if features[key]["dtype"] == "image"}
            self.states_outcomes = outcome_key(features) is not None
            self._files = Files(root, self._info, self.cameras, 1 if self._is_v2 else 2)
        self._tables: dict[Path, dict[int, Frames]] = {}

    def episodes(self) -> Iterator[_Episode]:
        seen = set()
        for origin, row in self._listed():
            with noted(self.problems), reading(origin):
                if (index := int(row["episode_index"])) in seen:
                    raise PrmJudgeError(f"{origin} lists episode {index} again.")
                seen.add(index)
                yield self._episode(index, row)

    def miscounts(self, listed: set[int]) -> list[Caveat]:
        """The list of episodes against the total and the files, whichever is short."""
        if self._is_v2:
            held = {place[0] for files in self._files.on_disk.values() for place in files}
        else:
            files = [file for found in self._files.on_disk[DATA].values() for file in found]
            held = {index for file in files for index in self._table(file)}
        total, unlisted = self._info.get("total_episodes"), sorted(held - listed)
        if not unlisted and total in (None, len(listed)):
            return []
        others = f"its files also hold episode {some(unlisted)}" if unlisted else ""
        stated = f"info.json says {total}" if total not in (None, len(listed)) else ""
        message = (
            f"meta/ lists {len(listed)} episodes of {self._root.name}, but "
            f"{' and '.join(filter(None, [stated, others]))}. Only those listed are judged."
        )
        return [Caveat("count_mismatch", message)]

    def _listed(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        if self._is_v2:
            file = self._root / "meta" / "episodes.jsonl"
            for number, row in read_jsonl(file, fold_keys=False, on_problem=self.problems.append):
                # The names as written too, since their case parts the words of `isSuccess`.
                yield Path(f"{file}:{number}"), row | fold_keys(row)
        for file in [] if self._is_v2 else sorted(self._root.glob("meta/episodes/*/[!.]*.parquet")):
            with noted(self.problems), reading(file):
                yield from ((file, row) for row in rows_of(file))

    def _episode(self, index: int, row: dict[str, Any]) -> _Episode:
        def file_of(camera: str) -> Path | None:
            prefix = f"videos/{camera}" if camera else "data"
            keys = [f"{prefix}/chunk_index", f"{prefix}/file_index"]
            return self._files.find(
                camera, (index,) if self._is_v2 else tuple(int(row[key]) for key in keys)
            )

        data = file_of(DATA)
        frames = self._table(data).get(index) if data else None
        length = int(row.get("length") or 0) if self._is_v2 else int(row["length"])
        filmed = [key for key in self.cameras if key not in self.pictured]
        # The offsets are sums of floats, so they are rounded to frames.
        spans = {
            key: [round(row[f"videos/{key}/{end}_timestamp"] * self.fps) for end in ("from", "to")]
            for key in ([] if self._is_v2 else filmed)
        }
        span = min((stop - start for start, stop in spans.values()), default=None)
        cameras = {}
        for key in self.cameras:
            if key in self.pictured:
                if data and frames:
                    rows = frames.rows
                    cameras[key] = Clip(data, rows.start, rows.stop, self.fps, key)
            elif video := file_of(key):
                start = spans[key][0] if spans else 0
                end = None if span is None else start + min(length, span)
                cameras[key] = Clip(video, start, end)
        task = self._instruction(row, frames)
        rollout = Rollout(
            name=f"episode_{index:06d}",
            cameras=cameras,
            benchmark="lerobot",
            task=task,
            instruction=task,
            listed_in=None if cameras else self._root,
            stated_frames=length or None,
        )
        return _Episode(index, rollout, span, row, frames.values if frames else {})

    def _instruction(self, row: dict[str, Any], frames: Frames | None) -> str:
        """The frames decide: the episode's own list is in no order, and stale after an edit."""
        tasks = row.get("tasks") or []
        indices = dict.fromkeys(frames.values.get("task_index", ()) if frames else ())
        if indices and all(index in self._task_texts for index in indices):
            tasks = [self._task_texts[index] for index in indices]
        return ", then ".join(
            str(t).strip() for t in ([tasks] if isinstance(tasks, str) else tasks)
        )

    def _table(self, file: Path) -> dict[int, Frames]:
        if file not in self._tables:
            self._tables[file] = {}
            with noted(self.problems):
                self._tables[file] = frames_by_episode(file)
        return self._tables[file]

    @functools.cached_property
    def _task_texts(self) -> dict[int, str]:
        file = self._root / "meta" / ("tasks.jsonl" if self._is_v2 else "tasks.parquet")
        with noted(self.problems), reading(file):
            if file.exists():
                rows = [r for _, r in read_jsonl(file)] if self._is_v2 else rows_of(file)
                return {
                    int(row["task_index"]): str(row.get("task", row.get("__index_level_0__")) or "")
                    for row in rows
                }
        return {}


def _is_camera(feature: dict[str, Any]) -> bool:
    details = feature.get("info") or feature.get("video_info") or {}
    is_depth = details.get("video.is_depth_map") or details.get("is_depth_map")
    return feature["dtype"] in ("video", "image") and not is_depth
