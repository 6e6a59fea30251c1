"""The one reader of tables: JSON Lines, a JSON array, CSV, a workbook or Parquet."""

import csv
import datetime
import decimal
import functools
import io
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.libraries import library
from prm_judge._base.options import operational, pairs
from prm_judge.files import read_jsonl
from prm_judge.text import listed

Rows = Iterator[tuple[int, dict[str, Any]]]
OnProblem = Callable[[str], None]

_TEXT, _WORKBOOKS = (".csv", ".tsv"), (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*_TEXT, *_WORKBOOKS, ".parquet", ".json")
_MAX_BYTES = 256 * 2**20
_HEADER_WITHIN = 30
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?")
# With three decimals, the comma may as well separate thousands.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|[1-9]\d*,(\d\d?|\d{4,}))")
# And so may the point, where semicolons suggest decimal commas.
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
# A missing value as programs write it, and the apostrophe that `export` puts before a formula.
_NOT_CONTENT = re.compile(r"^(NaN|nan|#N/A)\Z|^'(?=\s*[-=+@])")


def columns_option() -> Any:
    return operational(
        (),
        "What a table of cases, labels or votes calls a field, such as case_id=Episode.",
        metavar="FIELD=COLUMN",
        validator=pairs,
        shared=True,
    )


def folded(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


class Columns:
    """Gives each column its field's name, whatever its letter case, spaces and punctuation.

    A synonym counts where the field has no column of its own. `chosen`, as `FIELD=COLUMN`, wins
    over both. Other columns keep their names.
    """

    def __init__(
        self, fields: Iterable[str], synonyms: Mapping[str, str], chosen: Iterable[str] = ()
    ) -> None:
        self._fields = {folded(field): field for field in fields}
        self._synonyms = {folded(name): field for name, field in synonyms.items()}
        self._chosen = {
            folded(column): target
            for field, column in pairs(chosen)
            if (target := self._fields.get(folded(field)) or self._synonyms.get(folded(field)))
        }
        self.named = functools.lru_cache(maxsize=256)(self._named)

    def knows(self, name: object) -> bool:
        return any(folded(name) in known for known in (self._chosen, self._fields, self._synonyms))

    def _named(self, header: tuple[str, ...]) -> tuple[str, ...]:
        """Raises `ValueError` if two columns are one field."""
        names: dict[int, str] = {}
        for known in (self._chosen, self._fields, self._synonyms):
            taken = set(names.values())
            for place, column in enumerate(header):
                if place in names or not (field := known.get(folded(column))):
                    continue
                if field not in names.values():
                    names[place] = field
                elif known is not self._synonyms:
                    if field not in taken:
                        raise ValueError(
                            f"{field}: appears twice, in different spellings. Keep one."
                        )
                    names[place] = f"original_{field}"
        return tuple(names.get(place, column) for place, column in enumerate(header))


def read_table(path: Path, columns: Columns, on_problem: OnProblem | None = None) -> Rows:
    """Each row's number and its values by field. An empty cell or NaN is None.

    A bad row raises `PrmJudgeError`, or goes to `on_problem` and is skipped.
    """
    report = on_problem or _refuse
    suffix = path.suffix.lower()
    try:
        if suffix in _TEXT:
            rows = _csv_rows(path, columns, report)
        elif suffix in _WORKBOOKS:
            rows = _workbook_rows(path, columns, report)
        elif suffix == ".parquet":
            rows = plain_rows(_parquet_records(path))
        elif _holds_an_array(path):
            rows = _array_rows(path, report)
        else:
            rows = read_jsonl(path, fold_keys=False, on_problem=on_problem)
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
        yield number, {name: value if value == value else None for name, value in cells}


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


def _check_size(path: Path, size: int) -> None:
    if size > _MAX_BYTES:
        raise PrmJudgeError(f"{path} is over a table's limit of 256 MiB. Use JSON Lines.")


def _text_of(path: Path) -> str:
    _check_size(path, path.stat().st_size)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise PrmJudgeError(f"{path} is not UTF-8 text. Save it as UTF-8, or as a workbook.")
    return text


def _holds_an_array(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(r"\s*\[\s*(\{|\]\s*$)", file.read(4096)))


def _array_rows(path: Path, report: OnProblem) -> Rows:
    try:
        items = json.loads(_text_of(path))
    except (ValueError, RecursionError) as error:
        raise PrmJudgeError(f"{path} is not valid JSON: {error}. Correct it.") from None
    for number, item in enumerate(items, 1):
        if isinstance(item, dict):
            yield number, item
        else:
            report(f"{path}:{number}: this item of the array is not a JSON object.")


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    parquet, arrow = library("pyarrow.parquet", path), library("pyarrow", path)
    try:
        with parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(1024):
                yield from batch.to_pylist()
    except arrow.ArrowException as error:
        raise PrmJudgeError(f"{path} is not readable Parquet: {error} Save it again.") from None


def _workbook_rows(path: Path, columns: Columns, report: OnProblem) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path, path.stat().st_size)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise PrmJudgeError(f"{path} is not a readable workbook: {error}. Save it again.") from None
    known = {name: _header(rows[:_HEADER_WITHIN], columns)[0] for name, rows in sheets.items()}
    best = [name for name in sheets if known[name] == max(known.values())]
    if len(best) > 1 and known[best[0]]:
        raise PrmJudgeError(f"{path} has such a table on the sheets {listed(best)}. Keep one.")
    return _below_header(path, enumerate(sheets[best[0]], 1), columns, report, lambda cell: cell)


