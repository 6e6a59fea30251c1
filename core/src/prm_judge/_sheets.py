"""What a table's columns mean where they have a lab's own names. It takes the whole table to tell.

A column that is read this way also keeps its own name.
"""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from prm_judge._tables import folded
from prm_judge.grouping import grouped
from prm_judge.marks import parse_credit, parse_label, parse_marks, parse_seconds

Row = dict[str, Any]
_NAMES = {
    "label": ("success", "succeeded", "successful", "outcome", "result"),
    "credit": ("score", "partial credit", "rubric score", "progress score"),
    "stage": ("furthest stage", "stage reached", "last stage", "max stage"),
    "time_to_success": (
        *("seconds", "time (s)", "time (sec)", "time (seconds)", "time to success (s)"),
        *("completion time", "completion time (s)", "success time", "time to complete"),
        "time",
    ),
    "reason": ("failure reason", "failure mode", "notes", "note", "comments", "comment"),
    "interventions": ("num interventions", "human interventions", "assists", "human assists"),
    "trial": ("seed", "episode", "episode id", "rollout"),
}
_NAMING = ("benchmark", "model", "policy", "task", "task_name", "task_id", "instruction")


def with_marks(rows: Sequence[Row], *, has_only_outcomes: bool) -> dict[str, str]:
    """Fill in the label and the marks, and return the column that each field was read from.

    Beside videos or curves, a score may as well be a model's, so it is credit only in a table that
    `has_only_outcomes`.
    """
    header, taken = _header(rows), dict[str, str]()
    if "outcomesource" in header or "judgesuccess" in header:
        return taken  # an export, whose success is partly the judge's

    def take(field: str, fits: Callable[[str], bool], among: Sequence[Row] = rows) -> None:
        names = (header[name] for name in map(folded, _NAMES[field]) if name in header)
        if folded(field) not in header and (column := next(filter(fits, names), None)):
            taken[field] = column
            for row in among:
                row[field] = row.get(column)

    def share(parse: Callable[[Any], object], column: str) -> float:
        values = [value for row in rows if (value := row.get(column)) is not None]
        return statistics.fmean([_parses(parse, value) for value in values] or [0])

    def is_outcome(column: str) -> bool:
        # In a sheet, a slip in one row is reported with that row.
        if has_only_outcomes:
            return share(lambda value: parse_marks({"label": value}), column) > 0.5
        return share(parse_label, column) == 1

    def is_time(column: str) -> bool:
        # Under the bare name, 14:05 is more likely the time of day.
        is_clock = folded(column) == "time" and any(":" in str(row.get(column)) for row in rows)
        return not is_clock and share(parse_seconds, column) > 0.5

    take("label", is_outcome)
    take("stage", lambda _: True)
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
    return taken


def _is_credit_of(labelled: Sequence[Row], column: str) -> bool:
    """A reward or a model's score is not exactly 1 for the successes, and less for the rest."""
    pairs = [{"label": row["label"], "credit": row.get(column)} for row in labelled]
    agreeing = [parse_marks(pair)[1].credit for pair in pairs if _parses(parse_marks, pair)]
    return 1 in agreeing and len(agreeing) > 0.9 * len(pairs)


def with_ids(rows: Sequence[Row]) -> dict[str, str]:
    """In a table that names no case, seeds pair the trials, and trials name the cases.
    Returns as `with_marks` does."""
    header = _header(rows)
    groups = grouped(rows, lambda row: tuple(str(row.get(field)) for field in _NAMING)).values()
    names = (header[name] for name in map(folded, _NAMES["trial"]) if name in header)
    column = header.get("trial") or next((name for name in names if _counts(groups, name)), None)
    for group in groups:
        seen = Counter[str]()
        for place, row in enumerate(group, 1):
            row["trial"] = trial = row.get(column) if column else None
            video = row.get("video") if isinstance(row.get("video"), str) else None
            name = (
                str(trial) if trial is not None else Path(video).stem if video else f"row-{place}"
            )
            seen[name] += 1
            row["case_id"] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return {"trial": column} if column and "trial" not in header else {}


def _header(rows: Sequence[Row]) -> dict[str, str]:
    return {folded(name): name for name in dict.fromkeys(chain.from_iterable(rows))}


def _counts(groups: Iterable[Sequence[Row]], column: str) -> bool:
    """Whether it numbers trials. A few values with many rollouts each are training runs."""
    values = [Counter(str(row.get(column)) for row in group) for group in groups]
    return 2 * sum(len(own) ** 2 >= own.total() for own in values) > len(values)


def _with_zero_credit(rows: Sequence[Row]) -> None:
    """Among labels such as 0.5, a 0 is no credit at all. Elsewhere it is a plain failure."""
    scores = {value for row in rows if type(value := row.get("label")) in (str, float)}
    if any(_parses(parse_credit, score) and 0 < parse_credit(score) < 1 for score in scores):
        for row in rows:
            is_zero = str(row.get("label")).strip() in ("0", "0.0")
            if is_zero and row.get("credit") is None and row.get("stage") is None:
                row["credit"] = 0


def _parses(parse: Callable[[Any], object], value: object) -> bool:
    try:
        parse(value)
    except ValueError:
        return False
    return True
