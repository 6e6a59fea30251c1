"""Where a rate would mean nothing, whatever the labels and the judge say."""

from collections.abc import Iterable

from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Run
from prm_judge.schema import Notice
from prm_judge_metrics_stats._questions.fields import value_of

_VOIDING = ("overwritten_trials", "pooled_runs", "equal_trials")
_EVALUATION = "evaluation"


def broken_premises(run: Run) -> dict[tuple[str, str], Notice]:
    """By benchmark and policy, the warning that takes its figures away."""
    broken = {}
    for warning in (warning for warning in run.warnings if warning.code in _VOIDING):
        keys = set(warning.cases)
        concerned = (result for result in run.results if result.key in keys)
        for policy, own in grouped(concerned, lambda r: (r.case.benchmark, r.case.model)).items():
            if warning.code != "pooled_runs" or _is_still_pooled(run, own):
                broken[policy] = warning
    return broken


def sound_results(run: Run) -> list[CaseResult]:
    broken = broken_premises(run)
    return [r for r in run.results if (r.case.benchmark, r.case.model) not in broken]


def _is_still_pooled(run: Run, rollouts: Iterable[CaseResult]) -> bool:
    """Unless the user has kept one evaluation of each task, or has said what they are."""
    fields = (run.params.get(flag) or "" for flag in ("replicate", "over", "by"))
    if _EVALUATION in (field.strip().lower() for field in fields):
        return False
    tasks = grouped(rollouts, lambda rollout: rollout.case.task_name).values()
    evaluations = [{value_of(r.case, _EVALUATION) for r in task} for task in tasks]
    return any(len(own) > 1 or None in own for own in evaluations)
