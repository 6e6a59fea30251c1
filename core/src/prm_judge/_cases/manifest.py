"""The manifest: one case a row, with every problem reported at once."""

import difflib
import functools
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs

from prm_judge._cases import fields, trials
from prm_judge._cases.policies import asking_for_policy, policy_columns, policy_of_sheet
from prm_judge._cases.ranges import RANGE_FIELDS, Ranges, about_shared_videos
from prm_judge._cases.shapes import SHAPE_FIELDS, Shape, Unsure, asking_for_columns
from prm_judge._codes import BLANK, parse_codes
from prm_judge._edited_exports import as_edited
from prm_judge._headers import Columns, folded
from prm_judge._sheets import (
    USUAL_NAMES,
    Row,
    account_of_columns,
    asking_for_outcome,
    header_of,
    its_columns,
    with_marks,
)
from prm_judge._tables import named_rows, plain_rows, read_table
from prm_judge.digests import file_version
from prm_judge.files import to_json
from prm_judge.marks import GRADES, MARK_FIELDS, NO_MARKS, Marks, parse_marks
from prm_judge.plugin import LoadedCases
from prm_judge.schema import UNNAMED, Clip, EvalCase, Notice, view_name
from prm_judge.supplied import Supplied
from prm_judge.text import count, listed

T = TypeVar("T")

_VIEWS = ("video", "wrist_video", "left_wrist_video", "right_wrist_video")
_RECORDINGS = (*_VIEWS, "videos", "progress", "progress_path")
_OUTCOMES = ("label", *GRADES)
_TASKS = ("instruction", "task_prompt", "task")
_FIELDS = {
    *_VIEWS,
    *MARK_FIELDS,
    *("case_id", "id", "task", "task_name", "task_id", "instruction", "task_prompt", "videos"),
    *("goal_image", "label", "benchmark", "model", "policy", "metadata", "progress"),
    *("progress_path", "trial", "reference_videos", "states", "source_scale", "timestamps"),
}
_STORED = {"case_id", "task_name", "benchmark", "model", "videos", "metadata", "progress_path"}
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


@attrs.frozen
class _Table:
    rows: list[Row]
    numbers: list[int]
    columns: Columns
    problems: list[str]

    @classmethod
    def read(cls, source: Path | Iterable[Mapping[Any, Any]], chosen: Iterable[str]) -> "_Table":
        columns = Columns(_FIELDS, _SYNONYMS, chosen, (*USUAL_NAMES, *RANGE_FIELDS, *SHAPE_FIELDS))
        problems: list[str] = []
        if isinstance(source, Path):
            rows = list(read_table(source, columns, problems.append))
        else:
            rows = list(named_rows(plain_rows(source), columns, "row", problems.append))
        lines = [_as_a_line(row) if row.keys() >= _STORED else row for _, row in rows]
        return cls(lines, [number for number, _ in rows], columns, problems)


# `judge_for` leaves each file's rows here for `load_manifest`, with what they were read from.
_read_ahead: dict[Path, tuple[object, _Table]] = {}


def load_manifest(
    path: Path,
    columns: tuple[str, ...] = (),
    codes: Iterable[str] = (),
    supplied: Supplied | None = None,
    beside: Sequence[Path] = (),
) -> LoadedCases:
    """`beside` are the call's sources, unless this one has a NAME."""
    version, table = _read_ahead.pop(path.absolute(), (None, None))
    if table is None or version != (file_version(path), columns):
        table = _Table.read(path, columns)
    return _loaded(table, str(path), path.absolute().parent, codes, supplied, beside)


def load_records(
    records: Iterable[Mapping[Any, Any]],
    columns: Iterable[str],
    codes: Iterable[str],
    supplied: Supplied,
) -> LoadedCases:
    """Paths are relative to the working directory."""
    return _loaded(_Table.read(records, columns), "row", Path.cwd(), codes, supplied)


