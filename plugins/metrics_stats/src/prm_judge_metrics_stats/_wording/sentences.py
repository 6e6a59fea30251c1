"""Comparisons in words, and what the sentences and tables of every question share."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import attrs

from prm_judge.outcomes import Source
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Metric, Row
from prm_judge.text import count
from prm_judge_markup import format_value
from prm_judge_metrics_stats._questions.comparisons import Comparison, Further
from prm_judge_metrics_stats._questions.gauges import gap_in_own_unit, in_own_unit

Keys = tuple[str, str, str]
GAP: Keys = ("difference", "ci_low", "ci_high")
POLICY = (Column("benchmark", "Benchmark"), Column("model", "Policy"))
RATE_ENDS = (Column("ci_low", "95% low", "rate"), Column("ci_high", "95% high", "rate"))
PROGRESS = Metric("progress", "Final progress", "Where a rollout's curve ends, before smoothing.")
CREDIT = Metric("credit", "Credit", "The worth of the furthest stage, or a score.")
TIME = Metric("time", "Time to success", "A failure counts as the time limit.", "lower", "s")
LABELS = {"success": "Success"} | {one.name: one.label for one in (PROGRESS, CREDIT, TIME)}
NAMES = {
    "success": "success",
    "progress": "progress",
    "credit": "credit",
    "time": "time to success",
}
_DOING_BETTER = {"MP": "gets further", "TAIL": "ends further along", "progress": "gets further"}


def sentence(row: Comparison, metric: Metric) -> str:
    first, second, lead = sides(row, metric)
    if row.leader is not None:
        text = f"{first} leads {second} by {lead}."
    else:
        text = f"{first} against {second} is not resolved at this sample size: {lead}."
    if row.further is not None:
        text += f" {further(row, row.further, metric)}."
    return text + _left_out(row)


def sides(row: Comparison, metric: Metric | None = None) -> tuple[str, str, str]:
    """The policy that is ahead, the other, and the lead with its interval."""
    metric = None if metric is TIME else metric  # its comparisons are of the time that is saved
    towards_a = -1 if metric and metric.better == "lower" else 1
    a_is_ahead = row.difference * towards_a >= 0
    sign = towards_a if a_is_ahead else -towards_a
    ends = sorted(sign * end for end in (row.ci_low, row.ci_high) if end is not None)
    if metric is None or metric.is_percent:
        lead = amount(row.seconds, abs(row.difference), *ends)
    else:
        limits = " to ".join(format_value(end + 0) for end in ends)
        lead = format_value(abs(row.difference), metric.unit)
        if ends:
            lead += f" ({limits})"
    return (row.model_a, row.model_b, lead) if a_is_ahead else (row.model_b, row.model_a, lead)


def further(row: Comparison, found: Further, metric: Metric) -> str:
    a_is_higher = found.chance >= 0.5
    name = row.model_a if a_is_higher == (metric.better == "higher") else row.model_b
    wins = found.wins_a if a_is_higher else found.wins_b
    share = f"{max(found.chance, 1 - found.chance):.0%} of pairs of rollouts"
    share = f"{wins:,} of {count(found.trials, 'trial')}" if found.trials == row.rollouts else share
    luck = "more than luck explains" if found.leader else "which may be luck"
    return f"{name} {_DOING_BETTER.get(metric.name, 'does better')} in {share}, {luck}"


def amount(seconds: float | None, gap: float, *ends: float) -> str:
    """A gap in points or, with the `seconds` of a gauge of time, as `1.2 s (0.4 to 2.0)`."""
    if seconds is None:
        return points(gap, *ends)
    values = [seconds * value for value in (gap, *ends)]
    digits = 2 if any(1e-9 < abs(value) <= 0.05 for value in values) else 1
    text, *limits = (f"{round(value, digits) + 0:.{digits}f}" for value in values)
    return f"{text} s ({' to '.join(limits)})" if limits else f"{text} s"


def figure(measure: str, *parts: float | None) -> str:
    """`53% (41 to 65)`, or `5.1 s (4.8 to 5.4)`."""
    if measure == "time":
        return amount(1, *(part or 0 for part in parts))
    value, low, high = (100 * (part or 0) for part in parts)
    return f"{value:.0f}% ({low:.0f} to {high:.0f})"


def on_benchmark(row: Row, benchmarks: Collection[str]) -> str:
    """A lone one goes without saying."""
    return f" on {row['benchmark']}" if len(benchmarks) > 1 else ""


def in_measure(measure: str) -> str:
    """Success goes without saying."""
    return "" if measure == "success" else f" in {NAMES[measure]}"


def lacking_detail(measure: str, labels: int) -> str:
    if measure == "time":
        return f"give the time to success of {count(labels, 'success', 'successes')} without one"
    return f"give the furthest stage or the credit of {count(labels, 'failure')} without one"


def units_of(measure: str) -> tuple[str, str]:
    """Of a table's figures, and of their differences."""
    return ("s", "s") if measure == "time" else ("rate", "points")


