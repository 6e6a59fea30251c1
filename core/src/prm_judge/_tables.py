"""The one reader of tables: JSON Lines, a JSON array, CSV, a workbook or Parquet."""

import contextlib
import csv
import datetime
import decimal
import itertools
import json
import pickle
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from prm_judge._base.errors import PrmJudgeError
from prm_judge._headers import Columns, find_header
from prm_judge._totals import without_totals
from prm_judge.files import read_jsonl, read_parquet
from prm_judge.text import listed

Rows = Iterator[tuple[int, dict[str, Any]]]
OnProblem = Callable[[str], None]

_TEXT, _WORKBOOKS = (".csv", ".tsv"), (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*_TEXT, *_WORKBOOKS, ".parquet", ".json")
_MAX_BYTES = 256 * 2**20
_MAX_ROWS, _MAX_COLUMNS = 2**20, 2**14  # a spreadsheet's
_MAX_VALUES, _MAX_LINE, _MAX_JSONL_BYTES = 20_000_000, 32 * 2**20, 2**30
_HEADER_WITHIN = 30
_STRAY_AFTER = 1000
_TITLE = "title"
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?")
# With three decimals, the comma may as well separate thousands.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|[1-9]\d*,(\d\d?|\d{4,}))")
# And so may the point, where semicolons suggest decimal commas.
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
# A missing value as programs write it, and the apostrophe that `export` puts before a formula.
_NOT_CONTENT = re.compile(r"^(NaN|nan|#N/A)\Z|^'(?=\s*[-=+@])")


def read_table(path: Path, columns: Columns, on_problem: OnProblem | None = None) -> Rows:
    """Each row's number and its values by field. An empty cell or NaN is None. A spreadsheet's
    totals and unused rows are left out, as `columns.passed_over` then says.

    A bad row raises `PrmJudgeError`, or goes to `on_problem` and is skipped.
    """
    report = on_problem or _refuse
    suffix = path.suffix.lower()
    try:
        if suffix in _TEXT or (suffix == ".txt" and not _holds_json(path)):
            rows = _recording(_csv_rows(path, columns, report), columns)
        elif suffix in _WORKBOOKS:
            rows = _recording(_workbook_rows(path, columns, report), columns)
        elif suffix == ".parquet":
            rows = plain_rows(_parquet_records(path))
        elif _holds_an_array(path):
            rows = _array_rows(path, report)
        else:
            _refuse_other_files(path)
            rows = _jsonl_rows(path, on_problem)
        yield from named_rows(rows, columns, path, report)
    except OSError as error:
        raise PrmJudgeError(f"Can't read {path}: {error.strerror or error}.") from None


def named_rows(rows: Rows, columns: Columns, source: object, report: OnProblem) -> Rows:
    for number, row in rows:
        try:
            cells = zip(columns.named(tuple(row)), row.values(), strict=True)
        except ValueError as error:
            report(f"{source}:{number}: {error}")
            continue
        yield number, {name: v if v == v else None for names, v in cells for name in names}


def plain_rows(records: Iterable[Mapping[Any, Any]]) -> Rows:
    """Records of typed columns, such as a DataFrame's, as JSON values."""
    for number, record in enumerate(records, 1):
        row = {str(name): _plain(value) for name, value in record.items()}
        if any(value is not None for value in row.values()):
            yield number, row


def tables_named(folder: Path, *stems: str) -> list[Path]:
    return [path for s in stems for end in TABLE_SUFFIXES if (path := folder / (s + end)).is_file()]


def _refuse(problem: str) -> None:
    raise PrmJudgeError(problem)


def _recording(rows: Rows, columns: Columns) -> Rows:
    kept, columns.passed_over = without_totals(list(rows))
    return iter(kept)


def _refuse_other_files(path: Path) -> None:
    if not path.is_file():  # a pipe can be read only once
        return
    with open(path, "rb") as file:
        start = file.read(4096)
    if b"\0" in start[:64] and not start.startswith((b"\xff\xfe", b"\xfe\xff", b"{\0")):
        raise PrmJudgeError(
            f"{path} is no table that can be read. Give a CSV file, a workbook, Parquet or JSON "
            "Lines, with a row for each rollout."
        )
    if re.match(rb"\s*\{\s*\n", start):
        with contextlib.suppress(ValueError, RecursionError):
            keys = listed([f"{key:.40}" for key in json.loads(_text_of(path))])
            raise PrmJudgeError(
                f"{path} is one JSON object, with {keys or 'no keys'}, and no table. Write one "
                "whole JSON object on each line (JSON Lines), or an array of them, one a rollout."
            )


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float | decimal.Decimal):
        # A workbook has only floats, and one empty cell turns a column of pandas into them.
        number = float(value)
        is_whole = number.is_integer() and abs(number) < 2**53
        return int(number) if is_whole else number if number == number else None
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | Path):
        return str(value) if value == value else None
    if isinstance(value, str):
        return value.strip() or None
    return value


