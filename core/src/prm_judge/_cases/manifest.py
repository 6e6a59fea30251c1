"""The manifest: one case a row, with every problem reported at once."""

import difflib
import functools
import shlex
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from prm_judge._cases import fields
from prm_judge._sheets import with_ids, with_marks
from prm_judge._tables import Columns, Rows, named_rows, plain_rows, read_table
from prm_judge.files import to_json
from prm_judge.marks import MARK_FIELDS, NO_MARKS, Marks, parse_marks
from prm_judge.plugin import LoadedCases
from prm_judge.schema import Clip, EvalCase, Notice, view_name
from prm_judge.supplied import Supplied
from prm_judge.text import listed

T = TypeVar("T")

_VIEWS = ("video", "wrist_video", "left_wrist_video", "right_wrist_video")
_RECORDINGS = (*_VIEWS, "videos", "progress", "progress_path")
_GRADES = ("label", "stage", "stage_times", "credit")
_TASKS = ("instruction", "task_prompt", "task")
_FIELDS = {
    *_VIEWS,
    *MARK_FIELDS,
    *("case_id", "id", "task", "task_name", "task_id", "instruction", "task_prompt", "videos"),
    *("goal_image", "label", "benchmark", "model", "policy", "metadata", "progress"),
    *("progress_path", "trial", "reference_videos", "states", "source_scale", "timestamps"),
}
_SYNONYMS = {
    **dict.fromkeys(("model_name", "policy_name"), "model"),
    **dict.fromkeys(("video_path", "video_file"), "video"),
    "is_success": "label",
    "language_instruction": "instruction",
}
# These may as well hold a score or a remark, so they are only asked about.
_LOOKALIKES = {
    **dict.fromkeys(("success", "succeeded", "outcome", "result"), "label"),
    **dict.fromkeys(("checkpoint", "agent", "method"), "model"),
    **dict.fromkeys(("episode", "episode_id", "rollout"), "case_id"),
    "goal": "goal_image",
}


def load_manifest(
    path: Path, columns: Iterable[str] = (), supplied: Supplied | None = None
) -> LoadedCases:
    loaded = LoadedCases([])
    rows = read_table(path, Columns(_FIELDS, _SYNONYMS, columns), loaded.problems.append)
    return _filled(loaded, rows, str(path), path.absolute().parent, supplied)


def load_records(
    records: Iterable[Mapping[Any, Any]], columns: Iterable[str], supplied: Supplied
) -> LoadedCases:
    """Paths are relative to the working directory."""
    loaded, names = LoadedCases([]), Columns(_FIELDS, _SYNONYMS, columns)
    rows = named_rows(plain_rows(records), names, "row", loaded.problems.append)
    return _filled(loaded, rows, "row", Path.cwd(), supplied)


def judge_for(source: Path | Iterable[Mapping[Any, Any]], columns: Iterable[str]) -> str | None:
    """The only judge that suits a table without videos."""
    names, problems = Columns(_FIELDS, _SYNONYMS, columns), list[str]()
    if isinstance(source, Path):
        rows = read_table(source, names, problems.append)
    else:
        rows = named_rows(plain_rows(source), names, "row", problems.append)
    judge = None
    for _, row in rows:
        if _has(row, (*_VIEWS, "videos")):
            return None
        judge = "recorded" if _has(row, _RECORDINGS) else judge or "none"
    return judge


def supply(case: EvalCase, supplied: Supplied) -> None:
    case.task = supplied.instruction(case.task_name) or case.task
    case.task_name = case.task_name or case.task
    case.goal_image = supplied.goal_image(case.task_name) or case.goal_image
    case.reference_videos = supplied.references(case.task_name, case.task) or case.reference_videos


def _filled(
    loaded: LoadedCases, rows: Rows, source: str, folder: Path, supplied: Supplied | None
) -> LoadedCases:
    near_misses: dict[str, list[EvalCase]] = {}
    numbered = list(rows)
    _read_as_a_whole([row for _, row in numbered], loaded)
    for number, row in numbered:
        line = _Line(row, folder, f"{source}:{number}", supplied)
        case = line.case()
        if supplied:
            supply(case, supplied)
        loaded.problems += line.problems
        if not line.problems:
            loaded.cases.append(case)
            for key in line.unknown:
                if (meant := _near_miss(key)) and not line.has(meant):
                    near_misses.setdefault(key, []).append(case)
    for key, cases in near_misses.items():
        message = (
            f"{cases[0].origin}: {key} is not a manifest field, so it is kept as metadata "
            f"only. Did you mean {_near_miss(key)}? If so, give --columns "
            f"{shlex.quote(f'{_near_miss(key)}={key}')}."
        )
        loaded.warnings.append(Notice("unknown_field", message, tuple(c.key for c in cases)))
    return loaded


