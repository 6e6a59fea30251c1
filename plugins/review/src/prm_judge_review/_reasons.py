"""The reasons that the labelling page may show."""

import re
from collections import Counter
from collections.abc import Iterable

from prm_judge.reviews import Label
from prm_judge.schema import EvalCase

_MOST_OFFERED = 9
_SHORTEST_NAME = 2


class Reasons:
    """A sheet's note may name its policy, and is then kept off the page."""

    def __init__(self, cases: Iterable[EvalCase]) -> None:
        names = {case.model for case in cases if len(case.model) >= _SHORTEST_NAME}
        either = "|".join(map(re.escape, names)) or "(?!)"
        self._policy = re.compile(rf"(?<![a-z])({either})(?![a-z])", re.IGNORECASE)

    def shown(self, reason: str) -> str:
        return "" if self._policy.search(reason) else reason

    def offered(self, labels: Iterable[Label], given_here: Iterable[Label]) -> list[str]:
        """The most used. Those given on the page come first, so that one need be typed once."""
        own = dict.fromkeys(_most_used(given_here))
        others = filter(self.shown, _most_used(labels))
        return list(own | dict.fromkeys(others))[:_MOST_OFFERED]


def _most_used(labels: Iterable[Label]) -> list[str]:
    used = Counter(label.reason for label in labels if label.outcome == "failure" and label.reason)
    return [reason for reason, _ in used.most_common()]
