"""The audit as tables."""

from collections.abc import Iterator, Sequence

from prm_judge.results import CaseResult, Column, Row, Table
from prm_judge.text import count
from prm_judge_metrics_stats._wording import sentences

SECTION = "Judge audit"
_MOST_LISTED = 500
_SCORES = {
    "MP": "Max progress (MP)",
    "TAIL": "Final window (TAIL)",
    "last": "Last point",
    "success_probability": "Success probability",
}


def audit_tables(audit: Row, disagreements: Sequence[CaseResult]) -> Iterator[Table]:
    if audit["accuracy"] is not None:
        yield _confusion(audit)
    for key, name in (("by_task", "task"), ("by_policy", "model")):
        if len(called := [part for part in audit[key] if part["accuracy"] is not None]) > 1:
            yield _parts(called, key, name)
    if scores := [
        {"score": _SCORES[k], "auroc": v} for k, v in audit["auroc"].items() if v is not None
    ]:
        yield Table(
            "audit_auroc",
            "How well each score separates the outcomes",
            [Column("score", "Score"), Column("auroc", "AUROC")],
            scores,
            "The chance that a labelled success outscores a labelled failure; 0.5 is a coin toss.",
            SECTION,
        )
    if audit["best_threshold"]:
        yield _threshold(audit["best_threshold"])
    if audit["rankings"]:
        yield _rankings(audit["rankings"])
    if disagreements:
        yield _disagreements(disagreements)


def corrected_rates_table(rows: list[Row]) -> Table:
    columns = [
        *sentences.POLICY,
        Column("rate", "Corrected rate", "rate"),
        *sentences.RATE_ENDS,
        Column("judge_rate", "Judge alone", "rate"),
        Column("label_rate", "Labels alone", "rate"),
        Column("labelled", "Random labels"),
        Column("num_cases", "Rollouts"),
    ]
    description = (
        "The judge's scores on all rollouts, corrected by the labels of a random subset "
        "(prediction-powered inference), and kept within what all the labels allow."
    )
    title = "Success rates corrected for the judge's bias"
    return Table("corrected_rates", title, columns, rows, description, SECTION)


def _confusion(audit: Row) -> Table:
    cells, (low, high) = audit["confusion"], audit["accuracy_interval"]
    description = (
        f"They agree on {audit['accuracy']:.0%} ({low:.0%} to {high:.0%}) of "
        f"{count(sum(cells.values()), 'labelled rollout')}."
    )
    if corrected := audit["corrected_labels"]:
        description += f" Later labels overrule {count(len(corrected), 'label')} of the manifest."
    return Table(
        "audit_confusion",
        "The judge's calls against the labels",
        [
            Column("label", "Label"),
            Column("success", "Judged success"),
            Column("failure", "Judged failure"),
        ],
        [
            {"label": "success", "success": cells["tp"], "failure": cells["fn"]},
            {"label": "failure", "success": cells["fp"], "failure": cells["tn"]},
        ],
        description,
        SECTION,
    )


def _parts(parts: list[Row], key: str, name: str) -> Table:
    columns = [
        Column("benchmark", "Benchmark"),
        Column(name, name.capitalize()),
        Column("labelled", "Labels"),
        Column("accuracy", "Judge is right", "fraction"),
        Column("fn", "Successes missed"),
        Column("fp", "Failures passed"),
    ]
    description = "The least accurate come first."
    if name == "task":
        columns += [
            Column("threshold", "Own threshold"),
            Column("held_out", "Right with it", "fraction"),
        ]
        description += " A task's own threshold is tested on labels that it was not fitted on."
    rows = [
        part
        | part["confusion"]
        | {"threshold": own.get("threshold"), "held_out": own.get("cross_validated_accuracy")}
        for part in sorted(parts, key=lambda part: part["accuracy"])
        for own in [part.get("best_threshold") or {}]
    ]
    title = f"Where the judge is wrong, {key.replace('_', ' ')}"
    return Table(f"audit_{key}", title, columns, rows, description, SECTION)


def _threshold(best: Row) -> Table:
    columns = [
        Column("score", "Score"),
        Column("threshold", "Threshold"),
        Column("accuracy", "Accuracy on these labels", "fraction"),
        Column("cross_validated_accuracy", "Cross-validated accuracy", "fraction"),
    ]
    description = (
        "Set it with --success-threshold. Expect the cross-validated accuracy on new rollouts."
    )
    return Table(
        "audit_threshold", "The threshold that fits best", columns, [best], description, SECTION
    )


def _rankings(rankings: list[Row]) -> Table:
    columns = [
        Column("benchmark", "Benchmark"),
        Column("alike", "Alike"),
        Column("by_labels", "By the labels"),
        Column("by_judge", "By the judge"),
        Column("kendall_tau", "Kendall τ"),
        Column("mmrv", "MMRV"),
    ]
    return Table(
        "audit_rankings",
        "Do the judge and the labels rank the policies alike?",
        columns,
        [
            row | {key: sentences.ranking(row[key]) for key in ("by_labels", "by_judge")}
            for row in rankings
        ],
        "By success rate on the labelled rollouts. τ is 1 for the same order. MMRV is the mean of "
        "each policy's largest gap in labelled rate that the judge gets the wrong way.",
        SECTION,
    )


def _disagreements(rollouts: Sequence[CaseResult]) -> Table:
    def surprise(rollout: CaseResult) -> float:
        return abs((not rollout.outcome.judge_success) - float(rollout.unsmoothed[-1]))

    rows = [
        {
            "benchmark": rollout.case.benchmark,
            "model": rollout.case.model,
            "case_id": rollout.case.case_id,
            "label": rollout.label,
            "label_source": str(rollout.details.get("label_source")),
            "verdict": "success" if rollout.outcome.judge_success else "failure",
            "MP": rollout.metrics.get("MP"),
            "last": float(rollout.unsmoothed[-1]),
            "cases": [rollout.key],
        }
        for rollout in sorted(rollouts, key=surprise, reverse=True)[:_MOST_LISTED]
    ]
    columns = [
        *sentences.POLICY,
        Column("case_id", "Rollout"),
        Column("label", "Label"),
        Column("label_source", "Label from"),
        Column("verdict", "Judge"),
        Column("MP", "MP", "fraction"),
        Column("last", "Last point", "fraction"),
    ]
    description = (
        "Either may be wrong: watch the video, and correct the label under prmjudge serve."
    )
    if len(rollouts) > len(rows):
        description += (
            f" These are the {len(rows)} starkest; run_summary.json has all {len(rollouts):,}."
        )
    return Table("audit_disagreements", "Where they disagree", columns, rows, description, SECTION)
