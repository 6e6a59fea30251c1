"""Any folder of videos, frame folders or arrays. Its subfolders are tasks."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from prm_judge.schema import Clip
from prm_judge_cases_folders._cameras import CAMERA_NAME, is_picture
from prm_judge_cases_folders._labels import OUTCOME, numbers_count, outcome_in
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Found, Rollout
from prm_judge_cases_folders._tree import Tree

_CONTAINERS = ("videos", "video", "images", "frames", "rgb")


def read(tree: Tree, named_cameras: Sequence[str] = ()) -> Found:
    # Arrays and pictures beside videos are usually actions and plots.
    kind, sources = next(
        ((kind, paths) for kind, paths in _kinds(tree) if paths), ("videos", tree.videos)
    )
    camera = "|".join([CAMERA_NAME, *map(re.escape, named_cameras)])
    whole, suffix = re.compile(camera, re.I), re.compile(rf"(.+?)[-_. ]({camera})", re.I)
    names = {path: _names(path, tree, has_suffix=kind != "frame folders") for path in sources}
    endings = {p: m for p, parts in names.items() if (m := suffix.fullmatch(parts[-1]))}
    # A last word like `top` is a camera only in a folder that clearly has several.
    has_endings = any(_is_clearly_a_camera(m[2], named_cameras) for m in endings.values())
    if numbered := {m[1] for m in endings.values() if re.search(r"\d", m[1])}:
        has_endings |= len(endings) >= 2 * len(numbered)
    counted = numbers_count([parts[-1] for parts in names.values()])
    rollouts: dict[tuple[object, ...], Rollout] = {}
    for path, parts in names.items():
        view = next((part for part in reversed(parts) if whole.fullmatch(part)), ONLY_CAMERA)
        if view:
            parts = [part for part in parts if part != view]
        elif has_endings and (match := endings.get(path)):
            parts, view = [*parts[:-1], match[1].strip()], match[2]
        rollout = rollouts.get(tuple(parts))
        if rollout is None or view in rollout.cameras:  # such as a.mp4 beside a.avi
            key = tuple(parts) if rollout is None else (path,)
            rollout = rollouts[key] = named_rollout(parts, tree, counted)
        rollout.cameras[view] = Clip(path)
    trials = Counter((rollout.task, rollout.trial) for rollout in rollouts.values())
    for rollout in rollouts.values():
        if trials[rollout.task, rollout.trial] > 1:
            rollout.trial = None
    return Found(f"a plain folder of {kind}", list(rollouts.values()))


def _is_clearly_a_camera(word: str, named_cameras: Sequence[str]) -> bool:
    is_named = word.lower() in named_cameras or re.search("observation|cam", word, re.I)
    return bool(is_named) or "wrist" in word.lower() or not is_picture(word)


def _kinds(tree: Tree) -> list[tuple[str, list[Path]]]:
    return [("videos", tree.videos), ("frame folders", tree.frame_folders), ("arrays", tree.arrays)]


def _names(path: Path, tree: Tree, *, has_suffix: bool) -> list[str]:
    parts = path.relative_to(tree.root).parts or (tree.root.name,)
    names = [*parts[:-1], path.stem if has_suffix else parts[-1]]
    return [name.strip() or "_" for name in names]


def named_rollout(parts: list[str], tree: Tree, counted: bool) -> Rollout:
    *folders, name = [p for p in parts if p.lower() not in _CONTAINERS] or parts or [tree.root.name]
    sorted_into = [folder for folder in folders if OUTCOME.fullmatch(folder)]
    outcomes = {f"folder {folder}": outcome_in(folder) for folder in sorted_into}
    if OUTCOME.search(name):
        outcomes["file name"] = outcome_in(name, numbers_count=counted)
    rest = OUTCOME.sub(r"\g<value>" if counted else "", name).strip("-_. ")
    numbers = re.findall(r"\d+", rest)
    return Rollout(
        name="/".join([*sorted_into, name]),
        cameras={},
        benchmark="rollouts",
        task="/".join(folder for folder in folders if folder not in sorted_into),
        trial=int(numbers[0]) if len(numbers) == 1 and len(numbers[0]) < 19 else rest or None,
        outcomes=outcomes,
    )