def ends_of(measure: str) -> list[Column]:
    return [attrs.evolve(column, unit=units_of(measure)[0]) for column in RATE_ENDS]


def converted(
    row: Row, seconds: float | None, figures: Iterable[Keys], gaps: Iterable[Keys] = ()
) -> Row:
    """The row with these values and ends in the measure's own unit."""
    changed = dict(row)
    for groups, convert in ((figures, in_own_unit), (gaps, gap_in_own_unit)):
        for keys in groups:
            changed |= zip(keys, convert(tuple(map(row.get, keys)), seconds), strict=True)
    return changed


def points(gap: float, *ends: float) -> str:
    """`12 points (3 to 20)`. A decimal appears where rounding would turn a figure into 0."""
    digits = 1 if any(0 < abs(value) <= 0.005 for value in (gap, *ends)) else 0
    text, *limits = (f"{round(100 * v, digits) + 0:.{digits}f}" for v in (gap, *ends))
    text += " point" if text == "1" else " points"
    return f"{text} ({' to '.join(limits)})" if limits else text


def _left_out(row: Comparison) -> str:
    unshared = len({*row.tasks_only_a, *row.tasks_only_b})
    text = f" Left out: {count(unshared, 'unshared task')}." if unshared else ""
    if (failed := row.failed_a + row.failed_b) and row.source != "labels":
        text += f" {count(failed, 'failed rollout')} could not be judged."
    return text


def ranking(values: Mapping[str, float]) -> str:
    """`a > b = c`."""
    levels: dict[float, list[str]] = {}
    for name, value in sorted(values.items(), key=lambda item: -item[1]):
        levels.setdefault(round(value, 12), []).append(name)
    return " > ".join(" = ".join(names) for names in levels.values())


def lacking_notes(field: str, lacking: Sequence[CaseResult]) -> Notes:
    cases = count(len(lacking), "rollout has", "rollouts have")
    message = f"{cases} no {field}, so the figures by {field} leave them out."
    return Notes.warning("field_missing", message, lacking) if lacking else Notes()


def marked_if_unchecked(answer: str, cells: Sequence[Row]) -> str:
    return f"Unchecked: {answer}" if any(cell["source"] == "judge" for cell in cells) else answer


def held_out_accuracy(rollouts: Sequence[CaseResult], *, of_stages: bool) -> Iterator[str]:
    """What a fitted judge says of itself, which is all that a run without labels has."""
    called = [r for r in rollouts if r.outcome.judge_success is not None]
    if success := _weakest(called, "held_out_accuracy"):
        yield f"On held-out labels of its fit, the judge's balanced accuracy was {success}."
    if of_stages and (stage := _weakest(called, "held_out_stage_accuracy")):
        yield f"It got the furthest stage exactly in {stage}."


def _weakest(rollouts: Sequence[CaseResult], key: str) -> str | None:
    stated = {r.case.task_name: r.trace.metadata.get(key) for r in rollouts if r.trace}
    if not (known := {task: own for task, own in stated.items() if isinstance(own, dict)}):
        return None
    task = min(known, key=lambda task: known[task]["value"])
    share = figure("success", *map(known[task].get, ("value", "low", "high")))
    return f"{share} on {task}, its weakest task" if len(known) > 1 else share


def going_by(source: Source, labels: int) -> str:
    if source == "judge":
        return (
            "The interval is by the labels so far." if labels else "By the judge alone, unchecked."
        )
    return "By the labels." if source == "labels" else "By random labels with the judge."
