"""The tables that programs read: one value to a cell, in PRM-as-a-Judge 1.5's columns first."""

from collections.abc import Iterable, Sequence

import attrs

from prm_judge.results import CaseResult, Column, Metric, Row, Run, Standing, Table
from prm_judge_report_tables._measures import MEASURES, going_by, has_judge, measures_of

_ALWAYS = ("success", "outcome", "outcome_source")
"""A blank in these says that nothing is known, and programs look for them."""
_ELEVEN = ("M25", "M50", "M75", "SR", "MP", "PPL", "CRA", "STR", "DRR", "FNS", "SQS")


def metrics_of(run: Run) -> list[Metric]:
    """1.5's eleven keep their places, whichever family ran first."""
    places = {name: place for place, name in enumerate(_ELEVEN)}
    metrics = run.metrics if has_judge(run) else ()
    return sorted(metrics, key=lambda metric: places.get(metric.name, len(places)))


def trimmed(run: Run, table: Table) -> Table:
    """With no judge, its columns would be blank. With one, programs find each in its place."""
    if has_judge(run) or not table.rows:
        return table

    def is_kept(key: str) -> bool:
        return key in _ALWAYS or any(row.get(key) not in (None, "") for row in table.rows)

    return attrs.evolve(table, columns=[column for column in table.columns if is_kept(column.key)])


def cases(run: Run) -> Table:
    names = ("benchmark", "model", "task_name", "case_id", "task", "label", "status", "error")
    columns = [*_plain([*names, "num_points"]), *_metric_columns(run)]
    marks = _mark_columns(run)
    columns += [*_plain(["outcome", "outcome_source"]), *marks]
    return Table("cases", "Cases", columns, [_case_row(result, marks) for result in run.results])


def curve_metrics(run: Run) -> Table:
    names = ("case_id", "task_name", "task", "benchmark", "prm_backend", "policy_model", "label")
    marks = _mark_columns(run)
    columns = [*_plain([*names, "status", "num_points"]), *_metric_columns(run), *marks]
    rows = [
        # With no outcome_source, a judge's stage would read as a label's.
        _case_row(result, marks if result.label else ())
        | {"prm_backend": run.params.get("prm"), "policy_model": result.case.model}
        for result in run.results
    ]
    return Table("curve_metrics", "Curve metrics", columns, rows)


def summary(run: Run, title: str, rows: Sequence[Row], *, by_task: bool = False) -> Table:
    """Aggregate rows: the figures, then each one's count, interval, rank range and letters."""
    names = ["benchmark", "model", "task"] if by_task else ["benchmark", "model"]
    sizes = ["num_cases", "num_errors"] if by_task else ["num_tasks", "num_cases", "num_errors"]
    columns = [*_plain(names), *_metric_columns(run), *_plain(sizes)]
    flat = [dict(row) for row in rows]
    for metric in metrics_of(run):
        for source, suffixes, unit in (
            ("counts", ["n"], ""),
            ("intervals", ["ci_low", "ci_high"], metric.unit),
            ("rank_range", ["rank_best", "rank_worst"], ""),
            ("letters", ["letters"], ""),
        ):
            keys = [f"{metric.name}_{suffix}" for suffix in suffixes]
            if any(metric.name in row.get(source, ()) for row in rows):
                columns += [Column(key, key, unit) for key in keys]
            for row in flat:
                if (value := row.get(source, {}).get(metric.name)) is not None:
                    row.update(zip(keys, value if len(keys) > 1 else [value], strict=True))
    for measure in ["success", *_beside_success(run, "credit", "time")]:
        keys = [measure, *(f"{measure}_{end}" for end in ("ci_low", "ci_high", "source"))]
        columns += [
            *(Column(key, key, MEASURES[measure].unit) for key in keys[:3]),
            *_plain(keys[3:]),
        ]
        for row in flat:
            if own := run.figure_of(row, measure):
                row.update(zip(keys, (own.value, own.ci_low, own.ci_high, own.source), strict=True))
    return Table(title, title, columns, flat)


def verdicts(run: Run) -> Table:
    columns = [
        *_plain(["benchmark", "model"]),
        *(Column(key, key, "rate") for key in ("success", "ci_low", "ci_high")),
        *_plain(["source", "rollouts", "labelled"]),
    ]
    for measure in _beside_success(run, *MEASURES):
        columns += [Column(key, key, MEASURES[measure].unit) for key in Standing.fields_of(measure)]
    rows = [
        {"benchmark": benchmark} | attrs.asdict(standing) | {"source": going_by(standing)}
        for (benchmark, _), standing in run.standings.items()
    ]
    answers = " ".join(f"{v.benchmark}: {v.sentence} {v.basis}" for v in run.verdicts[:5])
    return Table("verdicts", "Verdict", columns, rows, answers)


def notes(run: Run) -> Table:
    rows = [
        {"kind": "warning", "code": w.code, "cases": len(w.cases) or None, "message": w.message}
        for w in run.warnings
    ]
    if run.failed:
        message = (
            "These rollouts were not judged, and count only by their labels. See the sheet Cases."
        )
        rows.append({"kind": "failed cases", "cases": len(run.failed), "message": message})
    rows += [{"kind": "verdict", "code": v.benchmark, "message": v.sentence} for v in run.verdicts]
    rows += [{"kind": "finding", "message": finding} for finding in run.findings]
    return Table("notes", "Notes", _plain(["kind", "code", "cases", "message"]), rows)


def definitions(run: Run) -> Table:
    columns = [Column(key, key.capitalize()) for key in ("metric", "name", "better", "meaning")]
    rows = [
        {"metric": m.name, "name": m.label, "better": m.better, "meaning": m.meaning}
        for m in metrics_of(run)
    ]
    return Table("metrics", "Metrics", columns, rows)


def _beside_success(run: Run, *among: str) -> list[str]:
    return [measure for measure in measures_of(run) if measure in among and measure != "success"]


def _mark_columns(run: Run) -> list[Column]:
    """What is known beside success, of any rollout."""
    measures = {figure.measure for figure in run.outcomes}
    labelled = [result.outcome for result in run.results if result.outcome.label]
    wanted = {
        Column("credit", "credit", "fraction"): "credit" in measures,
        Column("stage", "stage"): any(result.outcome.stage for result in run.results),
        Column("time_to_success", "time_to_success", "s"): "time" in measures,
        Column("reason", "reason"): any(outcome.reason for outcome in labelled),
        Column("interventions", "interventions"): "assisted" in measures,
    }
    return [column for column, is_given in wanted.items() if is_given]


def _case_row(result: CaseResult, marks: Sequence[Column]) -> Row:
    case = result.case
    return {
        **result.metrics,
        **{column.key: getattr(result.outcome, column.key) for column in marks},
        "benchmark": case.benchmark,
        "model": case.model,
        "task_name": case.task_name,
        "case_id": case.case_id,
        "task": case.task,
        "label": result.label,
        "outcome": {True: "success", False: "failure", None: None}[result.success],
        "outcome_source": result.outcome.source,
        "status": result.status,
        "error": result.error,
        "num_points": len(result.curve) or None,
    }


def _plain(keys: Iterable[str]) -> list[Column]:
    return [Column(key, key) for key in keys]


def _metric_columns(run: Run) -> list[Column]:
    return [Column(metric.name, metric.name, metric.unit) for metric in metrics_of(run)]
