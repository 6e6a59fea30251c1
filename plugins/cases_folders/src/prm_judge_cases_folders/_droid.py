"""DROID's raw episodes: a video for each camera's serial number, and a JSON file of facts."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from prm_judge.files import read_json
from prm_judge.schema import Clip
from prm_judge_cases_folders._labels import OUTCOME, outcome_in, take_facts
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, fold_keys, noted, some
from prm_judge_cases_folders._tree import Tree

_CAMERAS = {
    "ext1_cam_serial": "exterior_1",
    "ext2_cam_serial": "exterior_2",
    "wrist_cam_serial": "wrist",
}


def read(tree: Tree) -> Found:
    episodes: dict[Path, list[Path]] = defaultdict(list)
    for video in tree.videos:
        if [part.lower() for part in video.parts[-3:-1]] == ["recordings", "mp4"]:
            episodes[video.parents[2]].append(video)
    found = Found("DROID's raw episodes")
    facts = {folder: _facts(folder) for folder in episodes}
    # A serial number names one camera, so an episode without its file borrows the others'.
    rig = {serial: name for own in facts.values() for serial, name in _rig(own).items()}
    unknown = []
    for folder, videos in episodes.items():
        names = rig | _rig(facts[folder])
        cameras = sorted((names.get(video.stem, video.stem), video) for video in videos)
        rollout = Rollout(
            name=tree.name_of(folder) if tree.root in folder.parents else folder.name,
            cameras={name: Clip(video) for name, video in cameras},
            benchmark="droid",
            outcomes={
                f"folder {part}": outcome_in(part)
                for part in folder.parts[-3:]
                if OUTCOME.fullmatch(part)
            },
        )
        take_facts(rollout, facts[folder], "metadata")
        rollout.task = rollout.instruction
        found.rollouts.append(rollout)
        if not any(video.stem in names for video in videos):
            unknown.append(rollout)
    if unknown:
        message = (
            f"no metadata says which camera is on the wrist in {some([r.name for r in unknown])}. "
            "Choose with --camera video=SERIAL,wrist=SERIAL."
        )
        found.caveats.append(Caveat("unknown_camera", message, unknown))
    return found


def _facts(folder: Path) -> dict[str, Any]:
    for file in sorted(folder.glob("metadata*.json")):
        with noted([]):
            if isinstance(content := read_json(file), dict):
                return fold_keys(content)
    return {}


def _rig(facts: dict[str, Any]) -> dict[str, str]:
    return {str(facts[key]).strip(): name for key, name in _CAMERAS.items() if key in facts}
