"""The terminal of `prmjudge watch`: a line for each trial, and one key for its outcome."""

import codecs
import contextlib
import os
import re
import select
import termios
import time
import tty
from collections.abc import Iterator, Sequence

from prm_judge.outcomes import Outcome
from prm_judge.results import CaseResult, Run, Verdict
from prm_judge.schema import UNNAMED, EvalCase
from prm_judge.text import count, printable
from prm_judge_watch._question import ESCAPE, Answer, Question

# An arrow or Delete sends letters and digits, which must not be taken for answers.
_SPECIAL_KEY = re.compile(ESCAPE + r"(\[[0-9;]*[~A-Za-z]|O[A-Z])")
_TYPING_PAUSE_S = 1
_MOST_LINES = 10


class Operator:
    """Whoever runs the robot."""

    def __init__(self) -> None:
        self.can_answer = os.isatty(0) and _is_in_front()
        self._question: Question | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        self._advice = ""

    @contextlib.contextmanager
    def taking_keys(self) -> Iterator[None]:
        """Without Enter."""
        before = termios.tcgetattr(0) if self.can_answer else None
        try:
            if before:
                tty.setcbreak(0)
            yield
        finally:
            if before:
                termios.tcsetattr(0, termios.TCSADRAIN, before)

    def tell(self, new: Sequence[CaseResult], verdicts: Sequence[Verdict]) -> None:
        lines = [f"{_name(result.case)}: {_outcome(result)}" for result in new[-_MOST_LINES:]]
        for verdict in verdicts:
            advice = f"  {verdict.sentence} Next: {verdict.next_step}"
            if new or advice != self._advice:
                lines.append(advice)
            self._advice = advice
        if lines:
            text = "".join(f"{printable(line)}\n" for line in lines)
            typing = self._question.open_line if self._question else ""
            _write(f"\n{text}{typing}" if typing else text)

    def ask(
        self, case: EvalCase | None, run: Run, seconds: float
    ) -> tuple[EvalCase, Answer] | None:
        """None if there is no answer in that time. One that is begun stays with its own case."""
        if (question := self._current_question(case, run)) is None:
            time.sleep(seconds)
            return None
        while select.select([0], [], [], _TYPING_PAUSE_S if question.open_line else seconds)[0]:
            if not (pressed := os.read(0, 1024)):
                break
            for key in _SPECIAL_KEY.sub("", self._decoder.decode(pressed)):
                if (answer := question.press(key)) is not None:
                    self._question = None
                    return question.case, answer
        return None

    def _current_question(self, case: EvalCase | None, run: Run) -> Question | None:
        asked = self._question
        if asked and (asked.is_begun or (asked.case == case and asked.fits(run))):
            return asked
        self._question = Question(case, run, _write) if case else None
        if case and self._question:
            # A key pressed before the question may have been meant for another rollout.
            termios.tcflush(0, termios.TCIFLUSH)
            _write(f"{printable(_name(case))}: {self._question.keys}\n")
        return self._question


def _is_in_front() -> bool:
    """A job in the background would be stopped for touching its terminal."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _outcome(result: CaseResult) -> str:
    parts = []
    if result.label:
        said = "done only with help" if result.outcome.is_assisted else f"labelled a {result.label}"
        parts.append(", ".join([said, *_details(result.outcome)]))
    if result.error:
        parts.append(result.error)
    elif result.abstained:
        parts.append("the judge abstains")
    elif (success := result.outcome.judge_success) is not None:
        parts.append(f"the judge sees a {'success' if success else 'failure'}")
    elif (end := result.final_progress) is not None:
        parts.append(f"the judge sees it end at {end:.0%}")
    return "; ".join(parts) or "no outcome yet"


def _details(outcome: Outcome) -> Iterator[str]:
    if outcome.stage:
        yield f"stage {outcome.stage}"
    is_graded = outcome.rubric or (outcome.label and outcome.label.credit is not None)
    if is_graded and outcome.credit is not None:
        yield f"credit {outcome.credit:.0%}"
    if outcome.time_to_success is not None:
        yield f"in {outcome.time_to_success:g} s"
    if outcome.interventions:
        yield count(outcome.interventions, "intervention")
    if outcome.reason:
        yield f"reason: {outcome.reason:.80}"


def _name(case: EvalCase) -> str:
    names = [name for name in (case.model, case.task_name) if name != UNNAMED]
    return ", ".join([*names, case.case_id])


def _write(text: str) -> None:
    print(text, end="", flush=True)
