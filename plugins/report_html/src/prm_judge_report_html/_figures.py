"""Draw a view as a figure for a paper. It has no title, as the paper gives it a caption.

Vega would need a JavaScript engine, whose start alone costs every run most of a second.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.results import Row
from prm_judge_report_html._svg import (
    COLUMN,
    GRID,
    INK,
    LINE,
    Canvas,
    Scale,
    linear,
    text_width,
    ticks,
    wrapped,
    wrapped_apart,
)
from prm_judge_report_html._views import PALETTE, SHADES, View

_LEFT, _RIGHT, _PLOT_HEIGHT, _LABEL_WIDTH = 40, COLUMN - 14, 115, 92


def figure_svg(view: View) -> str:
    canvas = _DRAWERS[view.chart](view)
    canvas.paragraph(2, wrapped(view.caption, canvas.width - 4, 8), "start")
    return canvas.svg()


def _intervals(view: View) -> Canvas:
    canvas = Canvas()
    left, middles = _row_labels(canvas, [row["row"] for row in view.rows], itertools.repeat(13))
    x = _horizontal_axis(canvas, view, _measure_ticks(view), left)
    for row, y in zip(view.rows, middles, strict=True):
        if _has_interval(row):
            canvas.line([(x(row["low"]), y), (x(row["high"]), y)], PALETTE[0], 1.3)
        canvas.marker(x(row["value"]), y, PALETTE[0], size=2.8)
    return canvas


def _counts(view: View) -> Canvas:
    canvas, series, bar = Canvas(), list(view.colors), 7.5
    reasons = grouped(view.rows, lambda row: row["row"])
    left, middles = _row_labels(
        canvas, list(reasons), [bar * len(own) + 6 for own in reasons.values()]
    )
    # The longest bar leaves room for its marker and its count.
    values = ticks(0, 1.2 * max(row["value"] for row in view.rows), least_step=1)
    x = _horizontal_axis(canvas, view, {value: f"{value:,.0f}" for value in values}, left)
    for rows, middle in zip(reasons.values(), middles, strict=True):
        for place, row in enumerate(rows):
            style, color = series.index(row["series"]), view.colors[row["series"]]
            y, end = middle + bar * (place - (len(rows) - 1) / 2), x(row["value"])
            canvas.line([(left, y), (end, y)], color, 2)
            canvas.marker(end, y, color, style)
            canvas.text(end + 5, y, [f"{row['value']:,}"], "start")
    canvas.legend(view.colors, has_lines=False)
    return canvas


def _funnel(view: View) -> Canvas:
    canvas = Canvas()
    y = _vertical_axis(canvas, view)
    places, room = _named_axis(canvas, [row["column"] for row in view.rows])
    # Side by side, so that no interval hides another.
    apart, middle = min(3.5, 0.6 * room / len(view.colors)), (len(view.colors) - 1) / 2
    for style, color, rows in _series(view):
        points = [(places[r["column"]] + apart * (style - middle), y(r["value"])) for r in rows]
        canvas.line(points, color, 1.2, style)
        for row, (x, height) in zip(rows, points, strict=True):
            if _has_interval(row):
                canvas.line([(x, y(row["low"])), (x, y(row["high"]))], color, 0.6)
            canvas.marker(x, height, color, style)
    canvas.legend(view.colors, has_lines=True)
    return canvas


def _timeline(view: View) -> Canvas:
    canvas = Canvas()
    y = _vertical_axis(canvas, view)
    x = _horizontal_axis(canvas, view, _numbers(0, max(row["x"] for row in view.rows)), _LEFT)
    for style, color, rows in _series(view):
        points = [(x(row["x"]), y(row["value"])) for row in rows]
        steps = [p for a, b in itertools.pairwise(points) for p in ((b[0], a[1]), b)]
        canvas.line([points[0], *steps], color, 1.2, style)
        canvas.marker(*points[-1], color, style)
    canvas.legend(view.colors, has_lines=True)
    return canvas


def _trend(view: View) -> Canvas:
    canvas, values = Canvas(), [row["x"] for row in view.rows]
    y = _vertical_axis(canvas, view)
    if view.chart == "trend":
        x = _horizontal_axis(canvas, view, _numbers(min(values), max(values)), _LEFT)
        places = {value: x(value) for value in values}
    else:
        named = _named_axis(canvas, [*map(str, values)], may_skip=True)[0]
        places = {value: named[str(value)] for value in values}
        canvas.paragraph((_LEFT + _RIGHT) / 2, wrapped(view.across, _RIGHT - _LEFT))
    size = 1.5 if len(places) < 15 else 1
    ordered = [
        (s, c, sorted(rows, key=lambda row: places[row["x"]])) for s, c, rows in _series(view)
    ]
    for _, color, rows in ordered:
        if known := [row for row in rows if _has_interval(row)]:
            lows, highs = ([(places[r["x"]], y(r[end])) for r in known] for end in ("low", "high"))
            canvas.shape([*lows, *reversed(highs)], color, 0.14)
    for style, color, rows in ordered:
        points = [(places[row["x"]], y(row["value"])) for row in rows]
        canvas.line(points, color, 1.2, style)
        for row, point in zip(rows, points, strict=True):
            canvas.marker(*point, color, style, 2 * size if row["marked"] else size)
    canvas.legend(view.colors, has_lines=True)
    return canvas


def _scatter(view: View) -> Canvas:
    canvas, labels = Canvas(), _measure_ticks(view)
    y = _vertical_axis(canvas, view, _RIGHT - _LEFT)
    x = _horizontal_axis(canvas, view, labels, _LEFT)
    canvas.line([(x(end), y(end)) for end in (0, max(labels))], PALETTE[8], 0.6, 1)
    for style, color, rows in _series(view):
        for row in rows:
            across, up = x(row["x"]), y(row["value"])
            if row["x_low"] is not None and row["x_high"] is not None:
                canvas.line([(x(row["x_low"]), up), (x(row["x_high"]), up)], color, 0.6)
            if _has_interval(row):
                canvas.line([(across, y(row["low"])), (across, y(row["high"]))], color, 0.6)
            canvas.marker(across, up, color, style, 2.8)
    canvas.legend(view.colors, has_lines=False)
    return canvas


def _heat_map(view: View) -> Canvas:
    """With many policies it is wider than a column."""
    rows, columns = grouped(view.rows, lambda cell: cell["row"]), list(view.colors)
    left = _label_room(list(rows))
    widest = max(text_width(cell["text"]) for cell in view.rows)
    width = max(widest + 6, (COLUMN - 2 - left) / len(columns))
    canvas = Canvas(left + width * len(columns) + 2)
    headings = list(wrapped_apart(columns, width - 3).values())
    canvas.bottom += LINE * max(map(len, headings))
    for place, lines in enumerate(headings):
        canvas.text(left + width * (place + 0.5), canvas.bottom - 2 - LINE * len(lines) / 2, lines)
    _, middles = _row_labels(canvas, list(rows), itertools.repeat(18))
    for cells, y in zip(rows.values(), middles, strict=True):
        for cell in cells:
            x = left + width * columns.index(cell["column"])
            if not cell.get("blank"):
                canvas.box(x + 0.5, y - 8.5, width - 1, 17, _shade(cell["shade"]))
            ink = "white" if cell["shade"] > 0.66 else INK
            canvas.text(x + width / 2, y, [cell["text"]], color=ink)
    return canvas


def _shade(share: float) -> str:
    channels = zip(*(bytes.fromhex(color[1:]) for color in SHADES), strict=True)
    return "#" + bytes(round(np.interp(share, (0, 0.5, 1), one)) for one in channels).hex()


def _has_interval(row: Row) -> bool:
    return row["low"] is not None and row["high"] is not None


def _series(view: View) -> Iterator[tuple[int, str, list[Row]]]:
    rows = grouped(view.rows, lambda row: row["series"])
    for style, (name, color) in enumerate(view.colors.items()):
        yield style, color, rows[name]


def _measure_ticks(view: View) -> dict[float, str]:
    if view.unit == "s":
        return {value: f"{value:g} s" for value in ticks(0, view.most)}
    return {value: f"{value:.0%}" for value in (0, 0.25, 0.5, 0.75, 1)}


def _numbers(low: float, high: float) -> dict[float, str]:
    return {value: f"{value:,.10g}" for value in ticks(low, high)}


def _label_room(labels: Sequence[str]) -> float:
    return min(_LABEL_WIDTH, max(map(text_width, labels))) + 8


def _row_labels(
    canvas: Canvas, labels: Sequence[str], heights: Iterable[float]
) -> tuple[float, list[float]]:
    """Returns where the plot starts, and each row's middle."""
    left, middles = _label_room(labels), []
    names = wrapped_apart(labels, _LABEL_WIDTH)
    for label, height in zip(labels, heights, strict=False):
        lines = names[label]
        own = max(height, LINE * len(lines) + 4)
        middles.append(canvas.bottom + own / 2)
        canvas.text(left - 5, middles[-1], lines, "end")
        canvas.bottom += own
    return left, middles


