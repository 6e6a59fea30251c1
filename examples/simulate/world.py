"""The physics: a task's scene, and the arm's controller."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Vector = NDArray[np.float64]

CONTROL_RATE = 100
HOME = (0.27, 0.0, 0.2)
OPEN, CLOSED = 0.048, 0.015
_SHOULDER_HEIGHT, _LINK, _HAND = 0.13, 0.24, 0.135  # as in scene.xml


@dataclass(frozen=True)
class Task:
    """Put the body `item` on the body `target`, with its centre `rise` metres above theirs."""

    name: str
    instruction: str
    item: str
    target: str
    rise: float


TASKS = (
    Task("stack_blocks", "stack the red block on the blue block", "red_block", "blue_block", 0.056),
    Task("can_on_plate", "put the green can on the plate", "can", "plate", 0.035),
)


@dataclass(frozen=True)
class Command:
    """Where the point between the fingertips should be, and each finger's opening."""

    position: Vector
    opening: float


class World:
    def __init__(self, task: Task, seed: int) -> None:
        self.task = task
        scene = Path(__file__).with_name(f"{task.name}.xml")
        self.model = mujoco.MjModel.from_xml_path(str(scene), {"wood.png": _wood_texture()})
        self.data = mujoco.MjData(self.model)
        random = np.random.default_rng(seed)
        for name in (task.item, task.target):
            joint = self.data.joint(self.model.body(name).jntadr[0])
            joint.qpos[:2] += random.uniform(-0.012, 0.012, 2)
        self.pace = random.uniform(0.85, 1.15)
        self.command = Command(np.array(HOME), OPEN)
        self.data.qpos[:7] = [*_joint_angles(self.command.position), OPEN, OPEN]
        mujoco.mj_forward(self.model, self.data)

    def step(self, command: Command) -> None:
        self.command = command
        self.data.ctrl[:] = [*_joint_angles(command.position), command.opening]
        mujoco.mj_step(self.model, self.data, round(1 / CONTROL_RATE / self.model.opt.timestep))

    @property
    def pinch(self) -> Vector:
        return np.array(self.data.site("pinch").xpos)

    @property
    def item(self) -> Vector:
        return np.array(self.data.body(self.task.item).xpos)

    @property
    def goal(self) -> Vector:
        """Where the item belongs."""
        return np.array(self.data.body(self.task.target).xpos + np.array([0, 0, self.task.rise]))

    @property
    def is_grasped(self) -> bool:
        return self._touches_item("left_finger") and self._touches_item("right_finger")

    @property
    def is_placed(self) -> bool:
        is_centred = np.linalg.norm(self.item - self.goal) < 0.025
        return bool(is_centred) and self._touches_item(self.task.target)

    def state(self) -> dict[str, Vector]:
        """One row of each array in a `states` file."""
        gripper = 1 if self.command.opening > (OPEN + CLOSED) / 2 else -1
        rows = {"world": np.array([*self.pinch, *self.data.body("hand").xquat, gripper])}
        for name in (self.task.item, self.task.target):
            body, velocity = self.data.body(name), np.zeros(6)
            kind = mujoco.mjtObj.mjOBJ_BODY
            mujoco.mj_objectVelocity(self.model, self.data, kind, body.id, velocity, 0)
            angular, linear = velocity[:3], velocity[3:]
            rows[name] = np.concatenate([body.xpos, body.xquat, linear, angular])
        return rows

    def _touches_item(self, name: str) -> bool:
        pair = {self.model.body(name).id, self.model.body(self.task.item).id}
        return any(set(bodies) == pair for bodies in self.model.geom_bodyid[self.data.contact.geom])


def _joint_angles(position: Vector) -> list[float]:
    """Inverse kinematics, elbow up, with the hand pointing down and square to the table."""
    x, y, z = position
    pan = math.atan2(y, x)
    out, up = math.hypot(x, y), z + _HAND - _SHOULDER_HEIGHT
    bend = math.acos(math.hypot(out, up) / (2 * _LINK))
    shoulder, elbow = -math.atan2(up, out) - bend, 2 * bend
    return [pan, shoulder, elbow, -shoulder - elbow, -pan]


def _wood_texture() -> bytes:
    """A PNG of pale boards: noise, stretched along the grain."""
    random = np.random.default_rng(0)
    noise = Image.fromarray(random.normal(0, 0.022, (8, 160)).astype(np.float32))
    grain = np.asarray(noise.resize((512, 512), Image.Resampling.BICUBIC))
    boards = np.repeat(random.normal(1, 0.025, 8), 64)
    pixels = (boards + grain)[..., None] * (218, 184, 140)
    png = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(png, "PNG")
    return png.getvalue()
