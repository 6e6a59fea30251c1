"""Write columns as CSV, a workbook or Parquet. Text never becomes a formula."""

import itertools
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.columns import Columns
from prm_judge.files import atomic_path
from prm_judge.plugin import library
from prm_judge_markup import csv_text

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20, 2**14, 32_767


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise PrmJudgeError(f"{path} must end in .csv, .parquet or .xlsx.")


def write_table(path: Path, columns: Columns) -> None:
    with atomic_path(path) as temporary:
        _WRITERS[path.suffix.lower()](temporary, columns)


def _csv(path: Path, columns: Columns) -> None:
    # Without the BOM, Excel misreads every letter outside ASCII.
    rows = itertools.chain([columns], zip(*columns.values(), strict=True))
    path.write_bytes(csv_text(rows).encode("utf-8-sig"))


def _parquet(path: Path, columns: Columns) -> None:
    arrow, parquet = (library(name, "Parquet") for name in ("pyarrow", "pyarrow.parquet"))
    parquet.write_table(arrow.table(columns), path)


def _workbook(path: Path, columns: Columns) -> None:
    import xlsxwriter

    size = len(columns["case_id"])
    texts = (cell for cells in columns.values() for cell in cells if isinstance(cell, str))
    longest = max(map(len, texts), default=0)
    if size >= _SHEET_ROWS or len(columns) > _SHEET_COLUMNS or longest > _CELL_CHARACTERS:
        raise PrmJudgeError(
            f"A sheet holds {_SHEET_ROWS - 1:,} rows, {_SHEET_COLUMNS:,} columns and "
            f"{_CELL_CHARACTERS:,} characters a cell, and this table has {size:,}, "
            f"{len(columns):,} and {longest:,}. Write .csv or .parquet."
        )
    settings = {"constant_memory": True, "nan_inf_to_errors": True}
    with open(path, "wb") as file, xlsxwriter.Workbook(file, settings) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, size, len(columns) - 1)
        sheet.write_row(0, 0, [*columns], book.add_format({"bold": True}))
        for number, row in enumerate(zip(*columns.values(), strict=True), 1):
            sheet.write_row(number, 0, row)


_WRITERS = {".csv": _csv, ".parquet": _parquet, ".xlsx": _workbook}
