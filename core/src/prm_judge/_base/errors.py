"""Expected errors: one message with the place, the cause and the remedy."""

import contextlib
import difflib
import errno
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_PROBLEMS_SHOWN = 20


class PrmJudgeError(Exception):
    """A wrong call or unusable input. The command line prints it and exits with 2."""


class CaseError(PrmJudgeError):
    """One case can't be judged. It is recorded as an error and the run goes on."""


class HopelessError(PrmJudgeError):
    """Every later case would meet it too, so it stops the run even from within a case."""


class BusyError(PrmJudgeError):
    """Another process is writing to the run folder."""


class Question(NamedTuple):
    """What the files can't tell, for a page to ask."""

    text: str
    readings: Mapping[str, Mapping[str, Any]]
    """Each answer in words, with the keywords that give it."""


class UnsureError(PrmJudgeError):
    """A figure would depend on the answer. The message gives the flags of each."""

    def __init__(self, message: str, question: Question) -> None:
        super().__init__(message)
        self.question = question


def describe(error: BaseException) -> str:
    """An expected error's own message; any other error with its type."""
    if isinstance(error, PrmJudgeError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The closest name in any letter case, as a question after a space, or else nothing."""
    folded = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.strip().lower(), folded, n=1)
    return f" Did you mean {folded[matches[0]]}?" if matches else ""


@contextlib.contextmanager
def disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise PrmJudgeError(
                f"The disk is full: {error.strerror}{place}. Finished rollouts are safe. Free some "
                "space, then run the same command on the same --run-root."
            ) from error
        raise PrmJudgeError(f"{error.strerror or error}{place}. Check the path.") from error


def refuse_problems(problems: Sequence[str], subject: str = "rollouts") -> None:
    if len(problems) == 1:
        raise PrmJudgeError(problems[0])
    if problems:
        lines = [f"The {subject} have {len(problems)} problems:", *_each_once(problems)]
        if len(lines) > _PROBLEMS_SHOWN + 1:
            more = "... and more, which --dry-run lists." if subject == "rollouts" else "..."
            lines[_PROBLEMS_SHOWN + 1 :] = [more]
        raise PrmJudgeError("\n  ".join(lines))


def _each_once(problems: Sequence[str]) -> Iterator[str]:
    """One mistake may be in every row."""
    alike: dict[str, list[str]] = {}
    for problem in problems:
        alike.setdefault(problem.partition(": ")[2] or problem, []).append(problem)
    for first, *others in alike.values():
        yield from (
            [f"{first} So too in {len(others):,} more rows."] if others[2:] else [first, *others]
        )
