"""What a table's columns mean where they have a lab's own names. It takes the whole table to tell.

A column that is read this way also keeps its own name.
"""

import contextlib
import re
import shlex
import statistics
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import chain
from typing import Any

from prm_judge._codes import Decoded, code_of, decode
from prm_judge._headers import Columns, folded
from prm_judge.marks import is_label, parse_credit, parse_label, parse_marks, parse_seconds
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
# `Success (1/0)` or `task_success`, but not `predicted_success`.
_SAYS_SUCCESS = re.compile(
    r"(task|trial|episode|overall|final)?(success(ful)?|outcome|result).{0,5}"
)
_SCORE = r"[-+\d.,%/ eE]+"
_MOST_CODES = 12
_TOTALS = {"total", "totals", "sum", "mean", "average", "avg", "successrate", "gesamt", "summe"}


def without_totals(rows: Sequence[tuple[int, Row]]) -> list[tuple[int, Row]]:
    """A closing row such as `Total,,0.6` is no rollout. Those of a policy called `mean` are."""

    def name_at(place: int) -> str:
        return folded(next((cell for cell in rows[place][1].values() if cell is not None), ""))

    end = len(rows)
    while end > 1 and (name := name_at(end - 1)) in _TOTALS:
        if any(name_at(place) == name for place in range(end - 1)):
            break
        end -= 1
    return list(rows[:end])


def with_marks(
    rows: Sequence[Row],
    codes: Mapping[str, str],
    *,
    has_only_outcomes: bool,
    without: Container[str] = (),
    kept: Container[str] = (),
) -> tuple[dict[str, str], Decoded]:
    """Fill in the label and the marks, but for the fields `without`. Returns the column that each
    field was read from, and what came of the outcomes' `codes`. Labels in `kept` stay as they are.

    Beside videos or curves, a score may as well be a model's, so it is credit only in a table that
    `has_only_outcomes`.
    """
    header, taken = header_of(rows), dict[str, str]()
    if "outcomesource" in header or "judgesuccess" in header:
        return taken, decode(rows, codes, kept)  # an export, whose success is partly the judge's

    def take(field: str, fits: Callable[[str], bool], among: Sequence[Row] = rows) -> None:
        names = [header[name] for name in map(folded, _NAMES[field]) if name in header]
        if field == "label":
            alike = (header[name] for name in header if _SAYS_SUCCESS.fullmatch(name))
            names += [
                name for name in alike if has_only_outcomes and share(parse_label, name) > 0.5
            ]
        is_open = folded(field) not in header and field not in without
        if is_open and (column := next(filter(fits, names), None)):
            taken[field] = column
            for row in among:
                row[field] = row.get(field) or row.get(column)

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

    def is_coded(column: str) -> bool:
        values = {code_of(value) for row in rows if (value := row.get(column)) is not None}
        if any(codes.get(value) == "success" for value in values):
            return True
        is_graded = not {"stage", "stagetimes", "credit"}.isdisjoint({*header, *taken})
        has_words = any(value[:1].isalpha() for value in values)
        if has_words and any(map(is_label, values)):
            return True
        is_needed = has_only_outcomes and not is_graded
        is_named = has_words and folded(column) != "result" and not is_graded
        return 0 < len(values) <= _MOST_CODES and (is_needed or is_named)

    def is_time(column: str) -> bool:
        # Under the bare name, 14:05 is more likely the time of day.
        is_clock = folded(column) == "time" and any(":" in str(row.get(column)) for row in rows)
        return not is_clock and share(parse_seconds, column) > 0.5

    take("label", is_outcome)
    take("stage", lambda _: True)
    if "label" not in taken:
        take("label", is_coded)
    decoded = decode(rows, codes, kept)
    columns = {*header, *taken}
    if has_only_outcomes and columns.isdisjoint(("label", "stage", "stagetimes", "success")):
        take("credit", lambda _: True)
    elif has_only_outcomes and "stage" not in columns:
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