def _vertical_axis(canvas: Canvas, view: View, height: float = _PLOT_HEIGHT) -> Scale:
    labels, top = _measure_ticks(view), canvas.bottom
    canvas.bottom += height
    y = linear(list(labels), canvas.bottom, top)
    for value, label in labels.items():
        canvas.line([(_LEFT, y(value)), (_RIGHT, y(value))], GRID, 0.5)
        canvas.text(_LEFT - 4, y(value), [label], "end")
    canvas.text(7, top + height / 2, wrapped(view.up, height, 1), turn=-90)
    return y


def _horizontal_axis(canvas: Canvas, view: View, labels: Mapping[float, str], left: float) -> Scale:
    half = max(map(text_width, labels.values())) / 2
    x = linear(list(labels), left, min(_RIGHT, COLUMN - half - 1))
    every = math.ceil((2 * half + 3) * max(1, len(labels) - 1) / (_RIGHT - left))
    for place, (value, label) in enumerate(labels.items()):
        canvas.line([(x(value), 6), (x(value), canvas.bottom)], GRID, 0.5)
        if place % every == 0:
            canvas.text(x(value), canvas.bottom + 8, [label])
    canvas.bottom += 13
    canvas.paragraph((left + _RIGHT) / 2, wrapped(view.across, _RIGHT - left))
    return x


