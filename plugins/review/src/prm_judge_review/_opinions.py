"""What each reviewer has said of a case."""

import itertools
from typing import NamedTuple

from prm_judge.reviews import Labels


class Opinion(NamedTuple):
    outcome: str
    stage: str | None
    """Of a failure, if the reviewer gave it."""

    def __str__(self) -> str:
        return f"{self.outcome} ({self.stage})" if self.stage else self.outcome

    def agrees_with(self, other: "Opinion") -> bool:
        stages = {self.stage, other.stage} - {None}
        return self.outcome == other.outcome and len(stages) < 2


def opinions(file: Labels, key: str) -> dict[str, Opinion]:
    """By reviewer, the last that they gave independently."""
    return {
        one.reviewer: Opinion(one.outcome, one.stage if one.outcome == "failure" else None)
        for one in file.history.get(key, ())
        if not one.settles
    }


def agreements(said: dict[str, Opinion]) -> list[bool]:
    """One for each pair of reviewers."""
    return [a.agrees_with(b) for a, b in itertools.combinations(said.values(), 2)]


def is_disputed(file: Labels, key: str) -> bool:
    return not all(agreements(opinions(file, key))) and not file.latest[key].settles
