"""Tables and paragraphs that fit the terminal."""

import itertools
import re
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.cells import cell_len

_SCREEN_COLUMNS, _LONGEST_NAME = 120, 36


def fitted(columns: dict[str, list[str]], *, left: int) -> Iterator[str]:
    cells = [[heading, *column] for heading, column in columns.items()]
    # The last columns matter least, so they give way on a narrow screen.
    ends = itertools.accumulate(2 + max(map(cell_len, column)) for column in cells)
    shown = max(left + 2, sum(end - 2 <= _screen_width() for end in ends))
    return aligned(list(map(list, zip(*cells[:shown], strict=True))), left=left)


def shortened(names: Iterable[str]) -> list[str]:
    """From the middle, since checkpoints often differ only at the end. Names that would then read
    alike stay whole."""
    names, half = list(names), _LONGEST_NAME // 2
    short = {n: n if len(n) <= _LONGEST_NAME else f"{n[: half - 1]}…{n[-half:]}" for n in names}
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]


def aligned(rows: list[list[str]], *, left: int) -> Iterator[str]:
    """The first `left` columns are aligned left and the others right."""
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if place < left else padding + cell)
        yield "  ".join(cells).rstrip()


def _screen_width() -> int:
    """In a log, COLUMNS sets it."""
    width = shutil.get_terminal_size((_SCREEN_COLUMNS, 0)).columns
    return max(20, min(width, _SCREEN_COLUMNS) if sys.stdout.isatty() else width)


def wrapped(text: str, most_lines: int | None = None) -> list[str]:
    """A command in backticks stays whole, to be copied."""
    lines = textwrap.wrap(
        re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text.replace("\0", "?")),
        _screen_width(),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=most_lines,
    )
    return [line.replace("\0", " ") for line in lines]


def capped(lines: list[str], most: int, place: str) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"... and more in {place}."]
