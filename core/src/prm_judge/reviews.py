"""Labels and votes: their records, and the one reader and writer of their files."""

import contextlib
import functools
import itertools
import operator
import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import attrs

from prm_judge._base import codec
from prm_judge._base.errors import PrmJudgeError, refuse_problems
from prm_judge._codes import parse_codes
from prm_judge._edited_exports import as_edited
from prm_judge._headers import Columns, folded
from prm_judge._sheets import (
    TRIAL_NAMES,
    USUAL_NAMES,
    account_of_columns,
    asking_for_outcome,
    header_of,
    its_columns,
    trial_text,
    with_marks,
)
from prm_judge._tables import read_table, tables_named
from prm_judge.files import append_jsonl
from prm_judge.frames._clips import footage_digest, probe
from prm_judge.grouping import grouped
from prm_judge.marks import GRADES, MARK_FIELDS, NO_MARKS, MarkError, Marks, parse_marks
from prm_judge.rubrics import NO_RUBRICS, NO_STAGE, M, Rubric, Rubrics, read_rubrics
from prm_judge.schema import EvalCase
from prm_judge.text import distinct_reasons, listed

OnProblem = Callable[[str], None]

LABELS, VOTES, IMPORTED = "labels.jsonl", "preferences.jsonl", "imported_labels.jsonl"
_IDENTITY = ("benchmark", "model", "task_name", "case_id")
_WINNERS = {"model_a": "a", "model_b": "b", "draw": "tie", "tie (bothbad)": "tie"}
_LABEL_FIELDS = (
    *_IDENTITY,
    *("task", "label", "drawn", "waiting", "reviewer", "video_digest", "replaced_video"),
    *("settles", "replaces", "success", "file", "trial", "group_reason", *MARK_FIELDS),
    *("formerly", "only_own"),
)
_LABEL_SYNONYMS = {
    "id": "case_id",
    **dict.fromkeys(("policy", "model_name", "policy_name"), "model"),
    **dict.fromkeys(("is_success", "outcome"), "success"),
}
_UNSAID: tuple[object, ...] = (None, "", {})
_JUDGES_SCORES = ("score", "progressscore")
_NO_OUTCOMES = ("unfair", "withdrawn")
_NEEDS_A_RUBRIC = (
    "stage: only a rubric says what a stage is worth. Name the stages with --stages, from the "
    "first to the one that is success, with commas between them."
)
_VOTE_SYNONYMS = {"policy_a": "model_a", "policy_b": "model_b", "preference": "winner"}


@attrs.frozen
class Label(Marks):
    outcome: Literal["success", "failure", "unfair", "withdrawn"]
    """An `unfair` trial is left out. `withdrawn` takes back the case's latest corrections."""
    drawn: Literal["random", "chosen"] | None = None
    """How its case came to be labelled, if that is known."""
    waiting: bool = False
    """Drawn at random, but past a case that is still open, so not yet in the sample."""
    reviewer: str = ""
    video_digest: str = ""
    """Of the video that the reviewer saw. Without one, the label goes by the case's name."""
    source: str = LABELS
    settles: bool = False
    """A correction: given in sight of the earlier labels, and so no independent opinion."""
    file: str = ""
    """The file of `--labels` that it came from."""
    replaces: bool = False
    """It keeps none of the earlier labels' marks, not even those that it leaves out."""
    formerly: str = ""
    """The name under which the same reviewer may have labelled the case before."""
    only_own: bool = False
    """A withdrawal that stops at a correction of another named reviewer."""

    @property
    def success(self) -> bool | None:
        """A success with an intervention is none of the policy's."""
        return {"success": not self.interventions, "failure": False}.get(self.outcome)


