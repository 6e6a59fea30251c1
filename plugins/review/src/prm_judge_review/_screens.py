"""What each reviewer has on screen, so that the others are offered something else."""

import time
from collections.abc import Hashable

_LEASE_SECONDS = 8


class Screens:
    """An open page renews its lease every few seconds, so a closed one holds nothing for long."""

    def __init__(self) -> None:
        self._shown: dict[str, tuple[Hashable, float]] = {}

    def show(self, reviewer: str, item: Hashable) -> None:
        self._shown[reviewer] = item, time.monotonic() + _LEASE_SECONDS

    def renew(self, reviewer: str) -> None:
        if shown := self._shown.get(reviewer):
            self.show(reviewer, shown[0])

    def clear(self, reviewer: str) -> None:
        self._shown.pop(reviewer, None)

    def of_others(self, reviewer: str) -> list[Hashable]:
        now, shown = time.monotonic(), list(self._shown.items())
        return [item for name, (item, until) in shown if name != reviewer and until > now]
