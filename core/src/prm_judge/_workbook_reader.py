"""A program that writes the filled rows of a workbook's sheets to its output, as a pickle.

It runs in a process of its own under a cap on memory. calamine lays each sheet out as a full
rectangle, and aborts the process if a few far cells make that too large.
"""

import contextlib
import io
import itertools
import pickle
import re
import resource
import sys
import zipfile
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

_MEMORY, _MAX_BYTES, _MAX_CELLS = 900 * 2**20, 256 * 2**20, 5_000_000
_MOST_STRAYS, _GAP = 10, 1000
_FAR_CELL = re.compile(
    rb"""<((?:\w+:)?c) [^<>]*?\br=["'](?=[A-Z]{3}|[A-Z]+\d{5})([A-Z]+)(\d+)["'][^<>]*(?<!/)>"""
)


def _sheets(path: str) -> dict[str, list[tuple[int, list[Any]]]]:
    """Raises `MemoryError` past a limit."""
    sheets: dict[str, list[tuple[int, list[Any]]]] = {}
    with CalamineWorkbook.from_object(_without_strays(path)) as book:
        room = _MAX_CELLS
        for name in book.sheet_names:
            sheet, sheets[name] = book.get_sheet_by_name(name), []
            for number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
                if cells.count("") < len(cells):
                    sheets[name].append((number, cells))
                    if (room := room - len(cells)) < 0:
                        raise MemoryError
    return sheets


def _without_strays(path: str) -> str | io.BytesIO:
    if not zipfile.is_zipfile(path):
        return path
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > _MAX_BYTES:
            raise MemoryError
        pages = (member for member in members if "worksheets/" in member.filename)
        mended = {page: xml for page in pages if (xml := _mended(archive.read(page)))}
        if not mended:
            return path
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as without:
            for member in members:
                without.writestr(member.filename, mended.get(member) or archive.read(member))
    copy.seek(0)
    return copy


def _mended(xml: bytes) -> bytes | None:
    """Without the few cells that lie far below or beside all others. None if it has no such."""
    if (filled := xml.count(b"c>")) > _MAX_CELLS:
        raise MemoryError
    if filled > _MAX_CELLS // 10:  # the search would take seconds
        return None
    is_narrow = not re.search(rb"""r=["']Z[A-Z]\d""", xml)
    far = (
        cell
        for cell in _FAR_CELL.finditer(xml)
        if int(cell[3]) > filled + _GAP or (is_narrow and len(cell[2]) > 2)
    )
    if not 0 < len(strays := list(itertools.islice(far, _MOST_STRAYS + 1))) <= _MOST_STRAYS:
        return None
    for cell in reversed(strays):
        closing = b"</%s>" % cell[1]
        xml = xml[: cell.start()] + xml[xml.index(closing, cell.end()) + len(closing) :]
    return xml


if __name__ == "__main__":
    for limit, most in ((resource.RLIMIT_AS, _MEMORY), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError, OSError):  # a lower cap holds already
            resource.setrlimit(limit, (most, most))
    try:
        pickle.dump(_sheets(sys.argv[1]), sys.stdout.buffer)
    except (CalamineError, zipfile.BadZipFile, OSError, ValueError) as error:
        pickle.dump(str(error), sys.stdout.buffer)