@attrs.define
class Labels:
    """What a file says, by case key."""

    latest: dict[str, Label] = attrs.Factory(dict)
    """A case's last label. Once drawn at random, a case stays so."""
    outdated: dict[str, Label] = attrs.Factory(dict)
    """Labels of a video that has since been replaced."""
    history: dict[str, list[Label]] = attrs.Factory(dict)
    unmatched: list[tuple[dict[str, str], Label]] = attrs.Factory(list)
    """Labels of cases that the run lacks, each with the fields that name its case."""
    wrong_marks: list[str] = attrs.Factory(list)
    """The problems that stop a call: of lines whose stage, credit, time or trial can't be right."""
    description: str = ""
    """How the file's own columns and words were read."""
    group_reasons: dict[str, str] = attrs.Factory(dict)
    """Reasons given to whole groups of failures. Nobody need have watched each, so they are no
    labels, and say nothing of an outcome."""

    def add(self, key: str, label: Label) -> None:
        if label.outcome == "failure" and (label.reason or label.replaces):
            self.group_reasons.pop(key, None)
        own = [_renamed(one, label) for one in self.history.pop(key, [])]
        if label.outcome != "withdrawn":
            own.append(label)
            self.latest[key] = _following(self.latest[key], label) if own[1:] else label
        else:
            while own and takes_back(label, own[-1]):
                own.pop()
            self.latest.pop(key, None)
            if own:
                self.latest[key] = functools.reduce(_following, own)
        if own:
            self.history[key] = own
            self.latest[key] = _with_reason(self.latest[key], self.group_reasons.get(key))

    def add_group_reason(self, key: str, reason: str) -> None:
        """An empty one takes the last back, and the label's own reason counts again."""
        self.group_reasons.pop(key, None)
        if reason:
            self.group_reasons[key] = reason
        if own := self.history.get(key):
            self.latest[key] = _with_reason(functools.reduce(_following, own), reason)


@attrs.frozen
class _GroupReason:
    reason: str
    video_digest: str


class Vote(NamedTuple):
    """A tuple, because a file may hold a million. What a line leaves out is empty."""

    model_a: str
    model_b: str
    winner: Literal["a", "b", "tie"]
    id: str = ""
    case_a: str = ""
    case_b: str = ""
    key_a: str = ""
    key_b: str = ""
    benchmark: str = ""
    task: str = ""
    trial: int | str | None = None
    reason: str = ""
    reviewer: str = ""
    video_digest_a: str = ""
    video_digest_b: str = ""


def read_labels(
    path: Path,
    cases: Iterable[EvalCase],
    video_digests: Mapping[str, str | None] | None = None,
    on_problem: OnProblem | None = None,
    columns: Iterable[str] = (),
    *,
    without: Container[str] = (),
    is_partial: bool = False,
    rubrics: Rubrics = NO_RUBRICS,
    codes: Iterable[str] = (),
) -> Labels:
    """`video_digests` are those of the judged videos, by case key. `columns` maps a table's own
    names, as `FIELD=COLUMN`, and `codes` its outcomes, as `success=S`. Lines whose `file` is in
    `without` are passed over. If `cases` `is_partial`, a line of another case is no problem.

    A bad line raises `PrmJudgeError`, or goes to `on_problem` and is skipped.
    """
    case_of, found = _CaseFinder(cases), Labels()
    given: dict[str, list[Label | _GroupReason]] = defaultdict(list)

    def take(line: dict[str, Any]) -> None:
        if "label" not in line and "success" in line:
            if "judge_success" in line or "outcome_source" in line:
                raise PrmJudgeError(
                    f"{path} was exported from a run, so its success is partly the judge's. Name "
                    "the column of your own labels with --columns label=COLUMN."
                )
            line["label"] = line["success"]
        says = any(line.get(field) is not None for field in ("label", *GRADES))
        is_blank = not says and not line.keys().isdisjoint(("label", *GRADES))
        if (is_blank and path.name != LABELS) or _text(line.get("file")) in without:
            return  # a sheet lists the rollouts that are yet to be labelled too
        try:
            case = case_of(line)
        except _NoSuchCase as error:
            with contextlib.suppress(ValueError):
                rubric = rubrics.of_task(error.names.get("task_name", ""))
                found.unmatched.append((error.names, _label(line, path.name, rubric)))
            if is_partial:
                return
            raise
        if replaced := _text(line.get("replaced_video")):
            given[case.key] = [
                attrs.evolve(one, video_digest=one.video_digest or replaced)
                for one in given[case.key]
            ]
        elif not says and line.get("group_reason") is not None:
            seen = _text(line.get("video_digest"))
            given[case.key].append(_GroupReason(_text(line["group_reason"]), seen))
        else:
            given[case.key].append(_label(line, path.name, rubrics.of(case)))

    names = Columns(_LABEL_FIELDS, _LABEL_SYNONYMS, columns, USUAL_NAMES)
    rows = list(read_table(path, names, on_problem))
    if path.name != IMPORTED:
        rows = _as_a_sheet(path, rows, names, codes, case_of.cases, found, on_problem)
    for number, line in rows:
        try:
            take(line)
        except ValueError as error:
            if isinstance(error, MarkError):
                found.wrong_marks.append(f"{path}:{number}: {error}")
                # Where this is only reported, the line's plain outcome still counts.
                with contextlib.suppress(ValueError):
                    take({field: line[field] for field in line.keys() - MARK_FIELDS})
            _report(f"{path}:{number}: {error}", on_problem)
    lost = [named for named, _ in found.unmatched if "trial" in named]
    models = {named.get("model") for named in lost}
    lost = [] if is_partial else lost
    if any(case.key not in given and {None, case.model} & models for case in case_of.cases if lost):
        # A sheet that counts from 1, beside rollouts from 0, would label each one's neighbour.
        found.wrong_marks.append(
            f"{path} has the trial {lost[0]['trial']}, which the run lacks, and leaves out others, "
            "so the two may count differently. Name the rollouts by case_id. "
            f"{_some_ids(case_of.cases)}"
        )
    for key, labels in given.items():
        judged = (video_digests or {}).get(key)
        for label in labels:
            is_current = is_same_video(label.video_digest, judged)
            if isinstance(label, _GroupReason):
                if is_current:
                    found.add_group_reason(key, label.reason)
            elif not is_current:
                found.outdated[key] = label
            else:
                found.add(key, label)
        if key in found.latest:
            found.outdated.pop(key, None)
    return found


