"""Small pieces of sentences, and users' text made safe to show."""

from __future__ import annotations

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[object], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = [*map(str, names[:most]), *[f"{len(names) - most:,} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def inert(cell: str) -> str:
    """Quoting does not stop a spreadsheet from running a formula; an apostrophe does."""
    text = cell.replace("\0", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