def judge_for(source: Path | Iterable[Mapping[Any, Any]], columns: tuple[str, ...]) -> str | None:
    """The only judge that suits a table without videos. One with no rows yet goes by its header."""
    version = file_version(source) if isinstance(source, Path) else None
    table = _Table.read(source, columns)
    if isinstance(source, Path):
        _read_ahead[source.absolute()] = (version, columns), table
    header = {name: True for names in table.columns.seen.values() for name in names}
    rows = table.rows or [header]
    if not header or any(_has(row, (*_VIEWS, "videos")) for row in rows):
        return None
    return "recorded" if any(_has(row, _RECORDINGS) for row in rows) else "none"


def supply(case: EvalCase, supplied: Supplied) -> None:
    if instruction := supplied.instruction(case.task_name):
        is_unnamed = case.task_name == UNNAMED and not case.task
        case.task, case.task_name = instruction, instruction if is_unnamed else case.task_name
    case.goal_image = supplied.goal_image(case.task_name) or case.goal_image
    case.reference_videos = supplied.references(case.task_name, case.task) or case.reference_videos


def _loaded(
    table: _Table,
    source: str,
    folder: Path,
    codes: Iterable[str],
    supplied: Supplied | None,
    beside: Sequence[Path] = (),
) -> LoadedCases:
    loaded, whole = LoadedCases([], problems=table.problems), _Whole(table, parse_codes(codes))
    loaded.description, loaded.has_generic_ids = whole.description, whole.has_generic_ids
    is_named = any(_has(row, ("model", "policy")) for row in table.rows)
    refusal, policy = whole.refusal, None
    if beside and table.rows and not (refusal or is_named or "model" in table.columns.declined):
        policy = policy_of_sheet(Path(source), table.rows, beside)
        for row in table.rows:
            row["model"] = policy
    if whole.may_be_policy and not (refusal or policy) and (beside or source == "row"):
        refusal = asking_for_policy(table.rows, whole.may_be_policy)
    if refusal:
        loaded.problems.append(f"{'The table' if source == 'row' else source} {refusal}")
        return loaded
    if unclear := whole.decoded.open:
        column = table.columns.written(whole.taken.get("label", "label"))
        place = f"{source}:{table.numbers[unclear[0]]}"
        loaded.problems.append(f"{place}: {column}: {whole.decoded.question}")
    near_misses: dict[str, list[EvalCase]] = {}
    faults: dict[str, list[str]] = {}
    asked, skipped, used = set(unclear), set(whole.decoded.skipped), whole.used
    for position, (number, row) in enumerate(zip(table.numbers, table.rows, strict=True)):
        if position in skipped and not _has(row, (*_RECORDINGS, *GRADES)):
            continue
        # A row that is asked about is still checked for its other problems.
        row = row | {"label": "failure"} if position in asked else row
        line = _Line(row, folder, f"{source}:{number}", supplied)
        case = line.case(whole.ranges)
        if supplied:
            supply(case, supplied)
        for problem in line.problems:
            faults.setdefault(problem, []).append(line.origin)
        if not line.problems and position not in asked:
            loaded.cases.append(case)
            for key in line.unknown if "outcome_source" not in row else ():
                meant = _near_miss(key) if key not in used else None
                if meant and meant not in table.columns.declined and line.could_take(key, meant):
                    near_misses.setdefault(key, []).append(case)
    for problem, (first, *others) in faults.items():
        more = f" So too in {count(len(others), 'more row')}." if others else ""
        if "is missing" in problem and len(others) + 1 == len(table.rows):
            more += f" {its_columns(table.columns)}"
        loaded.problems.append(f"{first}: {problem}{more}")
    for key, cases in near_misses.items():
        message = (
            f"{cases[0].origin}: {key} is not a manifest field, so it is kept as metadata "
            f"only. Did you mean {_near_miss(key)}? If so, give --columns "
            f"{shlex.quote(f'{_near_miss(key)}={key}')}."
        )
        loaded.warnings.append(Notice("unknown_field", message, tuple(c.key for c in cases)))
    return loaded


