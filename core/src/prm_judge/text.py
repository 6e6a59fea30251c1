"""Pieces of sentences, and users' text made to stay text wherever it is written."""

import csv
import html
import io
import re
import shlex
from collections.abc import Iterable, Sequence

# With the marks that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
# An underscore inside a word is never markup, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+](?=[- ]|$)|(?<=\d)[.)](?= |$))")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[object], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = [str(name) for name in names[:most]]
    if len(names) > most:
        parts.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def root_flag(root: object) -> str:
    """For a command that the user is to paste."""
    return f"--run-root {shlex.quote(str(root))}"


def inert(cell: str) -> str:
    """Quoting does not stop a spreadsheet from running a formula; an apostrophe does."""
    text = cell.replace("\0", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def printable(text: str) -> str:
    """Users' text must not reach the terminal as escape sequences."""
    return _CONTROL.sub("?", text)


def markdown_text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def one_line(text: str) -> str:
    """Line breaks and control characters would end a table's row."""
    return " ".join(_CONTROL.sub(" ", text).split())


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text in it never becomes a formula."""
    text = io.StringIO()
    cells = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue()
