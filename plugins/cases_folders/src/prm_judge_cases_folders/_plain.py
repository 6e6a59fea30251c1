"""Any folder of videos, frame folders or arrays. Its subfolders are tasks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from prm_judge.schema import Clip
from prm_judge_cases_folders._cameras import CAMERA_NAME, is_wrist
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Found, Rollout
from prm_judge_cases_folders._tree import Tree

_OUTCOME = re.compile(
    r"(?<![a-z])(?P<negated>(?:not?|non|un)[-_ ]?)?(?P<partial>partial(?:ly)?[-_ ]?)?"
    r"(?:(?P<success>success(?:ful|es)?|succeeded)|fail(?:ed|ures?)?)"
    r"(?:(?:=|[-_ ](?=true|false))(?P<value>true|false|yes|no|\d+(?:\.\d+)?))?(?![a-z])",
    re.IGNORECASE,
)
# In ep3_success_0, the 0 may be a count or the outcome.
_COUNT_OR_OUTCOME = re.compile(r"\d.*success[-_ ][01](?!\d)", re.IGNORECASE)
_CONTAINERS = ("videos", "video", "images", "frames", "rgb")


def read(tree: Tree, named_cameras: Sequence[str] = ()) -> Found:
    # Arrays and pictures beside videos are usually actions and plots.
    kind, sources = next(
        ((kind, paths) for kind, paths in _kinds(tree) if paths), ("videos", tree.videos)
    )
    camera = "|".join([CAMERA_NAME, *map(re.escape, named_cameras)])
    whole, suffix = re.compile(camera, re.I), re.compile(rf"(.+?)[-_. ]({camera})", re.I)
    names = {path: _names(path, tree, has_suffix=kind != "frame folders") for path in sources}
    # A last word like `top` is a camera only in a folder that clearly has several.
    endings = [match[2] for parts in names.values() if (match := suffix.fullmatch(parts[-1]))]
    has_endings = any(is_wrist(word) or word.lower() in named_cameras for word in endings)
    rollouts: dict[tuple[object, ...], Rollout] = {}
    for path, parts in names.items():
        view = next((part for part in reversed(parts) if whole.fullmatch(part)), ONLY_CAMERA)
        if view:
            parts = [part for part in parts if part != view]
        elif has_endings and (match := suffix.fullmatch(parts[-1])):
            parts, view = [*parts[:-1], match[1].strip()], match[2]
        rollout = rollouts.get(tuple(parts))
        if rollout is None or view in rollout.cameras:  # such as a.mp4 beside a.avi
            key = tuple(parts) if rollout is None else (path,)
            rollout = rollouts[key] = _rollout(parts, tree)
        rollout.cameras[view] = Clip(path)
    trials = Counter((rollout.task, rollout.trial) for rollout in rollouts.values())
    for rollout in rollouts.values():
        if trials[rollout.task, rollout.trial] > 1:
            rollout.trial = None
    return Found(f"a plain folder of {kind}", list(rollouts.values()))


def _kinds(tree: Tree) -> list[tuple[str, list[Path]]]:
    return [("videos", tree.videos), ("frame folders", tree.frame_folders), ("arrays", tree.arrays)]


def _names(path: Path, tree: Tree, *, has_suffix: bool) -> list[str]:
    parts = path.relative_to(tree.root).parts or (tree.root.name,)
    names = [*parts[:-1], path.stem if has_suffix else parts[-1]]
    return [name.strip() or "_" for name in names]


def _rollout(parts: list[str], tree: Tree) -> Rollout:
    *folders, name = [p for p in parts if p.lower() not in _CONTAINERS] or parts or [tree.root.name]
    sorted_into = [folder for folder in folders if _OUTCOME.fullmatch(folder)]
    outcomes = {f"folder {folder}": _outcome(folder) for folder in sorted_into}
    if _OUTCOME.search(name):
        outcomes["file name"] = _outcome(name)
    rest = _OUTCOME.sub("", name).strip("-_. ")
    numbers = re.findall(r"\d+", rest)
    return Rollout(
        name="/".join([*sorted_into, name]),
        cameras={},
        benchmark="rollouts",
        task="/".join(folder for folder in folders if folder not in sorted_into),
        trial=int(numbers[0]) if len(numbers) == 1 and len(numbers[0]) < 19 else rest or None,
        outcomes=outcomes,
    )


def _outcome(name: str) -> str:
    """`success` or `failure` or, where the name is unclear, the name itself."""
    [match, *others] = _OUTCOME.finditer(name)
    value = (match["value"] or "true").lower()
    is_clear = value in ("true", "yes", "1", "1.0", "false", "no", "0", "0.0")
    if others or match["partial"] or not is_clear or _COUNT_OR_OUTCOME.search(name):
        return name
    is_denied = bool(match["negated"]) != (value in ("false", "no", "0", "0.0"))
    return "success" if bool(match["success"]) != is_denied else "failure"
