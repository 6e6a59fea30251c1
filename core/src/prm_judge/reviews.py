"""Labels and votes: their records, and the one reader and writer of their files."""

import contextlib
import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, cast

import attrs

from prm_judge._base import codec
from prm_judge._base.errors import PrmJudgeError
from prm_judge._tables import Columns, read_table, tables_named
from prm_judge.files import append_jsonl
from prm_judge.frames._clips import footage_digest, probe
from prm_judge.grouping import grouped
from prm_judge.schema import EvalCase, parse_label

T = TypeVar("T")
OnProblem = Callable[[str], None]

LABELS, VOTES, IMPORTED = "labels.jsonl", "preferences.jsonl", "imported_labels.jsonl"
_IDENTITY = ("benchmark", "model", "task_name", "case_id")
_WINNERS = {"model_a": "a", "model_b": "b", "draw": "tie", "tie (bothbad)": "tie"}
_LABEL_FIELDS = (
    *_IDENTITY,
    *("task", "label", "drawn", "waiting", "reviewer", "video_digest", "replaced_video"),
    *("reason", "settles", "success", "file"),
)
_LABEL_SYNONYMS = {
    "id": "case_id",
    **dict.fromkeys(("policy", "model_name", "policy_name"), "model"),
    **dict.fromkeys(("is_success", "outcome"), "success"),
}
_VOTE_SYNONYMS = {"policy_a": "model_a", "policy_b": "model_b", "preference": "winner"}


@attrs.frozen
class Label:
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
    reason: str = ""
    settles: bool = False
    """A correction: given in sight of the earlier labels, and so no independent opinion."""
    file: str = ""
    """The file of `--labels` that it came from."""

    @property
    def success(self) -> bool | None:
        return {"success": True, "failure": False}.get(self.outcome)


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

    def add(self, key: str, label: Label) -> None:
        own = self.history.pop(key, [])
        if label.outcome != "withdrawn":
            own.append(label)
            self.latest[key] = _following(self.latest[key], label) if own[1:] else label
        else:
            while own and own[-1].settles:
                own.pop()
            self.latest.pop(key, None)
            if own:
                self.latest[key] = functools.reduce(_following, own)
        if own:
            self.history[key] = own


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
) -> Labels:
    """`video_digests` are those of the judged videos, by case key. `columns` maps a table's own
    names, as `FIELD=COLUMN`. Lines whose `file` is in `without` are passed over. If `cases`
    `is_partial`, a line of another case is no problem.

    A bad line raises `PrmJudgeError`, or goes to `on_problem` and is skipped.
    """
    key_of, found = _CaseFinder(cases), Labels()
    given: dict[str, list[Label]] = defaultdict(list)

    def take(line: dict[str, Any]) -> None:
        if "label" not in line and "success" in line:
            if "judge_success" in line or "outcome_source" in line:
                raise PrmJudgeError(
                    f"{path} was exported from a run, so its success is partly the judge's. Name "
                    "the column of your own labels with --columns label=COLUMN."
                )
            line["label"] = line["success"]
        is_blank = line.get("label", "") is None and path.name != LABELS
        if is_blank or _text(line.get("file")) in without:
            return  # a sheet lists the rollouts that are yet to be labelled too
        try:
            key = key_of(line)
        except _NoSuchCase as error:
            with contextlib.suppress(ValueError):
                found.unmatched.append((error.names, _label(line, path.name)))
            if is_partial:
                return
            raise
        if replaced := _text(line.get("replaced_video")):
            given[key] = [
                attrs.evolve(label, video_digest=label.video_digest or replaced)
                for label in given[key]
            ]
        else:
            given[key].append(_label(line, path.name))

    for _ in _parsed(path, Columns(_LABEL_FIELDS, _LABEL_SYNONYMS, columns), take, on_problem):
        pass
    for key, labels in given.items():
        judged = (video_digests or {}).get(key)
        for label in labels:
            if not is_same_video(label.video_digest, judged):
                found.outdated[key] = label
            else:
                found.add(key, label)
        if key in found.latest:
            found.outdated.pop(key, None)
    return found


def resolve_label(case: EvalCase, files: Iterable[Labels], *, random: bool = False) -> Label | None:
    """The label that counts: the case's own, overruled by each of `files` in turn.

    With `random`, a label that doesn't say how it was drawn counts as drawn at random.
    """
    unstated: Any = "random" if random else "chosen"
    labels = [file.latest[case.key] for file in files if case.key in file.latest]
    if case.label is not None:
        source = str(case.metadata.get("label_source", "manifest"))
        labels.insert(0, Label(cast(Any, case.label), unstated, source=source))
    if not labels:
        return None
    stated = (label if label.drawn else attrs.evolve(label, drawn=unstated) for label in labels)
    return functools.reduce(_following, stated)


def read_given_labels(
    path: Path,
    cases: Iterable[EvalCase],
    video_digests: Mapping[str, str | None] | None = None,
    columns: Iterable[str] = (),
) -> tuple[Labels, list[str]]:
    """The file of `--labels`, and its bad lines. One with no usable label is a mistaken call."""
    problems: list[str] = []
    labels = read_labels(path, cases, video_digests, problems.append, columns)
    if not labels.latest:
        cause = problems[0] if problems else "Give each row a case_id and a label."
        raise PrmJudgeError(f"--labels {path} has no label for these rollouts. {cause}")
    return labels, problems


