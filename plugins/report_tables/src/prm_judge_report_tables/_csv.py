"""CSV that a spreadsheet can open safely."""

from __future__ import annotations

import csv
import io
from typing import Any

from prm_judge.results import Table

_FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([_cell(column.label) for column in table.columns])
    keys = [column.key for column in table.columns]
    writer.writerows([_cell(row.get(key)) for key in keys] for row in table.rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Python 3.10's writer refuses NUL.
    text = value.replace("\0", " ")
    # Quoting does not stop a spreadsheet from running a formula; an apostrophe does.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
