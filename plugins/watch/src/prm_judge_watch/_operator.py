"""The terminal of `prmjudge watch`: a line for each trial, and one key for its outcome."""

import contextlib
import os
import select
import termios
import tty
from collections.abc import Iterator, Sequence
from typing import Literal

from prm_judge.results import CaseResult, Verdict
from prm_judge.schema import EvalCase
from prm_judge.text import printable

Answer = Literal["success", "failure", "skip"]
_KEYS: dict[bytes, Answer] = {b"s": "success", b"f": "failure", b"\n": "skip"}
_MOST_LINES = 10


class Operator:
    """Whoever runs the robot."""

    def __init__(self) -> None:
        self.can_answer = os.isatty(0) and _is_in_front()
        self._asked: EvalCase | None = None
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
        for result in new[-_MOST_LINES:]:
            _say(f"{_name(result.case)}: {_outcome(result)}")
        for verdict in verdicts:
            advice = f"  {verdict.sentence} Next: {verdict.next_step}"
            if new or advice != self._advice:
                _say(advice)
            self._advice = advice

    def ask(self, case: EvalCase, seconds: float) -> Answer | None:
        """None if no key was pressed in that time."""
        if case != self._asked:
            # A key pressed before the question may have been meant for another rollout.
            termios.tcflush(0, termios.TCIFLUSH)
            _say(f"{_name(case)}: press s for success, f for failure, or Enter to skip.")
            self._asked = case
        is_pressed = select.select([0], [], [], seconds)[0]
        return _KEYS.get(os.read(0, 1).lower()) if is_pressed else None


def _is_in_front() -> bool:
    """A job in the background would be stopped for touching its terminal."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _outcome(result: CaseResult) -> str:
    parts = []
    if result.label:
        parts.append(f"labelled a {result.label}")
    if result.error:
        parts.append(result.error)
    elif (success := result.outcome.judge_success) is not None:
        parts.append(f"the judge sees a {'success' if success else 'failure'}")
    elif (end := result.final_progress) is not None:
        parts.append(f"the judge sees it end at {end:.0%}")
    return "; ".join(parts) or "no outcome yet"


def _name(case: EvalCase) -> str:
    return f"{case.model}, {case.task_name}, {case.case_id}"


def _say(text: str) -> None:
    print(printable(text), flush=True)
