"""Which camera is which view."""

from __future__ import annotations

import re
from collections.abc import Sequence

from prm_judge import PrmJudgeError
from prm_judge_cases_folders._rollouts import ONLY_CAMERA

_MAIN_WORDS = ("high", "front", "head", "global", "main", "agentview", "top", "base", "exterior")
_WRIST = re.compile(r"wrist|hand|gripper|(?<![a-z])arm(?![a-z])", re.IGNORECASE)
_WRIST_VIEWS = ("wrist_video", "left_wrist_video", "right_wrist_video")
_NO_CAMERA = "none"
CAMERA_NAME = (
    r"observation\.images?(?:\.[\w.]+)?|(?:cam(?:era)?[-_])?"
    rf"(?:{'|'.join(_MAIN_WORDS)}|overhead|side|(?:(?:left|right)[-_])?wrist(?:[-_](?:left|right))?)"
    r"(?:[-_](?:cam|camera|rgb|image|view))?"
)
"""The pattern of a file or folder name that stands for a camera."""


def short_name(camera: str) -> str:
    return re.sub(r"^observation\.(images\.)?", "", camera)


def is_wrist(camera: str) -> bool:
    return bool(_WRIST.search(camera))


def choose_views(cameras: Sequence[str], choices: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Map views to cameras. A view may be chosen several times, for folders that differ."""
    known = _by_name(cameras)
    chosen = {view: known[name] for view, name in reversed(choices) if name in known}
    free = [camera for camera in cameras if camera not in chosen.values()] or list(cameras)
    main = chosen.pop("video", None) or min(free, key=_rank_as_main)
    if not any(view in _WRIST_VIEWS for view, _ in choices):
        chosen = _wrists([camera for camera in free if camera != main and is_wrist(camera)])
    elif chosen.keys() != {"wrist_video"} and chosen.keys() != set(_WRIST_VIEWS[1:]):
        chosen = {}
    return {"video": main, **chosen}


def check_choices(cameras: Sequence[str], choices: Sequence[tuple[str, str]]) -> None:
    """Raise unless each chosen view is among a folder's cameras."""
    if list(cameras) == [ONLY_CAMERA]:
        return
    known = _by_name(cameras).keys()
    for view in dict(choices):
        names = [name for chosen_view, name in choices if chosen_view == view]
        if known.isdisjoint(names) and (view == "video" or _NO_CAMERA not in names):
            listed = ", ".join(short_name(camera) for camera in cameras if camera)
            raise PrmJudgeError(f"--camera: there is no camera {names[0]}. Choose from {listed}.")
    wrists = {view for view, name in choices if view != "video" and name in known}
    if wrists not in (set(), {"wrist_video"}, set(_WRIST_VIEWS[1:])):
        raise PrmJudgeError("--camera takes either wrist=CAMERA, or both left= and right=.")


def _by_name(cameras: Sequence[str]) -> dict[str, str]:
    return {name.lower(): camera for camera in cameras for name in (short_name(camera), camera)}


def _rank_as_main(camera: str) -> tuple[bool, int]:
    ranks = [rank for rank, word in enumerate(_MAIN_WORDS) if word in camera.lower()]
    return is_wrist(camera), min(ranks, default=len(_MAIN_WORDS))


def _wrists(cameras: list[str]) -> dict[str, str]:
    left, right = ([c for c in cameras if side in c.lower()] for side in ("left", "right"))
    if left and right:
        return {"left_wrist_video": left[0], "right_wrist_video": right[0]}
    return {"wrist_video": cameras[0]} if cameras else {}
