"""The audit as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from prm_judge._kit.words import count
from prm_judge.results import CaseResult, Column, Row, Table
from prm_judge_metrics_stats._words import ranking

SECTION = "Judge audit"
_MOST_LISTED = 500
_SCORES = {
    "MP": "Max progress (MP)",
    "TAIL": "Final window (TAIL)",
    "last": "Last point",
    "success_probability": "Success probability",
}


def audit_tables(audit: Row, disagreements: Sequence[CaseResult]) -> Iterator[Table]:
    yield _confusion(audit)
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


def _confusion(audit: Row) -> Table:
    cells, (low, high) = audit["confusion"], audit["accuracy_interval"]
    description = (
        f"They agree on {audit['accuracy']:.0%} ({low:.0%} to {high:.0%}) of "
        f"{count(audit['labelled'], 'labelled case')}."
    )
    if corrected := audit["corrected_labels"]:
        description += f" labels.jsonl overrules {count(len(corrected), 'label')} of the manifest."
    return Table(
        "audit_confusion",
        "The judge's verdicts against the labels",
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


def _threshold(best: Row) -> Table:
    columns = [
        Column("score", "Score"),
        Column("threshold", "Threshold"),
        Column("accuracy", "Accuracy on these labels", "fraction"),
        Column("cross_validated_accuracy", "Cross-validated accuracy", "fraction"),
    ]
    description = (
        "Set it with --success-threshold. Expect the cross-validated accuracy on new cases."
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
        [row | {key: ranking(row[key]) for key in ("by_labels", "by_judge")} for row in rankings],
        "By success rate on the labelled cases. τ is 1 for the same order. MMRV is the mean of "
        "each policy's largest gap in labelled rate that the judge gets the wrong way.",
        SECTION,
    )


def _disagreements(results: Sequence[CaseResult]) -> Table:
    def surprise(result: CaseResult) -> float:
        return abs((result.label == "success") - float(result.unsmoothed[-1]))

    rows = [
        {
            "benchmark": result.case.benchmark,
            "model": result.case.model,
            "case_id": result.case.case_id,
            "label": result.label,
            "label_source": str(result.details.get("label_source")),
            "verdict": "success" if result.verdict else "failure",
            "MP": result.metrics.get("MP"),
            "last": float(result.unsmoothed[-1]),
            "cases": [result.key],
        }
        for result in sorted(results, key=surprise, reverse=True)[:_MOST_LISTED]
    ]
    columns = [
        Column("benchmark", "Benchmark"),
        Column("model", "Model"),
        Column("case_id", "Case"),
        Column("label", "Label"),
        Column("label_source", "Label from"),
        Column("verdict", "Judge"),
        Column("MP", "MP", "fraction"),
        Column("last", "Last point", "fraction"),
    ]
    description = (
        "Either may be wrong: watch the video, and correct the label under prmjudge serve."
    )
    if len(results) > len(rows):
        description += (
            f" These are the {len(rows)} starkest; run_summary.json has all {len(results):,}."
        )
    return Table("audit_disagreements", "Where they disagree", columns, rows, description, SECTION)