def _as_a_sheet(
    path: Path,
    rows: list[tuple[int, dict[str, Any]]],
    columns: Columns,
    codes: Iterable[str],
    cases: Sequence[EvalCase],
    found: Labels,
    on_problem: OnProblem | None,
) -> list[tuple[int, dict[str, Any]]]:
    """The rows that can be read, with a lab's columns and codes in plain words."""
    lines = [line for _, line in rows]
    has_labels = "label" in header_of(lines)  # before the codes write any
    taken, decoded = with_marks(
        lines,
        parse_codes(codes),
        has_only_outcomes=True,
        without=columns.declined,
        kept=_NO_OUTCOMES,
    )
    header = header_of(lines)
    if header.keys().isdisjoint(("caseid", "trial")):
        column = next((header[name] for name in map(folded, TRIAL_NAMES) if name in header), None)
        for line in lines if column else ():
            line["trial"] = line.get(column or "")
        taken |= {"trial": column} if column else {}
    said = (account_of_columns(taken, columns), columns.passed_over, decoded.said)
    found.description = " ".join(filter(None, said))
    header, problem = header_of(lines), ""
    others = [name for name in header.values() if name not in _LABEL_FIELDS]
    if lines and path.name != LABELS:
        if header.keys().isdisjoint(map(folded, ("label", "success", "group_reason", *GRADES))):
            problem = f"{path} has no outcomes. {asking_for_outcome(lines, columns, others)}"
        elif not (has_labels or "label" in taken) and folded(taken.get("credit")) in _JUDGES_SCORES:
            score = columns.written(taken["credit"])
            problem = (
                f"{path} has no outcomes but {score}, which may be a judge's. If people or a "
                f"simulator gave it, add --columns {shlex.quote(f'credit={score}')}."
            )
        elif header.keys().isdisjoint(("caseid", "trial")):
            ids = {case.case_id for case in cases}
            fitting = (n for n in header.values() if any(_text(x.get(n)) in ids for x in lines))
            word = f"case_id={columns.written(next(fitting, 'COLUMN'))}"
            problem = (
                f"{path} has no case_id or trial to say which rollout a row is. "
                f"{its_columns(columns)} Add --columns {shlex.quote(word)}. {_some_ids(cases)}"
            )
    if problem:
        raise PrmJudgeError(problem)
    if decoded.open:
        column = columns.written(taken.get("label", "label"))
        found.wrong_marks.append(f"{path}:{rows[decoded.open[0]][0]}: {column}: {decoded.question}")
        _report(found.wrong_marks[-1], on_problem)
    left_out = {*decoded.open, *decoded.skipped}
    return [row for place, row in enumerate(rows) if place not in left_out]


