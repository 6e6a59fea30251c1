"""The JSON Lines manifest: one case a line, with every problem reported at once."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from prm_judge._cases import fields
from prm_judge.files import read_jsonl, to_json
from prm_judge.plugin import LoadedCases
from prm_judge.schema import Clip, EvalCase, Notice, parse_label, view_name

T = TypeVar("T")

_VIEWS = ("video", "wrist_video", "left_wrist_video", "right_wrist_video")
_FIELDS = {
    *_VIEWS,
    *("case_id", "id", "task", "task_name", "task_id", "instruction", "task_prompt", "videos"),
    *("goal_image", "label", "benchmark", "model", "policy", "metadata", "progress"),
    *("progress_path", "trial", "reference_videos", "states", "source_scale", "timestamps"),
}
_SYNONYMS = {"success": "label", "outcome": "label", "goal": "goal_image", "video_path": "video"}


def load_manifest(path: Path) -> LoadedCases:
    loaded = LoadedCases([])
    folder = path.absolute().parent
    near_misses: dict[str, list[EvalCase]] = {}
    for number, row in read_jsonl(path, fold_keys=False, on_problem=loaded.problems.append):
        line = _Line(row, folder, f"{path}:{number}")
        case = line.case()
        loaded.problems += line.problems
        if not line.problems:
            loaded.cases.append(case)
            for key in line.unknown:
                if (meant := _near_miss(key)) and meant not in line.known:
                    near_misses.setdefault(key, []).append(case)
    for key, cases in near_misses.items():
        message = (
            f"{cases[0].origin}: {key} is not a manifest field, so it is kept as metadata "
            f"only. Did you mean {_near_miss(key)}?"
        )
        loaded.warnings.append(Notice("unknown_field", message, tuple(c.key for c in cases)))
    return loaded


def manifest_line(case: EvalCase) -> dict[str, Any]:
    """The case as a manifest line that loads to the same case."""
    line = case.as_dict()
    line |= line.pop("videos") | line.pop("clips", {})
    line["timestamps"] = case.timestamps
    line["progress"] = None if case.progress_path else case.progress
    return {key: value for key, value in line.items() if value not in (None, {})}


@functools.lru_cache(maxsize=1024)
def _near_miss(key: str) -> str | None:
    word = key.strip().lower()
    close = difflib.get_close_matches(word, _FIELDS, n=1, cutoff=0.8)
    return _SYNONYMS.get(word) or next(iter(close), None)


class _Line:
    def __init__(self, row: dict[str, Any], folder: Path, origin: str) -> None:
        self.folder, self.origin = folder, origin
        self.problems: list[str] = []
        self.known: dict[str, Any] = {}
        self.unknown: dict[str, Any] = {}
        for key, value in row.items():
            name = key.strip().lower()
            if name not in _FIELDS:
                self.unknown[key] = value
            elif name in self.known:
                self._problem(name, "appears twice, in different spellings. Keep one.")
            elif value is not None and not (isinstance(value, str) and not value.strip()):
                self.known[name] = value

    def case(self) -> EvalCase:
        metadata = self.unknown | (self._get(fields.mapping, "metadata") or {})
        task, task_name = self._task(metadata)
        views, remote = self._views()
        progress_path = self._get(self._path, "progress_path")
        case = EvalCase(
            case_id=self._required("Give each case an id.", "case_id", "id"),
            task=task,
            task_name=task_name,
            videos={view: clip.path for view, clip in views.items()},
            clips={view: clip for view, clip in views.items() if clip.fps or not clip.is_whole},
            remote_videos=remote,
            goal_image=self._get(self._path, "goal_image"),
            label=self._get(parse_label, "label"),
            benchmark=self._get(fields.text, "benchmark") or "manifest",
            model=self._get(fields.text, "model", "policy") or "default",
            metadata=metadata,
            progress=self._progress(progress_path),
            progress_path=progress_path,
            trial=self._get(fields.trial, "trial"),
            reference_videos=self._get(self._clips, "reference_videos") or [],
            states=self._get(self._path, "states"),
            source_scale=self._get(fields.scale, "source_scale"),
            timestamps=self._get(fields.listed, "timestamps"),
            origin=self.origin,
        )
        try:
            to_json([[case.as_dict()]])
        except TypeError as error:
            self._problem(
                "line", f"can't be stored ({error}). Use valid Unicode, 64-bit numbers and at "
                "most 250 levels of nesting."
            )  # fmt: skip
        return case

    def _task(self, metadata: dict[str, Any]) -> tuple[str, str]:
        task = self._required("Say what the robot should do.", "instruction", "task_prompt", "task")
        name = self._get(fields.text, "task_name", "task_id")
        name = name or str(metadata.get("task_name") or "").strip()
        has_instruction = "instruction" in self.known or "task_prompt" in self.known
        return task, name or (has_instruction and self._get(fields.text, "task")) or task

    def _views(self) -> tuple[dict[str, Clip], dict[str, str]]:
        for name, value in (self._get(fields.mapping, "videos") or {}).items():
            try:
                if value and self.known.setdefault(view_name(name), value) != value:
                    self._problem("videos", f"gives {view_name(name)} a second time. Keep one.")
            except ValueError as error:
                self._problem("videos", str(error))
        given = [view for view in _VIEWS if view in self.known]
        is_label_alone = "label" in self.known and "video" not in map(_near_miss, self.unknown)
        needs_none = is_label_alone or {"progress", "progress_path"} & set(self.known)
        if "video" not in given and (given or not needs_none):
            self._problem(
                "video", "is missing. Give the main view, a recorded progress curve or a label."
            )
        bimanual = ("left_wrist_video" in given) + ("right_wrist_video" in given)
        if bimanual and "wrist_video" in given:
            self._problem("wrist_video", "can't be combined with left and right wrist views.")
        elif bimanual == 1:
            self._problem(given[-1], "needs the other wrist too. For one arm, use wrist_video.")
        remote = {
            view: self.known[view].strip() for view in given if fields.is_url(self.known[view])
        }
        local = {view: self._get(self._clip, view) for view in given if view not in remote}
        return {view: clip for view, clip in local.items() if clip}, remote

    def _progress(self, file: Path | None) -> list[Any] | None:
        if file is None:
            return self._get(fields.listed, "progress")
        if "progress" in self.known:
            self._problem("progress", "can't be combined with progress_path. Keep one.")
        return self._get(lambda _: fields.recorded_curve(file), "progress_path")

    def _required(self, remedy: str, *names: str) -> str:
        if not any(name in self.known for name in names):
            main = "task" if "task" in names else names[0]
            misspelt = [key for key in self.unknown if _near_miss(key) in names]
            hint = f"Did you mean it by {misspelt[0]}?" if misspelt else remedy
            self._problem(main, f"is missing. {hint}")
        return self._get(fields.text, *names) or ""

    def _get(self, parse: Callable[[Any], T], *names: str) -> T | None:
        """The first of `names` that the line has, parsed."""
        for name in names:
            if name in self.known:
                try:
                    return parse(self.known[name])
                except ValueError as error:
                    self._problem(name, str(error))
                    break
        return None

    def _path(self, value: Any) -> Path:
        return fields.path(value, self.folder)

    def _clip(self, value: Any) -> Clip:
        return fields.clip(value, self.folder)

    def _clips(self, value: Any) -> list[Clip]:
        return fields.clips(value, self.folder)

    def _problem(self, field: str, message: str) -> None:
        self.problems.append(f"{self.origin}: {field}: {message}")
