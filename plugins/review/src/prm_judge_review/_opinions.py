"""What each reviewer has said of a case. The pages and the report read its history only here."""

import itertools
from typing import NamedTuple

from prm_judge.reviews import Label, Labels


class Reviewer(NamedTuple):
    name: str
    formerly: str = ""
    """The name that their browser had made up, before they typed this one."""

    @property
    def names(self) -> list[str]:
        return [self.name, self.formerly] if self.formerly else [self.name]

    @property
    def earliest_name(self) -> str:
        return self.formerly or self.name


class Opinion(NamedTuple):
    outcome: str
    stage: str | None
    """Of a failure, if the reviewer gave it."""

    @classmethod
    def of(cls, label: Label) -> "Opinion":
        return cls(label.outcome, label.stage if label.outcome == "failure" else None)

    def __str__(self) -> str:
        return f"{self.outcome} ({self.stage})" if self.stage else self.outcome

    def agrees_with(self, other: "Opinion") -> bool:
        stages = {self.stage, other.stage} - {None}
        return self.outcome == other.outcome and len(stages) < 2


def opinions(file: Labels, key: str) -> dict[str, Opinion]:
    """By reviewer, the last that they gave independently."""
    return {one.reviewer: Opinion.of(one) for one in file.history.get(key, ()) if not one.settles}


def corrections(file: Labels, key: str) -> dict[str, Opinion]:
    """By reviewer, the last that they gave in sight of the earlier labels."""
    return {one.reviewer: Opinion.of(one) for one in file.history.get(key, ()) if one.settles}


def last_words(file: Labels, key: str) -> dict[str, Opinion]:
    """By reviewer, the last of either kind."""
    return {one.reviewer: Opinion.of(one) for one in file.history.get(key, ())}


def agreements(said: dict[str, Opinion]) -> list[bool]:
    """One for each pair of reviewers."""
    return [a.agrees_with(b) for a, b in itertools.combinations(said.values(), 2)]


def settlement(file: Labels, key: str) -> Label | None:
    """The last correction, for as long as all who have labelled the case since agree with it."""
    since: dict[str, Opinion] = {}
    for label in reversed(file.history.get(key, ())):
        if label.settles:
            return label if all(map(Opinion.of(label).agrees_with, since.values())) else None
        since.setdefault(label.reviewer, Opinion.of(label))
    return None


def is_disputed(file: Labels, key: str) -> bool:
    return not all(agreements(last_words(file, key))) and not settlement(file, key)
