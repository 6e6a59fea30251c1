"""Flags whose values are `NAME=VALUE`."""

from __future__ import annotations

from collections.abc import Iterable


def pairs(words: Iterable[str]) -> list[tuple[str, str]]:
    parts = [[part.strip() for part in word.split("=", 1)] for word in words]
    if not all(len(pair) == 2 and all(pair) for pair in parts):
        raise ValueError("needs a name, then =, then a value")
    return [(name, value) for name, value in parts]
