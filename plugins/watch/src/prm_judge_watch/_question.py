"""The question about one trial, and what the keys pressed so far have said."""

import re
from collections.abc import Callable
from typing import Any, Literal

import attrs

from prm_judge.marks import parse_marks
from prm_judge.measures import Grading
from prm_judge.outcomes import Outcome
from prm_judge.results import Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase
from prm_judge.sessions import OPERATOR
from prm_judge.text import count, distinct_reasons, printable

Answer = Label | Literal["skip"]
ESCAPE = "\x1b"
_ERASERS = ("\x7f", "\b")
_WORDS = {"s": "success", "f": "failure"}
_TYPED = {"r": "reason", "t": "time_to_success", "c": "credit"}
_PROMPTS = {
    "reason": "Reason",
    "time_to_success": "Seconds to success",
    "credit": "Credit, from 0 to 1",
    "stage": "Stage",
}
_LAST_DIGIT = 9


class Question:
    """One key answers it. Details come before that key, unless the measure can't do without."""

    def __init__(self, case: EvalCase, run: Run, write: Callable[[str], None]) -> None:
        self.case, self._write = case, write
        self._rubric, self._measure = run.rubrics.of(case), run.params.get("measure")
        failures = (result.outcome for result in run.results if result.label == "failure")
        used = distinct_reasons(outcome.reason for outcome in failures)
        self._reasons = {str(n): text for n, text in enumerate(list(used)[-_LAST_DIGIT:], 1)}
        self._said: dict[str, Any] = {}
        self._field: str | None = None
        self._typed = ""

    @property
    def is_begun(self) -> bool:
        return bool(self._said or self._field)

    @property
    def open_line(self) -> str:
        """What is being typed, after its prompt."""
        return f"  {_PROMPTS[self._field]}: {self._typed}" if self._field else ""

    @property
    def keys(self) -> str:
        """What to press, in two lines."""
        details = "r reason, i intervention, t time"
        if not self._rubric:
            plain = "s for success, f for failure"
            details += ", c credit"
        else:
            places = range(len(self._rubric.stages) + 1)
            plain = "the furthest stage ({})".format(
                ", ".join(f"{place} {printable(self._rubric.name(place))}" for place in places)
            )
        return f"press {plain}, or Enter to skip.\n  Before that, if you like: {details}."

    def fits(self, run: Run) -> bool:
        """The labelling page may change the rubric meanwhile."""
        return self._rubric == run.rubrics.of(self.case)

    def press(self, key: str) -> Answer | None:
        """None until it is answered."""
        if key == ESCAPE and self.is_begun:
            self._write("\n" if self._field else "")
            self._said, self._field = {}, None
            self._write("  Taken back. Answer anew.\n")
            return None
        return self._type(self._field, key) if self._field else self._choose(key.lower())

    def _choose(self, key: str) -> Answer | None:
        stages = len(self._rubric.stages)
        if key == "\n" and not self.is_begun:
            return "skip"
        if key in _WORDS:
            return self._answer(label=_WORDS[key])
        if stages and re.fullmatch("[0-9]", key):
            if stages <= _LAST_DIGIT:
                return self._answer(stage=key)
            self._open("stage", key)
        elif key == "i":
            self._said["interventions"] = self._said.get("interventions", 0) + 1
            self._write(f"  {count(self._said['interventions'], 'intervention')}\n")
        elif key in _TYPED and not (key == "c" and stages):
            self._open(_TYPED[key])
        return None

    def _open(self, field: str, typed: str = "") -> None:
        if field == "reason" and self._reasons:
            used = ", ".join(f"{n} {printable(text):.40}" for n, text in self._reasons.items())
            self._write(f"  Type one, or its number: {used}\n")
        self._field, self._typed = field, typed
        self._write(self.open_line)

    def _type(self, field: str, key: str) -> Label | None:
        if key == "\n":
            self._field = None
            self._write("\n")
            return self._enter(field, self._typed.strip())
        if key in _ERASERS and self._typed:
            self._typed = self._typed[:-1]
            self._write("\b \b")
        elif key.isprintable():
            self._typed += key
            self._write(key)
        return None

    def _enter(self, field: str, text: str) -> Label | None:
        if field == "stage":
            return self._answer(stage=text) if text else None
        if field == "reason":
            text = self._reasons.get(text, text)
        try:
            parse_marks({field: text})
        except ValueError as error:
            self._write(f"  {error}\n")
            self._open(field)
            return None
        self._said[field] = text
        is_answered = "label" in self._said or (field == "credit" and text)
        return self._answer() if is_answered else None

    def _answer(self, **given: str) -> Label | None:
        try:
            word: Any
            word, marks = self._rubric.settled(*parse_marks(self._said | given))
        except ValueError as error:
            self._write(f"  {error} Esc starts again.\n")
            return None
        label = Label(word, "chosen", reviewer=OPERATOR, **attrs.asdict(marks))
        if (field := self._lacking(label)) is None or field in self._said:
            return label
        self._said |= {"label": word, **given}
        self._open(field)
        return None

    def _lacking(self, label: Label) -> str | None:
        """The field without which the label says too little for the measure that was asked for."""
        outcome = Outcome(label, rubric=self._rubric)
        # Under a rubric, the operator had a digit for it, and chose the plain key.
        if self._rubric and self._measure == "credit":
            return None
        if Grading(()).lacks(self._measure, self.case, outcome):
            return "time_to_success" if self._measure == "time" else "credit"
        return None
