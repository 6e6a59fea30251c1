"""The terminal of `prmjudge watch`: a line for each trial, and one key for its outcome."""

from __future__ import annotations

import contextlib
import os
import select
import termios
import time
import tty
from collections.abc import Iterator, Sequence

from prm_judge._cli import terminal
from prm_judge.results import CaseResult, Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase

_KEYS: dict[bytes, Label | bool] = {
    b"s": Label("success", "chosen", reviewer="operator"),
    b"f": Label("failure", "chosen", reviewer="operator"),
    b"\n": True,
}
_MOST_LINES = 10


class Terminal:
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

    def tell(self, run: Run, new: Sequence[CaseResult]) -> None:
        for result in new[-_MOST_LINES:]:
            judged = {True: "a success", False: "a failure", None: ""}[result.verdict]
            by_judge = result.error or (judged and f"the judge sees {judged}")
            parts = (result.label and f"labelled a {result.label}", by_judge)
            _say(f"{_name(result.case)}: {'; '.join(filter(None, parts)) or 'no outcome yet'}")
        verdict = run.verdicts[0]
        advice = f"  {verdict.sentence} Next: {verdict.next_step}"
        if run.summary["sequential"]["state"] == "continue" and (new or advice != self._advice):
            _say(advice)
        self._advice = advice

    def ask(self, case: EvalCase | None, seconds: float) -> Label | bool:
        if case is None:
            time.sleep(seconds)
            return False
        if case != self._asked:
            # A key pressed before the question may have been meant for another rollout.
            termios.tcflush(0, termios.TCIFLUSH)
            _say(f"{_name(case)}: press s for success, f for failure, or Enter to skip.")
            self._asked = case
        is_pressed = select.select([0], [], [], seconds)[0]
        return _KEYS.get(os.read(0, 1).lower(), False) if is_pressed else False


def _is_in_front() -> bool:
    """A job in the background would be stopped for touching its terminal."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _name(case: EvalCase) -> str:
    return f"{case.model}, {case.task_name}, {case.case_id}"


def _say(text: str) -> None:
    print(terminal.printable(text), flush=True)
