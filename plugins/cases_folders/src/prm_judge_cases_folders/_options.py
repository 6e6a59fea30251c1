"""Flags for what a folder lacks."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge.plugin import option
from prm_judge.schema import view_name

LayoutName = Literal[
    "auto",
    "lerobot-eval",
    "lerobot",
    "openvla",
    "openpi",
    "simplerenv",
    "robotwin",
    "robochallenge",
    "prm-1.0",
    "plain",
]


def pairs(words: tuple[str, ...]) -> list[tuple[str, str]]:
    parts = [[part.strip() for part in word.split("=", 1)] for word in words]
    if not all(len(pair) == 2 and all(pair) for pair in parts):
        raise ValueError("needs a name, then =, then a value")
    return [(name, value) for name, value in parts]


def camera_choices(words: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(view_name(view), camera.lower()) for view, camera in pairs(words)]


# These flags shape the cases, whose content is what resume and the cache go by.
def _option(default: Any, help: str, **more: Any) -> Any:
    return option(default, help, affects_results=False, **more)


@attrs.frozen(kw_only=True)
class FolderOptions:
    layout: LayoutName = _option("auto", "How a folder of rollouts is laid out.")
    instruction: str | None = _option(
        None, "What the robot should do in a folder's rollouts.", metavar="TEXT"
    )
    task_instruction: tuple[str, ...] = _option(
        (), "The instruction for one task of a folder.", metavar="TASK=TEXT", validator=pairs
    )
    instructions_file: Path | None = _option(
        None, "A JSON object that maps a folder's task names to instructions."
    )
    camera: tuple[str, ...] = _option(
        (),
        "Which of a folder's cameras is which view, such as video=top,wrist=hand.",
        separator=",",
        metavar="VIEW=CAMERA",
        validator=camera_choices,
    )
    goal_image: tuple[str, ...] = _option(
        (), "The goal image for a folder's rollouts, or for one task.", metavar="[TASK=]PATH"
    )
    reference_videos: tuple[str, ...] = _option(
        (),
        "Successful demonstrations for a folder's rollouts: videos, or a folder or dataset.",
        metavar="[TASK=]PATH",
    )
    rollout_fps: float | None = _option(
        None,
        "The frame rate of a folder's rollouts: for frames, arrays, or a wrong video clock.",
        minimum=0.001,
    )
    benchmark_name: str | None = _option(
        None, "The benchmark of a folder's rollouts. Default: from the layout.", metavar="NAME"
    )
    # The core's own flag, read here to give folders of one name different policy names.
    manifest: tuple[str, ...] = _option((), "", shared=True)
