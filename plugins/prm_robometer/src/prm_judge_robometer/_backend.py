"""What the judge needs of a model, whether it runs in this process or behind a server."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from prm_judge import CaseError
from prm_judge.frames import Frame
from prm_judge_robometer._sampling import Window
from prm_judge_robometer._spool import Spool

_MAX_TASK_CHARACTERS = 10_000


class Reading(NamedTuple):
    progress: float
    success: float | None


Scorer = Callable[[Sequence[Window]], list[list[Reading]]]
"""Gives a reading for every frame of each window. An episode's windows come in order."""


class Backend(Protocol):
    @property
    def identity(self) -> Mapping[str, Any]:
        """The model's fingerprint."""

    def fit(self, frame: Frame) -> Frame:
        """The frame as `scorer` takes it."""

    def scorer(self, task: str, frames: Spool, windows: Sequence[Window]) -> Scorer:
        """Plan an episode. Touches neither the device nor the network."""


def check_task(task: str) -> None:
    if len(task) > _MAX_TASK_CHARACTERS:
        raise CaseError(
            f"The task has {len(task):,} characters, over the limit of "
            f"{_MAX_TASK_CHARACTERS:,}. Shorten it."
        )
