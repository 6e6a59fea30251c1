"""Read a file of pairwise votes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from prm_judge import PrmJudgeError
from prm_judge.files import read_jsonl

PREFERENCES = "preferences.jsonl"
A_WINS, B_WINS, TIE = range(3)
_OUTCOMES = {
    **dict.fromkeys(("a", "model_a"), A_WINS),
    **dict.fromkeys(("b", "model_b"), B_WINS),
    **dict.fromkeys(("tie", "draw", "tie (bothbad)"), TIE),
}


class Vote(NamedTuple):
    model_a: str
    model_b: str
    outcome: int
    line: dict[str, Any]

    def text(self, key: str) -> str:
        """An optional field, such as the task or the reason."""
        return _text(self.line.get(key))


def read_votes(path: Path, on_problem: Callable[[str], None] | None = None) -> Iterator[Vote]:
    """A bad line raises `PrmJudgeError`, or goes to `on_problem` and is skipped."""
    ballots: set[str] = set()
    for number, line in read_jsonl(path, on_problem=on_problem):
        try:
            vote = Vote(_model(line, "model_a"), _model(line, "model_b"), _outcome(line), line)
        except ValueError as error:
            if on_problem is None:
                raise PrmJudgeError(f"{path}:{number}: {error}") from None
            on_problem(f"{path}:{number}: {error}")
            continue
        # Only the voting page's ids name one vote. Elsewhere an id may name a prompt or a pair.
        if "key_a" in line and (ballot := vote.text("id")):
            if ballot in ballots:
                continue
            ballots.add(ballot)
        yield vote


def _text(value: object) -> str:
    text = value.strip() if isinstance(value, str) else "" if value is None else str(value)
    # JSON can spell half of a surrogate pair, which no output file could hold.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _model(line: dict[str, Any], key: str) -> str:
    value = line.get(key)
    if type(value) in (str, int, float) and (name := _text(value)):
        return name
    raise ValueError(f"{key} is {_shown(value)}. Give the policy's name.")


def _outcome(line: dict[str, Any]) -> int:
    value = line.get("winner")
    outcome = _OUTCOMES.get(value.strip().lower()) if isinstance(value, str) else None
    if outcome is None:
        raise ValueError(f'winner is {_shown(value)}. Use "a", "b" or "tie".')
    return outcome


def _shown(value: object) -> str:
    return "missing" if value is None else repr(value)[:40]
