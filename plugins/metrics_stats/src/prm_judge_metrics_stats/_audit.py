"""Set the judge's verdicts against the labels. Neither is assumed to be right."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.results import CaseResult, Row, Run
from prm_judge.schema import Notice
from prm_judge_metrics_stats import _thresholds
from prm_judge_metrics_stats._audit_tables import audit_tables
from prm_judge_metrics_stats._estimates import wilson
from prm_judge_metrics_stats._ranks import kendall, rank_violation, ranks_alike

_TOLERATED = 0.2
_LEAST_ERRORS = 2
_DEFAULT_THRESHOLD = 0.99


def audit_judge(run: Run) -> None:
    results = [r for r in run.scored if r.label is not None and r.verdict is not None]
    if not results:
        return
    # Sorted, so that the folds do not depend on the manifest's order.
    results.sort(key=lambda result: result.key)
    success = np.array([result.label == "success" for result in results])
    verdict = np.array([result.verdict for result in results], bool)
    cells = {"tp": success & verdict, "fp": ~success & verdict}
    cells |= {"tn": ~success & ~verdict, "fn": success & ~verdict}
    scores = [_scores(result) for result in results]
    disagreements = [r for r in results if r.verdict != (r.label == "success")]
    accuracy = 1 - len(disagreements) / len(results)
    audit = run.summary["audit"] = {
        "labelled": len(results),
        "label_sources": dict(Counter(str(r.details.get("label_source")) for r in results)),
        "corrected_labels": [r.key for r in results if r.case.label not in (None, r.label)],
        "confusion": {name: int(cell.sum()) for name, cell in cells.items()},
        "accuracy": accuracy,
        "accuracy_interval": [float(end) for end in wilson(accuracy, len(results))],
        "auroc": {
            name: _thresholds.auroc(np.array([row[name] for row in scores], float), success)
            for name in scores[0]
        },
        "best_threshold": _best_threshold(run, results),
        "rankings": list(_rankings(results)),
        "disagreements": [result.key for result in disagreements],
    }
    run.tables += audit_tables(audit, disagreements)
    if faults := _faults(audit["confusion"]):
        message = f"{_rule(run)}, the judge {' and '.join(faults)}. {_remedy(run, audit)}"
        keys = tuple(audit["disagreements"])
        run.warnings.insert(0, Notice("judge_disagrees_with_labels", message, keys))
    else:
        agreed = len(results) - len(disagreements)
        run.findings.append(f"The judge agrees with {agreed:,} of {count(len(results), 'label')}.")
    if unlike := [_with_tau(ranking) for ranking in audit["rankings"] if not ranking["alike"]]:
        run.findings.append(
            f"On the labelled cases of {listed(unlike)}, the judge and the labels rank the "
            "policies differently."
        )


def peak(result: CaseResult) -> float:
    """MP, even where another family than the default one gave the verdicts."""
    value = result.metrics.get("MP")
    return float(result.curve.max()) if value is None else value


def _scores(result: CaseResult) -> dict[str, float | None]:
    probabilities = result.trace.success_probs if result.trace else None
    return {
        "MP": peak(result),
        "TAIL": result.metrics.get("TAIL"),
        "last": float(result.unsmoothed[-1]),
        "success_probability": probabilities[-1] if probabilities else None,
    }


def _best_threshold(run: Run, results: Sequence[CaseResult]) -> Row | None:
    """For the score that --success-threshold applies to. None without both outcomes."""
    success = np.array([result.label == "success" for result in results])
    if success.all() or not success.any():
        return None
    is_raw = run.config.get("success_source") == "raw"
    scores = np.array([r.unsmoothed.max() if is_raw else peak(r) for r in results])
    threshold = _thresholds.best_threshold(scores, success)
    return {
        "score": "raw peak" if is_raw else "MP",
        "threshold": threshold,
        "accuracy": float(((scores >= threshold) == success).mean()),
        "cross_validated_accuracy": _thresholds.held_out_accuracy(scores, success),
    }


def _rankings(results: Sequence[CaseResult]) -> Iterator[Row]:
    """Success rates by both accounts, on the same labelled cases."""
    benchmarks: dict[str, dict[str, list[CaseResult]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        benchmarks[result.case.benchmark][result.case.model].append(result)
    for benchmark, policies in benchmarks.items():
        if len(policies) > 1:
            labels = [sum(r.label == "success" for r in p) / len(p) for p in policies.values()]
            judge = [sum(bool(r.verdict) for r in p) / len(p) for p in policies.values()]
            yield {
                "benchmark": benchmark,
                "alike": ranks_alike(labels, judge),
                "kendall_tau": kendall(labels, judge),
                "mmrv": rank_violation(labels, judge),
                "by_labels": dict(zip(policies, labels, strict=True)),
                "by_judge": dict(zip(policies, judge, strict=True)),
            }


def _with_tau(ranking: Row) -> str:
    tau = ranking["kendall_tau"]
    return f"{ranking['benchmark']}" + ("" if tau is None else f" (Kendall tau {tau:.2f})")


def _faults(confusion: dict[str, int]) -> list[str]:
    """Each outcome is checked alone, since a common one would hide the errors on a rare one."""
    tp, fp, tn, fn = (confusion[cell] for cell in ("tp", "fp", "tn", "fn"))
    if fp + fn < _LEAST_ERRORS:
        return []
    faults = []
    if fn > _TOLERATED * (tp + fn):
        successes = count(tp + fn, "labelled success", "labelled successes")
        faults.append(f"misses {fn:,} of {successes}")
    if fp > _TOLERATED * (fp + tn):
        faults.append(f"passes {fp:,} of {count(fp + tn, 'labelled failure')}")
    return faults


def _rule(run: Run) -> str:
    threshold = run.config.get("success_threshold")
    if threshold is None or run.config.get("success_source") == "judge":
        return "By its own verdicts"
    which = "the default" if threshold == _DEFAULT_THRESHOLD else "a"
    return f"At {which} success threshold of {threshold:g}"


def _remedy(run: Run, audit: Row) -> str:
    source, best = run.config.get("success_source"), audit["best_threshold"]
    if source == "label" and audit["labelled"] == len(run.scored):
        return "SR follows the labels here, but read the curves' metrics with care."
    report = f"prmjudge report --run-root {shlex.quote(str(run.root))}"
    use_labels = f"count the labels instead: `{report} --success-source label`"
    if audit["labelled"] < len(run.scored):
        use_labels = "label a random subset under `prmjudge serve` for a corrected rate"
        use_labels += "" if source == "label" else ", or all cases for --success-source label"
    doubt = "Don't publish this SR."
    if best is None:
        return (
            f"{doubt} Fitting --success-threshold takes labels of both outcomes; or {use_labels}."
        )
    flags = "--success-source progress " * (source == "judge")
    flags += f"--success-threshold {best['threshold']}"
    accuracy = best["cross_validated_accuracy"]
    held_out = f"{accuracy:.0%} of held-out labels"
    if accuracy >= 1 - _TOLERATED and accuracy > audit["accuracy"]:
        return f"{doubt} Run `{report} {flags}`, which matches {held_out}."
    return f"{doubt} The best fit, {flags}, matches only {held_out}, so {use_labels}."