def _csv_rows(path: Path, columns: Columns, report: OnProblem) -> Rows:
    text = _text_of(path)

    def known_columns(delimiter: str) -> int:
        lines = [line[: 2**16] for line in text[: 2**20].split("\n")[:_HEADER_WITHIN]]
        split = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
        return _header(split, columns)[0]

    delimiter = max(",;\t|", key=known_columns)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)

    def lines() -> Iterator[tuple[int, list[Any]]]:
        for cells in reader:
            # An open quote would swallow every later row without a word.
            if any(cell.endswith("\n") and text.endswith(cell[-200:]) for cell in cells[-1:]):
                raise csv.Error("a quote is never closed")
            yield reader.line_num, [_NOT_CONTENT.sub("", cell) for cell in cells]

    try:
        yield from _below_header(path, lines(), columns, report, lambda c: _typed(c, delimiter))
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


def _header(rows: Sequence[Sequence[Any]], columns: Columns) -> tuple[int, int]:
    """How many fields the row that names the most has, and its place."""
    known = [len({folded(cell) for cell in row if columns.knows(cell)}) for row in rows] or [0]
    return max(known), known.index(max(known))


def _below_header(
    path: Path,
    lines: Iterator[tuple[int, Any]],
    columns: Columns,
    report: OnProblem,
    typed: Callable[[Any], Any],
) -> Rows:
    top = list(itertools.islice(lines, _HEADER_WITHIN))
    known, place = _header([cells for _, cells in top], columns)
    if not known:
        if first := next(filter(None, ([c for c in cells if _plain(c)] for _, cells in top)), None):
            raise PrmJudgeError(
                f"{path} has no header with a known column. It starts with {listed(first, 6):.200}"
                ". Name the columns, or say which is which with --columns FIELD=COLUMN."
            )
        return
    header = [str(_plain(cell) or "") for cell in top[place][1]]
    if len(set(named := [name for name in header if name])) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise PrmJudgeError(f"{path}:{top[place][0]}: two columns are called {twice}. Rename one.")
    # A field's text stays as it was typed: the ids 1.10 and 1.1 are two.
    is_field = [columns.knows(name) for name in header]
    for number, cells in itertools.chain(top[place + 1 :], lines):
        if any(_plain(cell) is not None for cell in cells[len(header) :]):
            report(f"{path}:{number}: the row has more cells than the header. Quote its text.")
        elif cells != top[place][1]:  # joined files repeat their header
            row: dict[str, Any] = dict.fromkeys(named)
            for name, as_typed, cell in zip(header, is_field, cells, strict=False):
                if name:
                    row[name] = _plain(cell if as_typed else typed(cell))
            if any(value is not None for value in row.values()):
                yield number, row