def resolve_label(
    case: EvalCase, files: Iterable[Labels], *, random: bool = False, rubrics: Rubrics = NO_RUBRICS
) -> Label | None:
    """The label that counts: the case's own, overruled by each of `files` in turn.

    With `random`, a label that doesn't say how it was drawn counts as drawn at random.
    """
    unstated: Any = "random" if random else "chosen"
    files = list(files)
    labels = [file.latest[case.key] for file in files if case.key in file.latest]
    try:
        word, marks = _settled(rubrics.of(case), case.label, case.marks)
    except MarkError as error:
        raise PrmJudgeError(f"{case.origin or case.key}: {error}") from None
    if word is not None:
        source = str(case.metadata.get("label_source", "manifest"))
        drawn: Any = "random" if case.metadata.get("label_drawn") == "random" else unstated
        labels.insert(0, Label(cast(Any, word), drawn, source=source, **_fields_of(marks)))
    elif labels and marks != NO_MARKS and not labels[0].replaces:
        labels[0] = _completed(labels[0], attrs.evolve(marks, stage=None, stage_times=None))
    if not labels:
        return None
    stated = (label if label.drawn else attrs.evolve(label, drawn=unstated) for label in labels)
    last = _with_reason(functools.reduce(_following, stated), group_reason(case.key, files))
    # Only a correction in the run's own file can be withdrawn.
    return attrs.evolve(last, settles=False) if last.settles and last.source != LABELS else last


def takes_back(withdrawal: Label, label: Label) -> bool:
    """Whether it does, if `label` is the case's latest."""
    is_own = _renamed(label, withdrawal).reviewer in ("", withdrawal.reviewer)
    return label.settles and (is_own or not withdrawal.only_own)


def group_reason(key: str, files: Iterable[Labels]) -> str | None:
    """The reason that a case was given with its group. It counts only while the case is a failure,
    by its label or by the judge."""
    reasons = [file.group_reasons[key] for file in files if key in file.group_reasons]
    return reasons[-1] if reasons else None


def read_given_labels(
    path: Path,
    cases: Iterable[EvalCase],
    video_digests: Mapping[str, str | None] | None = None,
    columns: Iterable[str] = (),
    rubrics: Rubrics = NO_RUBRICS,
    *,
    is_partial: bool = False,
    codes: Iterable[str] = (),
) -> tuple[Labels, list[str]]:
    """The file of `--labels`, and its bad lines. One with no usable label is a mistaken call."""
    problems: list[str] = []
    cases = list(cases)
    labels = read_labels(
        path,
        cases,
        video_digests,
        problems.append,
        columns,
        rubrics=rubrics,
        is_partial=is_partial,
        codes=codes,
    )
    refuse_problems(labels.wrong_marks, "labels")
    if not labels.latest and not labels.group_reasons:
        cause = problems[0] if problems else "Give each row a case_id and a label."
        cause += f" {_some_ids(cases)}" if labels.unmatched else ""
        raise PrmJudgeError(f"--labels {path} has no label for these rollouts. {cause}")
    return labels, problems


def check_rubrics(
    run_root: Path | None, cases: Sequence[EvalCase], rubrics: Rubrics, codes: Iterable[str] = ()
) -> None:
    """Raises `PrmJudgeError` unless the cases' own labels, and those of the run, fit them."""
    problems = []
    # Their order can't be told from the rows, and a guess would decide what succeeds.
    stages = distinct_reasons(
        stage for case in cases for stage in (case.marks.stage, *(case.marks.stage_times or ()))
    )
    own = listed(sorted(stage for stage in stages if stage.casefold() != NO_STAGE), 12)
    for case in (case for case in cases if case.marks.stage or case.marks.stage_times):
        try:
            word = rubrics.of(case).settled(case.label, case.marks)[0]
            if word is None and not (case.videos or case.progress):
                raise MarkError(_NEEDS_A_RUBRIC + (f" These rollouts have {own}." if own else ""))
        except MarkError as error:
            problems.append(f"{case.origin or case.key}: {error}")
    if run_root and rubrics != read_rubrics(run_root):
        for path in filter(Path.exists, [run_root / IMPORTED, *label_files(run_root)]):
            with contextlib.suppress(PrmJudgeError):  # the analysis names an unreadable file
                problems += read_labels(
                    path, cases, None, _ignore, rubrics=rubrics, codes=codes
                ).wrong_marks
    refuse_problems(problems, "labels")


