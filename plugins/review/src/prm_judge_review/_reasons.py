"""The reasons that the labelling page may show."""

import re
from collections.abc import Mapping, Sequence

from prm_judge.reviews import Labels
from prm_judge.schema import EvalCase
from prm_judge.sessions import OPERATOR
from prm_judge.text import distinct_reasons, reason_key

_MOST_OFFERED = 9
_SHORTEST_NAME = 2


class Reasons:
    """Whoever wrote a source's note knew the policy and the outcome, and may give either away in
    any words. So only the reviewers' own reasons are shown."""

    def __init__(self, cases: Mapping[str, EvalCase], other_files: Sequence[Labels]) -> None:
        self._cases, self._other_files = cases, other_files
        names = {case.model for case in cases.values() if len(case.model) >= _SHORTEST_NAME}
        either = "|".join(map(re.escape, names)) or "(?!)"
        self._policy = re.compile(rf"(?<![a-z])({either})(?![a-z])", re.IGNORECASE)

    def unless_named(self, reason: str) -> str:
        return "" if self._policy.search(reason) else reason

    def of(self, key: str, file: Labels) -> str:
        """The case's reason in the page's file, unless its lines only carry on an earlier note."""
        if not (reason := file.latest[key].reason if key in file.latest else ""):
            return ""
        notes = [
            self._cases[key].marks,
            *(label for other in self._other_files for label in other.history.get(key, ())),
            *(label for label in file.history[key] if label.reviewer == OPERATOR),
        ]
        is_note = reason_key(reason) in {reason_key(note.reason) for note in notes}
        return "" if is_note else self.unless_named(reason)

    def offered(self, file: Labels) -> list[str]:
        """The most used."""
        failed = (key for key, label in file.latest.items() if label.outcome == "failure")
        used = distinct_reasons(self.of(key, file) for key in failed)
        return [reason for reason, _ in used.most_common(_MOST_OFFERED)]
