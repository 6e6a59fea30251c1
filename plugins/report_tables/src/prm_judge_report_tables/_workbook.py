"""metrics.xlsx: PRM-as-a-Judge 1.5's four sheets, then the verdict, notes and plugins' tables."""

import functools
import io
import math
import re
from collections.abc import Sequence
from typing import Any

import xlsxwriter

from prm_judge import PrmJudgeError
from prm_judge.results import Column, Row, Run, Table
from prm_judge.text import one_line
from prm_judge_report_tables import _data
from prm_judge_report_tables._leaderboard import Place, Places, places
from prm_judge_report_tables._values import plain

_MAX_ROWS = 1_048_575
_MAX_NAME = 31
_MAX_WIDTH = 52
_ROWS_MEASURED = 200
_NUMBER_FORMATS = {"rate": "0.00%", "fraction": "0.00%", "points": "+0.00%;-0.00%;0.00%"}
_HEADER = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#335C9F"}
_EMPHASIS: dict[Place | None, dict[str, bool]] = {
    None: {},
    "best": {"bold": True},
    "second": {"underline": True},
}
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
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as workbook:
        book = _Book(workbook)
        book.add(_data.cases(run), frozen=4)
        book.add(_data.summary(run, "Task Summary", _by_sr(run.groups), by_task=True), frozen=3)
        for title, rows in (("Mean", run.leaderboard), ("Median", run.medians)):
            ordered = run.ranked(rows) if run.verdicts else _by_sr(rows)
            table = _data.summary(run, f"Model Summary {title}", ordered)
            book.add(table, frozen=2, marked=places(rows, run.metrics, for_reading=False))
        if run.verdicts:
            # Programs find 1.5's sheets in their places, and a person opens on the answer.
            book.add(_data.verdicts(run), frozen=2)
            workbook.worksheets()[-1].activate()
        if (notes := _data.notes(run)).rows:
            book.add(notes)
        for table in (_data.definitions(run), *run.tables):
            book.add(table)
    return content.getvalue()


def _by_sr(rows: Sequence[Row]) -> list[Row]:
    """1.5's order."""
    return sorted(rows, key=lambda row: math.inf if row.get("SR") is None else -row["SR"])


class _Book:
    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self._header = workbook.add_format(_HEADER)
        self._format = functools.cache(self._new_format)
        self._names = {"history"}  # Reserved by Excel.

    def add(self, table: Table, frozen: int = 0, marked: Places | None = None) -> None:
        if len(table.rows) > _MAX_ROWS:
            raise PrmJudgeError(
                f"{table.title} has more rows than a sheet holds ({_MAX_ROWS:,}). Use CSV."
            )
        sheet = self._workbook.add_worksheet(self._free_name(table.title))
        columns = table.columns
        for x, column in enumerate(columns):
            sheet.set_column(x, x, _width(column, table.rows))
            sheet.write_string(0, x, column.label, self._header)
            if column.key == "SR" and table.rows:
                sheet.conditional_format(1, x, len(table.rows), x, _SUCCESS_SCALE)
        self._write_rows(sheet, table, marked or {})
        if columns:
            sheet.autofilter(0, 0, len(table.rows), len(columns) - 1)
        if table.description:
            # Beside the table, so that a program reads the sheet from its first row.
            caption = f"{one_line(table.title)}\n{one_line(table.description)}"
            sheet.insert_textbox(1, len(columns) + 1, caption, {"width": 480})
        sheet.freeze_panes(1, frozen)

    def _write_rows(self, sheet: Any, table: Table, marked: Places) -> None:
        """Text is written as text, so that it never becomes a formula or a link."""
        formats = [self._format(column, None) for column in table.columns]
        for y, row in enumerate(table.rows, 1):
            for x, (column, style) in enumerate(zip(table.columns, formats, strict=True)):
                if marked:
                    place = marked.get((row["benchmark"], row["model"], column.key))
                    style = self._format(column, place)
                value = plain(row.get(column.key))
                if isinstance(value, str):
                    sheet.write_string(y, x, value, style)
                elif value is not None:
                    sheet.write_number(y, x, value, style)

    def _new_format(self, column: Column, place: Place | None) -> Any:
        usual = "#,##0" if column.key.startswith("num_") else "General"
        base = {
            "num_format": _NUMBER_FORMATS.get(column.unit, usual),
            "text_wrap": column.key in _PROSE,
            "valign": "top",
        }
        return self._workbook.add_format(base | _EMPHASIS[place])

    def _free_name(self, title: str) -> str:
        base = one_line(re.sub(r"[\[\]:*?/\\']", " ", title)) or "Table"
        name, number = base[:_MAX_NAME].rstrip(), 1
        while name.lower() in self._names:
            number += 1
            name = f"{base[: _MAX_NAME - len(str(number)) - 1]} {number}"
        self._names.add(name.lower())
        return name


def _width(column: Column, rows: Sequence[Row]) -> int:
    if column.key in _PROSE:
        return 2 * _MAX_WIDTH
    values = (plain(row.get(column.key)) for row in rows[:_ROWS_MEASURED])
    lengths = [len(value) for value in values if isinstance(value, str)]
    return min(max(6, len(column.label), *lengths) + 4, _MAX_WIDTH)
