"""What each reviewer has on screen, so that the others are offered something else."""

import time
from collections import Counter
from collections.abc import Hashable

import attrs

_LEASE_SECONDS = 8
_MOST_PASSES = 5


@attrs.define
class _Screen:
    item: Hashable
    until: float
    passes: Counter[str] = attrs.Factory(Counter)
    """By reviewer, how often they have moved on to something else meanwhile."""


class Screens:
    """An open page renews its lease every few seconds, so a closed one holds nothing for long. Nor
    does one that is left open while another reviewer works on."""

    def __init__(self) -> None:
        self._shown: dict[str, _Screen] = {}

    def show(self, reviewer: str, item: Hashable) -> None:
        for screen in list(self._shown.values()):
            screen.passes[reviewer] += 1
        self._shown[reviewer] = _Screen(item, time.monotonic() + _LEASE_SECONDS)

    def renew(self, reviewer: str) -> None:
        if screen := self._shown.get(reviewer):
            screen.until = time.monotonic() + _LEASE_SECONDS

    def clear(self, reviewer: str) -> None:
        self._shown.pop(reviewer, None)

    def of_others(self, reviewer: str) -> list[Hashable]:
        now = time.monotonic()
        return [
            screen.item
            for name, screen in list(self._shown.items())
            if name != reviewer and screen.until > now and screen.passes[reviewer] < _MOST_PASSES
        ]
