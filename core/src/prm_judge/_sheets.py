"""What a table's columns mean where they have a lab's own names. It takes the whole table to tell.

A column that is read this way also keeps its own name.
"""

import contextlib
import functools
import re
import shlex
import statistics
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import Any

from prm_judge._codes import Decoded, code_of, decode
from prm_judge._headers import Columns, folded
from prm_judge.marks import (
    GRADES,
    is_empty,
    is_label,
    names_success,
    parse_credit,
    parse_label,
    parse_marks,
    parse_seconds,
    words_of,
)
from prm_judge.text import listed, one_line

Row = dict[str, Any]
_NAMES = {
    "label": (
        *("success", "succeeded", "successful", "outcome", "result"),
        *("erfolg", "erfolgreich", "ergebnis", "succès", "réussi", "résultat", "éxito"),
        "resultado",
    ),
    "credit": ("score", "partial credit", "rubric score", "progress score"),
    "stage": ("furthest stage", "stage reached", "last stage", "max stage"),
    "time_to_success": (
        *("seconds", "time (s)", "time (sec)", "time (seconds)", "time to success (s)"),
        *("completion time", "completion time (s)", "success time", "time to complete"),
        "time",
    ),
    "reason": ("failure reason", "failure mode", "notes", "note", "comments", "comment"),
    "interventions": ("num interventions", "human interventions", "assists", "human assists"),
}
TRIAL_NAMES = (
    *("seed", "episode", "episode id", "rollout", "trial id", "trial no", "trial number"),
    *("trial num", "trial index", "episode index"),
)
POLICY_NAMES = ("method", "agent", "algorithm", "controller")
USUAL_NAMES = (*chain.from_iterable(_NAMES.values()), *TRIAL_NAMES, *POLICY_NAMES, "session")
NAMING = ("benchmark", "model", "policy", "task", "task_name", "task_id", "instruction")
_SAYS_OUTCOME = re.compile(r"(task|trial|episode|overall|final)?(outcome|result).{0,5}")
_SCORE = r"[-+\d.,%/ eE]+"
_MOST_CODES = 12


def outcome_columns(header: Mapping[str, str]) -> list[str]:
    """Those that are named for an outcome, the plainest first. `successes` is a count."""
    usual = [header[name] for name in map(folded, _NAMES["label"]) if name in header]
    alike = (
        column
        for name, column in header.items()
        if _SAYS_OUTCOME.fullmatch(name) or (names_success(column) and "successes" not in name)
    )
    return list(dict.fromkeys([*usual, *sorted(alike, key=len)]))


