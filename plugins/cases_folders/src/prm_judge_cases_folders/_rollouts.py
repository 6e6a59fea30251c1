"""What a layout's reader finds, before the flags are applied."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.marks import NO_MARKS, Marks
from prm_judge.schema import Clip

ONLY_CAMERA = ""


@attrs.define(eq=False, kw_only=True)
class Rollout:
    name: str
    cameras: dict[str, Clip]
    """Empty where only its outcome was kept. A clip's transform puts its frames right."""
    benchmark: str
    task: str = ""
    policy: str = ""
    """Empty where the layout doesn't name one."""
    trial: int | str | None = None
    run: str = ""
    """The evaluation that recorded it, where a folder can hold several."""
    instruction: str = ""
    doubt: tuple[str, str] | None = None
    """The code and message of a warning about `instruction`, unless the user replaces it."""
    outcomes: dict[str, Any] = attrs.Factory(dict)
    """What each source says of its success."""
    marks: Marks = NO_MARKS
    problem: str | None = None
    """With its marks. It stops a run."""
    listed_in: Path | None = None
    """The file that tells of it, if it has no camera."""
    stated_frames: int | None = None
    progress: list[float] | None = None
    """A recorded curve from 0 to 1, at `timestamps`."""
    timestamps: list[float] | None = None
    goal_image: Path | None = None
    metadata: dict[str, Any] = attrs.Factory(dict)

    @property
    def path(self) -> Path:
        return self.listed_in or next(iter(self.cameras.values())).path

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.benchmark, self.policy, self.task, self.name


@attrs.frozen
class Caveat:
    """A way in which the folder misleads."""

    code: str
    message: str
    rollouts: Sequence[Rollout] = ()


@attrs.define
class Found:
    layout: str
    """In words."""
    rollouts: list[Rollout] = attrs.Factory(list)
    caveats: list[Caveat] = attrs.Factory(list)
    passed_over: list[str] = attrs.Factory(list)
    """Files that play no part."""
    patterns_of_policies: dict[str, list[str]] = attrs.Factory(dict)
    """Each --path-pattern that would find policies among its tasks, with their names."""


def number_trials(rollouts: list[Rollout]) -> None:
    """Where no start is recorded, a rollout's trial is its place within its task."""
    places: Counter[tuple[str, ...]] = Counter()
    for rollout in rollouts:
        rollout.trial = places[rollout.identity[:3]]
        places[rollout.identity[:3]] += 1


def damage(problems: Sequence[str]) -> list[Caveat]:
    """One damaged part never blocks the rest."""
    more = f" And {len(problems) - 3} more." if len(problems) > 3 else ""
    message = f"only the intact episodes are read. {' '.join(problems[:3])}{more}"
    return [Caveat("damaged_files", message)] if problems else []


@contextlib.contextmanager
def noted(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except PrmJudgeError as error:
        problems.append(str(error))


def guess_instruction(rollout: Rollout, words: str) -> Rollout:
    rollout.instruction = " ".join(words.replace("_", " ").lower().split())
    rollout.doubt = (
        "guessed_instruction",
        "the instructions were not saved, so the judge is given the task names as words.",
    )
    return rollout


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Explain whatever goes wrong in making sense of a file."""
    remedy = "Copy it again from where it was recorded."
    try:
        yield
    except KeyError as error:
        raise PrmJudgeError(f"{path} has no {error}. {remedy}") from None
    except OSError as error:
        raise PrmJudgeError(f"Can't read {path}: {error.strerror or error}. {remedy}") from None
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError) as error:
        raise PrmJudgeError(f"{path} is not as its layout has it: {error}. {remedy}") from None


def is_encoded_image(data: bytes) -> bool:
    return data.startswith((b"\xff\xd8\xff", b"\x89PNG"))


def fold_keys(row: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()}


def some(names: Sequence[object]) -> str:
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(str, names[:5])) + more
