"""What the judge asks of the local model and of a server alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from prm_judge.frames import Frame
from prm_judge_dopamine._episode import ImageKey, Pair


class Session(Protocol):
    """One case on an engine."""

    nbytes: int

    def replies(self, pairs: Sequence[Pair]) -> Mapping[Pair, str]:
        """Called with the case's pairs a few at a time, in order of time."""

    def usage(self) -> Mapping[str, int]:
        """What a server counted for the case, once every reply is in."""


class Engine(Protocol):
    description: dict[str, str]
    """What the trace records of the engine."""

    def open(
        self, task: str, images: Iterable[tuple[ImageKey, Frame]], pairs: Sequence[Pair]
    ) -> Session:
        """Do a case's CPU work. Called on several threads."""

    def close(self) -> None: ...
