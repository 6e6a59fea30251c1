"""The leaderboard for people to read, before any markup."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import attrs

from prm_judge.results import Metric, OutcomeFigure, Row, Run, Standing
from prm_judge_markup import format_value
from prm_judge_report_tables._data import going_by, metrics_of

Place = Literal["best", "second"]
Places = dict[tuple[str, str, str], Place]
RANK_LEGEND = (
    "A rank is the range that the data allow; policies that share a letter are not resolved at "
    "this sample size."
)
SUCCESS = Metric("Success", "Success rate by the best source at hand", "", unit="fraction")
PROGRESS = Metric("Progress", "Where the curves end, by the judge", "", unit="fraction")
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
    metrics, standings = [SUCCESS, PROGRESS, *run.metrics], run.standings
    rows = [
        _with_progress(
            _with_success(row, run.success_of(row)), standings.get((row["benchmark"], row["model"]))
        )
        for row in run.ranked(run.leaderboard)
    ]
    marked = places(rows, metrics, for_reading=True)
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


def _with_success(row: Row, success: OutcomeFigure) -> Row:
    """Success as one more metric. SR's ranks go with it, as they follow the outcomes."""
    name = SUCCESS.name
    ends = None if success.ci_low is None else (success.ci_low, success.ci_high)
    ranks = {
        key: {name if metric == "SR" else metric: value for metric, value in row[key].items()}
        for key in row.keys() & {"rank_range", "letters"}
    }
    behind = success.labelled if success.source == "corrected" else success.known
    return {
        **row,
        **ranks,
        name: success.value,
        "counts": row["counts"] | {name: behind},
        "intervals": row.get("intervals", {}) | {name: ends},
    }


def _with_progress(row: Row, standing: Standing | None) -> Row:
    name, value, ends = PROGRESS.name, None, None
    if standing and standing.progress is not None:
        value, ends = standing.progress, (standing.progress_low, standing.progress_high)
    return row | {
        name: value,
        "counts": row["counts"] | {name: row["num_cases"] if ends else 0},
        "intervals": row["intervals"] | {name: ends},
    }


def panels(run: Run, width: int) -> list[list[Metric]]:
    """The metrics in groups that fit a page, with the headline and compared ones first."""
    leading = {name for row in run.leaderboard for name in row.get("rank_range", ())}
    leading |= {metric.name for metric in run.headline}
    metrics = metrics_of(run) if run.scored else []
    first = [SUCCESS, PROGRESS] if _by_progress(run) else [SUCCESS]
    first += [metric for metric in metrics if metric.name in leading]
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
            if (value := row[metric.name]) is not None:
                printed = float(_number(value, metric)) if for_reading else round(value, 12)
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
    if _by_progress(run):
        sentences.append("Where nothing can tell success, progress orders the policies.")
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


def _by_progress(run: Run) -> bool:
    return any(verdict.measure == "progress" for verdict in run.verdicts)


def _number(value: float | None, metric: Metric) -> str:
    return format_value(value, metric.unit if metric.is_percent else "").removesuffix("%")


def _figure(row: Row, metric: Metric, marked: Places, pooled: bool) -> Figure:
    name = metric.name
    value, count = row[name], row["counts"][name]
    interval = row.get("intervals", {}).get(name)
    ranks = row.get("rank_range", {}).get(name) or ()
    # A rate averaged over tasks is not a count of successes over a count of cases.
    is_ratio = metric.unit == "rate" and pooled and value is not None
    return Figure(
        value=_number(value, metric),
        count=count,
        successes=round(value * count) if is_ratio else None,
        interval=(_number(interval[0], metric), _number(interval[1], metric)) if interval else None,
        rank="–".join(map(str, dict.fromkeys(ranks))),
        letters=row.get("letters", {}).get(name) or "",
        place=marked.get((row["benchmark"], row["model"], name)),
    )
