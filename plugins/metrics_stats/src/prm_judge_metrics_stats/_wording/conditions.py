"""`--by FIELD` as an answer and its tables."""

from collections.abc import Mapping, Sequence

from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Row, Table
from prm_judge.text import listed
from prm_judge_metrics_stats._questions.conditions import Conditions
from prm_judge_metrics_stats._questions.gauges import in_own_unit
from prm_judge_metrics_stats._questions.policies import SUCCESS, metric_of
from prm_judge_metrics_stats._wording import sentences

Seconds = Mapping[str, float | None]
"""By benchmark, those of the gauge."""
_SECTION = "Conditions"
_ALIKE, _UNLIKE = 0.75, 0.25
_FAILING = {
    "never started": "curves never rise",
    "stalled": "curves stall",
    "regressed": "curves fall back",
    "lost goal": "curves leave the goal",
    "looked done": "curves only look done",
}


def condition_notes(found: Conditions, metrics: Sequence[Metric], seconds: Seconds) -> Notes:
    by, baseline = found.by, found.baseline
    if all(cell["change"] is None for cell in found.cells):
        return Notes.warning("nothing_to_compare", _cause(found))
    if found.measure != "time":
        seconds = dict.fromkeys(seconds)
    robust = [
        sentences.converted(row, seconds[row["benchmark"]], [], [sentences.GAP])
        | {"sentence": _withstands(row, seconds)}
        for row in found.robustness
    ]
    differences = [
        sentences.converted(row, seconds[row["benchmark"]], [], [sentences.GAP])
        if row["metric"] == metric_of(found.measure)
        else row
        for row in found.differences
    ]
    agreement = [
        {key: value for key, value in row.items() if key != "points"}
        | {"mmrv": row["mmrv"] * (seconds[row["benchmark"]] or 1)}
        for row in found.agreement
    ]
    tables = [
        _table(found, robust, seconds),
        _agreement_table(found, seconds),
        _metric_table(by, found.differences, metrics),
        _robustness_table(by, robust),
    ]
    notes = Notes(
        tables=[table for table in tables if table.rows],
        config={"by": by, "baseline": baseline},
        summary={"conditions": differences, "robustness": robust, "agreement": agreement},
    )
    return notes + sentences.lacking_notes(by, found.lacking)


def _cause(found: Conditions) -> str:
    values = list(dict.fromkeys(cell["value"] for cell in found.cells))
    if len(values) == 1:
        cause = f"every rollout that has a {found.by} has {values[0]}. Add rollouts with another"
    elif all(cell["success"] is None for cell in found.cells):
        cause = "too few rollouts have an outcome. Label them"
    else:
        cause = (
            f"no policy has figures for one task under both {found.baseline} and another value. "
            "Run the same tasks under each, or choose another --baseline"
        )
    return f"--by {found.by} has nothing to compare: {cause}."


def _withstands(row: Row, seconds: Seconds) -> str:
    first, second = row["model_a"], row["model_b"]
    lead, low, high = row["difference"], row["ci_low"], row["ci_high"]
    if lead < 0:
        first, second, lead, low, high = second, first, -lead, -high, -low
    verb = "withstands" if row["more_robust"] else "is not shown to withstand"
    amount = sentences.amount(seconds[row["benchmark"]], lead, low, high)
    where = sentences.on_benchmark(row, seconds)
    return f"{first} {verb} {row['value']} better than {second}{where}, by {amount}."


def _cost(cell: Row, seconds: Seconds) -> str:
    drop = (-cell[key] for key in ("change", "change_high", "change_low"))
    amount = sentences.amount(seconds[cell["benchmark"]], *drop)
    text = f"{cell['value']} costs {cell['model']} {amount}{sentences.on_benchmark(cell, seconds)}"
    if grows := cell["grows"]:
        text += f", as more {_FAILING.get(grows, grows)}"
    return text


def _named(cells: list[Row], seconds: Seconds) -> str:
    return listed(
        [f"{c['model']}{sentences.on_benchmark(c, seconds)} under {c['value']}" for c in cells]
    )


