"""DROID's raw episodes: a video for each camera's serial number, and a JSON file of facts."""

import re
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
# `current_task` is what the operator was shown, which often leaves the choice of task to them.
_LEAVES_A_CHOICE = re.compile(
    r"\b(any(thing|where)?|some(thing|where)|whatever|suggested|or|you|your|ex:|e\.g\.)(?!\w)"
    r"|\b(move|open|close|turn|hang|fold|use|an?) (\w+ )?objects?\b",
    re.IGNORECASE,
)
_DOUBT = "the judge is given DROID's prompts for the operator, which don't say what was done."


def read(tree: Tree) -> Found:
    episodes: dict[Path, list[Path]] = defaultdict(list)
    for video in tree.videos:
        if [part.lower() for part in video.parts[-3:-1]] == ["recordings", "mp4"]:
            episodes[video.parents[2]].append(video)
    # An episode whose videos were not downloaded still has its outcome.
    for file in sorted(tree.root.rglob("metadata*.json")) if episodes else ():
        if file.parent not in episodes and _rig(_facts(file.parent)):
            episodes[file.parent] = []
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
            listed_in=None if videos else folder,
            benchmark="droid",
            outcomes={
                f"folder {part}": outcome_in(part)
                for part in folder.parts[-3:]
                if OUTCOME.fullmatch(part)
            },
        )
        take_facts(rollout, facts[folder], "metadata")
        rollout.task = rollout.instruction
        is_prompt = rollout.instruction == str(facts[folder].get("current_task")).strip()
        if is_prompt and _LEAVES_A_CHOICE.search(rollout.instruction):
            rollout.doubt = ("odd_instruction", _DOUBT)
        found.rollouts += [rollout] if videos or rollout.outcomes else []
        if videos and not any(video.stem in names for video in videos):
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
