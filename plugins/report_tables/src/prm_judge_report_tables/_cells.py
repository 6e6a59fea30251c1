"""Put the cells into a workbook that XlsxWriter has laid out.

XlsxWriter's cost for each cell made it the slowest step of a large run. So it writes everything
else, with one blank cell in each style, from which the styles' numbers are read here.
"""

from __future__ import annotations

import functools
import html
import io
import re
import zipfile
from collections.abc import Iterator, Sequence

import attrs
from xlsxwriter.utility import xl_col_to_name

_MAX_TEXT = 32_767
# What XML can't hold is written _xHHHH_, and so is the start of text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@attrs.frozen
class Cells:
    """A column from the header down. A style is a position among the sheet's blank cells."""

    values: list[str | float | None]
    styles: list[int]


def fill(layout: io.BytesIO, sheets: Sequence[Sequence[Cells]]) -> bytes:
    parts = {f"xl/worksheets/sheet{number}.xml": s for number, s in enumerate(sheets, 1) if s}
    filled = io.BytesIO()
    with (
        zipfile.ZipFile(layout) as source,
        zipfile.ZipFile(filled, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in dict.fromkeys([*source.namelist(), *parts]):
            with io.TextIOWrapper(target.open(name, "w"), "utf-8", newline="") as part:
                xml = source.read(name).decode()
                part.writelines(_sheet(xml, parts[name]) if name in parts else [xml])
    return filled.getvalue()


def _sheet(xml: str, columns: Sequence[Cells]) -> Iterator[str]:
    head, blanks, tail = re.split("</?sheetData>", xml)
    styles = re.findall(r' s="(\d+)"', blanks)
    corner = f"{xl_col_to_name(len(columns) - 1)}{len(columns[0].values)}"
    yield re.sub('<dimension ref=".*?"', f'<dimension ref="A1:{corner}"', head)
    yield "<sheetData>"
    cells = [_column(xl_col_to_name(x), column, styles) for x, column in enumerate(columns)]
    for y, row in enumerate(zip(*cells, strict=True), 1):
        yield f'<row r="{y}">{"".join(row)}</row>'
    yield f"</sheetData>{tail}"


def _column(letter: str, column: Cells, styles: list[str]) -> Iterator[str]:
    text = functools.cache(_text)
    for y, (value, style) in enumerate(zip(column.values, column.styles, strict=True), 1):
        if value is None:
            yield ""
        elif isinstance(value, str):
            yield f'<c r="{letter}{y}" s="{styles[style]}" t="inlineStr">{text(value)}</c>'
        else:
            yield f'<c r="{letter}{y}" s="{styles[style]}"><v>{value}</v></c>'


def _text(value: str) -> str:
    writable = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", value[:_MAX_TEXT])
    return f'<is><t xml:space="preserve">{html.escape(writable, quote=False)}</t></is>'
