"""Shapes, text, axes and legends in plain SVG, measured in points for a paper's column."""

import html
import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

from prm_judge.text import one_line

COLUMN = 240
"""The width of one of a page's two columns."""
FONT, LINE = 8, 9.5
INK, GRID = "#1b1f24", "#dfe2e6"
Point = tuple[float, float]
Scale = Callable[[float], float]
# The corners and the turn of each series' marker, which tell them apart in grey too.
_MARKERS = [(24, 0), (4, 45), (3, 0), (4, 0), (3, 180), (5, 0), (3, 90)]
_DASHES = ["none", "4 1.5", "1.2 1.2", "5 1.2 1.2 1.2"]


def text_width(text: str) -> float:
    """A generous guess, since no font is read."""
    return FONT * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in "mwMW%@…" or unicodedata.east_asian_width(letter) in "WF":
        return 1
    return 0.3 if letter in " iljtfr.,:;'()-" else 0.72 if letter.isupper() else 0.57


def wrapped(text: str, width: float, most: int = 3) -> list[str]:
    """Lines that fit. Too long a text loses its middle, as names often differ only at the end."""
    lines: list[str] = []
    rest = one_line(text)
    while len(rest) > 1 and text_width(rest) > width:
        if len(lines) == most - 1:
            return [*lines, "…" + rest[-_fitting(rest[::-1], width - FONT) :]]
        fits = _fitting(rest, width)
        cut = max(rest.rfind(mark, 1, fits) for mark in " _-/") + 1 or fits
        lines.append(rest[:cut].rstrip())
        rest = rest[cut:].lstrip()
    return [*lines, rest]


def wrapped_apart(names: Iterable[str], width: float, most: int = 3) -> dict[str, list[str]]:
    """Each name's lines, and more than `most` if that is what it takes to tell the names apart."""
    lines = {name: wrapped(name, width, most) for name in names}
    is_cut = any(len(own) == most and own[-1].startswith("…") for own in lines.values())
    if is_cut and len(set(map(tuple, lines.values()))) < len(lines):
        return wrapped_apart(lines, width, most + 1)
    return lines


def _fitting(text: str, width: float) -> int:
    """How many of the first letters fit, and at least one."""
    for number, letter in enumerate(text):
        if (width := width - FONT * _letter_width(letter)) < 0:
            return max(1, number)
    return len(text)


def ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    """A few round numbers that span the range."""
    if high <= low:
        return [low]
    rough = max((high - low) / 5, least_step)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough * (1 - 1e-9))
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [number * step for number in range(first, last + 1)]


def linear(values: Sequence[float], start: float, end: float) -> Scale:
    """From the first and last of the values to places on the page."""
    low, span = values[0], values[-1] - values[0]
    return lambda value: start + (end - start) * ((value - low) / span if span else 0.5)


class Canvas:
    """It grows downwards: `bottom` is where the next part goes."""

    def __init__(self, width: float = COLUMN) -> None:
        self.width, self.bottom = width, 6.0
        self._parts: list[str] = []

    def shape(self, points: Iterable[Point], color: str, opacity: float = 1) -> None:
        self._parts.append(f'<path d="{_path(points)}Z" fill="{color}" fill-opacity="{opacity}"/>')

    def box(self, left: float, top: float, width: float, height: float, color: str) -> None:
        right, bottom = left + width, top + height
        self.shape([(left, top), (right, top), (right, bottom), (left, bottom)], color)

    def line(self, points: Iterable[Point], color: str, width: float = 1, style: int = 0) -> None:
        self._parts.append(
            f'<path d="{_path(points)}" fill="none" stroke="{color}" stroke-width="{width}" '
            f'stroke-dasharray="{_DASHES[style % len(_DASHES)]}"/>'
        )

    def marker(self, x: float, y: float, color: str, style: int = 0, size: float = 2.4) -> None:
        corners, turn = _MARKERS[style % len(_MARKERS)]
        radius = size * (1 + 3 / corners**2)
        angles = (math.radians(turn + 360 * corner / corners) for corner in range(corners))
        self.shape(((x + radius * math.sin(a), y - radius * math.cos(a)) for a in angles), color)

    def text(
        self,
        x: float,
        y: float,
        lines: Sequence[str],
        anchor: str = "middle",
        color: str = INK,
        turn: int = 0,
    ) -> None:
        """The lines are centred on `y`."""
        for number, line in enumerate(lines):
            down = (number - (len(lines) - 1) / 2) * LINE + 0.35 * FONT
            self._parts.append(
                f'<text transform="translate({x:.2f} {y:.2f}) rotate({turn})" y="{down:.2f}" '
                f'text-anchor="{anchor}" fill="{color}">{html.escape(line)}</text>'
            )

    def paragraph(self, x: float, lines: Sequence[str], anchor: str = "middle") -> None:
        self.text(x, self.bottom + 2 + LINE * len(lines) / 2, lines, anchor)
        self.bottom += LINE * len(lines) + 3

    def legend(self, colors: Mapping[str, str], has_lines: bool) -> None:
        x, height = 2.0, 0.0
        names = wrapped_apart(colors, self.width - 26, 2)
        for style, (name, color) in enumerate(colors.items()):
            lines = names[name]
            width = 26 + max(map(text_width, lines))
            if height and x + width > self.width + 6:
                self.bottom += height
                x, height = 2, 0
            y = self.bottom + 2 + LINE * len(lines) / 2
            if has_lines:
                self.line([(x, y), (x + 16, y)], color, 1.2, style)
            self.marker(x + 8, y, color, style)
            self.text(x + 19, y, lines, "start")
            x, height = x + width, max(height, LINE * len(lines) + 1)
        self.bottom += height + 2

    def svg(self) -> str:
        width, height = f"{self.width:.0f}", f"{self.bottom + 2:.0f}"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-size="{FONT}" '
            'font-family="Liberation Sans, Helvetica, Arial, sans-serif">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(self._parts)}</svg>'
        )


def _path(points: Iterable[Point]) -> str:
    return "M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in points)