def add_label(run_root: Path, case: EvalCase, label: Label) -> None:
    """A label without a `video_digest` gets that of the case's video as it is now."""
    digest = label.video_digest or video_digest(case)
    _append(run_root / LABELS, _line(_identity(case), _as_answered(label), digest))


def add_group_reason(
    run_root: Path, case: EvalCase, reason: str, reviewer: str = "", digest: str | None = None
) -> None:
    """An empty reason takes the last back. `digest` is that of the video that was judged."""
    said = {"reviewer": reviewer, "video_digest": digest or video_digest(case)}
    line = {"group_reason": reason} | {field: value for field, value in said.items() if value}
    _append(run_root / LABELS, _identity(case) | line)


def read_votes(
    path: Path, on_problem: OnProblem | None = None, columns: Iterable[str] = ()
) -> Iterator[Vote]:
    """A bad line raises `PrmJudgeError`, or goes to `on_problem` and is skipped."""
    ballots: dict[str, Vote] = {}
    for number, line in read_table(
        path, Columns(Vote._fields, _VOTE_SYNONYMS, columns), on_problem
    ):
        try:
            vote = _vote(line)
        except ValueError as error:
            _report(f"{path}:{number}: {error}", on_problem)
            continue
        # Only the voting page's ids name one vote. Elsewhere an id may name a prompt or a pair.
        if vote.key_a and vote.id:
            ballots[vote.id] = vote
        else:
            yield vote
    yield from ballots.values()


def add_vote(run_root: Path, vote: Vote) -> None:
    _append(run_root / VOTES, vote._asdict())


def video_digest(case: EvalCase) -> str | None:
    """Tells the case's main view from another recording. None if it has none that can be read."""
    if "video" not in case.videos or (digest := footage_digest(clip := case.clip())) is None:
        return None
    # A label may have been given before blank frames were left out or the view was cropped, so
    # each form is named.
    forms = []
    if (left_out := case.metadata.get("frames_left_out")) and clip.end_frame is not None:
        start, end = clip.start_frame - left_out["first"], clip.end_frame + left_out["last"]
        forms.append(attrs.evolve(clip, start_frame=start, end_frame=end))
        whole = attrs.evolve(clip, start_frame=0, end_frame=None)
        forms += [whole] if probe(whole).frame_count == end - start else []
    if clip.crops and "part_of" not in case.metadata:
        forms += [attrs.evolve(form, transform=None) for form in (clip, *forms)]
    return "+".join([digest, *filter(None, map(footage_digest, forms))])


def is_same_video(one: str | None, other: str | None) -> bool:
    """Of two results of `video_digest`. A missing one contradicts nothing."""
    return not one or not other or not set(one.split("+")).isdisjoint(other.split("+"))


def label_files(run_root: Path) -> list[Path]:
    """Those of a run folder, the one with the last word last."""
    return [*tables_named(run_root, "labels"), *filter(Path.exists, [run_root / LABELS])]


def vote_files(run_root: Path) -> list[Path]:
    tables = tables_named(run_root, "preferences", "votes")
    return [*tables, *filter(Path.exists, [run_root / VOTES])]


def _retire_labels(run_root: Path, case: EvalCase, old_digest: str) -> None:
    """Say which video the case's labels so far were given to, for those that don't."""
    _append(run_root / LABELS, _identity(case) | {"replaced_video": old_digest})


def _line(names: Mapping[str, str], label: Label, digest: str | None) -> dict[str, Any]:
    encoded: dict[str, Any] = codec.encode(attrs.evolve(label, video_digest=digest or ""))
    return {**names, **encoded}


def _identity(case: EvalCase) -> dict[str, Any]:
    return {field: getattr(case, field) for field in _IDENTITY}


def _append(path: Path, line: dict[str, Any]) -> None:
    append_jsonl(path, line | {"time": datetime.now(UTC).isoformat(timespec="seconds")})


def _report(problem: str, on_problem: OnProblem | None) -> None:
    if on_problem is None:
        raise PrmJudgeError(problem) from None
    on_problem(problem)


def _some_ids(cases: Sequence[EvalCase]) -> str:
    return f"The ids are such as {listed([case.case_id for case in cases[:3]])}."


