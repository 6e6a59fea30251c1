"""leaderboard.tex: floats for a paper, which need only the booktabs package."""

import itertools
from collections.abc import Iterator

from prm_judge.results import Metric, Run
from prm_judge_report_tables import _latex_table as table
from prm_judge_report_tables import _leaderboard
from prm_judge_report_tables._latex_text import comments, text
from prm_judge_report_tables._leaderboard import Entry, Figure

_METRICS_ACROSS = 5
_POLICIES_DOWN = 12
_EMPHASIS = {"best": r"\textbf", "second": r"\underline"}


def to_latex(run: Run, chosen: list[Metric]) -> str:
    entries = _leaderboard.entries(run)
    panels = _leaderboard.panels(run, _METRICS_ACROSS)
    if chosen:
        panels = [[*_leaderboard.measures(run), *chosen]]
    pages = [entries[i : i + _POLICIES_DOWN] for i in range(0, len(entries), _POLICIES_DOWN)]
    floats = table.joined(
        [
            _float(run, page, metrics, number)
            for number, (metrics, page) in enumerate(itertools.product(panels, pages), 1)
        ]
    )
    remarks = [f"Verdict: {v.sentence} {v.basis}" for v in run.verdicts]
    remarks += [f"Warning: {warning.message}" for warning in run.warnings]
    remarks += [f"Finding: {finding}" for finding in run.findings]
    return f"{comments(floats, remarks)}\n{floats}\n"


def _float(run: Run, entries: list[Entry], metrics: list[Metric], number: int) -> str:
    ranked = {m.name for m in metrics if any(entry.figures[m.name].rank for entry in entries)}
    header = ["Policy", "$n$"]
    for metric in metrics:
        unit = "" if metric.is_percent or not metric.unit else f" ({text(metric.unit)})"
        arrow = r"$\uparrow$" if metric.better == "higher" else r"$\downarrow$"
        header.append(f"{text(metric.name)}{unit}\\,{arrow}")
        if metric.name in ranked:
            header.append("Rank")
    body = []
    has_several = len({row["benchmark"] for row in run.leaderboard}) > 1
    for benchmark, policies in itertools.groupby(entries, lambda entry: entry.benchmark):
        body.append(r"\midrule")
        if has_several:
            name = rf"\textit{{{text(benchmark)}}}"
            body.append(table.row([rf"\multicolumn{{{len(header)}}}{{l}}{{{name}}}"]))
        for position, entry in enumerate(policies):
            if position:
                body.append(r"\addlinespace[2pt]")
            body += _policy_rows(entry, metrics, ranked)
    label, caption = table.numbered("leaderboard", number), _caption(run, entries, metrics)
    return table.table_float(label, caption, "lr" + "c" * (len(header) - 2), header, body)


def _policy_rows(entry: Entry, metrics: list[Metric], ranked: set[str]) -> Iterator[str]:
    """The figures, with their intervals and any smaller counts beneath in small type."""
    columns = [(text(entry.model), "", ""), (str(entry.cases), "", "")]
    for metric in metrics:
        figure = entry.figures[metric.name]
        count = f"$n={figure.count}$" if 0 < figure.count != entry.cases else ""
        columns.append((_value(figure), table.interval(figure.interval), count))
        if metric.name in ranked:
            columns.append((text(figure.rank), text(figure.letters), ""))
    return table.stacked(columns)


def _value(figure: Figure) -> str:
    value = table.number(figure.value)
    return f"{_EMPHASIS[figure.place]}{{{value}}}" if figure.place else value


def _caption(run: Run, entries: list[Entry], metrics: list[Metric]) -> str:
    figures = [entry.figures[metric.name] for entry in entries for metric in metrics]
    sentences = []
    if metrics:
        percent = ", in percent" if all(metric.is_percent for metric in metrics) else ""
        names = ", ".join(f"{metric.label} ({metric.name})" for metric in metrics)
        sentences.append(text(f"{names}{percent}."))
        if not percent and any(metric.is_percent for metric in metrics):
            sentences.append("Rates and fractions are in percent.")
    sentences += ["$n$ counts rollouts.", text(_leaderboard.method(run))]
    if any(figure.interval for figure in figures):
        sentences.append(r"Brackets hold 95\% intervals.")
    if any(figure.place for figure in figures):
        sentences.append("Bold is the best value; underlined, the runner-up.")
    sentences += _leaderboard.rank_legend(figures)
    if any(not figure.value for figure in figures):
        sentences.append("A blank is undefined.")
    if left_out := len(run.failed) + run.unfinished:
        total = len(run.results) + run.unfinished
        sentences.append(f"Not judged, so counted only by label: {left_out} of {total} rollouts.")
    return " ".join(sentences)
