"""The cells of tables, with users' text made to stay text in Markdown and in spreadsheets."""

import csv
import html
import io
import re
from collections.abc import Iterable
from typing import Any

from prm_judge.schema import EvalCase
from prm_judge.text import one_line

# An underscore inside a word is never markup, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+](?=[- ]|$)|(?<=\d)[.)](?= |$))")


def _inert(cell: str) -> str:
    """Quoting does not stop a spreadsheet from running a formula; an apostrophe does."""
    text = cell.replace("\0", " ")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", html.escape(one_line(text), quote=False))
    return _LIST_MARKER.sub(r"\1\\\2", escaped)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text in it never becomes a formula."""
    text = io.StringIO()
    cells = ([_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text).writerows(cells)
    return text.getvalue()


def format_value(value: Any, unit: str = "") -> str:
    """A cell's text: blank where undefined, and a percentage for a rate or a fraction."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if unit in ("rate", "fraction"):
        return f"{value:.1%}"
    number = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{number} {unit}".strip()


def case_cells(case: EvalCase) -> dict[str, Any]:
    """How a row of a report's table names its case."""
    names = {"benchmark": case.benchmark, "model": case.model, "task": case.task_name}
    return names | {"case_id": case.case_id}
