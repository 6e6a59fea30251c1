"""Flags for what a folder lacks."""

import re
from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge.plugin import codes_option, columns_option, option, pairs
from prm_judge.schema import Clip, view_name
from prm_judge.supplied import SuppliedOptions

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
    "droid",
    "rlds",
    "hdf5",
    "plain",
]


def camera_choices(words: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(view_name(view), camera.lower()) for view, camera in pairs(words)]


def camera_transforms(words: tuple[str, ...]) -> dict[str, str | None]:
    """By camera or view. The empty name stands for all."""
    named = (word.rpartition("=") for word in words)
    return {name.strip().lower(): Clip(Path(), transform=how).transform for name, _, how in named}


def pattern_parts(pattern: str | None) -> list[re.Pattern[str]]:
    """An expression for each level of the path."""
    parts = [re.split(r"\{\s*([A-Za-z_]\w*)\s*\}", p) for p in (pattern or "").split("/") if p]
    names = [name.lower() for pieces in parts for name in pieces[1::2]]
    texts = [text for pieces in parts for text in pieces[::2]]
    is_odd = len(set(names)) < len(names) or any("{" in text or "}" in text for text in texts)
    if parts and (is_odd or not 0 < len(names) <= 8):
        raise ValueError("name 1 to 8 fields in braces, each once, as in {model}/step_{step}")
    return [
        re.compile(
            "".join(
                f"(?P<{p.lower()}>.+?)" if i % 2 else re.escape(p) for i, p in enumerate(pieces)
            ),
            re.IGNORECASE,
        )
        for pieces in parts
    ]


# These flags shape the cases, whose content is what resume and the cache go by.
def _option(default: Any, help: str, **more: Any) -> Any:
    return option(default, help, affects_results=False, **more)


@attrs.frozen(kw_only=True)
class FolderOptions(SuppliedOptions):
    layout: LayoutName = _option("auto", "How a folder of rollouts is laid out.")
    path_pattern: str | None = _option(
        None,
        "Take fields from the names of folders, as in {model}/seed{seed}/step_{step}.",
        metavar="PATTERN",
        validator=pattern_parts,
    )
    camera: tuple[str, ...] = _option(
        (),
        "Which of a folder's cameras is which view, such as video=top,wrist=hand.",
        separator=",",
        metavar="VIEW=CAMERA",
        validator=camera_choices,
    )
    camera_transform: tuple[str, ...] = _option(
        (),
        "Put a camera right: flip, mirror, rotate90, rotate180, rotate270, bgr or "
        "crop:W:H:LEFT:TOP, joined with +; or none, for the frames as stored.",
        separator=",",
        metavar="[CAMERA=]HOW",
        validator=camera_transforms,
    )
    join_views: bool = _option(True, "Take files that are named alike as views of one rollout.")
    side_files: bool = _option(True, "Take labels from the files beside the videos.")
    scores: str | None = _option(
        None,
        "Take the curves for --prm recorded from a LeRobot dataset's scores/NAME.parquet.",
        metavar="NAME[:SIGNAL]",
    )
    rollout_fps: float | None = _option(
        None,
        "The frame rate of a folder's rollouts: for frames, arrays, or a wrong video clock.",
        minimum=0.001,
    )
    benchmark_name: str | None = _option(
        None, "The benchmark of a folder's rollouts. Default: from the layout.", metavar="NAME"
    )
    columns: tuple[str, ...] = columns_option()
    codes: tuple[str, ...] = codes_option()
    # The core's own flags: to leave those files to it, and to tell folders of one name apart.
    labels: tuple[Path, ...] = _option((), "", shared=True)
    manifest: tuple[str, ...] = _option((), "", shared=True)
