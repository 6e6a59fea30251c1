"""Recognise a folder's layout, and check what its reader found."""

import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import parse_codes
from prm_judge.supplied import absolute
from prm_judge.text import count
from prm_judge_cases_folders import (
    _benchmarks,
    _droid,
    _hdf5,
    _lerobot,
    _lerobot_eval,
    _libero,
    _plain,
    _rlds,
)
from prm_judge_cases_folders._cameras import is_picture, short_name
from prm_judge_cases_folders._names import read_names
from prm_judge_cases_folders._options import FolderOptions, camera_choices
from prm_judge_cases_folders._rollouts import Caveat, Found
from prm_judge_cases_folders._side_files import read_side_files
from prm_judge_cases_folders._tree import Tree, is_source, scan

# Folder names that say nothing of the policy.
_GENERIC_NAME = re.compile(r"videos|rollouts|results|eval|outputs|data|libero|\d+\.\d+\.\d+", re.I)


def read_folder(folder: Path, options: FolderOptions) -> Found:
    found = read_tree(tree := scan(folder), options)
    read_side_files(found, tree, options)
    return found


def read_tree(tree: Tree, options: FolderOptions) -> Found:
    """Without the files beside the videos."""
    videos, tree.videos = tree.videos, _plain.without_copies(tree.videos)
    found = _recognise(tree, options)
    found.passed_over += map(tree.name_of, sorted({*videos} - {*tree.videos}))
    used = {clip.path for rollout in found.rollouts for clip in rollout.cameras.values()}
    if ignored := [video for video in tree.videos if video not in used]:
        message = (
            f"left out {count(len(ignored), 'video')} not named as in {found.layout}, such as "
            f"{tree.name_of(ignored[0])}. If the layout is another, give --layout."
        )
        found.caveats.append(Caveat("ignored_videos", message))
    chosen = {camera for _, camera in camera_choices(options.camera)}
    for rollout in found.rollouts:
        rollout.cameras = {
            name: clip
            for name, clip in rollout.cameras.items()
            if is_picture(name) or short_name(name).lower() in chosen
        }
    found.rollouts = [rollout for rollout in found.rollouts if rollout.cameras or rollout.listed_in]
    if not found.rollouts:
        raise PrmJudgeError(f"{tree.root} has only depth maps or masks. Name one with --camera.")
    _tell_runs_apart(found)
    return found


def name_policies(found: Found, folder: Path, options: FolderOptions) -> None:
    """Name a policy after its folder, unless the layout has a name that no other source has."""
    root = absolute(folder)
    others = [path for path in map(absolute, options.manifest) if path != root and is_source(path)]
    given_names = [absolute(word.split("=", 1)[1]) for word in options.manifest if "=" in word]
    unsorted = _without_outcomes(found, root, [*others, *filter(is_source, given_names)], options)
    name = _distinct_name(unsorted[root], [*{unsorted[p] for p in others} - {unsorted[root]}])
    named = {rollout.identity for rollout in found.rollouts if rollout.policy}
    is_taken = False
    for other in others if named else ():
        with contextlib.suppress(PrmJudgeError):  # its own turn will report it
            theirs = (rollout.identity for rollout in read_folder(other, options).rollouts)
            is_taken = is_taken or not named.isdisjoint(theirs)
    for rollout in found.rollouts:
        if is_taken or not rollout.policy:
            rollout.policy = f"{name}/{rollout.policy}".rstrip("/")


def _without_outcomes(
    found: Found, root: Path, others: list[Path], options: FolderOptions
) -> dict[Path, Path]:
    """Sources such as `act_success` and `act_failed` are one policy's, with those outcomes."""
    paths = [root, *others]
    stems = [[path.stem if path.is_file() else path.name, ""] for path in paths]
    names = dict(zip(paths, read_names(stems, parse_codes(options.codes)), strict=True))
    own = names[root]
    for rollout in found.rollouts if own.outcomes else ():
        # Its numbers may start again for each outcome.
        rollout.name, rollout.trial = f"{own.written[0]}/{rollout.name}", None
        rollout.outcomes["the source's name"] = own.outcomes["folder name"]
    return {p: p.parent / name.bare[0] if name.outcomes else p for p, name in names.items()}


def _distinct_name(root: Path, others: list[Path]) -> str:
    def telling(path: Path) -> list[str]:
        parts = (path.with_suffix("") if path.is_file() else path).parts[1:]
        return [part for part in parts if not _GENERIC_NAME.fullmatch(part)]

    for parts_of in (telling, lambda path: list(path.parts[1:])):
        mine = parts_of(root)
        for depth in range(1, len(mine) + 1):
            if all(parts_of(other)[-depth:] != mine[-depth:] for other in others):
                return "/".join(mine[-depth:])
    return str(root)


def _recognise(tree: Tree, options: FolderOptions) -> Found:
    readers: dict[str, Callable[[Tree], Found]] = {
        "lerobot-eval": _lerobot_eval.read,
        "lerobot": functools.partial(
            _lerobot.read, scores=options.scores, codes=parse_codes(options.codes)
        ),
        "openvla": _libero.read_openvla,
        "openpi": _libero.read_openpi,
        "simplerenv": _benchmarks.read_simplerenv,
        "robotwin": _benchmarks.read_robotwin,
        "robochallenge": _benchmarks.read_robochallenge,
        "prm-1.0": _benchmarks.read_version_1_0,
        "droid": _droid.read,
        "rlds": _rlds.read,
        "hdf5": functools.partial(_hdf5.read, options=options),
        "plain": functools.partial(_plain.read, options=options),
    }
    if options.layout in ("auto", "lerobot") and not tree.datasets:
        _refuse_part_of_a_dataset(tree.root)
    for name, read in readers.items():
        if options.layout in ("auto", name) and (found := read(tree)).rollouts:
            return found
    if any(tree.root.glob("*/run_params.json")):
        raise PrmJudgeError(f"{tree.root} holds runs. To read them as one, give {tree.root}/*.")
    if sheet := next(tree.root.glob("*.csv"), None):
        raise PrmJudgeError(f"{tree.root} holds no videos. To read its sheet, give {sheet}.")
    if options.layout != "auto":
        raise PrmJudgeError(f"{tree.root} has no rollouts in --layout {options.layout}. Try auto.")
    raise PrmJudgeError(
        f"{tree.root} holds no videos, frame folders, arrays, or LeRobot, HDF5 or RLDS "
        "episodes with a camera. Name a folder of rollouts, or a manifest."
    )


def _refuse_part_of_a_dataset(folder: Path) -> None:
    """Read as plain videos, a file of many episodes would be judged as one."""
    for above in (folder, *folder.parents):
        if above.name == "videos" and (above.parent / "meta" / "info.json").is_file():
            raise PrmJudgeError(
                f"{folder} is part of a LeRobot dataset. Name the whole, {above.parent}, and "
                "choose among its cameras with --camera."
            )


def _tell_runs_apart(found: Found) -> None:
    tasks = grouped(found.rollouts, lambda rollout: rollout.identity[:3])
    repeated = [r for group in tasks.values() if len({r.run for r in group}) > 1 for r in group]
    for rollout in repeated:
        rollout.name = f"{rollout.run}/{rollout.name}".lstrip("/")
        rollout.metadata = rollout.metadata | {"evaluation": rollout.run or "."}
    if repeated:
        message = (
            "several evaluations of one task lie here, which may be different checkpoints or "
            "repeat the same trials. To keep one, give its folder, or "
            f"--case-filter '{repeated[-1].run}'."
        )
        found.caveats.append(Caveat("pooled_runs", message, repeated))
