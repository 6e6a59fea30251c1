"""Which camera is which view."""

import re
from collections.abc import Mapping, Sequence

from prm_judge import PrmJudgeError
from prm_judge_cases_folders._rollouts import ONLY_CAMERA

_MAIN_WORDS = ("high", "front", "head", "global", "main", "agentview", "top", "base", "exterior")
_WRIST = re.compile(r"wrist|hand|gripper|(?<![a-z])arm(?![a-z])", re.IGNORECASE)
_WRIST_VIEWS = ("wrist_video", "left_wrist_video", "right_wrist_video")
_NO_CAMERA = "none"
_NO_PICTURE = re.compile(
    r"(?<![a-z])(depth|disparity|seg(mentation)?|masks?|normals?|point_?clouds?|stereo)(?![a-z])",
    re.IGNORECASE,
)
_PLACES = "|".join(_MAIN_WORDS) + (
    "|overhead|side|low|ext|external|static|primary|secondary|third[-_]?person"
    "|wrist|hand|handeye|eye[-_]in[-_]hand|gripper|left|right"
)
_FILLER = r"(?:cam(?:era)?|rgb|colou?r|images?|img|view|depth|seg(?:mentation)?|robot\d)"
_BARE_SIDE = re.compile(rf"(?:{_FILLER}[-_])?(?:left|right)(?:[-_]{_FILLER})?", re.IGNORECASE)
# `left` alone is too common a word, so it needs another beside it.
CAMERA_NAME = (
    r"observation[._]images?(?:[._][\w.]+)?|depth|cam(?:era)?[-_]?\d+"
    rf"|(?!(?:left|right|hand|low)$)(?:{_FILLER}[-_]){{0,2}}(?:{_PLACES})(?:view|cam)?"
    rf"(?:[-_](?:{_PLACES}|{_FILLER})){{0,3}}"
)
"""The pattern of a file or folder name that stands for a camera."""


def short_name(camera: str) -> str:
    return re.sub(r"^observation[._](images[._])?", "", camera)


def is_picture(camera: str) -> bool:
    """A depth map, a mask or a stereo pair is no camera."""
    return not _NO_PICTURE.search(camera)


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
        # Beside a main view, a bare left and right are the two arms, as in a manifest.
        chosen = chosen or _arms([camera for camera in free if camera != main])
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


def transform_of(
    view: str, camera: str, transforms: Mapping[str, str | None], default: str | None = None
) -> str | None:
    names = (camera.lower(), short_name(camera).lower(), view, view.removesuffix("_video"), "")
    return next((transforms[name] for name in names if name in transforms), default)


def _by_name(cameras: Sequence[str]) -> dict[str, str]:
    return {name.lower(): camera for camera in cameras for name in (short_name(camera), camera)}


def _rank_as_main(camera: str) -> tuple[bool, int]:
    ranks = [rank for rank, word in enumerate(_MAIN_WORDS) if word in camera.lower()]
    return is_wrist(camera), min(ranks, default=len(_MAIN_WORDS))


def _arms(cameras: list[str]) -> dict[str, str]:
    sides = [c for c in cameras if _BARE_SIDE.fullmatch(short_name(c))]
    return pair if len(pair := _wrists(sides)) == 2 else {}


def _wrists(cameras: list[str]) -> dict[str, str]:
    left, right = ([c for c in cameras if side in c.lower()] for side in ("left", "right"))
    if left and right:
        return {"left_wrist_video": left[0], "right_wrist_video": right[0]}
    return {"wrist_video": cameras[0]} if cameras else {}