class _Whole:
    """What takes all of a table's rows to tell. It fills in what a sheet may leave out."""

    def __init__(self, table: _Table, codes: Mapping[str, str]) -> None:
        self._rows, self._columns = rows, columns = table.rows, table.columns
        self._sessions: list[str] = []
        self._ids = next((k for k in ("case_id", "id") if any(_has(r, (k,)) for r in rows)), None)
        recorded = sum(_has(row, _RECORDINGS) for row in rows)
        is_sheet = 2 * recorded < len(rows)
        is_manifest = bool(self._ids) and recorded == len(rows)
        self._shape = shape = Shape(rows, table.numbers, columns)
        self.taken: dict[str, str] = {}
        self.refusal, self.has_generic_ids = "", False
        if not is_manifest:
            shape.fill_down()
        unsure = [] if recorded else self._name_policies()
        try:
            if rows and not recorded:
                shape.as_rollouts(codes, unsure)
        except Unsure as question:
            self.refusal = str(question)
        self._names = [name for name in header_of(rows).values() if name not in _FIELDS]
        taken, self.decoded = with_marks(
            rows,
            codes,
            has_only_outcomes=is_sheet,
            is_manifest=is_manifest,
            without=columns.declined,
        )
        self.taken = taken | self.taken
        filmed = [row for row in rows if _has(row, ("video", "videos"))]
        self.ranges = Ranges(filmed, columns)
        self.refusal = self.refusal or self.ranges.question
        self.may_be_policy = next((name for name in unsure if name in self._unused), None)
        is_coded = self.decoded.open or self.decoded.skipped
        has_outcomes = is_coded or any(_has(row, _OUTCOMES) for row in rows)
        if rows and not (recorded or has_outcomes or self.refusal):
            self.refusal = asking_for_columns(rows, columns, self._unused) or (
                f"has no outcome and no video. {asking_for_outcome(rows, columns, self._unused)} "
                "Videos take video=COLUMN."
            )
        self._name_tasks("task_name" if recorded else "task")
        if has_outcomes and not recorded:
            named = [_has(row, ("model", "policy")) for row in rows if _has(row, _OUTCOMES)]
            if any(named) and not all(named) and not self.refusal:
                rest = count(named.count(False), "row")
                self.refusal = f"names no policy in {rest}, unlike the others. Fill them in."
        said = [self._number(), self.decoded.said, self.ranges.account, self._shared(filmed)]
        said[:0] = [account_of_columns(self.taken, columns), columns.passed_over, *shape.said]
        if is_sheet and (unused := self._unused):
            said.append(f"Kept only as metadata: {listed(unused, 9)}.")
        self.description = " ".join(filter(None, said))

    @property
    def used(self) -> set[str]:
        return {*self.taken.values(), *self.ranges.names, *self._shape.used}

    @property
    def _unused(self) -> list[str]:
        used = {*self.used, *self._sessions}
        return [name for name in self._names if name not in used]

    def _name_policies(self) -> list[str]:
        """Returns the columns that may hold them, if none surely does."""
        rows, columns = self._rows, self._columns
        is_named = "policies" in columns.given or any(_has(r, ("model", "policy")) for r in rows)
        if is_named or "model" in columns.declined:
            return []
        column, unsure = policy_columns(
            rows, [n for n in header_of(rows).values() if n not in _FIELDS]
        )
        if column:
            self.taken["model"] = column
            for row in rows:
                row["model"] = row.get(column)
        return unsure

    def _name_tasks(self, field: str) -> None:
        """In a table that has no instructions at all."""
        rows, declined = self._rows, self._columns.declined
        is_asked = "task" not in declined and any(_near_miss(n) in _TASKS for n in self._names)
        if not is_asked and not any(_has(row, _TASKS) for row in rows):
            for row in rows:
                row[field] = row.get("task_name") or row.get("task_id") or UNNAMED

    def _number(self) -> str:
        """Give each row its id and its trial."""
        rows = self._rows
        ids = self._ids if self._ids in header_of(rows).values() else None
        if ids is None:
            self.taken |= trials.with_ids(rows, has_trials="trial" not in self._columns.declined)
            self.has_generic_ids = True
        others = self._unused
        if ids:
            # A table that names its rollouts means its trials too, unless the ids start again.
            others = [*filter(trials.is_session, others)]
            if not trials.with_sessions(rows, ids, others):
                return ""
        if "seed" in folded(self._columns.written(self.taken.get("trial", "trial"))):
            return ""  # a seed is the same start in any session
        self._sessions = sessions = trials.with_sessions(rows, "trial", others)
        return trials.account_of_trials(rows, sessions) if sessions or not ids else ""

    def _shared(self, filmed: list[Row]) -> str:
        # A row with a curve of its own is a rollout of its own.
        apart = (*self.ranges.names, "progress", "progress_path")
        rows = [row for row in filmed if not _has(row, apart) and _has(row, ("video",))]
        said, question = about_shared_videos(rows, self._unused)
        if question and "start" not in self._columns.declined:
            self.refusal = self.refusal or f"has no ranges, yet {question}"
        return said