def _read_as_a_whole(rows: list[dict[str, Any]], loaded: LoadedCases) -> None:
    """A table of outcomes may leave out what only a judge needs."""
    recorded = sum(_has(row, _RECORDINGS) for row in rows)
    taken = with_marks(rows, has_only_outcomes=(is_sheet := 2 * recorded < len(rows)))
    if not any(_has(row, _GRADES) for row in rows):
        return
    if not any(_has(row, ("case_id", "id")) for row in rows):
        taken |= with_ids(rows)
        loaded.has_generic_ids = True
    others = [key for key in dict.fromkeys(chain.from_iterable(rows)) if key not in _FIELDS]
    is_about_tasks = recorded or any(_has(row, _TASKS) for row in rows)
    if not is_about_tasks and not any(_near_miss(key) in _TASKS for key in others):
        for row in rows:
            row["task"] = row.get("task_name") or row.get("task_id") or "default"
    said = []
    if taken:
        said.append(f"Read {listed([f'{column} as {f}' for f, column in taken.items()], 9)}.")
    if is_sheet and (unused := [key for key in others if key not in taken.values()]):
        said.append(f"No part of any outcome, unless --columns says so: {listed(unused, 9)}.")
    loaded.description = " ".join(said)


def _has(row: Mapping[str, Any], names: Iterable[str]) -> bool:
    return any(row.get(name) not in (None, "") for name in names)


def manifest_line(case: EvalCase) -> dict[str, Any]:
    """The case as a manifest line that loads to the same case."""
    line = case.as_dict()
    line |= line.pop("videos") | line.pop("clips", {}) | line.pop("marks", {})
    line.pop("frame_interval", None)
    line["timestamps"] = case.timestamps
    line["progress"] = None if case.progress_path else case.progress
    return {key: value for key, value in line.items() if value not in (None, {})}


@functools.lru_cache(maxsize=1024)
def _near_miss(key: str) -> str | None:
    word = key.strip().lower().replace(" ", "_")
    close = difflib.get_close_matches(word, _FIELDS, n=1, cutoff=0.8)
    return _LOOKALIKES.get(word) or next(iter(close), None)


class _Line:
    def __init__(
        self, row: dict[str, Any], folder: Path, origin: str, supplied: Supplied | None
    ) -> None:
        self.folder, self.origin, self.supplied = folder, origin, supplied
        self.is_sheet = row.keys().isdisjoint(_RECORDINGS) and not row.keys().isdisjoint(_GRADES)
        self.problems: list[str] = []
        self.known: dict[str, Any] = {}
        self.unknown: dict[str, Any] = {}
        for name, value in row.items():
            if name not in _FIELDS:
                self.unknown[name] = value
            elif value is not None and not (isinstance(value, str) and not value.strip()):
                self.known[name] = value

    def has(self, field: str) -> bool:
        alike = {"model": ("policy",), "case_id": ("id",), "label": _GRADES}.get(field, ())
        return not self.known.keys().isdisjoint((field, *alike))

    def case(self) -> EvalCase:
        metadata = self.unknown | (self._get(fields.mapping, "metadata") or {})
        task, task_name = self._task(metadata)
        views, remote = self._views()
        progress_path = self._get(self._path, "progress_path")
        label, marks = self._label()
        case = EvalCase(
            case_id=self._required("Give each case an id.", "case_id", "id"),
            task=task,
            task_name=task_name,
            videos={view: clip.path for view, clip in views.items()},
            clips={view: clip for view, clip in views.items() if clip.fps or not clip.is_whole},
            remote_videos=remote,
            goal_image=self._get(self._path, "goal_image"),
            label=label,
            marks=marks,
            benchmark=self._get(fields.name, "benchmark") or "manifest",
            model=self._get(fields.name, "model", "policy") or "default",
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

    def _label(self) -> tuple[str | None, Marks]:
        try:
            return parse_marks(self.known | {"outcome_source": self.unknown.get("outcome_source")})
        except ValueError as error:
            self.problems.append(f"{self.origin}: {error}")
            return None, NO_MARKS

    def _task(self, metadata: dict[str, Any]) -> tuple[str, str]:
        name = self._get(fields.text, "task_name", "task_id")
        name = name or str(metadata.get("task_name") or "").strip()
        if self.supplied and self.supplied.instruction(name):
            task = self._get(fields.text, *_TASKS) or ""
        else:
            task = self._required("Say what the robot should do, or give --instruction.", *_TASKS)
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
        is_label_alone = self.has("label") and "video" not in map(_near_miss, self.unknown)
        needs_none = is_label_alone or {"progress", "progress_path"} & set(self.known)
        if not given and not self.has("label") and self.is_sheet:
            self._problem("label", "is missing. Give the outcome or the stage, which may be none.")
        elif "video" not in given and (given or not needs_none):
            remedy = "Give the main view, a recorded progress curve or a label."
            if not given and not self.has("label") and self.unknown:
                remedy += (
                    " If a column has the outcome, give --columns label=COLUMN or stage=COLUMN."
                )
            self._problem("video", f"is missing. {remedy}")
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
            hint = remedy
            if misspelt:
                flag = f"--columns {shlex.quote(f'{main}={misspelt[0]}')}"
                hint = f"Did you mean it by {misspelt[0]}? If so, give {flag}."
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
