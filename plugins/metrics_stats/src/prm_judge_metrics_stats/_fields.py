"""A case's fields, by the names that users give them."""

from __future__ import annotations

from prm_judge.schema import EvalCase

_OWN = {"benchmark": "benchmark", "model": "model", "policy": "model", "trial": "trial"}
_OWN |= {"task": "task_name", "task_name": "task_name"}


def value_of(case: EvalCase, field: str) -> str | None:
    """A metadata key in any letter case, or one of the case's own fields. 7.0 is 7."""
    name = field.strip().lower()
    found = [value for key, value in case.metadata.items() if key.strip().lower() == name]
    value = found[0] if found else getattr(case, _OWN[name]) if name in _OWN else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None or value != value else str(value).strip() or None