def _table(found: Conditions, robust: list[Row], seconds: Seconds) -> Table:
    by, baseline, cells, measure = found.by, found.baseline, found.cells, found.measure
    label = sentences.LABELS[measure]
    hurt = sorted((c for c in cells if c["marked"] and c["change"] < 0), key=lambda c: c["change"])
    parts = [_cost(cell, seconds) for cell in hurt[:3]]
    if len(hurt) > 3:
        parts.append(f"{len(hurt) - 3:,} more drops are marked")
    opening = "Against" if measure == "success" else f"In {sentences.NAMES[measure]}, against"
    answer = f"{opening} {by} {baseline}, {'; '.join(parts)}."
    if not hurt:
        answer = (
            f"No {by} is shown to cost any policy {sentences.NAMES[measure]}, against {baseline}."
        )
    is_open = [
        c for c in cells if c["change"] is not None and not c["marked"] and c["awaits_labels"]
    ]
    if is_open:
        answer += f" More labels may show a cost for {_named(is_open, seconds)}."
    if apart := [c for c in cells if c["change"] is None and c["value"] != baseline]:
        answer += f" Not compared: {_named(apart, seconds)}."
    if resolved := [row for row in robust if row["more_robust"]]:
        answer += " " + max(resolved, key=lambda row: abs(row["difference"]))["sentence"]
    unit, gap_unit = sentences.units_of(measure)
    figures, gaps = [("success", "ci_low", "ci_high")], [("change", "change_low", "change_high")]
    cells = [sentences.converted(cell, seconds[cell["benchmark"]], figures, gaps) for cell in cells]
    columns = [
        *sentences.POLICY,
        Column("value", by),
        Column("success", label, unit),
        *sentences.ends_of(measure),
        Column("change", f"Change from {baseline}", gap_unit),
        Column("change_low", "Change, low", gap_unit),
        Column("change_high", "Change, high", gap_unit),
        Column("marked", "More than luck"),
        Column("grows", "Failure that grows"),
        Column("source", "Source"),
    ]
    description = sentences.marked_if_unchecked(answer, cells)
    return Table(
        "conditions", f"{label} by {by}", columns, cells, description, _SECTION, "heat_map"
    )


def _ranks(row: Row, seconds: Seconds) -> str:
    policies = f"The {row['policies']} policies{sentences.on_benchmark(row, seconds)}"
    both = f"under {row['baseline']} and {row['value']}"
    if (tau := row["kendall_tau"]) is None:
        return f"{policies} are all level on one side, so no ranks compare {both}."
    how = "alike" if tau >= _ALIKE else "partly alike" if tau > _UNLIKE else "differently"
    violation = sentences.amount(seconds[row["benchmark"]], row["mmrv"])
    return (
        f"{policies} rank {how} {both}: Kendall's τ is {tau:.2f}, Pearson's r "
        f"{row['pearson'] or 0:.2f}, and the mean maximum rank violation {violation}."
    )


def _agreement_table(found: Conditions, seconds: Seconds) -> Table:
    rows = [
        {"benchmark": row["benchmark"], "value": row["value"]}
        | point
        | {
            f"{axis}{end}": part
            for axis in "xy"
            for end, part in zip(
                ("", "_low", "_high"),
                in_own_unit(point[axis], seconds[row["benchmark"]]),
                strict=True,
            )
        }
        for row in found.agreement
        for point in row["points"]
    ]
    label, unit = sentences.LABELS[found.measure], sentences.units_of(found.measure)[0]
    values = {row["value"] for row in found.agreement}
    other = values.pop() if len(values) == 1 else f"the other {found.by}"
    columns = [
        *sentences.POLICY,
        Column("value", found.by),
        Column("x", f"{label} under {found.baseline}", unit),
        Column("y", f"{label} under {other}", unit),
    ]
    least_alike = sorted(found.agreement, key=lambda row: row["kendall_tau"] or 0)[:2]
    answer = " ".join(_ranks(row, seconds) for row in least_alike)
    answer = sentences.marked_if_unchecked(answer, rows)
    return Table(
        "agreement", "Whether policies rank alike", columns, rows, answer, _SECTION, "scatter"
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
    columns = [Column("benchmark", "Benchmark"), Column("value", by), Column("sentence", "Finding")]
    description = "The difference between two policies' changes from the baseline."
    return Table("robustness", "Which policy is more robust", columns, rows, description, _SECTION)
