"""`--by FIELD` as an answer and its tables."""

from collections.abc import Sequence

from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Row, Table
from prm_judge_metrics_stats._questions.conditions import Conditions
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.policies import SUCCESS
from prm_judge_metrics_stats._wording import sentences

_SECTION = "Conditions"
_FAILING = {
    "never started": "never start",
    "stalled": "stall",
    "regressed": "regress",
    "lost goal": "lose the goal",
    "looked done": "only look done",
}


def condition_notes(found: Conditions, metrics: Sequence[Metric]) -> Notes:
    by, baseline = found.by, found.baseline
    robust = [row | {"sentence": _withstands(row)} for row in found.robustness]
    tables = [
        _table(by, baseline, found.cells, robust),
        _metric_table(by, found.differences, metrics),
        _robustness_table(by, robust),
    ]
    notes = Notes(
        tables=[table for table in tables if table.rows],
        config={"by": by, "baseline": baseline},
        summary={"conditions": found.differences, "robustness": robust},
    )
    return notes + sentences.lacking_notes(by, found.lacking)


def _withstands(row: Row) -> str:
    first, second = row["model_a"], row["model_b"]
    lead, low, high = row["difference"], row["ci_low"], row["ci_high"]
    if lead < 0:
        first, second, lead, low, high = second, first, -lead, -high, -low
    verb = "withstands" if row["more_robust"] else "is not shown to withstand"
    amount = sentences.points(lead, low, high)
    return f"{first} {verb} {row['value']} better than {second}, by {amount}."


def _cost(cell: Row) -> str:
    amount = sentences.points(-cell["change"], -cell["change_high"], -cell["change_low"])
    text = f"{cell['value']} costs {cell['model']} {amount}"
    if grows := cell["grows"]:
        text += f", as more {_FAILING.get(grows, grows)}"
    return text


def _table(by: str, baseline: Value | None, cells: list[Row], robust: list[Row]) -> Table:
    hurt = sorted((c for c in cells if c["marked"] and c["change"] < 0), key=lambda c: c["change"])
    parts = [_cost(cell) for cell in hurt[:3]]
    if len(hurt) > 3:
        parts.append(f"{len(hurt) - 3:,} more drops are marked")
    answer = f"Against {by} {baseline}, {'; '.join(parts)}."
    if not hurt:
        answer = f"No {by} is shown to cost any policy success, against {baseline}."
    if resolved := [row for row in robust if row["more_robust"]]:
        answer += " " + max(resolved, key=lambda row: abs(row["difference"]))["sentence"]
    columns = [
        *sentences.POLICY,
        Column("value", by),
        Column("success", "Success", "rate"),
        *sentences.RATE_ENDS,
        Column("change", f"Change from {baseline}", "points"),
        Column("change_low", "Change, low", "points"),
        Column("change_high", "Change, high", "points"),
        Column("marked", "More than luck"),
        Column("grows", "Failure that grows"),
        Column("source", "Source"),
    ]
    description = sentences.marked_if_unchecked(answer, cells)
    return Table(
        "conditions", f"Success by {by}", columns, cells, description, _SECTION, "heat_map"
    )


def _metric_table(by: str, rows: list[Row], metrics: Sequence[Metric]) -> Table:
    percent = {metric.name for metric in metrics if metric.is_percent} - {SUCCESS}
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "model", "metric")),
        Column("value", by),
        Column("difference", "Change", "points"),
        Column("ci_low", "95% low", "points"),
        Column("ci_high", "95% high", "points"),
        Column("resolved", "More than luck"),
    ]
    rows = [row for row in rows if row["metric"] in percent]
    description = "The condition less the baseline, by the judge."
    return Table("condition_metrics", f"Progress by {by}", columns, rows, description, _SECTION)


def _robustness_table(by: str, rows: list[Row]) -> Table:
    columns = [Column("benchmark", "Benchmark"), Column("value", by), Column("sentence", "Verdict")]
    description = "The difference between two policies' changes in success from the baseline."
    return Table("robustness", "Which policy is more robust", columns, rows, description, _SECTION)
