"""Small pieces of sentences."""

from __future__ import annotations

from collections.abc import Mapping


def ranking(values: Mapping[str, float]) -> str:
    """`a > b = c`."""
    levels: dict[float, list[str]] = {}
    for name, value in sorted(values.items(), key=lambda item: -item[1]):
        levels.setdefault(round(value, 12), []).append(name)
    return " > ".join(" = ".join(names) for names in levels.values())
