"""The leaderboard for people to read, before any markup."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import attrs

from prm_judge.results import Metric, OutcomeFigure, Row, Run
from prm_judge_markup import format_value
from prm_judge_report_tables import _measures
from prm_judge_report_tables._data import metrics_of
from prm_judge_report_tables._measures import MEASURES, going_by

Place = Literal["best", "second"]
Places = dict[tuple[str, str, str], Place]
_LEADING_ACROSS = 4


@attrs.frozen
class Figure:
    """Numbers are bare: percentages for a rate or a fraction, or else in the metric's unit."""

    value: str
    count: int
    successes: int | None
    interval: tuple[str, str] | None
    rank: str
    letters: str
    place: Place | None


@attrs.frozen
class Entry:
    benchmark: str
    model: str
    cases: int
    errors: int
    figures: dict[str, Figure]
    source: str
    """What its success goes by, in words."""


def entries(run: Run) -> list[Entry]:
    """By benchmark, best first."""
    names, deciding = _measures.measures_of(run), _measures.deciding(run)
    tests = _measures.tests_of(run)
    ranks = {key: _measures.rank_ranges(tests[key]) for key in tests if key[1] in deciding}
    rows = []
    for row in run.ranked(run.leaderboard):
        row = _with_ranks(row, deciding, ranks)
        for name in names:
            row = _with_figure(row, MEASURES[name], run.figure_of(row, name))
        rows.append(row)
    metrics = [*measures(run), *run.metrics]
    marked = places(rows, [*(MEASURES[name] for name in deciding), *run.metrics], for_reading=True)
    pooled = not run.equal_tasks
    return [
        Entry(
            row["benchmark"],
            row["model"],
            row["num_cases"],
            row["num_errors"],
            {metric.name: _figure(row, metric, marked, pooled) for metric in metrics},
            going_by(run.success_of(row)),
        )
        for row in rows
    ]


def measures(run: Run) -> list[Metric]:
    """Success, credit and the like as further metrics, the one that decides first."""
    return [MEASURES[name] for name in _measures.measures_of(run)]


def _with_figure(row: Row, metric: Metric, figure: OutcomeFigure | None) -> Row:
    value, ends, behind = None, None, 0
    if figure:
        value, behind = (
            figure.value,
            figure.labelled if figure.source == "corrected" else figure.known,
        )
        ends = None if figure.ci_low is None else (figure.ci_low, figure.ci_high)
    return row | {
        metric.name: value,
        "counts": row["counts"] | {metric.name: behind},
        "intervals": row.get("intervals", {}) | {metric.name: ends},
    }


def _with_ranks(
    row: Row, deciding: list[str], ranks: dict[tuple[str, str], dict[str, tuple[int, int]]]
) -> Row:
    """Of the measures, only one that decides is ranked. SR's ranks are those of success."""
    own = {key: dict(row.get(key, {})) for key in ("rank_range", "letters")}
    for by_metric in own.values():
        if (of_success := by_metric.pop("SR", None)) and "success" in deciding:
            by_metric[MEASURES["success"].name] = of_success
    for name in {"credit", "time"}.intersection(deciding):
        ends = ranks.get((row["benchmark"], name), {}).get(row["model"])
        own["rank_range"][MEASURES[name].name] = ends
    return row | own


def rank_legend(figures: Sequence[Figure]) -> list[str]:
    if not any(figure.rank for figure in figures):
        return []
    letters = "; policies that share a letter are not resolved at this sample size"
    has_letters = any(figure.letters for figure in figures)
    return [f"A rank is the range that the data allow{letters if has_letters else ''}."]


def panels(run: Run, width: int) -> list[list[Metric]]:
    """The metrics in groups that fit a page, with the headline and compared ones first."""
    leading = {name for row in run.leaderboard for name in row.get("rank_range", ())}
    leading |= {metric.name for metric in run.headline}
    metrics = metrics_of(run) if run.scored else []
    first = measures(run) + [metric for metric in metrics if metric.name in leading]
    rest = [metric for metric in metrics if metric.name not in leading]
    return [
        group[start : start + size]
        for group, size in ((first, _LEADING_ACROSS), (rest, width))
        for start in range(0, len(group), size)
    ]


def places(rows: Sequence[Row], metrics: Sequence[Metric], *, for_reading: bool) -> Places:
    """The best and the runner-up, by benchmark, model and metric. Equal values share a place.

    `for_reading` compares values as they are printed, and places only those that beat another.
    """
    contests: dict[tuple[str, str], dict[float, list[str]]] = defaultdict(dict)
    for row in rows:
        for metric in metrics:
            if (value := row.get(metric.name)) is not None:
                printed = float(number(value, metric)) if for_reading else round(value, 12)
                merit = printed if metric.better == "higher" else -printed
                contests[row["benchmark"], metric.name].setdefault(merit, []).append(row["model"])
    podium: tuple[Place, ...] = ("best", "second")
    return {
        (benchmark, model, name): place
        for (benchmark, name), models in contests.items()
        for place, merit in zip(
            podium, sorted(models, reverse=True)[: -1 if for_reading else None], strict=False
        )
        for model in models[merit]
    }


def method(run: Run) -> str:
    """How the figures were made, in a sentence or two."""
    figures = [one for row in run.leaderboard if (one := run.success_of(row)).value is not None]
    sources = ", or by ".join(dict.fromkeys(map(going_by, figures)))
    sentences = [f"Success goes by {sources}, with tasks weighted equally."] if figures else []
    for name in _measures.deciding(run):
        if name == "progress":
            sentences.append("Where nothing can tell success, progress orders the policies.")
        elif name != "success":
            sentences.append(f"The policies are ordered by {_measures.NAMES[name]}, which decides.")
    if "time" in _measures.measures_of(run):
        sentences.append(f"Time is the mean time to success. {_measures.TIME_RULE}")
    threshold = format_value(run.rule.threshold)
    rules = {
        "progress": f"SR is the judge's own, and counts a peak progress of at least {threshold}.",
        "raw": f"SR is the judge's own, and counts an unsmoothed peak of at least {threshold}.",
        "label": "SR follows the labels, where there are any.",
        "judge": "SR follows the judge's own success probability.",
    }
    if run.scored:
        sentences.append(rules[run.rule.source])
        sentences.append(f"The metrics weigh {'tasks' if run.equal_tasks else 'rollouts'} equally.")
    return " ".join(sentences)


def number(value: float | None, metric: Metric) -> str:
    if value is not None and metric is MEASURES["time"]:
        return f"{value:.2f}"
    return format_value(value, metric.unit if metric.is_percent else "").removesuffix("%")


def _figure(row: Row, metric: Metric, marked: Places, pooled: bool) -> Figure:
    name = metric.name
    value, count = row[name], row["counts"][name]
    interval = row.get("intervals", {}).get(name)
    ranks = row.get("rank_range", {}).get(name) or ()
    # A rate averaged over tasks is not a count of successes over a count of cases.
    is_ratio = metric.unit == "rate" and pooled and value is not None
    return Figure(
        value=number(value, metric),
        count=count,
        successes=round(value * count) if is_ratio else None,
        interval=(number(interval[0], metric), number(interval[1], metric)) if interval else None,
        rank="–".join(map(str, dict.fromkeys(ranks))),
        letters=row.get("letters", {}).get(name) or "",
        place=marked.get((row["benchmark"], row["model"], name)),
    )
