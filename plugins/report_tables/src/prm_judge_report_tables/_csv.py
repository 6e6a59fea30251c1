"""CSV that a spreadsheet can open safely."""

import csv
import io
from typing import Any

from prm_judge.results import Table
from prm_judge.text import inert


def to_csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([_cell(column.label) for column in table.columns])
    keys = [column.key for column in table.columns]
    writer.writerows([_cell(row.get(key)) for key in keys] for row in table.rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    return inert(value) if isinstance(value, str) else value
