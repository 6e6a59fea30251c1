"""Tables as LaTeX floats that fit a page, and need only the booktabs package."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from prm_judge_report_tables._grid import Cell, Grid, Line
from prm_judge_report_tables._latex_text import breakable, prose, text, width_of

# In points of small type, on the page of a plain article.
_PAGE_WIDTH, _PAGE_HEIGHT, _LINE, _GAP = 345, 530, 11, 8
_DIGIT, _SMALL_DIGIT, _CAPTION_LETTERS = 4.6, 3.9, 70
_WIDEST_HEADING, _NARROWEST_NAME, _USUAL_NAME = 56, 70, 90
_FLOATS_AT_A_TIME = 10


def table_float(
    label: str, caption: str, alignment: str, header: Sequence[str], body: Iterable[str]
) -> str:
    return "\n".join(
        [
            r"\begin{table}[htp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            row(header),
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def numbered(label: str, place: int) -> str:
    return label if place == 1 else f"{label}-{place}"


def joined(floats: Sequence[str]) -> str:
    """LaTeX stops when too many floats wait for a place."""
    starts = range(0, len(floats), _FLOATS_AT_A_TIME)
    groups = ("\n\n".join(floats[start : start + _FLOATS_AT_A_TIME]) for start in starts)
    return "\n\n\\clearpage\n\n".join(groups)


def row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def stacked(columns: Sequence[Sequence[str]]) -> Iterator[str]:
    """Each column's first text, with its others beneath in small type."""
    values, *beneath = zip(*columns, strict=True)
    small = [[c and rf"{{\scriptsize {c}}}" for c in cells] for cells in beneath if any(cells)]
    *upper, last = map(row, [values, *small])
    yield from (f"{line}[-2pt]" for line in upper)
    yield last


def number(digits: str) -> str:
    return digits.replace("-", "$-$").replace("<", "$<$").replace("%", r"\%").replace("–", "--")


def interval(ends: tuple[str, str] | None) -> str:
    return "[{}, {}]".format(*map(number, ends)) if ends else ""


def floats_of(label: str, grids: Iterable[Grid]) -> list[str]:
    """A grid that is too wide or too long is split, and each part repeats its names."""
    parts = itertools.chain.from_iterable(map(_parts, grids))
    return [table_float(numbered(label, place), *part) for place, part in enumerate(parts, 1)]


def _parts(grid: Grid) -> Iterator[tuple[str, str, list[str], list[str]]]:
    widths = [
        max(
            min(width_of(heading), _WIDEST_HEADING),
            *(_width(line.cells[x]) for line in grid.lines),
        )
        for x, heading in enumerate(grid.headings)
    ]
    name_widths = _name_widths(grid, _PAGE_WIDTH - sum(width + _GAP for width in widths))
    room = _PAGE_WIDTH - sum(width + _GAP for width in name_widths)
    header_lines = max(map(_lines, grid.headings, widths))
    caption_lines = len(grid.title + grid.legend) / _CAPTION_LETTERS + 2
    heights = [_height(line, name_widths) for line in grid.lines]
    pages = _split(heights, _PAGE_HEIGHT - (_LINE + 1) * (header_lines + caption_lines))
    caption = f"{grid.title}. {grid.legend}"
    for across, down in itertools.product(_split([w + _GAP for w in widths], room), pages):
        header = [*map(text, grid.name_headings)]
        header += [_name(grid.headings[x], widths[x], "b", r"\centering") for x in across]
        body = []
        for y in down:
            is_first = y in (down.start, len(grid.lines) - grid.totals)
            body.append(r"\midrule" if is_first else r"\addlinespace[2pt]")
            body += _rows(grid.lines[y], name_widths, across)
        yield prose(caption), "l" * len(name_widths) + "c" * len(across), header, body
        caption = f"{grid.title}, continued."


def _name_widths(grid: Grid, room: float) -> list[float]:
    """Long names take the room that the figures leave, unless the table must be split anyway."""
    columns = zip(grid.name_headings, *(line.names for line in grid.lines), strict=True)
    wanted = [max(map(width_of, names)) for names in columns]
    for widest in range(int(room), _NARROWEST_NAME - 1, -1):
        if sum(min(width, widest) + _GAP for width in wanted) <= room:
            return [min(width, widest) for width in wanted]
    return [min(width, _USUAL_NAME) for width in wanted]


def _rows(line: Line, name_widths: Sequence[float], across: range) -> Iterator[str]:
    cells = [(_value(line.cells[x]), interval(line.cells[x].interval)) for x in across]
    names = [
        _name(name, width, "t", r"\raggedright")
        for name, width in zip(line.names, name_widths, strict=True)
    ]
    if max(map(_lines, line.names, name_widths)) == 1:
        yield from stacked([*((name, "") for name in names), *cells])
        return
    # Beside a name of several lines, an interval in a row of its own would sink below them all.
    boxes = ["\n".join(stacked([cell])) for cell in cells]
    yield row([*names, *(rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{b}\end{{tabular}}" for b in boxes)])


def _value(cell: Cell) -> str:
    value = rf"\textbf{{{number(cell.value)}}}" if cell.is_bold else number(cell.value)
    if cell.marks:
        value += "$^{" + cell.marks.replace("†", r"\dagger") + "}$"
    return rf"{value} {{\scriptsize {cell.count}}}" if cell.count else value


def _name(name: str, width: float, anchor: str, alignment: str) -> str:
    if _lines(name, width) == 1:
        return text(name)
    return rf"\parbox[{anchor}]{{{width:.0f}pt}}{{{alignment} {breakable(name)}\strut}}"


def _lines(name: str, width: float) -> int:
    """Lines end early where words don't break."""
    return 1 if (own := width_of(name)) <= width else math.ceil(1.3 * own / width)


def _width(cell: Cell) -> float:
    upper = _DIGIT * len(cell.value + cell.marks) + _SMALL_DIGIT * (len(cell.count) + 1)
    return max(upper, _SMALL_DIGIT * (len("".join(cell.interval)) + 1.5) if cell.interval else 0)


def _height(line: Line, name_widths: Sequence[float]) -> float:
    own = 2 if any(cell.interval for cell in line.cells) else 1
    return _LINE * max(own, *map(_lines, line.names, name_widths)) + 2


def _split(sizes: Sequence[float], room: float) -> list[range]:
    """Into as few runs as fit, and even ones, so that no last part is left with one line."""

    def filled(most: float) -> list[range]:
        starts, used = [0], 0.0
        for place, size in enumerate(sizes):
            if used and (used + size > room or used >= most):
                starts.append(place)
                used = 0
            used += size
        return [range(*ends) for ends in itertools.pairwise([*starts, len(sizes)])]

    fewest = filled(room)
    return min(filled(sum(sizes) / len(fewest)), fewest, key=len)
