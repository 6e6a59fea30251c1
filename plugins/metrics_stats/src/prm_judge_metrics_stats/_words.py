"""Small pieces of sentences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

HEADLINE = ("SR", "MP", "TAIL")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def ranking(values: Mapping[str, float]) -> str:
    """`a > b = c`."""
    levels: dict[float, list[str]] = {}
    for name, value in sorted(values.items(), key=lambda item: -item[1]):
        levels.setdefault(round(value, 12), []).append(name)
    return " > ".join(" = ".join(names) for names in levels.values())
