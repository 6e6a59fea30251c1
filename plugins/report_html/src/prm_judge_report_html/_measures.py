"""The measures of outcomes, such as credit, which stand before the judge's own metrics."""

from prm_judge.results import CaseResult, Metric, Run
from prm_judge.reviews import group_reason

MEASURES = {
    measure.name: measure
    for measure in (
        Metric(
            "success",
            "Success",
            "Each rollout counts by its label, or else by any call of the judge.",
            unit="rate",
        ),
        Metric(
            "assisted",
            "Success, with help too",
            "Also counts the rollouts that got there only with an intervention.",
            unit="rate",
        ),
        Metric("credit", "Credit", "The worth of a rollout's furthest stage, or its given score."),
        Metric(
            "time",
            "Time to success",
            "The mean, with a failure counted as the time limit.",
            better="lower",
            unit="s",
        ),
        Metric("progress", "Final progress", "Where the judge's curves end, before smoothing."),
    )
}


def shown_measures(run: Run) -> list[Metric]:
    """Those that the run can tell, with the deciding ones first."""
    deciding = [verdict.measure for verdict in run.verdicts]
    known = {"success"} | {figure.measure for figure in run.outcomes if figure.value is not None}
    names = [*deciding, *(name for name in MEASURES if name in known)]
    return [MEASURES[name] for name in dict.fromkeys(names)]


def reason_of_group(run: Run, result: CaseResult) -> str | None:
    """The reason that a failure was given with others that look like it."""
    is_failure = result.success is False and not result.outcome.is_assisted
    return group_reason(result.key, run.label_files.values()) if is_failure else None


def reasons_of(run: Run) -> dict[str, str]:
    """By case, spelt as the table of reasons has them, which counts near spellings as one."""
    own = ((r.key, r.outcome.reason or reason_of_group(run, r)) for r in run.results)
    given = {key: reason for key, reason in own if reason}
    rows = (row for table in run.tables if table.name == "reasons" for row in table.rows)
    return given | {key: row["reason"] for row in rows for key in row.get("cases", ())}
