"""Run a script, and record the state and the true progress at every video frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from examples.simulate.policies import Script
from examples.simulate.world import CONTROL_RATE, Task, Vector, World

FPS = 10
STAGES = ("reach", "lift", "carry", "place")
_CLEARANCE = 0.1


@dataclass(frozen=True)
class Episode:
    world: World
    poses: list[Vector]
    states: dict[str, Vector]
    progress: list[float]
    stages: list[int]
    """How many of `STAGES` each frame shows to be done."""

    @property
    def succeeded(self) -> bool:
        return self.progress[-1] == 1


def simulate(task: Task, script: Script, seed: int) -> Episode:
    world = World(task, seed)
    reach, carry = _distance(world.pinch, world.item), _distance(world.item, world.goal)
    table_height = world.item[2]
    poses, rows, progress, stages = [], [], [], []
    for tick, command in enumerate(script(world)):
        if tick % (CONTROL_RATE // FPS) == 0:
            poses.append(world.data.qpos.copy())
            rows.append(world.state())
            progress.append(round(_true_progress(world, reach, carry), 3))
            stages.append(_true_stage(world, table_height))
        world.step(command)
    states = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Episode(world, poses, states, progress, stages)


def _true_progress(world: World, reach: float, carry: float) -> float:
    """From the present state alone. `reach` and `carry` are the distances at the start."""
    gap = _distance(world.pinch, world.item)
    if world.is_grasped:
        return 0.35 + 0.5 * max(0, 1 - _distance(world.item, world.goal) / carry)
    if world.is_placed:
        return 0.85 + 0.15 * min(1, gap / _CLEARANCE)
    return 0.3 * max(0, 1 - gap / reach)


def _true_stage(world: World, table_height: float) -> int:
    if not world.is_grasped and world.is_placed:
        return 4
    if world.is_grasped and world.item[2] > table_height + 0.03:
        is_over_target = _distance(world.item[:2], world.goal[:2]) < 0.03
        return 3 if is_over_target else 2
    return 1 if _distance(world.pinch, world.item) < 0.06 else 0


def _distance(a: Vector, b: Vector) -> float:
    return float(np.linalg.norm(a - b))