def _has(row: Mapping[str, Any], names: Iterable[str]) -> bool:
    return any(row.get(name) not in (None, "") for name in names)


def manifest_line(case: EvalCase) -> dict[str, Any]:
    """The case as a manifest line that loads to the same case."""
    line = _as_a_line(case.as_dict())
    line["timestamps"] = case.timestamps
    line["progress"] = None if case.progress_path else case.progress
    return {key: value for key, value in line.items() if value is not None}


def _as_a_line(stored: Row) -> Row:
    """A case as a run stores it, in the manifest's own fields."""
    views, clips, marks = parts = [stored.get(key, {}) for key in ("videos", "clips", "marks")]
    if not all(isinstance(part, dict) for part in parts) or not {*views, *clips} <= {*_VIEWS}:
        return stored
    apart = ("videos", "clips", "marks", "frame_interval")
    line: Row = {k: v for k, v in stored.items() if k not in apart and v not in (None, {})}
    return {**line, **views, **clips, **marks}


@functools.lru_cache(maxsize=1024)
def _near_miss(key: str) -> str | None:
    word = key.strip().lower().replace(" ", "_")
    if word.startswith("original_"):  # --columns has put it aside
        return None
    close = difflib.get_close_matches(word, _FIELDS, n=1, cutoff=0.8)
    return _LOOKALIKES.get(word) or next(iter(close), None)


class _Line:
    def __init__(
        self, row: dict[str, Any], folder: Path, origin: str, supplied: Supplied | None
    ) -> None:
        self.folder, self.origin, self.supplied = folder, origin, supplied
        self.is_sheet = row.keys().isdisjoint(_RECORDINGS) and not row.keys().isdisjoint(_OUTCOMES)
        self.problems: list[str] = []
        self.known: dict[str, Any] = {}
        self.unknown: dict[str, Any] = {}
        for name, value in row.items():
            if name not in _FIELDS:
                self.unknown[name] = value
            elif value is not None and not (isinstance(value, str) and not value.strip()):
                self.known[name] = value

    def has(self, field: str) -> bool:
        alike = {"model": ("policy",), "case_id": ("id",), "label": _OUTCOMES}.get(field, ())
        return not self.known.keys().isdisjoint((field, *alike))

    def could_take(self, key: str, field: str) -> bool:
        """Whether the field is open, and the value of `key` could fill it."""
        is_list = str(self.unknown[key]).lstrip().startswith("[")
        return not self.has(field) and (is_list or field not in ("timestamps", "progress"))

    def case(self, ranges: Ranges) -> EvalCase:
        metadata = self.unknown | (self._get(fields.mapping, "metadata") or {})
        task, task_name = self._task(metadata)
        views, remote = self._views()
        progress_path = self._get(self._path, "progress_path")
        label, marks = self._label()
        case = EvalCase(
            case_id=self._required("Give each rollout an id.", "case_id", "id"),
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
            ranges.cut(case, self.unknown | self.known)
        except ValueError as error:
            self.problems.append(str(error))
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
            return parse_marks(as_edited(self.unknown | self.known))
        except ValueError as error:
            self.problems.append(str(error))
            return None, NO_MARKS

    def _task(self, metadata: dict[str, Any]) -> tuple[str, str]:
        name = self._get(fields.text, "task_name", "task_id")
        name = name or str(metadata.get("task_name") or "").strip()
        if name or (self.supplied and self.supplied.instruction(name)):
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
            self._problem(
                "label",
                "is missing. Give the outcome or the stage, which may be none. Or add --codes "
                f"skip={BLANK} to leave such rows out, or --codes failure={BLANK}.",
            )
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
        self.problems.append(f"{field}: {message}")
