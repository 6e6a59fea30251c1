"""leaderboard.tex: floats for a paper, which need only the booktabs package."""

import itertools
from collections.abc import Iterator, Sequence

from prm_judge.results import Metric, Run
from prm_judge_report_tables import _leaderboard
from prm_judge_report_tables._latex_text import text
from prm_judge_report_tables._leaderboard import Entry, Figure

_METRICS_ACROSS = 5
_POLICIES_DOWN = 12
_LAST_LATIN_LETTER = "\u017f"
_EMPHASIS = {"best": r"\textbf", "second": r"\underline"}


def to_latex(run: Run, chosen: list[Metric]) -> str:
    entries = _leaderboard.entries(run)
    panels = _leaderboard.panels(run, _METRICS_ACROSS)
    if chosen:
        panels = [[_leaderboard.SUCCESS, *chosen]]
    pages = [entries[i : i + _POLICIES_DOWN] for i in range(0, len(entries), _POLICIES_DOWN)]
    floats = "\n\n".join(
        "\n".join(_float(run, page, metrics, number))
        for number, (metrics, page) in enumerate(itertools.product(panels, pages), 1)
    )
    comments = [r"Needs \usepackage{booktabs}."]
    if max(floats, default="") > _LAST_LATIN_LETTER:
        comments.append("Some names need XeLaTeX or LuaLaTeX, with a font that has their letters.")
    comments += [f"Verdict: {text(f'{v.sentence} {v.basis}')}" for v in run.verdicts]
    comments += [f"Warning: {text(warning.message)}" for warning in run.warnings]
    comments += [f"Finding: {text(finding)}" for finding in run.findings]
    return "".join(f"% {comment}\n" for comment in comments) + f"\n{floats}\n"


def _float(run: Run, entries: list[Entry], metrics: list[Metric], number: int) -> Iterator[str]:
    ranked = {m.name for m in metrics if any(entry.figures[m.name].rank for entry in entries)}
    header = ["Policy", "$n$"]
    for metric in metrics:
        unit = "" if metric.is_percent or not metric.unit else f" ({text(metric.unit)})"
        arrow = r"$\uparrow$" if metric.better == "higher" else r"$\downarrow$"
        header.append(f"{text(metric.name)}{unit}\\,{arrow}")
        if metric.name in ranked:
            header.append("Rank")
    yield r"\begin{table}[tp]"
    yield r"\centering\small\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{_caption(run, entries, metrics)}}}"
    yield rf"\label{{tab:leaderboard{'' if number == 1 else f'-{number}'}}}"
    yield r"\smallskip"
    yield rf"\begin{{tabular}}{{lr{'c' * (len(header) - 2)}}}"
    yield r"\toprule"
    yield _row(header)
    has_several = len({row["benchmark"] for row in run.leaderboard}) > 1
    for benchmark, policies in itertools.groupby(entries, lambda entry: entry.benchmark):
        yield r"\midrule"
        if has_several:
            yield _row([rf"\multicolumn{{{len(header)}}}{{l}}{{\textit{{{text(benchmark)}}}}}"])
        for position, entry in enumerate(policies):
            if position:
                yield r"\addlinespace[2pt]"
            yield from _policy_rows(entry, metrics, ranked)
    yield r"\bottomrule"
    yield r"\end{tabular}"
    yield r"\end{table}"


def _policy_rows(entry: Entry, metrics: list[Metric], ranked: set[str]) -> Iterator[str]:
    """The figures, with their intervals and any smaller counts beneath in small type."""
    columns = [(text(entry.model), "", ""), (str(entry.cases), "", "")]
    for metric in metrics:
        figure = entry.figures[metric.name]
        interval = "[{}, {}]".format(*map(_number, figure.interval)) if figure.interval else ""
        count = f"$n={figure.count}$" if 0 < figure.count != entry.cases else ""
        columns.append((_value(figure), interval, count))
        if metric.name in ranked:
            columns.append((text(figure.rank), text(figure.letters), ""))
    values, *beneath = zip(*columns, strict=True)
    small = [[c and rf"{{\scriptsize {c}}}" for c in cells] for cells in beneath if any(cells)]
    *upper, last = map(_row, [values, *small])
    yield from (f"{row}[-2pt]" for row in upper)
    yield last


def _value(figure: Figure) -> str:
    value = _number(figure.value)
    return f"{_EMPHASIS[figure.place]}{{{value}}}" if figure.place else value


def _number(number: str) -> str:
    return number.replace("-", "$-$")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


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
    if any(figure.rank for figure in figures):
        sentences.append(_leaderboard.RANK_LEGEND)
    if any(not figure.value for figure in figures):
        sentences.append("A blank is undefined.")
    if left_out := len(run.failed) + run.unfinished:
        total = len(run.results) + run.unfinished
        sentences.append(f"Not judged, so counted only by label: {left_out} of {total} rollouts.")
    return " ".join(sentences)
