"""Tables as Markdown."""

from collections.abc import Iterable, Sequence

from prm_judge_markup import markdown_text
from prm_judge_report_tables._grid import Cell, Grid


def table(labels: Sequence[str], escaped_rows: Iterable[Sequence[str]]) -> str:
    lines = [[markdown_text(label) for label in labels], ["---"] * len(labels), *escaped_rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def captioned(grid: Grid) -> str:
    rows = ([*map(markdown_text, line.names), *map(_cell, line.cells)] for line in grid.lines)
    caption = f"**{markdown_text(grid.title)}.** {markdown_text(grid.legend)}"
    return f"{caption}\n\n{table([*grid.name_headings, *grid.headings], rows)}"


def _cell(cell: Cell) -> str:
    value = cell.value.replace("<", "&lt;")
    parts = [(f"**{value}**" if cell.is_bold else value) + cell.marks.replace("*", r"\*")]
    if cell.interval:
        parts.append("[{}, {}]".format(*cell.interval))
    if cell.count:
        parts.append(f"({cell.count})")
    return " ".join(parts)