def _named_axis(
    canvas: Canvas, values: Sequence[str], may_skip: bool = False
) -> tuple[dict[str, float], float]:
    """Returns each value's place, and the room that each has."""
    names = list(dict.fromkeys(values))
    room = (_RIGHT - _LEFT) / len(names)
    places = {name: _LEFT + room * (place + 0.5) for place, name in enumerate(names)}
    widest = min(_LABEL_WIDTH, max(map(text_width, names)))
    every = math.ceil((widest + 4) / room) if may_skip else 1
    longest_word = max(text_width(word) for name in names for word in name.split(" "))
    if not may_skip and longest_word > room - 2:
        apart = wrapped_apart(names, _LABEL_WIDTH, 1)
        for name in names:
            label = wrapped(name, min(_LABEL_WIDTH, 1.4 * places[name]), len(apart[name]))
            canvas.text(places[name], canvas.bottom + 5, label, "end", turn=-45)
        canvas.bottom += 0.71 * widest + 10
        return places, room
    labels = wrapped_apart(names[::every], every * room - 2)
    for name, lines in labels.items():
        canvas.text(places[name], canvas.bottom + 3 + LINE * len(lines) / 2, lines)
    canvas.bottom += 4 + LINE * max(map(len, labels.values()))
    return places, room


_DRAWERS = {
    "success": _intervals,
    "counts": _counts,
    "funnel": _funnel,
    "timeline": _timeline,
    "trend": _trend,
    "namedTrend": _trend,
    "scatter": _scatter,
    "heatMap": _heat_map,
}
