"""Set the judge's verdicts against the labels. Neither is assumed to be right."""

from __future__ import annotations

import itertools
import operator
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.records import Notes, Rollout, Study
from prm_judge.results import Row
from prm_judge.schema import Notice
from prm_judge_metrics_stats import _thresholds
from prm_judge_metrics_stats._audit_tables import audit_tables
from prm_judge_metrics_stats._design import Design
from prm_judge_metrics_stats._label_use import label_use
from prm_judge_metrics_stats._means import Sample, mean
from prm_judge_metrics_stats._moments import Array, Index, Mask
from prm_judge_metrics_stats._policies import judges_score, trial_numbers
from prm_judge_metrics_stats._ranks import kendall, rank_violation, ranks_alike
from prm_judge_metrics_stats._standings import Benchmark

_TOLERATED = 0.2
_LEAST_ERRORS = 2
_LEAST_FOR_A_THRESHOLD = 10
_WORTHWHILE = 0.05
_DEFAULT_THRESHOLD = 0.99


def audit_notes(study: Study, benchmarks: Sequence[Benchmark]) -> Notes:
    # Sorted, so that the folds do not depend on the manifest's order.
    rollouts = sorted(_audited(study.rollouts), key=lambda rollout: rollout.key)
    corrected, notes = label_use(study, benchmarks)
    if not rollouts:
        return notes
    success = np.array([_is_success(rollout) for rollout in rollouts])
    right = success == [rollout.verdict for rollout in rollouts]
    cases = [rollout.case for rollout in rollouts]
    tasks = _grouped(rollouts, "benchmark", "task_name")
    task = np.zeros(len(rollouts), np.intp)
    for number, members in enumerate(tasks.values()):
        task[members] = number
    design = Design.of(len(tasks), task, trial_numbers(task.tolist(), cases, {}))
    accuracy = mean(Sample(design, right[:, None] * 1.0, np.zeros((1, 1), bool)), equal_tasks=False)
    scores = [_scores(rollout) for rollout in rollouts]
    name = "raw peak" if study.rule.source == "raw" else "MP"
    peaks = np.array(
        [
            r.unsmoothed.max() if name != "MP" else s["MP"]
            for r, s in zip(rollouts, scores, strict=True)
        ]
    )
    disagreements = list(itertools.compress(rollouts, ~right))
    audit: Row = {
        "labelled": len(rollouts),
        "label_sources": dict(Counter(r.label.source for r in rollouts if r.label)),
        "corrected_labels": [
            r.key for r in rollouts if r.label and r.case.label not in (None, r.label.outcome)
        ],
        "confusion": confusion(rollouts),
        "accuracy": float(right.mean()),
        "accuracy_interval": accuracy.ends()[1:],
        "auroc": {
            name: _thresholds.auroc(np.array([row[name] for row in scores], float), success)
            for name in scores[0]
        },
        "best_threshold": (best := _fitted(peaks, success, design.unit, 10))
        and {"score": name} | best,
        "by_task": [
            _part(rollouts, members, benchmark=benchmark, task=task_name)
            | {
                "best_threshold": _fitted(
                    peaks[members],
                    success[members],
                    design.unit[members],
                    2,
                    _LEAST_FOR_A_THRESHOLD,
                )
            }
            for (benchmark, task_name), members in tasks.items()
        ],
        "by_policy": [
            _part(rollouts, members, benchmark=benchmark, model=model)
            for (benchmark, model), members in _grouped(rollouts, "benchmark", "model").items()
        ],
        "rankings": list(_rankings(rollouts)),
        "disagreements": [rollout.key for rollout in disagreements],
    }
    audit["task_thresholds"] = _task_thresholds(audit)
    audit |= {"corrected_rates": corrected} if corrected else {}
    warnings = []
    if wrong := faults(audit["confusion"]):
        message = f"{_rule(study)}, the judge {' and '.join(wrong)}. {_remedy(study, audit)}"
        warnings.append(Notice("judge_disagrees_with_labels", message, audit["disagreements"]))
    tables = list(audit_tables(audit, disagreements))
    findings = list(_findings(audit))
    return (
        Notes(warnings=warnings, findings=findings, tables=tables, summary={"audit": audit}) + notes
    )


def confusion(rollouts: Iterable[Rollout]) -> dict[str, int]:
    cells = Counter((_is_success(rollout), rollout.verdict) for rollout in _audited(rollouts))
    outcomes = {"tp": (True, True), "fp": (False, True), "tn": (False, False), "fn": (True, False)}
    return {name: cells[outcome] for name, outcome in outcomes.items()}


