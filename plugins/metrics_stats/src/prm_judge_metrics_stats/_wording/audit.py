"""What the audit says of the judge, and what the random labels did."""

from collections.abc import Iterator, Sequence

from prm_judge.outcomes import CALIBRATED
from prm_judge.records import Notes
from prm_judge.results import Row, Run
from prm_judge.schema import Notice
from prm_judge.text import count, listed, root_flag
from prm_judge_metrics_stats._questions.audit import TOLERATED, common_errors
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._wording.audit_tables import audit_tables, corrected_rates_table


def audit_notes(run: Run, audit: Row | None, corrected_rates: list[Row]) -> Notes:
    if audit is None:
        return Notes()
    warnings = []
    if wrong := faults(audit["confusion"]):
        message = f"{_rule(run)}, the judge {' and '.join(wrong)}. {_remedy(run, audit)}"
        warnings.append(Notice("judge_disagrees_with_labels", message, audit["disagreements"]))
    results = {result.key: result for result in run.results}
    tables = list(audit_tables(audit, [results[key] for key in audit["disagreements"]]))
    summary = audit | {"corrected_rates": corrected_rates} if corrected_rates else audit
    return Notes(
        warnings=warnings, findings=[*_findings(audit)], tables=tables, summary={"audit": summary}
    )


def random_label_notes(benchmarks: Sequence[Benchmark], corrected_rates: list[Row]) -> Notes:
    if corrected_rates:
        # With no judge, it would only repeat the verdict.
        has_judge = any(p.has_judge for one in benchmarks for p in one.policies.values())
        return Notes(tables=[corrected_rates_table(corrected_rates)] if has_judge else [])
    if any(p.labelled and p.unlabelled for one in benchmarks for p in one.policies.values()):
        hint = "If the labels are of a random subset, --random-labels lets them speak for the rest."
        return Notes(findings=[hint])
    return Notes()


def faults(confusion: dict[str, int]) -> list[str]:
    tp, fp, tn, fn = (confusion[cell] for cell in ("tp", "fp", "tn", "fn"))
    phrases = {
        "fn": f"misses {fn:,} of {count(tp + fn, 'labelled success', 'labelled successes')}",
        "fp": f"passes {fp:,} of {count(fp + tn, 'labelled failure')}",
    }
    return [phrases[error] for error in common_errors(confusion)]


def _findings(audit: Row) -> Iterator[str]:
    if not (calls := sum(audit["confusion"].values())):
        best = audit["best_threshold"]
        if best and (accuracy := best["cross_validated_accuracy"]) >= 1 - TOLERATED:
            yield (
                f"With --success-threshold {best['threshold']}, the judge would match "
                f"{accuracy:.0%} of held-out labels."
            )
        return
    agreed = calls - len(audit["disagreements"])
    yield f"The judge agrees with {agreed:,} of {count(calls, 'label')}."
    for key, name, place in (("by_task", "task", "on"), ("by_policy", "model", "about")):
        worst = sorted((row for row in audit[key] if row["wrong"]), key=lambda row: row["accuracy"])
        if worst and len(audit[key]) > 1:
            parts = [f"{row[name]} (it {faults(row['confusion'])[-1]})" for row in worst]
            yield f"The judge is often wrong {place} {listed(parts)}."
    if (own := audit["task_thresholds"]) and any(row["wrong"] for row in audit["by_task"]):
        outcome = "would mend it" if own["mends"] else "would not mend it"
        yield (
            f"A threshold for each task {outcome}: that matches "
            f"{own['cross_validated_accuracy']:.0%} of held-out labels, and the best single one "
            f"{audit['best_threshold']['cross_validated_accuracy']:.0%}."
        )
    if unlike := [_with_tau(ranking) for ranking in audit["rankings"] if not ranking["alike"]]:
        yield (
            f"On the labelled rollouts of {listed(unlike)}, the judge and the labels rank the "
            "policies differently."
        )


def _with_tau(ranking: Row) -> str:
    tau = ranking["kendall_tau"]
    return f"{ranking['benchmark']}" + ("" if tau is None else f" (Kendall tau {tau:.2f})")


def _is_by_threshold(run: Run) -> bool:
    calls = (result.outcome.call for result in run.scored)
    return not any(call and call.is_probability for call in calls)


def _rule(run: Run) -> str:
    if _is_by_threshold(run):
        return f"At a success threshold of {run.rule.threshold:g}"
    if any(CALIBRATED in result.details for result in run.scored):
        return "Calibrated on the other labels"
    return "By its probabilities of success"


def _remedy(run: Run, audit: Row) -> str:
    best = audit["best_threshold"]
    doubt = "The verdict goes by the labels; don't publish the judge's SR."
    if best is None:
        return f"{doubt} Fitting --success-threshold takes labels of both outcomes."
    flags = f"--success-threshold {best['threshold']}"
    if run.rule.source == "judge":
        flags = f"--success-source progress {flags}"
    accuracy = best["cross_validated_accuracy"]
    held_out = f"{accuracy:.0%} of held-out labels"
    if accuracy >= 1 - TOLERATED and accuracy > audit["accuracy"]:
        report = f"prmjudge report {root_flag(run.root)}"
        return f"{doubt} `{report} {flags}` matches {held_out}."
    return f"{doubt} No threshold mends it: the best matches only {held_out}."
