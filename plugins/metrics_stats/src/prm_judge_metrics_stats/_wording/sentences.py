"""Comparisons in words, and what the sentences and tables of every question share."""

from collections.abc import Mapping, Sequence

from prm_judge.outcomes import Source
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Metric, Row
from prm_judge.text import count
from prm_judge_markup import format_value
from prm_judge_metrics_stats._questions.comparisons import Comparison, Further

POLICY = (Column("benchmark", "Benchmark"), Column("model", "Model"))
RATE_ENDS = (Column("ci_low", "95% low", "rate"), Column("ci_high", "95% high", "rate"))
PROGRESS = Metric("progress", "Final progress", "Where a rollout's curve ends, before smoothing.")
LABELS = {"success": "Success", "progress": PROGRESS.label}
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
    towards_a = -1 if metric and metric.better == "lower" else 1
    a_is_ahead = row.difference * towards_a >= 0
    sign = towards_a if a_is_ahead else -towards_a
    ends = sorted(sign * end for end in (row.ci_low, row.ci_high) if end is not None)
    if metric is None or metric.is_percent:
        lead = points(abs(row.difference), *ends)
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


def points(gap: float, *ends: float) -> str:
    """`12 points (3 to 20)`. A decimal appears where rounding would turn a figure into 0."""
    digits = 1 if any(0 < abs(value) <= 0.005 for value in (gap, *ends)) else 0
    amount, *limits = (f"{round(100 * v, digits) + 0:.{digits}f}" for v in (gap, *ends))
    amount += " point" if amount == "1" else " points"
    return f"{amount} ({' to '.join(limits)})" if limits else amount


def _left_out(row: Comparison) -> str:
    unshared = len({*row.tasks_only_a, *row.tasks_only_b})
    text = f" Left out: {count(unshared, 'unshared task')}." if unshared else ""
    if (failed := row.failed_a + row.failed_b) and row.source != "labels":
        text += f" {count(failed, 'failed case')} could not be judged."
    return text


def ranking(values: Mapping[str, float]) -> str:
    """`a > b = c`."""
    levels: dict[float, list[str]] = {}
    for name, value in sorted(values.items(), key=lambda item: -item[1]):
        levels.setdefault(round(value, 12), []).append(name)
    return " > ".join(" = ".join(names) for names in levels.values())


def lacking_notes(field: str, lacking: Sequence[CaseResult]) -> Notes:
    cases = count(len(lacking), "case has", "cases have")
    message = f"{cases} no {field}, so the figures by {field} leave them out."
    return Notes.warning("field_missing", message, lacking) if lacking else Notes()


def marked_if_unchecked(answer: str, cells: Sequence[Row]) -> str:
    return f"Unchecked: {answer}" if any(cell["source"] == "judge" for cell in cells) else answer


def going_by(source: Source, labels: int) -> str:
    if source == "judge":
        return "The range is by the labels so far." if labels else "By the judge alone, unchecked."
    return "By the labels." if source == "labels" else "By random labels with the judge."
