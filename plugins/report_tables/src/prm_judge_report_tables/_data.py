"""The tables that programs read: one value to a cell, in PRM-as-a-Judge 1.5's columns first."""

from collections.abc import Iterable, Sequence

import attrs

from prm_judge.results import CaseResult, Column, Metric, OutcomeFigure, Row, Run, Standing, Table

_SUCCESS = {
    "success": "rate",
    "success_ci_low": "rate",
    "success_ci_high": "rate",
    "success_source": "",
}
_ELEVEN = ("M25", "M50", "M75", "SR", "MP", "PPL", "CRA", "STR", "DRR", "FNS", "SQS")


def going_by(figure: OutcomeFigure | Standing) -> str:
    if figure.source == "judge":
        return f"{'labels and the judge' if figure.labelled else 'the judge alone'} (unchecked)"
    return "the labels" if figure.source == "labels" else "random labels with the judge"


def metrics_of(run: Run) -> list[Metric]:
    """1.5's eleven keep their places, whichever family ran first."""
    places = {name: place for place, name in enumerate(_ELEVEN)}
    return sorted(run.metrics, key=lambda metric: places.get(metric.name, len(places)))


def cases(run: Run) -> Table:
    names = ("benchmark", "model", "task_name", "case_id", "task", "label", "status", "error")
    columns = [*_plain([*names, "num_points"]), *_metric_columns(run)]
    columns += _plain(["outcome", "outcome_source"])
    return Table("cases", "Cases", columns, [_case_row(result) for result in run.results])


def curve_metrics(run: Run) -> Table:
    names = ("case_id", "task_name", "task", "benchmark", "prm_backend", "policy_model", "label")
    columns = [*_plain([*names, "status", "num_points"]), *_metric_columns(run)]
    rows = [
        _case_row(result)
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
    columns += [Column(key, key, unit) for key, unit in _SUCCESS.items()]
    for row in flat:
        own = run.success_of(row)
        row.update(zip(_SUCCESS, (own.value, own.ci_low, own.ci_high, own.source), strict=True))
    return Table(title, title, columns, flat)


def verdicts(run: Run) -> Table:
    columns = [
        *_plain(["benchmark", "model"]),
        *(Column(key, key, "rate") for key in ("success", "ci_low", "ci_high")),
        *_plain(["source", "rollouts", "labelled"]),
    ]
    if any(verdict.measure == "progress" for verdict in run.verdicts):
        keys = ("progress", "progress_low", "progress_high")
        columns += [Column(key, key, "fraction") for key in keys]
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
        message = "These cases were not judged, and count only by their labels. See Cases."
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


def _case_row(result: CaseResult) -> Row:
    case = result.case
    return {
        **result.metrics,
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
