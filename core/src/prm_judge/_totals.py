"""The rows of a spreadsheet that record nothing: totals, and boxes that nobody has come to."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from prm_judge._headers import folded
from prm_judge.marks import is_label
from prm_judge.text import count, listed

Row = dict[str, Any]
_WORDS = (
    r"(sub-?|grand )?totals?|sum|mean|average|avg|median|std|stdev|overall|success[ _]?rate"
    r"|gesamt|summe|mittelwert"
)
# `Total`, `ACT success rate` or `Mean (pi0)`, but not `weight_avg`.
_TOTAL = re.compile(rf"(.* )?({_WORDS})\W*|({_WORDS}):? .*", re.IGNORECASE)
_BARE_TOTAL = re.compile(rf"({_WORDS})\W*", re.IGNORECASE)
_FIGURE = re.compile(r"[-+\d.,:%/±() eE]+s?|#.*")
_RECORDING = re.compile(r"[\[{].*|.*\.[a-z]\w{1,7}", re.IGNORECASE | re.DOTALL)
_OF_RECORDINGS = re.compile("video|path|file", re.IGNORECASE)
_NUMBERING = {"trial", "caseid", "id", "episode", "video"}
_LONGEST_NAME = 60


def without_totals(rows: list[tuple[int, Row]]) -> tuple[list[tuple[int, Row]], str]:
    """The other rows, and what to say of those that were passed over."""
    totals = _totals([row for _, row in rows])
    rest = [row for place, row in enumerate(rows) if place not in totals]
    unused = _unused([row for _, row in rest])
    said = []
    if totals:
        names = listed([repr(name) for name in dict.fromkeys(totals.values())])
        said.append(f"{count(len(totals), 'row')} of totals ({names})")
    if unused:
        said.append(f"{count(len(unused), 'row')} with nothing but FALSE")
    rest = [row for place, row in enumerate(rest) if place not in unused]
    return rest, f"Passed over {listed(said)}." if said else ""


def is_unticked(cell: object) -> bool:
    return cell is False or (isinstance(cell, str) and cell.lower() in ("false", "falsch", "faux"))


def _totals(rows: Sequence[Row]) -> dict[int, str]:
    """By place. A policy may be called `mean`, so the row must also be unlike the others."""
    cells = {cell for row in rows for cell in row.values() if isinstance(cell, str)}
    words = {cell for cell in cells if len(cell) <= _LONGEST_NAME and _TOTAL.fullmatch(cell)}
    named = {
        place: column
        for place, row in enumerate(rows if words else ())
        if (column := _naming_column(row, words))
    }
    if not named:
        return {}
    others = [row for place, row in enumerate(rows) if place not in named]
    filled = {name: [r[name] for r in others if r[name] is not None] for name in rows[0]}
    needed = [name for name, own in filled.items() if own and len(own) == len(others)]
    numeric, plain = (
        {name for name, own in filled.items() if 2 * sum(map(is_one, own)) > len(others)}
        for is_one in (_is_figure, is_label)
    )
    plain = {name for name in plain if all(map(is_label, filter(_is_figure, filled[name])))}

    def is_odd(row: Row, column: str) -> bool:
        is_rate = any(_is_figure(row[name]) and not is_label(row[name]) for name in plain)
        is_numbered = any(
            row[n] is not None for n in row if n != column and folded(n) in _NUMBERING
        )
        is_short = not is_numbered and any(row[name] is None for name in needed)
        return is_rate or is_short or column in numeric

    names = {place: str(rows[place][column]) for place, column in named.items()}
    times = Counter(names.values())
    odd = Counter(names[place] for place in named if is_odd(rows[place], named[place]))
    last = max((at for at in range(len(rows)) if times[names.get(at, "")] != 1), default=0)
    return {
        place: name
        for place, name in names.items()
        if 2 * odd[name] >= times[name] or (place > last and _BARE_TOTAL.fullmatch(name))
    }


def _naming_column(row: Row, words: set[str]) -> str | None:
    """Where one of the `words` stands before a figure, in a row without a recording."""
    if words.isdisjoint(row.values()):
        return None
    cells = [(name, cell) for name, cell in row.items() if cell is not None]
    # At the end of a row, it is a remark or a grade.
    pairs = itertools.pairwise([*cells, ("", 0)] if len(cells) == 1 else cells)
    column = next(
        (n for (n, cell), (_, after) in pairs if cell in words and _is_figure(after)), None
    )
    has_recording = any(
        isinstance(cell, str) and (_RECORDING.fullmatch(cell) or _OF_RECORDINGS.search(name))
        for name, cell in cells
        if name != column
    )
    return None if has_recording else column


def _unused(rows: Sequence[Row]) -> set[int]:
    """A column of checkboxes says FALSE in every row, used or not."""
    bare = {
        place
        for place, row in enumerate(rows)
        if all(cell is None or is_unticked(cell) for cell in row.values())
    }
    if not bare or not (others := [row for place, row in enumerate(rows) if place not in bare]):
        return set()
    boxes = [name for name, cell in rows[min(bare)].items() if cell is not None]
    lacking = [n for n in others[0] if n not in boxes and all(r[n] is not None for r in others)]
    # A failure may well lack what only successes have, such as a time.
    has_failure = any(all(is_unticked(row[name]) for name in boxes) for row in others)
    return bare if any(has_failure or folded(name) in _NUMBERING for name in lacking) else set()


def _is_figure(cell: object) -> bool:
    return not isinstance(cell, str) or bool(_FIGURE.fullmatch(cell))
