"""The labels that don't say enough for the measure that decides."""

from collections.abc import Mapping

from prm_judge.outcomes import Outcome
from prm_judge.results import Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase


def is_timed(run: Run) -> bool:
    return bool(run.params.get("measure") == "time")


def incomplete(run: Run, cases: Mapping[str, EvalCase], labels: Mapping[str, Label]) -> set[str]:
    """Their keys. These are the labels that the verdict's next step asks to have filled in."""
    fair = {key: label for key, label in labels.items() if label.success is not None}
    if is_timed(run):
        return {
            key
            for key, label in fair.items()
            if label.success and _outcome(run, cases[key], label).time_to_success is None
        }
    scored = {_task(cases[key]) for key, label in fair.items() if label.credit is not None}
    if (run.params.get("measure") or ("credit" if run.rubrics or scored else None)) != "credit":
        return set()
    # Beside tasks with rubrics, one that was given none has success as its only stage.
    return {
        key
        for key, label in fair.items()
        if _outcome(run, case := cases[key], label).credit is None
        and (not run.rubrics or run.rubrics.of(case) or _task(case) in scored)
    }


def _outcome(run: Run, case: EvalCase, label: Label) -> Outcome:
    return Outcome(label, rubric=run.rubrics.of(case))


def _task(case: EvalCase) -> tuple[str, str]:
    return case.benchmark, case.task_name
