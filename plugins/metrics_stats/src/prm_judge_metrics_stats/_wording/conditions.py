"""`--by FIELD` as an answer and its tables."""

from collections.abc import Sequence

from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Row, Table
from prm_judge.text import listed
from prm_judge_metrics_stats._questions.conditions import Conditions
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
    if all(cell["change"] is None for cell in found.cells):
        return Notes.warning("nothing_to_compare", _cause(found))
    robust = [row | {"sentence": _withstands(row)} for row in found.robustness]
    tables = [
        _table(found, robust),
        _metric_table(by, found.differences, metrics),
        _robustness_table(by, robust),
    ]
    notes = Notes(
        tables=[table for table in tables if table.rows],
        config={"by": by, "baseline": baseline},
        summary={"conditions": found.differences, "robustness": robust},
    )
    return notes + sentences.lacking_notes(by, found.lacking)


def _cause(found: Conditions) -> str:
    values = list(dict.fromkeys(cell["value"] for cell in found.cells))
    if len(values) == 1:
        cause = f"every case that has a {found.by} has {values[0]}. Add cases with another"
    elif all(cell["success"] is None for cell in found.cells):
        cause = "too few rollouts have an outcome. Label them"
    else:
        cause = (
            f"no policy has figures for one task under both {found.baseline} and another value. "
            "Run the same tasks under each, or choose another --baseline"
        )
    return f"--by {found.by} has nothing to compare: {cause}."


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


def _table(found: Conditions, robust: list[Row]) -> Table:
    by, baseline, cells, measure = found.by, found.baseline, found.cells, found.measure
    label = sentences.LABELS[measure]
    hurt = sorted((c for c in cells if c["marked"] and c["change"] < 0), key=lambda c: c["change"])
    parts = [_cost(cell) for cell in hurt[:3]]
    if len(hurt) > 3:
        parts.append(f"{len(hurt) - 3:,} more drops are marked")
    opening = "Against" if measure == "success" else "In progress, against"
    answer = f"{opening} {by} {baseline}, {'; '.join(parts)}."
    if not hurt:
        answer = f"No {by} is shown to cost any policy {measure}, against {baseline}."
    is_open = [
        c for c in cells if c["change"] is not None and not c["marked"] and c["awaits_labels"]
    ]
    if is_open:
        names = [f"{cell['model']} under {cell['value']}" for cell in is_open]
        answer += f" More labels may show a cost for {listed(names)}."
    if apart := [c for c in cells if c["change"] is None and c["value"] != baseline]:
        names = [f"{cell['model']} under {cell['value']}" for cell in apart]
        answer += f" Not compared: {listed(names)}."
    if resolved := [row for row in robust if row["more_robust"]]:
        answer += " " + max(resolved, key=lambda row: abs(row["difference"]))["sentence"]
    columns = [
        *sentences.POLICY,
        Column("value", by),
        Column("success", label, "rate"),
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
        "conditions", f"{label} by {by}", columns, cells, description, _SECTION, "heat_map"
    )


def _metric_table(by: str, rows: list[Row], metrics: Sequence[Metric]) -> Table:
    percent = {metric.name for metric in metrics if metric.is_percent} - {SUCCESS}
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "model", "metric")),
        Column("value", by),
        Column("difference", "Change", "points"),
        Column("ci_low", "Low", "points"),
        Column("ci_high", "High", "points"),
        Column("resolved", "More than luck"),
    ]
    rows = [row for row in rows if row["metric"] in percent]
    description = "The condition less the baseline, by the judge."
    return Table("condition_metrics", f"Progress by {by}", columns, rows, description, _SECTION)


def _robustness_table(by: str, rows: list[Row]) -> Table:
    columns = [Column("benchmark", "Benchmark"), Column("value", by), Column("sentence", "Verdict")]
    description = "The difference between two policies' changes from the baseline."
    return Table("robustness", "Which policy is more robust", columns, rows, description, _SECTION)
