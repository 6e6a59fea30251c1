"""metrics.xlsx: PRM-as-a-Judge 1.5's four sheets, then the notes and other plugins' tables."""

from __future__ import annotations

import functools
import io
import math
import re
from collections.abc import Sequence
from typing import Any

import xlsxwriter

from prm_judge import PrmJudgeError
from prm_judge.results import Column, Row, Run, Table
from prm_judge_report_tables import _data
from prm_judge_report_tables._leaderboard import places
from prm_judge_report_tables._values import one_line, plain

_MAX_ROWS = 1_048_575
_MAX_NAME = 31
_MAX_TEXT = 32_767
_MAX_WIDTH = 52
_ROWS_MEASURED = 200
_NUMBER_FORMATS = {"rate": "0.00%", "fraction": "0.00%", "points": "+0.00%;-0.00%;0.00%"}
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#335C9F"}
_PROSE = ("message", "meaning")
_SUCCESS_SCALE = {
    "type": "3_color_scale",
    "min_type": "num",
    "min_value": 0,
    "min_color": "#FFFFFF",
    "mid_type": "num",
    "mid_value": 0.5,
    "mid_color": "#D9EAF7",
    "max_type": "num",
    "max_value": 1,
    "max_color": "#5B9BD5",
}


def to_workbook(run: Run) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        book = _Book(workbook)
        book.add(_data.cases(run), frozen=4)
        book.add(
            _data.summary(run, "Task Summary", _by_success(run.groups), by_task=True), frozen=3
        )
        for title, rows in (("Mean", run.leaderboard), ("Median", run.medians)):
            table = _data.summary(run, f"Model Summary {title}", _by_success(rows))
            book.mark_places(book.add(table, frozen=2), table, run)
        if (notes := _data.notes(run)).rows:
            book.add(notes)
        for table in (_data.definitions(run), *run.tables):
            book.add(table)
    return content.getvalue()


def _by_success(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: math.inf if row.get("SR") is None else -row["SR"])


class _Book:
    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self._style = functools.cache(lambda **properties: workbook.add_format(properties))
        self._names = {"history"}  # Reserved by Excel.

    def add(self, table: Table, frozen: int = 0) -> Any:
        if len(table.rows) > _MAX_ROWS:
            raise PrmJudgeError(
                f"{table.title} has more rows than a sheet holds ({_MAX_ROWS:,}). Use CSV."
            )
        sheet = self._workbook.add_worksheet(self._free_name(table.title))
        for x, column in enumerate(table.columns):
            _write_text(sheet, 0, x, column.label, self._style(**_HEADER))
            self._write_column(sheet, x, column, [plain(row.get(column.key)) for row in table.rows])
            if column.key == "SR" and table.rows:
                sheet.conditional_format(1, x, len(table.rows), x, _SUCCESS_SCALE)
        if table.columns:
            sheet.autofilter(0, 0, len(table.rows), len(table.columns) - 1)
        if table.description:
            # Beside the table, so that a program reads the sheet from its first row.
            sheet.insert_textbox(
                1, len(table.columns) + 1, f"{table.title}\n{table.description}", {"width": 480}
            )
        sheet.freeze_panes(1, frozen)
        return sheet

    def mark_places(self, sheet: Any, table: Table, run: Run) -> None:
        marked = places(table.rows, run.metrics, for_reading=False)
        for y, row in enumerate(table.rows, 1):
            for x, column in enumerate(table.columns):
                if place := marked.get((row["benchmark"], row["model"], column.key)):
                    style = self._number_style(
                        column, bold=place == "best", underline=place != "best"
                    )
                    sheet.write_number(y, x, row[column.key], style)

    def _write_column(
        self, sheet: Any, x: int, column: Column, values: list[str | float | None]
    ) -> None:
        is_prose = column.key in _PROSE
        text_style = self._style(text_wrap=True) if is_prose else None
        number_style = self._number_style(column)
        for y, value in enumerate(values, 1):
            if isinstance(value, str):
                _write_text(sheet, y, x, value, text_style)
            elif value is not None:
                sheet.write_number(y, x, value, number_style)
        texts = [value for value in values[:_ROWS_MEASURED] if isinstance(value, str)]
        width = min(max(10, len(column.label) + 4, *(len(t) + 2 for t in texts)), _MAX_WIDTH)
        sheet.set_column(x, x, 2 * _MAX_WIDTH if is_prose else width)

    def _number_style(self, column: Column, **font: bool) -> Any:
        usual = "#,##0" if column.key.startswith("num_") else "General"
        return self._style(num_format=_NUMBER_FORMATS.get(column.unit, usual), **font)

    def _free_name(self, title: str) -> str:
        base = one_line(re.sub(r"[\[\]:*?/\\']", " ", title)) or "Table"
        name, number = base[:_MAX_NAME].rstrip(), 1
        while name.lower() in self._names:
            number += 1
            name = f"{base[: _MAX_NAME - len(str(number)) - 1]} {number}"
        self._names.add(name.lower())
        return name


def _write_text(sheet: Any, y: int, x: int, text: str, style: Any) -> None:
    if text.startswith("<r>"):
        # XlsxWriter takes such a string for its own XML. In pieces, it is escaped like any other.
        pieces = text[:1], text[1:2], text[2:_MAX_TEXT]
        sheet.write_rich_string(y, x, *pieces, *([style] if style else []))
    else:
        sheet.write_string(y, x, text, style)
