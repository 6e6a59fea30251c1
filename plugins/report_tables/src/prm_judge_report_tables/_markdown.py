"""report.md: the answer as text."""

import itertools
from collections.abc import Iterable, Iterator

from prm_judge.grouping import grouped
from prm_judge.results import Column, Metric, Run, Table
from prm_judge.text import one_line
from prm_judge_markup import markdown_text as _text
from prm_judge_report_tables import _data, _leaderboard, _markdown_table
from prm_judge_report_tables._leaderboard import Entry, Figure
from prm_judge_report_tables._measures import has_judge
from prm_judge_report_tables._values import shown

_MAX_ROWS = 50
_METRICS_ACROSS = 5


def to_markdown(run: Run) -> str:
    parts = (_opening, _problems, _leaderboards, _plugin_tables, _closing)
    return "\n\n".join(block for part in parts for block in part(run)) + "\n"


def _opening(run: Run) -> Iterator[str]:
    yield "# Evaluation report"
    for verdict in run.verdicts:
        place = f"{_text(verdict.benchmark)}: " if len(run.verdicts) > 1 else ""
        yield f"{place}**{_text(verdict.sentence)}** {_text(verdict.basis)}"
        yield f"Next: {_with_commands(verdict.next_step.text)}"
    total = f"Total cases: {len(run.results) + run.unfinished}"
    if not has_judge(run):
        yield _bullets([total, "Judge: none"])
        return
    yield _bullets(
        [
            total,
            f"Processed OK: {len(run.results) - len(run.failed)}",
            f"Errors: {len(run.failed)}",
            f"Judge: {run.params.get('prm', 'unknown')}",
        ]
    )


def _problems(run: Run) -> Iterator[str]:
    if run.warnings:
        yield "## Warnings"
        yield _bullets(warning.message for warning in run.warnings)
    if failed := run.failed:
        yield "## Failed rollouts"
        yield "These rollouts could not be judged, so they count only by their labels."
        labels = ["Benchmark", "Policy", "Task", "Rollout", "Cause"]
        rows = [
            (r.case.benchmark, r.case.model, r.case.task_name, r.case.case_id, r.error)
            for r in failed
        ]
        columns = [Column(label, label) for label in labels]
        named = [dict(zip(labels, row, strict=True)) for row in rows]
        yield from _table(Table("failed", "Failed rollouts", columns, named))


def _leaderboards(run: Run) -> Iterator[str]:
    yield "## Leaderboard"
    entries = _leaderboard.entries(run)
    figures = [figure for entry in entries for figure in entry.figures.values()]
    in_brackets = "the rollouts behind each figure"
    if any(figure.interval for figure in figures):
        in_brackets = f"the 95% interval and {in_brackets}"
    legend = [
        _leaderboard.method(run),
        f"Brackets hold {in_brackets}.",
        "A blank is undefined.",
    ]
    if any(figure.place for figure in figures):
        legend.append("Bold is the best value, which need not be a significant lead.")
    yield " ".join([*legend, *_leaderboard.rank_legend(figures)])
    headline, *others = _leaderboard.panels(run, _METRICS_ACROSS)
    benchmarks = [(name, list(e)) for name, e in itertools.groupby(entries, lambda e: e.benchmark)]
    for benchmark, policies in benchmarks:
        yield f"### {_text(benchmark)}"
        yield _panel(policies, headline, with_sizes=True)
    if run.findings:
        yield "## Findings"
        yield _bullets(run.findings)
    if others:
        yield "## Further metrics"
        for benchmark, policies in benchmarks:
            yield f"### {_text(benchmark)}"
            yield from (_panel(policies, metrics, with_sizes=False) for metrics in others)


def _panel(entries: list[Entry], metrics: list[Metric], *, with_sizes: bool) -> str:
    columns = [("Policy", [_text(entry.model) for entry in entries])]
    if with_sizes:
        columns.append(("Rollouts", [str(entry.cases) for entry in entries]))
        if any(entry.errors for entry in entries):
            columns.append(("Not judged", [str(entry.errors) for entry in entries]))
        if len({entry.source for entry in entries}) > 1:
            columns.append(("Success goes by", [entry.source for entry in entries]))
    for metric in metrics:
        figures = [entry.figures[metric.name] for entry in entries]
        columns.append((f"{metric.name} {metric.arrow}", [_figure(f, metric) for f in figures]))
        if any(figure.rank for figure in figures):
            ranks = [_text(f"{figure.rank} {figure.letters}") for figure in figures]
            columns.append((f"{metric.name} rank", ranks))
    labels, cells = zip(*columns, strict=True)
    return _markdown_table.table(labels, zip(*cells, strict=True))


def _figure(figure: Figure, metric: Metric) -> str:
    if not figure.value:
        return ""
    value = _text(figure.value + ("%" if metric.is_percent else f" {metric.unit}"))
    count = f"n={figure.count}"
    if figure.successes is not None:
        count = f"{figure.successes}/{figure.count}"
    if figure.interval:
        low, high = figure.interval
        count = f"{low}{' to ' if low.startswith('-') else '–'}{high}; {count}"
    return f"**{value}** ({count})" if figure.place == "best" else f"{value} ({count})"


def _plugin_tables(run: Run) -> Iterator[str]:
    sections = grouped(run.tables, lambda table: table.section or table.title)
    for section, tables in sections.items():
        yield f"## {_text(section)}"
        for table in tables:
            if table.title != section:
                yield f"### {_text(table.title)}"
            if table.description:
                yield _text(table.description)
            # Its many steps are for a chart to draw, and its description has their gist.
            if table.chart != "timeline":
                yield from _table(_data.trimmed(run, table))


def _closing(run: Run) -> Iterator[str]:
    yield from methods(run)
    if run.scored and run.metrics:
        yield "## Metrics"
        yield from _table(_data.definitions(run))
    curves = "; `per_case.jsonl` has the curves" if run.scored else ""
    yield f"`metrics.xlsx` has every rollout and task{curves}. `paper/` has tables for a paper."


def methods(run: Run) -> Iterator[str]:
    if paragraph := run.summary.get("methods"):
        yield "## Methods"
        yield _text(paragraph)
    if references := run.summary.get("references"):
        yield "## References"
        yield _bullets(references)


def _table(table: Table) -> Iterator[str]:
    if not table.rows or not table.columns:
        yield "None."
        return
    rows = (
        [_text(shown(row.get(column.key), column.unit)) for column in table.columns]
        for row in table.rows[:_MAX_ROWS]
    )
    yield _markdown_table.table([column.label for column in table.columns], rows)
    if len(table.rows) > _MAX_ROWS:
        yield f"The first {_MAX_ROWS} of {len(table.rows):,} rows. `metrics.xlsx` has them all."


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _with_commands(text: str) -> str:
    """What stands in backticks is code, where no markup acts."""
    *parts, last = one_line(text).split("`")
    if len(parts) != 2:
        return _text(text)
    return f"{_text(parts[0])} `{parts[1]}` {_text(last)}".strip()
