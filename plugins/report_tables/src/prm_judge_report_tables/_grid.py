"""A table for people to read, before any markup."""

from collections.abc import Sequence

import attrs

SIGNIFICANT, UNCHECKED, DASH = "*", "†", "–"


@attrs.frozen
class Cell:
    value: str
    count: str = ""
    """`11/20` or `n=20`."""
    interval: tuple[str, str] | None = None
    marks: str = ""
    is_bold: bool = False


@attrs.frozen
class Line:
    names: Sequence[str]
    cells: Sequence[Cell]


@attrs.frozen
class Grid:
    title: str
    legend: str
    name_headings: Sequence[str]
    headings: Sequence[str]
    """Those of the cells."""
    lines: Sequence[Line]
    totals: int = 0
    """How many of the last lines sum up the others."""