def _ignore(_problem: str) -> None:
    pass


class _NoSuchCase(ValueError):
    def __init__(self, names: dict[str, str]) -> None:
        named = ", ".join(f"{field} {text[:80]!r}" for field, text in names.items())
        super().__init__(f"the run has no rollout with {named}. Correct the line, or remove it.")
        self.names = names


class _CaseFinder:
    """Gives the one case that a line names, by whichever fields the line has."""

    def __init__(self, cases: Iterable[EvalCase]) -> None:
        self.cases = list(cases)
        self._index = functools.cache(self._indexed)
        self._spellings = functools.cache(self._by_spelling)
        self._differing = functools.cache(self._fields_that_differ)

    def __call__(self, line: dict[str, Any]) -> EvalCase:
        given = {field: text for field in _IDENTITY if (text := _text(line.get(field)))}
        if "case_id" not in given and (trial := _text(line.get("trial", line.get("seed")))):
            # Trials that start again in each session are called `SESSION/TRIAL`.
            trials, trial = self._index(("trial",)), trial_text(trial)
            cells = [_text(cell) for name, cell in line.items() if name not in _LABEL_FIELDS][:8]
            ways = (way for size in (0, 1, 2) for way in itertools.permutations(cells, size))
            spelt = ("/".join([*way, trial]) for way in ways)
            given["trial"] = next((name for name in spelt if (name,) in trials), trial)
        elif "case_id" not in given:
            raise ValueError("the line has no case_id. Add one, or give --columns case_id=COLUMN.")
        for field in given.keys() & {"benchmark", "model", "task_name"}:
            given[field] = self._as_in_run(field, given[field]) or given[field]
        if "task_name" not in given and (task := self._as_in_run("task_name", line.get("task"))):
            given["task_name"] = task
        fields, names = tuple(given), tuple(given.values())
        matches = self._index(fields).get(names)
        if not matches:
            raise _NoSuchCase(given)
        if len(matches) > 1:
            field = "case_id" if "case_id" in given else "trial"
            raise ValueError(
                f"{len(matches)} rollouts have the {field} {given[field]!r}. "
                f"Add {self._differing(fields, names)}."
            )
        return matches[0]

    def _as_in_run(self, field: str, typed: object) -> str | None:
        """Letter case, a full stop or the encoding of an accent make no other name."""
        if (name := _text(typed),) in self._index((field,)):
            return name
        alike = self._spellings(field).get(_spelling(name), [])
        return alike[0] if len(alike) == 1 else None

    def _by_spelling(self, field: str) -> dict[str, list[str]]:
        return grouped((name for (name,) in self._index((field,))), _spelling)

    def _indexed(self, fields: tuple[str, ...]) -> dict[tuple[str, ...], list[EvalCase]]:
        return grouped(
            self.cases, lambda case: tuple(_text(getattr(case, field)) for field in fields)
        )

    def _fields_that_differ(self, fields: tuple[str, ...], names: tuple[str, ...]) -> str:
        matches = self._index(fields)[names]
        return " and ".join(
            f for f in _IDENTITY if len({*map(operator.attrgetter(f), matches)}) > 1
        )


def _label(line: dict[str, Any], source: str, rubric: Rubric) -> Label:
    outcome: str | None = _text(line.get("label")).lower()
    if outcome in _NO_OUTCOMES:
        marks = Marks(reason=_text(line.get("reason")))
    else:
        outcome, marks = parse_marks(as_edited(line, rubric))
        outcome, marks = _settled(
            rubric, outcome, _as_answered(marks) if source == LABELS else marks
        )
    if outcome is None and (marks.stage or marks.stage_times):
        raise MarkError(_NEEDS_A_RUBRIC)
    if outcome is None:
        raise ValueError(
            'the line has no label. Add "success" or "failure", or give --columns label=COLUMN.'
        )
    drawn = _text(line.get("drawn")).lower() or None
    if drawn not in ("random", "chosen", None):
        raise ValueError(f'drawn is {drawn[:80]!r}. Use "random" or "chosen".')
    file = _text(line.get("file")) if source == IMPORTED else ""
    was_shown = line.get("outcome_source") == "label"  # an export is no second opinion
    return Label(
        cast(Any, outcome),
        cast(Any, drawn),
        waiting=drawn == "chosen" and _is_true(line.get("waiting")),
        settles=_is_true(line.get("settles")) or was_shown,
        replaces=_is_true(line.get("replaces")),
        only_own=_is_true(line.get("only_own")),
        source=Path(file).name or source,
        file=file,
        reviewer=_text(line.get("reviewer")),
        formerly=_text(line.get("formerly")),
        video_digest=_text(line.get("video_digest")),
        **_fields_of(marks),
    )


