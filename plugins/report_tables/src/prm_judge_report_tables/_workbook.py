"""metrics.xlsx: PRM-as-a-Judge 1.5's four sheets, then the verdict, notes and plugins' tables."""

import functools
import io
import math
import re
from collections.abc import Sequence
from typing import Any

import attrs
import xlsxwriter

from prm_judge import PrmJudgeError
from prm_judge.results import Column, Metric, Row, Run, Table
from prm_judge.text import one_line
from prm_judge_report_tables import _data, _measures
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
        book = _Book(workbook, run)
        book.add(_data.cases(run), frozen=4)
        tasks = _data.summary(run, "Task Summary", _best_first(run, run.groups), by_task=True)
        book.add(tasks, frozen=3)
        summaries = {"Mean": run.leaderboard}
        if has_judge := _measures.has_judge(run):
            summaries["Median"] = run.medians
        for title, rows in summaries.items():
            ordered = run.ranked(rows) if run.verdicts else _best_first(run, rows)
            table = _data.summary(run, f"Model Summary {title}", ordered)
            marked = places(table.rows, [*run.metrics, *_deciding(run)], for_reading=False)
            book.add(table, frozen=2, marked=marked)
        if run.verdicts:
            # Programs find 1.5's sheets in their places, and a person opens on the answer.
            book.add(_data.verdicts(run), frozen=2)
            workbook.worksheets()[-1].activate()
        if (notes := _data.notes(run)).rows:
            book.add(notes)
        if has_judge:
            book.add(_data.definitions(run))
        for table in run.tables:
            book.add(table)
    return content.getvalue()


def _deciding(run: Run) -> list[Metric]:
    """The measures that decide, under their columns' keys. Progress has no column."""
    names = [name for name in _measures.deciding(run) if name != "progress"]
    return [attrs.evolve(_measures.MEASURES[name], name=name) for name in names]


def _best_first(run: Run, rows: Sequence[Row]) -> list[Row]:
    """By the measure that decides. For success, 1.5's order by SR stays where there is a judge."""
    measure = next((metric.name for metric in _deciding(run)), "success")
    by_sr = measure == "success" and _measures.has_judge(run)

    def rank(row: Row) -> float:
        figure = run.figure_of(row, measure)
        value = row.get("SR") if by_sr else figure.value if figure else None
        return math.inf if value is None else value if measure == "time" else -value

    return sorted(rows, key=rank)


class _Book:
    def __init__(self, workbook: Any, run: Run) -> None:
        self._workbook, self._run = workbook, run
        self._header = workbook.add_format(_HEADER)
        self._format = functools.cache(self._new_format)
        self._names = {"history"}  # Reserved by Excel.

    def add(self, table: Table, frozen: int = 0, marked: Places | None = None) -> None:
        if len(table.rows) > _MAX_ROWS:
            raise PrmJudgeError(
                f"{table.title} has more rows than a sheet holds ({_MAX_ROWS:,}). Use CSV."
            )
        table = _data.trimmed(self._run, table)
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
