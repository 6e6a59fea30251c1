"""Set the judge's calls against the labels. Neither is assumed to be right."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Row, Run
from prm_judge_metrics_stats._methods import thresholds
from prm_judge_metrics_stats._methods.design import Design
from prm_judge_metrics_stats._methods.means import Sample, mean
from prm_judge_metrics_stats._methods.moments import Array, Index, Mask
from prm_judge_metrics_stats._methods.ranks import kendall, rank_violation, ranks_alike
from prm_judge_metrics_stats._questions.policies import trial_numbers

TOLERATED = 0.2
_LEAST_ERRORS = 2
_LEAST_FOR_A_THRESHOLD = 10
_WORTHWHILE = 0.05


def audit(run: Run) -> Row | None:
    """The key `audit` of the summary. None if no rollout has both a label and a score. Where the
    judge makes no calls, it says only how well the scores sort the labels."""
    # Sorted, so that the folds do not depend on the manifest's order.
    rollouts = sorted(_audited(run.results), key=lambda rollout: rollout.key)
    if not rollouts:
        return None
    success = np.array([rollout.success for rollout in rollouts])
    called = np.array([rollout.outcome.judge_success is not None for rollout in rollouts])
    right = success == [rollout.outcome.judge_success for rollout in rollouts]
    cases = [rollout.case for rollout in rollouts]
    tasks = _positions(rollouts, "benchmark", "task_name")
    task = np.zeros(len(rollouts), np.intp)
    for number, members in enumerate(tasks.values()):
        task[members] = number
    design = Design.of(len(tasks), task, trial_numbers(task.tolist(), cases, {}))
    agreement = Sample(design, np.where(called, right, np.nan)[:, None], np.zeros((1, 1), bool))
    accuracy, *accuracy_interval = mean(agreement, equal_tasks=False).ends()
    scores = [_scores(rollout) for rollout in rollouts]
    peaks = np.array([rollout.unsmoothed.max() for rollout in rollouts])
    best = _fitted(peaks, success, design.unit, 10)
    disagreements = list(itertools.compress(rollouts, called & ~right))
    found: Row = {
        "labelled": len(rollouts),
        "label_sources": dict(Counter(r.details["label_source"] for r in rollouts)),
        "corrected_labels": [r.key for r in rollouts if r.case.label not in (None, r.label)],
        "confusion": confusion(rollouts),
        "accuracy": accuracy,
        "accuracy_interval": tuple(accuracy_interval),
        "auroc": {
            name: thresholds.auroc(np.array([row[name] for row in scores], float), success)
            for name in scores[0]
        },
        "best_threshold": {"score": "raw peak"} | best if best else None,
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
            for (benchmark, model), members in _positions(rollouts, "benchmark", "model").items()
        ],
        "rankings": list(_rankings(list(itertools.compress(rollouts, called)))),
        "disagreements": [rollout.key for rollout in disagreements],
    }
    return found | {"task_thresholds": _task_thresholds(found)}


def confusion(rollouts: Iterable[CaseResult]) -> dict[str, int]:
    cells = Counter(
        (rollout.success, rollout.outcome.judge_success) for rollout in _audited(rollouts)
    )
    outcomes = {"tp": (True, True), "fp": (False, True), "tn": (False, False), "fn": (True, False)}
    return {name: cells[outcome] for name, outcome in outcomes.items()}


def _audited(rollouts: Iterable[CaseResult]) -> Iterator[CaseResult]:
    return (r for r in rollouts if r.outcome.label and r.outcome.call)


def _positions(rollouts: Sequence[CaseResult], *fields: str) -> dict[tuple[str, str], list[int]]:
    name = operator.attrgetter(*fields)
    return dict(sorted(grouped(range(len(rollouts)), lambda i: name(rollouts[i].case)).items()))


def _part(rollouts: Sequence[CaseResult], members: list[int], **names: str) -> Row:
    cells = confusion(rollouts[position] for position in members)
    calls = sum(cells.values())
    accuracy = (cells["tp"] + cells["tn"]) / calls if calls else None
    is_wrong = bool(common_errors(cells))
    return names | {
        "labelled": len(members),
        "confusion": cells,
        "accuracy": accuracy,
        "wrong": is_wrong,
    }


def _task_thresholds(audit: Row) -> Row | None:
    """A task with too few labels for a threshold of its own keeps the run's calls."""
    tasks = audit["by_task"]
    is_all_called = sum(audit["confusion"].values()) == audit["labelled"]
    if len(tasks) < 2 or not is_all_called or not any(task["best_threshold"] for task in tasks):
        return None
    right = sum(
        task["labelled"]
        * (task["best_threshold"] or {}).get("cross_validated_accuracy", task["accuracy"])
        for task in tasks
    )
    accuracy = right / audit["labelled"]
    otherwise = max(audit["accuracy"], audit["best_threshold"]["cross_validated_accuracy"])
    mends = accuracy >= 1 - TOLERATED and accuracy >= otherwise + _WORTHWHILE
    return {"cross_validated_accuracy": accuracy, "mends": mends}


def _scores(rollout: CaseResult) -> dict[str, float | None]:
    probabilities = rollout.trace.success_probs if rollout.trace else None
    call, own = rollout.outcome.call, probabilities[-1] if probabilities else None
    return {
        "MP": rollout.metrics.get("MP", float(rollout.curve.max())),
        "TAIL": rollout.metrics.get("TAIL"),
        "last": float(rollout.unsmoothed[-1]),
        "success_probability": call.score if call and call.is_probability else own,
    }


def _fitted(scores: Array, success: Mask, unit: Index, repeats: int, least: int = 2) -> Row | None:
    """The best threshold. None without both outcomes, or without a second trial to test it on."""
    if success.all() or not success.any() or len(scores) < least or not np.ptp(unit):
        return None
    threshold = thresholds.best_threshold(scores, success)
    held_out = thresholds.held_out_calls(scores, success, unit, repeats)
    return {
        "threshold": threshold,
        "accuracy": float(((scores >= threshold) == success).mean()),
        "cross_validated_accuracy": float(held_out.mean()),
    }


def _rankings(rollouts: Sequence[CaseResult]) -> Iterator[Row]:
    """Success rates by both accounts, on the same labelled cases."""
    for benchmark, own in grouped(rollouts, lambda rollout: rollout.case.benchmark).items():
        policies = grouped(own, lambda rollout: rollout.case.model)
        if len(policies) > 1:
            labels = [sum(bool(r.success) for r in p) / len(p) for p in policies.values()]
            judge = [
                sum(bool(r.outcome.judge_success) for r in p) / len(p) for p in policies.values()
            ]
            yield {
                "benchmark": benchmark,
                "alike": ranks_alike(labels, judge),
                "kendall_tau": kendall(labels, judge),
                "mmrv": rank_violation(labels, judge),
                "by_labels": dict(zip(policies, labels, strict=True)),
                "by_judge": dict(zip(policies, judge, strict=True)),
            }


def common_errors(confusion: dict[str, int]) -> list[str]:
    """Of `fn` and `fp`. Each is checked alone, since a common outcome would hide the errors on a
    rare one."""
    if confusion["fp"] + confusion["fn"] < _LEAST_ERRORS:
        return []
    return [
        wrong
        for wrong, right in (("fn", "tp"), ("fp", "tn"))
        if confusion[wrong] > TOLERATED * (confusion[wrong] + confusion[right])
    ]
