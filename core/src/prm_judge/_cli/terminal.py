"""What the command line prints."""

from __future__ import annotations

import itertools
import re
import shutil
import sys
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any

from prm_judge._analysis.pipeline import PLUGIN_FAILED
from prm_judge._kit.words import count, listed
from prm_judge._runner.dry_run import CaseCheck, DryRun
from prm_judge.results import Run, Table, Verdict, format_value
from prm_judge.schema import Notice

_SCREEN_LINES, _SCREEN_COLUMNS = 20, 120
_LINES_OF_A_PROBLEM, _MOST_CAUSES, _MOST_ANSWERS, _MOST_ROWS, _LONGEST_NAME = 3, 3, 5, 40, 36
_SOURCES = {"judge": "judge, unchecked", "corrected": "random labels", "labels": "labels"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text must not reach the terminal as escape sequences."""
    return _CONTROL.sub("?", text)


def run_lines(run: Run) -> Iterator[str]:
    """One answer, what it rests on, one table and the next step. The rest is in the report."""
    answer = [*_answer(run), "", *_capped(list(_leaderboard(run)), _MOST_ROWS, "the report")]
    if views := [table for table in run.tables if table.chart]:
        answer = [*(line for table in views for line in (*_view(table), "")), *_answer(run)]
    pages = [path for path in run.reports if path.suffix == ".html"]
    others = [path.name for path in run.reports if path not in pages]
    closing = [""]
    if run.verdicts:
        closing += _wrapped(f"Next: {_most_doubtful(run).next_step}")
    closing += [
        f"Run folder: {run.root}",
        *_wrapped(f"Also written: {listed(others, 9)}")[: len(others)],
    ]
    closing += [f"Report: {page}" for page in pages]
    # Further policies make the table longer, not the list of problems shorter.
    room = _SCREEN_LINES - len(answer) - len(closing) + max(0, len(run.leaderboard) - 3)
    if problems := list(_problems(run, room - 1)):
        yield from (*problems, "")
    yield from (*answer, *closing)


def dry_run_lines(found: DryRun) -> Iterator[str]:
    yield from _table([[c.case.key, _outlook(c)] for c in found.cases], left=2)
    for warning in found.warnings:
        yield from ("", *_wrapped(_warning(warning)))
    totals = "".join(f", {number:,} {name}" for name, number in found.counts.items())
    points = sum(check.plan.points or 0 for check in found.cases)
    yield f"\nChecked {count(len(found.cases), 'case')}: {count(points, 'point')}{totals}."
    if found.manifest:
        yield f"As a manifest to edit and run: {found.manifest}"
    if not found.problems:
        yield "No problems found."


def plugin_lines(plugins: list[dict[str, Any]]) -> Iterator[str]:
    rows = []
    for plugin in plugins:
        provides = ", ".join(f"{part['kind']} {part['name']}" for part in plugin["provides"])
        failure = plugin["error"] and f"failed to load: {plugin['error']}"
        rows.append([plugin["name"], plugin["version"] or "", failure or provides])
    return _table(rows, left=3)


def _outlook(check: CaseCheck) -> str:
    if check.problems:
        return "has a problem"
    sizes = ((check.frames, "frame"), (check.plan.points, "point"))
    parts = [count(number, noun) for number, noun in sizes if number is not None]
    return " ".join([", ".join(parts), check.plan.note]).strip() or "ok"


def _warning(warning: Notice) -> str:
    names = [key.rpartition("/")[2] for key in warning.cases]
    return f"Warning [{warning.code}]: {warning.message}" + f" Cases: {listed(names)}." * bool(
        names
    )


def _problems(run: Run, room: int) -> Iterator[str]:
    """As many as fit, what failed first. The others are named."""
    covered = _most_doubtful(run).covers if run.verdicts else ()
    # Several verdicts are shown without their bases, so what those would say comes first.
    said = covered if len(run.verdicts) == 1 else ()
    first = (PLUGIN_FAILED, *covered[:1])
    warnings = sorted(
        (w for w in run.warnings if w.code not in said), key=lambda w: w.code not in first
    )
    problems = [(warning.code, _warning(warning)) for warning in warnings]
    if causes := {result.error: result.key for result in reversed(run.failed)}:
        cause, *others = (f"{key}: {error}" for error, key in reversed(causes.items()))
        opening = f"{count(len(run.failed), 'case')} failed, and no figure includes them. {cause}"
        problems[:0] = [("", opening), *(("", f"Also {text}") for text in others[:_MOST_CAUSES])]
    for position, (_, text) in enumerate(problems):
        lines = _wrapped(text, _LINES_OF_A_PROBLEM)
        if position and len(lines) + (position < len(problems) - 1) > room:
            codes = dict.fromkeys(code or "failed cases" for code, _ in problems[position:])
            yield from _wrapped(f"More in the report: {listed(list(codes), 4)}.", 1)
            return
        room -= len(lines)
        yield from lines


def _most_doubtful(run: Run) -> Verdict:
    return min(run.verdicts, key=lambda verdict: list(_SOURCES).index(verdict.source))


def _answer(run: Run) -> Iterator[str]:
    if len(run.verdicts) == 1:
        yield from _wrapped(run.verdicts[0].sentence)
        yield from _wrapped(run.verdicts[0].basis)
    elif contests := [verdict for verdict in run.verdicts if len(verdict.policies) > 1]:
        for verdict in contests[:_MOST_ANSWERS]:
            yield from _wrapped(f"{verdict.benchmark}: {verdict.sentence}")
    else:
        yield f"Scored {len(run.scored):,} of {count(len(run.results) + run.unfinished, 'case')}."


def _view(table: Table) -> Iterator[str]:
    """A row for each value, and a column for each policy."""
    labels = {column.key: column.label for column in table.columns}
    several = len({row["benchmark"] for row in table.rows}) > 1
    cells: dict[str, dict[str, str]] = {}
    for row in table.rows:
        text = _figure(row["success"], "rate", row["ci_low"], row["ci_high"])
        if table.chart == "heat_map":
            change = "" if row["change"] is None else f"({100 * row['change']:+.0f})"
            text = f"{_figure(row['success'], 'rate')} {change:>6}"
        name = _shortened(row["model"] + f" ({row['benchmark']})" * several)
        cells.setdefault(name, {})[_shortened(str(row["value"]))] = text + " *"[bool(row["marked"])]
    values = list(dict.fromkeys(value for own in cells.values() for value in own))
    columns = {labels["value"]: values} | {
        f"{n} ": [own.get(v, "") for v in values] for n, own in cells.items()
    }
    yield from (*_wrapped(table.description), "")
    yield from _capped(list(_fitted(columns, left=1)), _MOST_ROWS, "the report")
    change = f" (in brackets: {labels['change'].lower()})" if "change" in labels else ""
    yield from _wrapped(f"{table.title}{change}. * {labels['marked']}.")


def _leaderboard(run: Run) -> Iterator[str]:
    standings, board = run.standings, run.ranked(run.leaderboard)
    metrics = [m for m in run.headline or run.metrics[:3] if not (standings and m.name == "SR")]
    columns = {"Benchmark": [row["benchmark"] for row in board]}
    columns = columns if len({*columns["Benchmark"]}) > 1 else {}
    columns["Policy"] = [_shortened(row["model"]) for row in board]
    left = len(columns)
    columns["Rollouts"] = [
        f"{row['num_cases']:,}" + f" (+{row['num_errors']:,} failed)" * bool(row["num_errors"])
        for row in board
    ]
    if own := [
        standings[key] for row in board if (key := (row["benchmark"], row["model"])) in standings
    ]:
        columns["Success [95% range]"] = [
            _figure(s.success, "rate", s.ci_low, s.ci_high) for s in own
        ]
        if len(run.verdicts) > 1 or len({standing.source for standing in own}) > 1:
            columns["Going by"] = [_SOURCES[standing.source] for standing in own]
    if run.scored:
        columns |= {m.label: [_figure(row[m.name], m.unit) for row in board] for m in metrics}
        mixes = [(+Counter[str](row.get("failure_kinds", {}))).most_common(1) for row in board]
        if any(mixes):
            columns["Commonest failure"] = [
                mix[0][0].replace("_", " ") if mix else "-" for mix in mixes
            ]
    return _fitted(columns, left=left)


def _fitted(columns: dict[str, list[str]], *, left: int) -> Iterator[str]:
    cells = [[heading, *column] for heading, column in columns.items()]
    # The last columns matter least, so they give way on a narrow screen.
    ends = itertools.accumulate(2 + max(map(_width, column)) for column in cells)
    shown = max(left + 2, sum(end - 2 <= _screen_width() for end in ends))
    return _table(list(map(list, zip(*cells[:shown], strict=True))), left=left)


def _figure(
    value: float | None, unit: str, low: float | None = None, high: float | None = None
) -> str:
    if value is None:
        return "-"
    text = f"{value:.0%}" if unit in ("rate", "fraction") else format_value(value, unit)
    return (
        text
        if low is None or high is None
        else f"{text} {f'[{100 * low:.0f}, {100 * high:.0f}]':>9}"
    )


def _shortened(name: str) -> str:
    """From the middle, since checkpoints often differ only at the end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _table(rows: list[list[str]], *, left: int) -> Iterator[str]:
    """The first `left` columns are aligned left and the others right."""
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padding = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [c + padding[i] if i < left else padding[i] + c for i, c in enumerate(row)]
        yield "  ".join(cells).rstrip()


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _screen_width() -> int:
    """In a log, COLUMNS sets it."""
    width = shutil.get_terminal_size((_SCREEN_COLUMNS, 0)).columns
    return max(20, min(width, _SCREEN_COLUMNS) if sys.stdout.isatty() else width)


def _wrapped(text: str, most_lines: int | None = None) -> list[str]:
    """A command in backticks stays whole, to be copied."""
    lines = textwrap.wrap(
        re.sub("`[^`]*`", lambda command: command[0].replace(" ", "\0"), text.replace("\0", "?")),
        _screen_width(),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=most_lines,
    )
    return [line.replace("\0", " ") for line in lines]


def _capped(lines: list[str], most: int, place: str) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"... and more in {place}."]
