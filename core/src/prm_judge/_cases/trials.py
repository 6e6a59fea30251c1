"""Ids for rows that have none, and trials that are counted anew in each session."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from prm_judge._headers import folded
from prm_judge._sheets import NAMING, TRIAL_NAMES, Row, header_of, trial_text
from prm_judge.grouping import grouped
from prm_judge.schema import EvalCase
from prm_judge.text import listed

# Over these, a lab runs the same starts again.
_REPEATING = ("rep", "attempt", "try", "seed", "step", "epoch", "checkpoint", "ckpt", "iter")
_MOST_CANDIDATES = 8


def with_ids(rows: Sequence[Row], *, has_trials: bool) -> dict[str, str]:
    """In a table that names no case, seeds pair the trials, and trials name the cases.
    Returns the column that the trial was read from, if it has another name."""
    header, groups = header_of(rows), _groups(rows)
    names = (header[name] for name in map(folded, TRIAL_NAMES) if has_trials and name in header)
    column = header.get("trial") or next((name for name in names if _counts(groups, name)), None)
    for group in groups:
        seen = Counter[str]()
        for place, row in enumerate(group, 1):
            row["trial"] = trial = row.get(column) if column else None
            video = row.get("video") if isinstance(row.get("video"), str) else None
            unnumbered = Path(video).stem if video else f"row-{place}"
            name = unnumbered if trial is None else trial_text(trial)
            seen[name] += 1
            row["case_id"] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return {"trial": column} if column and "trial" not in header else {}


def with_sessions(rows: Sequence[Row], field: str, others: Sequence[str]) -> list[str]:
    """Where the numbers of `field` start again with some of the `others` columns, put those
    columns' values before them: `2/1`. Returns the columns."""
    numbered = [row for row in rows if row.get(field) is not None]
    groups = _groups(numbered)
    # A sheet may name a session only in its first row.
    values = {
        column: dict(zip(map(id, rows), _filled_down(rows, column), strict=True))
        for column in sorted(others, key=lambda column: not is_session(column))[:_MOST_CANDIDATES]
        if numbered and not folded(column).startswith(_REPEATING) and "seed" not in folded(column)
    }
    sizes = {column: len(set(own.values())) for column, own in values.items()}

    def clashes(columns: Sequence[str]) -> int:
        return sum(
            len(group) - len({(str(r[field]), *(values[c][id(r)] for c in columns)) for r in group})
            for group in groups
        )

    fitting = [
        column
        for column in sorted(values, key=lambda column: (not is_session(column), sizes[column]))
        if 1 < sizes[column] <= len(rows) / 2
    ]
    chosen: list[str] = []
    # A trial that was run again here and there changes nothing.
    if fitting and (repeated := clashes(())) > len(numbered) / 10:
        choices = itertools.chain(zip(fitting), itertools.combinations(fitting, 2))
        chosen = next((list(own) for own in choices if clashes(own) <= repeated / 5), [])
    if not chosen and field == "trial":
        # With one policy in each session, equal numbers are no sign of equal starts either.
        chosen = [column for column in fitting[:1] if is_session(column)]
        starts = {(str(r[field]), *(values[c][id(r)] for c in chosen)) for r in numbered}
        chosen = chosen if len(starts) > len({start[0] for start in starts}) else []
    for row in numbered if chosen else ():
        number = trial_text(row[field])
        row[field] = "/".join([*(values[column][id(row)] for column in chosen), number])
    return chosen


def count_apart(sheets: Sequence[Sequence[EvalCase]]) -> bool:
    """Sheets that each count one policy's trials anew are sessions. Returns whether these are."""
    counted = [
        [
            case
            for case in own
            if case.trial is not None and "seed" not in map(folded, case.metadata)
        ]
        for own in sheets
    ]
    starts = [{(c.benchmark, c.model, c.task_name, str(c.trial)) for c in own} for own in counted]
    if sum(map(len, starts)) == len(set().union(*starts)):
        return False
    for number, own in enumerate(counted, 1):
        for case in own:
            case.trial = f"{number}/{case.trial}"
    return True


def is_session(column: str) -> bool:
    return "session" in folded(column)


def account_of_trials(rows: Sequence[Row], sessions: Sequence[str]) -> str:
    if sessions:
        return f"Trials are counted within each {listed(sessions)}."
    for group in _groups([row for row in rows if row.get("trial") is not None]):
        if len({str(row["trial"]) for row in group}) < len(group):
            return (
                "A trial that recurs counts as the same start, run again. If it is not, add "
                "--columns trial=none."
            )
    return ""


def _filled_down(rows: Sequence[Row], column: str) -> Iterable[str]:
    cells = ("" if (cell := row.get(column)) is None else str(cell) for row in rows)
    if not is_session(column) and rows[0].get(column) is None:
        return [""] * len(rows)  # remarks, which only some rows have
    return itertools.accumulate(cells, lambda above, cell: cell or above)


def _groups(rows: Sequence[Row]) -> list[list[Row]]:
    return [*grouped(rows, lambda row: tuple(str(row.get(field)) for field in NAMING)).values()]


def _counts(groups: Iterable[Sequence[Row]], column: str) -> bool:
    """Whether it numbers trials. A few values with many rollouts each are training runs."""
    values = [Counter(str(row.get(column)) for row in group) for group in groups]
    return 2 * sum(len(own) ** 2 >= own.total() for own in values) > len(values)
