"""Simulated figures beside their targets. A share may miss by 1.5 points, and a count by 5%."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    value: float
    target: float
    is_met: bool


def at_least(name: str, value: float, target: float, slack: float | None = None) -> Row:
    return Row(name, value, target, value >= target - _slack(target, slack))


def at_most(name: str, value: float, target: float, slack: float | None = None) -> Row:
    return Row(name, value, target, value <= target + _slack(target, slack))


def report(rows: Iterable[Row]) -> int:
    """Returns the exit status."""
    missed = False
    for row in rows:
        value, target = (f"{v:.1f}" if row.target > 1 else f"{v:.1%}" for v in row[1:3])
        print(f"{row.name:66} {value:>7} {target:>7}  {'' if row.is_met else 'MISSED'}", flush=True)
        missed |= not row.is_met
    return int(missed)


def _slack(target: float, stated: float | None) -> float:
    return (0.05 * target if target > 1 else 0.015) if stated is None else stated
