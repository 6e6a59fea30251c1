"""Which measure decides, and what a label allows in it."""

from collections.abc import Iterable

from prm_judge.outcomes import Measure, Outcome
from prm_judge.schema import EvalCase


class Grading:
    """How some rollouts are graded, which decides what a plain failure among them is worth."""

    def __init__(self, outcomes: Iterable[tuple[EvalCase, Outcome]]) -> None:
        self._has_rubrics, self._scored = False, set[tuple[str, str]]()
        for case, outcome in outcomes:
            self._has_rubrics |= bool(outcome.rubric.stages)
            if outcome.label is not None and outcome.label.credit is not None:
                self._scored.add((case.benchmark, case.task_name))

    @property
    def gives_credit(self) -> bool:
        return self._has_rubrics or bool(self._scored)

    def deciding(self, chosen: Measure | None) -> Measure:
        """It goes by what kind of label there is, and never by the figures."""
        return chosen or ("credit" if self.gives_credit else "success")

    def credit_range(self, case: EvalCase, outcome: Outcome) -> tuple[float, float]:
        """The least and the most that its label allows."""
        if outcome.label and (credit := outcome.credit) is not None:
            return credit, credit
        if outcome.label is None or (case.benchmark, case.task_name) in self._scored:
            return 0, 1
        if outcome.rubric:
            return 0, outcome.rubric.credit(len(outcome.rubric.stages) - 1)
        # Beside tasks that are graded, one that is not has success as its only stage.
        return (0, 0) if self.gives_credit else (0, 1)

    def lacks(self, measure: str | None, case: EvalCase, outcome: Outcome) -> bool:
        """Whether it has a label that says too little for the measure."""
        if outcome.label_success is None:
            return False
        if measure == "time":
            return outcome.label_success and outcome.time_to_success is None
        least, most = self.credit_range(case, outcome)
        return measure == "credit" and least < most
