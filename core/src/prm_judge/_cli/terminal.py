"""What the command line prints."""

from __future__ import annotations

import itertools
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from prm_judge._kit.words import count
from prm_judge._runner.dry_run import CaseCheck, DryRun
from prm_judge.results import Metric, Row, Run, format_value
from prm_judge.schema import Notice

_MOST_ERRORS, _MOST_FINDINGS, _MOST_ROWS = 10, 12, 40
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text must not reach the terminal as escape sequences."""
    return _CONTROL.sub("?", text)


def run_lines(run: Run) -> Iterator[str]:
    yield from _warning_lines(run.warnings)
    if failed := run.failed:
        yield f"\n{count(len(failed), 'case')} failed, and no figure includes them:"
        yield from _capped(
            [f"  {r.key}: {r.error}" for r in failed], _MOST_ERRORS, "per_case.jsonl"
        )
    if run.scored:
        yield ""
        yield from _capped(list(_leaderboard(run)), _MOST_ROWS, "the report")
    if run.findings:
        yield ""
        yield from _capped([_wrapped(f) for f in run.findings], _MOST_FINDINGS, "the report")
    yield f"\nScored {len(run.scored):,} of {count(len(run.results) + run.unfinished, 'case')}."
    yield f"Run folder: {run.root}"
    for path in sorted(run.reports, key=lambda path: path.suffix == ".html"):
        yield f"{'Report' if path.suffix == '.html' else 'Wrote'}: {path}"


def dry_run_lines(found: DryRun) -> Iterator[str]:
    yield from _table([[c.case.key, _outlook(c)] for c in found.cases], left=2)
    yield from _warning_lines(found.warnings)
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


def _warning_lines(warnings: Sequence[Notice]) -> Iterator[str]:
    for warning in warnings:
        names = [key.rpartition("/")[2] for key in warning.cases[:3]]
        more = f" and {len(warning.cases) - 3:,} more" if len(warning.cases) > 3 else ""
        cases = f" Cases: {', '.join(names)}{more}." if names else ""
        yield "\n" + _wrapped(f"Warning [{warning.code}]: {warning.message}{cases}")


def _leaderboard(run: Run) -> Iterator[str]:
    metrics = run.headline or run.metrics[:4]
    has_intervals = any("intervals" in row for row in run.leaderboard)
    header = ["Benchmark", "Model", "Cases", *(f"{m.name} {m.arrow}" for m in metrics)]
    rows = []
    for benchmark, group in itertools.groupby(
        run.ranked(run.leaderboard), lambda r: r["benchmark"]
    ):
        for index, row in enumerate(group):
            cases = f"{row['num_cases']}" + (
                f" (+{row['num_errors']} failed)" * bool(row["num_errors"])
            )
            names = ["" if index else benchmark, row["model"], cases]
            rows.append(names + [_figure(row, metric) for metric in metrics])
    yield from _table([header, *rows], left=2)
    legend = [f"{metric.name}: {metric.label.lower()}" for metric in metrics]
    yield _wrapped("; ".join(legend + ["95% intervals in brackets"] * has_intervals) + ".")


def _figure(row: Row, metric: Metric) -> str:
    text = format_value(row[metric.name], metric.unit) or "-"
    interval = row.get("intervals", {}).get(metric.name)
    if not interval:
        return text
    low, high = (f"{100 * end:.0f}" if metric.is_percent else f"{end:.3g}" for end in interval)
    return f"{text} {f'[{low}, {high}]':>9}"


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


def _wrapped(text: str) -> str:
    """Only for a person's screen: in a log, a message stays on one line for grep."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    return textwrap.fill(
        text,
        min(width, 110),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _capped(lines: list[str], most: int, place: str) -> list[str]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], f"... and more in {place}."]
