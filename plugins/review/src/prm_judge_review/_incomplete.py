"""The labels that don't say enough for the measure that decides."""

from collections.abc import Mapping

from prm_judge.measures import Grading
from prm_judge.outcomes import Outcome
from prm_judge.results import Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase


def is_timed(run: Run) -> bool:
    return bool(run.params.get("measure") == "time")


def incomplete(run: Run, cases: Mapping[str, EvalCase], labels: Mapping[str, Label]) -> set[str]:
    """Their keys. These are the labels that the verdict's next step asks to have filled in."""
    outcomes = [
        (cases[k], Outcome(one, rubric=run.rubrics.of(cases[k]))) for k, one in labels.items()
    ]
    grading = Grading(outcomes)
    measure = grading.deciding(run.params.get("measure"))
    return {case.key for case, outcome in outcomes if grading.lacks(measure, case, outcome)}