def add_label(run_root: Path, case: EvalCase, label: Label) -> None:
    """A label without a `video_digest` gets that of the case's video as it is now."""
    _append(
        run_root / LABELS, _line(_identity(case), label, label.video_digest or video_digest(case))
    )


def read_votes(
    path: Path, on_problem: OnProblem | None = None, columns: Iterable[str] = ()
) -> Iterator[Vote]:
    """A bad line raises `PrmJudgeError`, or goes to `on_problem` and is skipped."""
    ballots: dict[str, Vote] = {}
    for vote in _parsed(path, Columns(Vote._fields, _VOTE_SYNONYMS, columns), _vote, on_problem):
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
    if not (left_out := case.metadata.get("frames_left_out")) or clip.end_frame is None:
        return digest
    # A label may have been given before blank frames were left out, so both forms are named.
    start, end = clip.start_frame - left_out["first"], clip.end_frame + left_out["last"]
    forms = [attrs.evolve(clip, start_frame=start, end_frame=end)]
    if probe(whole := attrs.evolve(clip, start_frame=0, end_frame=None)).frame_count == end - start:
        forms.append(whole)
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


def _parsed(
    path: Path, columns: Columns, parse: Callable[[dict[str, Any]], T], on_problem: OnProblem | None
) -> Iterator[T]:
    for number, line in read_table(path, columns, on_problem):
        try:
            yield parse(line)
        except ValueError as error:
            if on_problem is None:
                raise PrmJudgeError(f"{path}:{number}: {error}") from None
            on_problem(f"{path}:{number}: {error}")


class _NoSuchCase(ValueError):
    def __init__(self, names: dict[str, str]) -> None:
        named = ", ".join(f"{field} {text[:80]!r}" for field, text in names.items())
        super().__init__(f"the run has no case with {named}. Correct the line, or remove it.")
        self.names = names


class _CaseFinder:
    """Gives the key of the one case that a line names, by whichever fields the line has."""

    def __init__(self, cases: Iterable[EvalCase]) -> None:
        self._cases = list(cases)
        self._index = functools.cache(self._indexed)
        self._differing = functools.cache(self._fields_that_differ)

    def __call__(self, line: dict[str, Any]) -> str:
        given = {field: text for field in _IDENTITY if (text := _text(line.get(field)))}
        if "case_id" not in given:
            raise ValueError("the line has no case_id. Add one, or give --columns case_id=COLUMN.")
        if "task_name" not in given and (_text(line.get("task")),) in self._index(("task_name",)):
            given["task_name"] = _text(line["task"])
        fields, names = tuple(given), tuple(given.values())
        matches = self._index(fields).get(names)
        if not matches:
            raise _NoSuchCase(given)
        if len(matches) > 1:
            raise ValueError(
                f"{len(matches)} cases have the case_id {given['case_id']!r}. "
                f"Add {self._differing(fields, names)}."
            )
        return matches[0].key

    def _indexed(self, fields: tuple[str, ...]) -> dict[tuple[str, ...], list[EvalCase]]:
        return grouped(
            self._cases, lambda case: tuple(getattr(case, field).strip() for field in fields)
        )

    def _fields_that_differ(self, fields: tuple[str, ...], names: tuple[str, ...]) -> str:
        matches = self._index(fields)[names]
        return " and ".join(
            f for f in _IDENTITY if len({*map(operator.attrgetter(f), matches)}) > 1
        )


def _label(line: dict[str, Any], source: str) -> Label:
    word = _text(line.get("label")).lower()
    if (
        outcome := word if word in ("unfair", "withdrawn") else parse_label(line.get("label"))
    ) is None:
        raise ValueError(
            'the line has no label. Add "success" or "failure", or give --columns label=COLUMN.'
        )
    drawn = _text(line.get("drawn")).lower() or None
    if drawn not in ("random", "chosen", None):
        raise ValueError(f'drawn is {drawn[:80]!r}. Use "random" or "chosen".')
    file = _text(line.get("file")) if source == IMPORTED else ""
    return Label(
        cast(Any, outcome),
        cast(Any, drawn),
        waiting=drawn == "chosen" and _is_true(line.get("waiting")),
        settles=_is_true(line.get("settles")),
        source=Path(file).name or source,
        file=file,
        **{name: _text(line.get(name)) for name in ("reviewer", "video_digest", "reason")},
    )


def _is_true(value: object) -> bool:
    return _text(value).lower() in ("true", "1", "1.0", "yes")


def _following(earlier: Label, label: Label) -> Label:
    """A second look changes the label, but undoes no draw."""
    if "random" in (earlier.drawn, label.drawn):
        return attrs.evolve(label, drawn="random", waiting=False)
    return attrs.evolve(
        label, drawn=label.drawn or earlier.drawn, waiting=earlier.waiting or label.waiting
    )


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


def _shown(value: object) -> str:
    return "missing" if value is None else repr(value)[:40]


codec.stored_as(
    Label,
    optional=("waiting", "reviewer", "video_digest", "reason", "settles", "file"),
    never=("source",),
    outcome="label",
)