def _check(path: Path, amount: int, limit: int, what: str) -> None:
    if amount > limit:
        shown = f"{limit // 2**20:,} MiB" if what == "bytes" else f"{limit:,} {what}"
        raise PrmJudgeError(
            f"{path} is over a table's limit of {shown}. Split it, or keep only what a run needs."
        )


def _text_of(path: Path) -> str:
    _check(path, path.stat().st_size, _MAX_BYTES, "bytes")
    with open(path, "rb") as file:
        data = file.read(_MAX_BYTES + 1 if not path.is_file() else -1)
    _check(path, len(data), _MAX_BYTES, "bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        # Left to choose among all encodings, it takes short Western sheets for Chinese or Urdu.
        text = str(
            from_bytes(data, cp_isolation=["cp1252", "utf_16"], threshold=0.5).best() or "\0"
        )
    if "\0" in text:
        raise PrmJudgeError(f"{path} is not readable text. Save it as UTF-8, or as a workbook.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _holds_json(path: Path) -> bool:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\s*(#.*\n\s*)*[\[{]", file.read(2**16)))


def _jsonl_rows(path: Path, on_problem: OnProblem | None) -> Rows:
    if path.is_file():
        _check(path, path.stat().st_size, _MAX_JSONL_BYTES, "bytes")
        with open(path, "rb") as file:
            lines = 0
            while block := file.read(2**20):
                _check(path, lines := lines + block.count(b"\n"), _MAX_ROWS, "rows")
    for place, row in enumerate(read_jsonl(path, fold_keys=False, on_problem=on_problem), 1):
        _check(path, place, _MAX_ROWS, "rows")  # a pipe can't be counted beforehand
        yield row


def _holds_an_array(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\s*\[\s*(\{|\]\s*$)", file.read(4096)))


def _array_rows(path: Path, report: OnProblem) -> Rows:
    text = _text_of(path)
    _check(path, text.count(","), _MAX_VALUES, "values")
    _check(path, text.count("{") + text.count("["), 4 * _MAX_ROWS, "objects and lists")
    try:
        items = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise PrmJudgeError(f"{path} is not valid JSON: {error}. Correct it.") from None
    _check(path, len(items), _MAX_ROWS, "rows")
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            yield number, item
        else:
            report(f"{path}:{number}: this item of the array is not a JSON object.")


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    for batch in read_parquet(path, most_rows=_MAX_ROWS).to_batches(1024):
        yield from batch.to_pylist()


def _workbook_rows(path: Path, columns: Columns, report: OnProblem) -> Rows:
    _check(path, path.stat().st_size, _MAX_BYTES, "bytes")
    reader = [sys.executable, "-P", str(Path(__file__).with_name("_workbook_reader.py"))]
    done = subprocess.run([*reader, path], capture_output=True, check=False)
    sheets = done.stderr.decode(errors="replace") if done.returncode else pickle.loads(done.stdout)
    if isinstance(sheets, str) and re.search("MemoryError|memory alloc|limit|overflow", sheets):
        raise PrmJudgeError(
            f"{path} is over a workbook's limit of 5,000,000 cells, with the empty ones among "
            "them, or of 256 MiB unpacked. Delete any cells far from the table, or save it as CSV."
        )
    if isinstance(sheets, str):
        cause = sheets.strip().rpartition("\n")[2]
        raise PrmJudgeError(f"{path} is not a readable workbook: {cause}. Save it again.")
    known = {
        name: find_header([cells for _, cells in rows[:_HEADER_WITHIN]], columns)[0]
        for name, rows in sheets.items()
    }
    best = [name for name in sheets if known[name] == max(known.values())]

    def table(name: str) -> Rows:
        rows = sheets[name]
        return _below_header(path, iter(rows), len(rows), columns, report, lambda cell: cell)

    if len(best) > 1 and known[best[0]]:
        return _stacked(path, {name: table(name) for name in best}, "on the sheets", columns)
    return table(max(best, key=lambda name: len(sheets[name]))) if best else iter(())


def _stacked(path: Path, tables: Mapping[str, Rows], where: str, columns: Columns) -> Rows:
    """Several tables as one, with each one's title in a column. One may be a copy, so it asks."""
    if not columns.knows(_TITLE):
        raise PrmJudgeError(
            f"{path} has such a table {where} {listed([*tables])}. Keep one, or say what these "
            f"are: --columns model={_TITLE} for policies, --columns task={_TITLE} for tasks, or "
            f"--columns session={_TITLE} for sessions."
        )
    rows = [(n, {_TITLE: title} | row) for title, own in tables.items() for n, row in own]
    blank = dict.fromkeys(name for _, row in rows for name in row)
    return ((number, blank | row) for number, row in rows)


def _side_by_side(header: list[str], above: list[Any]) -> dict[str, slice]:
    """By title, the columns of tables that each start with the same name, below that title."""
    first = next(filter(None, header))
    starts = [place for place, name in enumerate(header) if name == first]
    parts = [slice(*ends) for ends in itertools.pairwise([*starts, len(header)])]
    titled = {str(title): part for part in parts for title in map(_plain, above[part]) if title}
    return titled if len(titled) == len(parts) > 1 else {}


def _csv_rows(path: Path, columns: Columns, report: OnProblem) -> Rows:
    text = _text_of(path)
    _check(path, text.count("\n"), _MAX_ROWS, "rows")
    lines = text.split("\n")
    _check(path, max(map(len, lines)), _MAX_LINE, "characters in a line")
    # A cell may hold a whole curve.
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_LINE))

    def fit(delimiter: str) -> tuple[int, int, int]:
        top = (line[: 2**13] for line in lines[:_HEADER_WITHIN])
        split = [next(csv.reader([line], delimiter=delimiter), []) for line in top]
        known, width, _ = find_header(split, columns)
        return known, max(width, 1), sum(map(len, split))

    delimiter = max(",;\t|", key=fit)
    ended = itertools.chain((line + "\n" for line in lines[:-1]), lines[-1:])
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)

    def rows() -> Iterator[tuple[int, list[Any]]]:
        for cells in filter(any, reader):
            _check(path, len(cells), _MAX_COLUMNS, "columns")
            # An open quote would swallow every later row without a word.
            if any(cell.endswith("\n") and text.endswith(cell[-200:]) for cell in cells[-1:]):
                raise csv.Error("a quote is never closed")
            yield reader.line_num, [_NOT_CONTENT.sub("", cell) for cell in cells]

    height = sum(bool(line.strip(delimiter)) for line in lines)
    try:
        yield from _below_header(
            path, rows(), height, columns, report, lambda cell: _typed(cell, delimiter)
        )
    except csv.Error as error:
        raise PrmJudgeError(f"{path}:{reader.line_num}: not valid CSV: {error}.") from None