def _settled(rubric: Rubric, word: str | None, marks: Marks) -> tuple[str | None, Marks]:
    """A failure whose moments were logged, and are none, reached no stage."""
    is_ungraded = marks.stage is None and marks.credit is None
    if rubric and word == "failure" and marks.stage_times == {} and is_ungraded:
        marks = attrs.evolve(marks, stage=NO_STAGE)
    return rubric.settled(word, marks)


def _as_answered(marks: M) -> M:
    """A person who marks no moment says nothing of the stages."""
    return attrs.evolve(marks, stage_times=None) if marks.stage_times == {} else marks


def _fields_of(marks: Marks) -> dict[str, Any]:
    return {} if marks is NO_MARKS else {field: getattr(marks, field) for field in MARK_FIELDS}


def _is_true(value: object) -> bool:
    return _text(value).lower() in ("true", "1", "1.0", "yes")


def _following(earlier: Label, label: Label) -> Label:
    """A second look changes the label, but undoes no draw. One that agrees loses no detail."""
    if not label.replaces:
        is_same = earlier.outcome == label.outcome
        kept = earlier if is_same else Marks(interventions=earlier.interventions)
        label = attrs.evolve(_completed(label, kept), replaces=earlier.replaces)
    if "random" in (earlier.drawn, label.drawn):
        return attrs.evolve(label, drawn="random", waiting=False)
    return attrs.evolve(
        label, drawn=label.drawn or earlier.drawn, waiting=earlier.waiting or label.waiting
    )


def _renamed(earlier: Label, label: Label) -> Label:
    is_same = label.formerly and earlier.reviewer == label.formerly
    return attrs.evolve(earlier, reviewer=label.reviewer) if is_same else earlier


def _with_reason(label: Label, reason: str | None) -> Label:
    return attrs.evolve(label, reason=reason) if reason and label.outcome == "failure" else label


def _completed(label: Label, earlier: Marks) -> Label:
    """With the earlier marks that it leaves out, unless it grades or times the rollout anew."""
    kept = _fields_of(earlier)
    if label.stage not in (None, earlier.stage) or label.credit not in (None, earlier.credit):
        kept = {field: value for field, value in kept.items() if field not in GRADES}
    if label.outcome == "success" and label.stage in (label.stage_times or ()):
        kept.pop("time_to_success", None)
    return attrs.evolve(label, **{k: v for k, v in kept.items() if getattr(label, k) in _UNSAID})


def _vote(line: dict[str, Any]) -> Vote:
    fields: dict[str, Any] = {key: _text(line[key]) for key in line.keys() & Vote._fields}
    for key in ("model_a", "model_b"):
        if type(line.get(key)) not in (str, int, float) or not fields[key]:
            raise ValueError(f"{key} is {_shown(line.get(key))}. Give the policy's name.")
    winner = fields.get("winner", "").lower()
    sides = [side for side in "ab" if fields[f"model_{side}"].lower() == winner]
    fields["winner"] = _WINNERS.get(winner.replace(" ", "_"), _WINNERS.get(winner, winner))
    if fields["winner"] not in ("a", "b", "tie"):
        if len(sides) != 1:
            shown = _shown(line.get("winner"))
            raise ValueError(f'winner is {shown}. Use "a", "b", "tie" or the policy\'s name.')
        fields["winner"] = sides[0]
    fields["trial"] = fields.get("trial") or None
    return Vote(**fields)


def _text(value: object) -> str:
    text = "" if value is None else str(value).strip()
    # JSON can spell half of a surrogate pair, which no output file could hold.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _shown(value: object) -> str:
    return "missing" if value is None else repr(value)[:40]


codec.stored_as(
    Label,
    optional=(
        *("waiting", "reviewer", "video_digest", "settles", "file", "replaces"),
        *("formerly", "only_own", *MARK_FIELDS),
    ),
    never=("source",),
    outcome="label",
)
