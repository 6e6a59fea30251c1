"""Scripted policies. Each fault is in the script; what follows from it is physics."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from examples.simulate.world import CLOSED, CONTROL_RATE, HOME, OPEN, Command, Vector, World

Motion = Iterator[Command]
Script = Callable[[World], Motion]

_GRIP = np.array([0, 0, 0.006])
_ABOVE = np.array([0, 0, 0.075])
_GOAL_HOLD_SECONDS = 1.5


def _move(world: World, to: Vector, seconds: float, opening: float | None = None) -> Motion:
    start = world.command
    opening = start.opening if opening is None else opening
    for time in np.linspace(0, 1, round(seconds / world.pace * CONTROL_RATE) + 1)[1:]:
        share = time * time * (3 - 2 * time)
        yield Command(
            start.position + share * (to - start.position),
            start.opening + share * (opening - start.opening),
        )


def _stay(world: World, seconds: float, opening: float | None = None) -> Motion:
    return _move(world, world.command.position, seconds, opening)


def _approach(world: World) -> Motion:
    yield from _move(world, world.item + _ABOVE, 1.0, OPEN)


def _grasp(world: World) -> Motion:
    yield from _move(world, world.item + _GRIP, 0.6)
    yield from _stay(world, 0.3, CLOSED)
    yield from _move(world, world.pinch + _ABOVE, 0.6)


def _carry(world: World, share: float = 1.0) -> Motion:
    way = world.goal + _ABOVE - world.item
    yield from _move(
        world, world.pinch + share * way, 0.4 + 1.1 * np.linalg.norm(way) * share / 0.3
    )


def _place(world: World) -> Motion:
    yield from _move(world, world.pinch + world.goal - world.item, 0.6)
    yield from _stay(world, 0.3, OPEN)


def _withdraw(world: World) -> Motion:
    yield from _move(world, world.goal + 1.6 * _ABOVE, 0.7)
    yield from _stay(world, _GOAL_HOLD_SECONDS)


def _pick(world: World) -> Motion:
    yield from _approach(world)
    yield from _grasp(world)


def _deliver(world: World) -> Motion:
    yield from _carry(world)
    yield from _place(world)
    yield from _withdraw(world)


def clean(world: World) -> Motion:
    yield from _pick(world)
    yield from _deliver(world)


def hurried(world: World) -> Motion:
    world.pace *= 1.2
    yield from clean(world)


def drop_and_regrasp(world: World) -> Motion:
    yield from _pick(world)
    yield from _carry(world, 0.3)
    yield from _stay(world, 0.3, OPEN)
    yield from _move(world, np.array(HOME), 0.7)
    yield from _stay(world, 0.4)
    yield from clean(world)


def knock_away(world: World) -> Motion:
    """Withdraws sideways before it has risen, so a finger sweeps the item off."""
    back = world.item - world.goal
    back[2] = 0
    yield from _pick(world)
    yield from _carry(world)
    yield from _place(world)
    yield from _stay(world, 0.6)
    yield from _move(world, world.pinch + 0.65 * back, 0.7)
    yield from _move(world, world.pinch + _ABOVE, 0.4)
    yield from _move(world, np.array(HOME), 0.6)
    yield from _stay(world, 1.2)


def pause_then_finish(world: World) -> Motion:
    yield from _pick(world)
    yield from _stay(world, 2.5)
    yield from _deliver(world)


def stall_before_grasp(world: World) -> Motion:
    yield from _approach(world)
    yield from _move(world, world.item + _ABOVE / 2, 1.0)
    yield from _stay(world, 4.0)


def stall_while_carrying(world: World) -> Motion:
    yield from _pick(world)
    yield from _carry(world, 0.45)
    yield from _stay(world, 3.5)


def stall_above(world: World) -> Motion:
    yield from _move(world, world.item + 1.6 * _ABOVE, 1.0)


def miss_the_grasp(world: World) -> Motion:
    """Closes its fingers just above the item, and goes on empty-handed."""
    yield from _approach(world)
    yield from _move(world, world.item + 0.6 * _ABOVE, 0.6)
    yield from _stay(world, 0.3, CLOSED)
    yield from _move(world, world.item + 1.2 * _ABOVE, 0.6)
    yield from _move(world, world.goal + _ABOVE, 1.4)


def drop(world: World) -> Motion:
    yield from _pick(world)
    yield from _carry(world, 0.4)
    yield from _stay(world, 0.3, OPEN)
    yield from _move(world, world.goal + 1.6 * _ABOVE, 1.0)


def release_off_centre(world: World) -> Motion:
    yield from _pick(world)
    yield from _carry(world)
    yield from _move(world, world.pinch + np.array([0.04, 0, -0.05]), 0.6)
    yield from _stay(world, 0.3, OPEN)
    yield from _withdraw(world)


POLICIES: dict[str, dict[str, tuple[Script, ...]]] = {
    "scripted_steady": {
        "stack_blocks": (clean, clean, clean, clean, clean),
        "can_on_plate": (clean, clean, clean, pause_then_finish, clean),
    },
    "scripted_clumsy": {
        "stack_blocks": (drop_and_regrasp, knock_away, hurried, drop_and_regrasp, knock_away),
        "can_on_plate": (knock_away, drop_and_regrasp, knock_away, hurried, drop_and_regrasp),
    },
    "scripted_hesitant": {
        "stack_blocks": (
            stall_while_carrying,
            stall_before_grasp,
            pause_then_finish,
            stall_while_carrying,
            stall_while_carrying,
        ),
        "can_on_plate": (
            stall_before_grasp,
            stall_while_carrying,
            stall_while_carrying,
            stall_before_grasp,
            pause_then_finish,
        ),
    },
}
"""Each policy's script in each trial of each task."""