def _audited(rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
    return (r for r in rollouts if r.label and r.is_scored and r.verdict is not None)


def _is_success(rollout: Rollout) -> bool:
    return rollout.label is not None and rollout.label.is_success


def _grouped(rollouts: Sequence[Rollout], *fields: str) -> dict[tuple[str, str], list[int]]:
    groups, name = defaultdict(list), operator.attrgetter(*fields)
    for position, rollout in enumerate(rollouts):
        groups[name(rollout.case)].append(position)
    return dict(sorted(groups.items()))


def _part(rollouts: Sequence[Rollout], members: list[int], **names: str) -> Row:
    cells = confusion(rollouts[position] for position in members)
    accuracy = (cells["tp"] + cells["tn"]) / len(members)
    is_wrong = bool(faults(cells))
    return names | {
        "labelled": len(members),
        "confusion": cells,
        "accuracy": accuracy,
        "wrong": is_wrong,
    }


def _task_thresholds(audit: Row) -> Row | None:
    """A task with too few labels for a threshold of its own keeps the run's verdicts."""
    tasks = audit["by_task"]
    if len(tasks) < 2 or not any(task["best_threshold"] for task in tasks):
        return None
    right = sum(
        task["labelled"]
        * (task["best_threshold"] or {}).get("cross_validated_accuracy", task["accuracy"])
        for task in tasks
    )
    accuracy = right / audit["labelled"]
    otherwise = max(audit["accuracy"], audit["best_threshold"]["cross_validated_accuracy"])
    mends = accuracy >= 1 - _TOLERATED and accuracy >= otherwise + _WORTHWHILE
    return {"cross_validated_accuracy": accuracy, "mends": mends}


def _findings(audit: Row) -> Iterator[str]:
    agreed = audit["labelled"] - len(audit["disagreements"])
    yield f"The judge agrees with {agreed:,} of {count(audit['labelled'], 'label')}."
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
            f"On the labelled cases of {listed(unlike)}, the judge and the labels rank the "
            "policies differently."
        )


def _scores(rollout: Rollout) -> dict[str, float | None]:
    probabilities = rollout.trace.success_probs if rollout.trace else None
    return {
        "MP": judges_score(rollout, "progress"),
        "TAIL": rollout.metrics.get("TAIL"),
        "last": float(rollout.unsmoothed[-1]),
        "success_probability": probabilities[-1] if probabilities else None,
    }


def _fitted(scores: Array, success: Mask, unit: Index, repeats: int, least: int = 2) -> Row | None:
    """The best threshold. None without both outcomes, or without a second trial to test it on."""
    if success.all() or not success.any() or len(scores) < least or not np.ptp(unit):
        return None
    threshold = _thresholds.best_threshold(scores, success)
    held_out = _thresholds.held_out_verdicts(scores, success, unit, repeats)
    return {
        "threshold": threshold,
        "accuracy": float(((scores >= threshold) == success).mean()),
        "cross_validated_accuracy": float(held_out.mean()),
    }


def _rankings(rollouts: Sequence[Rollout]) -> Iterator[Row]:
    """Success rates by both accounts, on the same labelled cases."""
    benchmarks: dict[str, dict[str, list[Rollout]]] = defaultdict(lambda: defaultdict(list))
    for rollout in rollouts:
        benchmarks[rollout.case.benchmark][rollout.case.model].append(rollout)
    for benchmark, policies in benchmarks.items():
        if len(policies) > 1:
            labels = [sum(map(_is_success, p)) / len(p) for p in policies.values()]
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


def faults(confusion: dict[str, int]) -> list[str]:
    """Each outcome is checked alone, since a common one would hide the errors on a rare one."""
    tp, fp, tn, fn = (confusion[cell] for cell in ("tp", "fp", "tn", "fn"))
    if fp + fn < _LEAST_ERRORS:
        return []
    found = []
    if fn > _TOLERATED * (tp + fn):
        successes = count(tp + fn, "labelled success", "labelled successes")
        found.append(f"misses {fn:,} of {successes}")
    if fp > _TOLERATED * (fp + tn):
        found.append(f"passes {fp:,} of {count(fp + tn, 'labelled failure')}")
    return found


def _rule(study: Study) -> str:
    if study.rule.source == "judge":
        return "By its own verdicts"
    which = "the default" if study.rule.threshold == _DEFAULT_THRESHOLD else "a"
    return f"At {which} success threshold of {study.rule.threshold:g}"


def _remedy(study: Study, audit: Row) -> str:
    best = audit["best_threshold"]
    doubt = "Don't publish its SR; label random rollouts, and the verdict will go by them."
    if all(verdict.source != "judge" for verdict in study.verdicts):
        doubt = "The verdict goes by the labels; don't publish the judge's SR."
    if best is None:
        return f"{doubt} Fitting --success-threshold takes labels of both outcomes."
    flags = "--success-source progress " * (study.rule.source == "judge")
    flags += f"--success-threshold {best['threshold']}"
    accuracy = best["cross_validated_accuracy"]
    held_out = f"{accuracy:.0%} of held-out labels"
    if accuracy >= 1 - _TOLERATED and accuracy > audit["accuracy"]:
        report = f"prmjudge report --run-root {shlex.quote(str(study.root))}"
        return f"{doubt} `{report} {flags}` matches {held_out}."
    return f"{doubt} No threshold mends it: the best matches only {held_out}."