def with_marks(
    rows: Sequence[Row],
    codes: Mapping[str, str],
    *,
    has_only_outcomes: bool,
    is_manifest: bool = False,
    without: Container[str] = (),
    kept: Container[str] = (),
) -> tuple[dict[str, str], Decoded]:
    """Fill in the label and the marks, but for the fields `without`. Returns the column that each
    field was read from, and what came of the outcomes' `codes`. Labels in `kept` stay as they are.

    Beside videos or curves, a score may as well be a model's, so it is credit only in a table that
    `has_only_outcomes`. One that `is_manifest` may keep anything under other names, so
    there a column is read only if it is named for success, or `codes` name its successes.
    """
    header, taken = header_of(rows), dict[str, str]()
    if "outcomesource" in header or "judgesuccess" in header:
        return taken, decode(rows, codes, kept)  # an export, whose success is partly the judge's

    def take(field: str, fits: Callable[[str], bool], among: Sequence[Row] = rows) -> None:
        names = [header[name] for name in map(folded, _NAMES[field]) if name in header]
        if field == "label":
            names += [
                name
                for name in (outcome_columns(header) if has_only_outcomes else ())
                if name not in names and (share(parse_label, name) > 0.5 or _initials(name))
            ]
        is_open = folded(field) not in header and field not in without
        if is_open and (column := next(filter(fits, names), None)):
            taken[field] = column
            for row in among:
                cell = row.get(field) or row.get(column)
                row[field] = _initials(column).get(str(cell).lower(), cell)

    def share(parse: Callable[[Any], object], column: str) -> float:
        values = [value for row in rows if (value := row.get(column)) is not None]
        return statistics.fmean([_parses(parse, value) for value in values] or [0])

    def is_outcome(column: str) -> bool:
        # A slip in one row is reported with that row.
        if has_only_outcomes:
            return share(lambda value: parse_marks({"label": value}), column) > 0.5
        # A model's score is seldom exactly 0 or 1.
        is_graded = share(lambda value: parse_marks({"label": value}), column) == 1
        return is_graded and share(parse_label, column) >= 0.5

    def has_named_success(column: str) -> bool:
        return any(codes.get(code_of(row.get(column))) == "success" for row in rows)

    def is_coded(column: str) -> bool:
        values = {code_of(value) for row in rows if (value := row.get(column)) is not None}
        if has_named_success(column):
            return True
        is_graded = not {"stage", "stagetimes", "credit"}.isdisjoint({*header, *taken})
        has_words = any(value[:1].isalpha() for value in values)
        if has_words and any(map(is_label, values)):
            return True
        is_needed = has_only_outcomes and not is_graded
        is_named = has_words and folded(column) != "result" and not is_graded
        return 0 < len(values) <= _MOST_CODES and (is_needed or is_named)

    def is_time(column: str) -> bool:
        is_clock = folded(column) == "time" and _are_times_of_day(rows, column)
        return not is_clock and share(parse_seconds, column) > 0.5

    if is_manifest:
        take("label", lambda c: has_named_success(c) or (names_success(c) and is_outcome(c)))
        _with_empty_grades(rows)
        decoded = decode(rows, codes, kept)
        _with_zero_credit(rows)
        _with_empty_moments(rows)
        return taken, decoded
    take("label", is_outcome)
    take("stage", lambda _: True)
    if "label" not in taken:
        take("label", is_coded)
    columns = {*header, *taken}
    has_no_outcome = columns.isdisjoint(("label", "stage", "stagetimes", "success"))
    if has_only_outcomes and has_no_outcome:
        take("credit", lambda _: True)
    _with_empty_grades(rows)
    decoded = decode(rows, codes, kept)
    if has_only_outcomes and not has_no_outcome and "stage" not in columns:
        labelled = [row for row in rows if row.get("label") is not None]
        take("credit", lambda column: _is_credit_of(labelled, column), labelled)
    take("time_to_success", is_time)
    take(
        "interventions", lambda name: share(lambda n: parse_marks({"interventions": n}), name) > 0.5
    )
    if any(row.get(field) is not None for row in rows for field in ("label", "stage", "credit")):
        take("reason", lambda column: not any(isinstance(r.get(column), list | dict) for r in rows))
    _with_zero_credit(rows)
    _with_empty_moments(rows)
    return taken, decoded


def account_of_columns(taken: Mapping[str, str], columns: Columns) -> str:
    read = [f"{columns.written(name)} as {field}" for field, name in taken.items()]
    return f"Read {listed(read, 9)}." if read else ""


def asking_for_outcome(rows: Sequence[Row], columns: Columns, others: Sequence[str]) -> str:
    """For a table in which no column was found to hold outcomes. One of the `others` may."""

    def likeness(column: str) -> tuple[float, bool, int]:
        values = Counter(code_of(cell) for row in rows if (cell := row.get(column)) is not None)
        labels = sum(times for value, times in values.items() if is_label(value))
        share = labels / max(values.total(), 1)
        return share if share > 0.5 else 0, 0 < len(values) <= _MOST_CODES, others.index(column)

    said = f"{its_columns(columns)} Name the outcome's with --columns label=COLUMN"
    if others:
        word = shlex.quote(f"label={columns.written(max(others[:100], key=likeness))}")
        said += f", such as --columns {word}"
    return f"{said}, or with stage=COLUMN or credit=COLUMN."


