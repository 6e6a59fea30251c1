"""Cases that Python hands over: `EvalCase` objects, dictionaries or a DataFrame."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge.schema import EvalCase
from prm_judge.text import count


@attrs.frozen(eq=False)
class InMemory:
    cases: list[EvalCase]
    rows: list[Mapping[Any, Any]]

    def __str__(self) -> str:
        return f"<{count(len(self.cases) + len(self.rows), 'case')} from Python>"


def as_source(given: Any) -> Any:
    """Paths stay as they are."""
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        table = given.reset_index() if any(given.index.names) else given
        return InMemory([], table.to_dict("records"))
    items = given if isinstance(given, list | tuple) else [given]
    if not items:
        raise PrmJudgeError("The list of rollouts is empty.")
    # A run renames and trims its cases, and the caller's must not change.
    cases = [copy.copy(item) for item in items if isinstance(item, EvalCase)]
    rows = [item for item in items if isinstance(item, Mapping)]
    if cases or rows:
        if len(items) not in (len(cases), len(rows)):
            raise PrmJudgeError(
                "Give paths, EvalCase objects or dictionaries, but not a mix of them."
            )
        return InMemory(cases, rows)
    return given
