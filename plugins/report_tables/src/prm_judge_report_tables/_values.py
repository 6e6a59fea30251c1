"""What a cell may hold, whatever a plugin put in its table."""

import math
from typing import Any

from prm_judge_markup import format_value


def plain(value: Any) -> str | float | None:
    """Text, a finite number, or None for a blank."""
    if value is None or type(value) in (str, int):
        return value  # type: ignore[no-any-return]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return ", ".join(shown(item) for item in value)
    return format_value(value)


def shown(value: Any, unit: str = "") -> str:
    value = plain(value)
    if unit == "points" and isinstance(value, int | float):
        return f"{100 * value:+.1f} points"
    return format_value(value, unit)