def its_columns(columns: Columns) -> str:
    names = [one_line(name)[:40] for name in columns.seen]
    return f"Its {'columns are' if names[1:] else 'only column is'} {listed(names, 30)}."


@functools.lru_cache(maxsize=256)
def _initials(column: str) -> dict[str, str]:
    """Under `Pass/Fail`, P and F are those."""
    words = [word for word in words_of(column) if word.isalpha() and is_label(word)]
    return {word[0]: word for word in words} if len({*map(parse_label, words)}) == 2 else {}


def _are_times_of_day(rows: Sequence[Row], column: str) -> bool:
    """14:05 more likely is, and so are 1:05, 1:10 and 1:20 in that order. 0:22 is not."""
    clocks = [cell for row in rows if ":" in (cell := str(row.get(column)))]
    are_short = all(re.fullmatch(r"(0?0:\d\d|0?[0-5]):\d\d(\.\d+)?", cell) for cell in clocks)
    # A spreadsheet takes a typed 0:22 for hours and minutes.
    are_hours = all(re.fullmatch(r"\d+:\d\d:00", cell) for cell in clocks)
    is_rising = clocks == sorted(clocks) and not any(re.match("0?0:", cell) for cell in clocks)
    return bool(clocks) and (not are_short or are_hours or is_rising)


def _is_credit_of(labelled: Sequence[Row], column: str) -> bool:
    """A reward or a model's score is not exactly 1 for the successes, and less for the rest."""
    # A cell that is no number is a slip, which is reported with its row.
    scored = (row for row in labelled if re.fullmatch(_SCORE, str(row.get(column))))
    pairs = [{"label": row["label"], "credit": row[column]} for row in scored]
    agreeing = [parse_marks(pair)[1].credit for pair in pairs if _parses(parse_marks, pair)]
    return 1 in agreeing and len(agreeing) > 0.9 * len(pairs)


def trial_text(trial: object) -> str:
    """One empty cell makes pandas write a column's 1 as 1.0."""
    return str(trial).strip().removesuffix(".0")


def header_of(rows: Sequence[Row]) -> dict[str, str]:
    return {folded(name): name for name in dict.fromkeys(chain.from_iterable(rows))}


def _with_empty_grades(rows: Sequence[Row]) -> None:
    for row in rows:
        row |= {field: None for field in GRADES if field in row and is_empty(row[field])}


def _with_zero_credit(rows: Sequence[Row]) -> None:
    """Among labels such as 0.5, a 0 is no credit at all. Elsewhere it is a plain failure."""
    scores = {value for row in rows if type(value := row.get("label")) in (str, float)}
    if any(_parses(parse_credit, score) and 0 < parse_credit(score) < 1 for score in scores):
        for row in rows:
            is_zero = str(row.get("label")).strip() in ("0", "0.0")
            if is_zero and row.get("credit") is None and row.get("stage") is None:
                row["credit"] = 0


def _with_empty_moments(rows: Sequence[Row]) -> None:
    """The other rows tell whether `{}` is a log in which nothing happened, or no log at all."""
    moments = []
    for row in (row for row in rows if row.get("stage_times") is not None):
        with contextlib.suppress(ValueError):
            word, marks = parse_marks(row)
            moments.append((row, word, marks.stage_times))
    logged = {word for _, word, own in moments if own}
    empty = [(row, word) for row, word, own in moments if own == {}]
    is_unused = not logged and any(word == "success" for _, word in empty)
    for row, word in empty:
        if is_unused:
            row["stage_times"] = None
        elif word is None and None in logged:
            row["stage"] = row.get("stage") or "none"


def _parses(parse: Callable[[Any], object], value: object) -> bool:
    try:
        parse(value)
    except ValueError:
        return False
    return True