def _typed(cell: str, delimiter: str) -> Any:
    """CSV has only text, where other tables have numbers and truth values."""
    cell = cell.strip()
    if delimiter == ";" and _THOUSANDS_POINT.fullmatch(cell):
        return cell
    if _NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    return {"true": True, "false": False}.get(cell.lower(), cell)


def _below_header(
    path: Path,
    lines: Iterator[tuple[int, Any]],
    height: int,
    columns: Columns,
    report: OnProblem,
    typed: Callable[[Any], Any],
) -> Rows:
    top = list(itertools.islice(lines, _HEADER_WITHIN))
    _, width, place = find_header([cells for _, cells in top], columns)
    if not width:
        if first := next(filter(None, ([c for c in cells if _plain(c)] for _, cells in top)), None):
            raise PrmJudgeError(
                f"{path} has no header. It starts with {listed(first, 6):.200}. Put a row above "
                "that names the columns, such as policy, task and success."
            )
        return
    _check(path, height * width, _MAX_VALUES, "values")
    header = [str(_plain(cell) or "") for cell in top[place][1]]
    if len(set(named := [name for name in header if name])) < len(named):
        if place and (parts := _side_by_side(header, top[place - 1][1])):
            below = [*top[place:], *lines]
            tables = {
                title: _below_header(
                    path, iter([(n, row[part]) for n, row in below]), height, columns, report, typed
                )
                for title, part in parts.items()
            }
            yield from _stacked(path, tables, "below each of", columns)
            return
        twice = Counter(named).most_common(1)[0][0]
        raise PrmJudgeError(f"{path}:{top[place][0]}: two columns are called {twice}. Rename one.")
    # A field's text stays as it was typed: the ids 1.10 and 1.1 are two.
    is_field = [columns.knows(name) for name in header]
    try:
        columns.named(tuple(named))
    except ValueError as error:
        raise PrmJudgeError(f"{path}:{top[place][0]}: {error}") from None
    last = top[place][0]
    for number, cells in itertools.chain(top[place + 1 :], lines):
        if number > last + _STRAY_AFTER and sum(_plain(cell) is not None for cell in cells) == 1:
            continue
        last = number
        if any(_plain(cell) is not None for cell in cells[len(header) :]):
            report(f"{path}:{number}: the row has more cells than the header. Quote its text.")
        elif cells != top[place][1] or width == 1:  # joined files repeat their header
            row: dict[str, Any] = dict.fromkeys(named)
            for name, as_typed, cell in zip(header, is_field, cells, strict=False):
                if name:
                    row[name] = _plain(cell if as_typed else typed(cell))
            if any(value is not None for value in row.values()):
                yield number, row
