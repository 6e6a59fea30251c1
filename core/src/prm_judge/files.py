"""Read the JSON Lines files that people write, and write files that survive a crash."""

import contextlib
import fcntl
import hashlib
import json
import logging
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import orjson
from tqdm import tqdm

from prm_judge._base import temporaries
from prm_judge._base.errors import CaseError, PrmJudgeError
from prm_judge._base.libraries import library

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("prm_judge")
_FILE_THREADS, _MOST_AT_ONCE = 8, 16
_WRITTEN = ".written.json"
_MAX_LINE_CHARACTERS = 32 * 2**20
_MAX_JSON_BYTES = 256 * 2**20
_MAX_PARQUET_VALUES, _MAX_PARQUET_BYTES, _MAX_PARQUET_COLUMNS = 20_000_000, 256 * 2**20, 2**14
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def read_jsonl(
    path: Path,
    *,
    fold_keys: bool = True,
    on_problem: Callable[[str], None] | None = None,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, past a BOM, blank lines and `#` comments.

    `fold_keys` trims and lower-cases the top-level keys. A bad line raises `PrmJudgeError`,
    or goes to `on_problem` and is skipped.
    """
    for number, line in _numbered_lines(path):
        try:
            row = _parse_object(line)
        except ValueError as error:
            message = f"{path}:{number}: {error}"
            if on_problem is None or (number == 1 and line in ("[", "{")):
                raise PrmJudgeError(message) from None
            on_problem(message)
            continue
        yield number, ({k.strip().lower(): v for k, v in row.items()} if fold_keys else row)


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = iter(lambda: file.readline(_MAX_LINE_CHARACTERS + 1), "")
            for number, line in enumerate(lines, 1):
                if len(line) > _MAX_LINE_CHARACTERS:
                    raise PrmJudgeError(f"{path}:{number}: the line is over the limit of 32 MiB.")
                if number == 1 and "\0" in line and not _is_utf8(line):  # UTF-16, or no text at all
                    raise PrmJudgeError(f"{path} is not UTF-8 text. Save it as UTF-8.")
                # Files joined with `cat` carry a BOM at the start of each part.
                text = line.lstrip("\ufeff").strip()
                if text and not text.startswith("#"):
                    yield number, text
    except OSError as error:
        raise PrmJudgeError(f"Can't read {path}: {error.strerror}.") from None


def _is_utf8(line: str) -> bool:
    return line.isascii() or not _ESCAPED_BYTE.search(line)


def _parse_object(line: str) -> dict[str, Any]:
    if not _is_utf8(line):
        raise ValueError("the line is not UTF-8 text. Save it as UTF-8.")
    remedy = "Write one whole JSON object on each line (JSON Lines)."
    try:
        row = _loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at column {error.colno}: {error.msg}. {remedy}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply.") from None
    if not isinstance(row, dict):
        raise ValueError(f"the line is not a JSON object. {remedy}")
    return row


def _loads(line: str) -> Any:
    """orjson is several times faster, but refuses NaN and rounds an id of 20 digits to a float."""
    with contextlib.suppress(orjson.JSONDecodeError, AttributeError):
        row = orjson.loads(line)
        if not any(type(value) is float and abs(value) >= 2**63 for value in row.values()):
            return row
    return json.loads(line)


def read_json(path: Path) -> Any:
    try:
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise PrmJudgeError(f"{path} is over the limit of 256 MiB for a JSON file.")
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PrmJudgeError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise PrmJudgeError(f"{path} is not UTF-8 JSON: {error}. Correct it.") from None


def read_parquet(
    path: Path, keep: Callable[[str], object] = bool, *, most_rows: int = 2**20
) -> Any:
    """The columns whose names `keep` accepts, as an Arrow table, if they are of a sane size."""
    parquet, arrow = library("pyarrow.parquet", path), library("pyarrow", path)
    try:
        with parquet.ParquetFile(path) as file:
            names = [name for name in file.schema_arrow.names if keep(name)]
            chunks = parquet_chunks(path, file.metadata, names, most_rows=most_rows)
            sizes = [chunk.total_uncompressed_size for chunk in chunks]
            _check_size(path, sum(sizes), _MAX_PARQUET_BYTES, "bytes")
            if not any("BYTE_ARRAY" in chunk.physical_type for chunk in chunks):
                return file.read(names, use_threads=False)
            # One long text is stored once, however many rows repeat it. So the size is taken from
            # batches that are sure to fit.
            rows, size, batches = max(_MAX_PARQUET_BYTES // 4 // max(1, *sizes), 1), 0, []
            for batch in file.iter_batches(min(rows, 2**14), columns=names, use_threads=False):
                _check_size(path, size := size + batch.nbytes, _MAX_PARQUET_BYTES, "bytes")
                batches.append(batch)
            return arrow.Table.from_batches(batches) if batches else file.read(names)
    except arrow.ArrowException as error:
        raise CaseError(f"{path} is not readable Parquet: {error} Save it again.") from None


def parquet_chunks(path: Path, metadata: Any, names: Sequence[str], *, most_rows: int) -> list[Any]:
    """What a file says of the parts of these columns. A kilobyte can claim a billion values."""
    _check_size(path, metadata.num_rows, most_rows, "rows")
    _check_size(path, metadata.num_columns, _MAX_PARQUET_COLUMNS, "columns")
    schema, starts = metadata.schema, tuple(f"{name}." for name in names)
    own = [n for n in range(len(schema)) if f"{schema.column(n).path}.".startswith(starts)]
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(n) for group in groups for n in own]
    _check_size(path, sum(chunk.num_values for chunk in chunks), _MAX_PARQUET_VALUES, "values")
    return chunks


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        shown = f"{limit // 2**20:,} MiB" if unit == "bytes" else f"{limit:,} {unit}"
        raise CaseError(f"{path} is over a table's limit of {shown}. Split it, or save it again.")


def to_json(value: object, *, indent: bool = False) -> bytes:
    """Strict UTF-8 JSON. NumPy values and paths are converted; NaN becomes null."""
    flags = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(value, _plain, flags | (orjson.OPT_INDENT_2 if indent else 0))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} can't be stored as JSON")


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a temporary path that replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporaries.beside(path)
    try:
        yield temporary
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def write_file(path: Path, content: bytes) -> Path:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return path


def write_json(path: Path, value: object) -> None:
    write_file(path, to_json(value, indent=True) + b"\n")


def update_folder(folder: Path, files: Mapping[str, bytes], suffixes: Container[str]) -> None:
    """Write `files` among a user's own, and remove earlier ones with these `suffixes`. Only a file
    that is as an earlier call left it, under the same name, is replaced or removed."""
    written, ledger = set[str](), folder / _WRITTEN
    with contextlib.suppress(PrmJudgeError, TypeError):
        written = set(map(str, read_json(ledger)))
    fresh, ours = {name: _entry(name, content) for name, content in files.items()}, {}
    for path in (path for path in folder.glob("*") if path.suffix in suffixes):
        with contextlib.suppress(OSError):
            if path.is_file() and not path.is_symlink():
                entry = _entry(path.name, path.read_bytes())
                if entry in written or entry == fresh.get(path.name):
                    ours[path.name] = entry
    # Noted first, so that after a crash both the old and the new files are known.
    write_json(ledger, sorted({*written, *ours.values(), *fresh.values()}))
    for name in ours.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        if name not in ours and os.path.lexists(path := folder / name):
            log.warning(
                "%s is not as prm-judge wrote it, so it was kept. Move it to renew it.", path
            )
        elif ours.get(name) != fresh[name]:
            write_file(folder / name, content)
    write_json(ledger, sorted(written - {*ours.values()} | {*fresh.values()}))


def _entry(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()} {name}"


def append_jsonl(path: Path, row: object) -> None:
    """Append one line durably: whole or not at all, and safely beside other writers."""
    with open(path, "a+b", buffering=0) as file:
        # Some disks have no such lock. There, the one appending write keeps lines apart.
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        # An editor may have saved the file without a final newline.
        unterminated = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        line = b"\n" * unterminated + to_json(row) + b"\n"
        try:
            while line:
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def map_over_files(work: Callable[[T], R], items: Sequence[T], *, threads: bool) -> Iterator[R]:
    """Map work that mostly waits on files, with a progress bar if it turns out slow."""
    pool = ThreadPoolExecutor(_FILE_THREADS)
    # Handing over one item can cost more than its work.
    size = min(_MOST_AT_ONCE, 1 + len(items) // 500)
    batches = (items[start : start + size] for start in range(0, len(items), size))
    try:
        results: Iterator[R] = map(work, items)
        if threads:
            results = chain.from_iterable(pool.map(lambda own: [*map(work, own)], batches))
        yield from tqdm(results, "Checking", len(items), leave=False, delay=2, disable=None)
    finally:
        pool.shutdown(cancel_futures=True)
