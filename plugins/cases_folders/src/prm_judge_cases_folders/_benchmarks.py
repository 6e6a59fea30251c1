"""Layouts that keep their facts in folder names. Any level of the tree may be the source."""

import contextlib
import functools
import json
import re
from pathlib import Path

from prm_judge.frames import IMAGE_SUFFIXES
from prm_judge.schema import Clip
from prm_judge.supplied import read_instructions, task_key
from prm_judge.text import natural_order
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Found, Rollout, guess_instruction
from prm_judge_cases_folders._tree import Tree

_SIMPLERENV = re.compile(
    r"/(?P<policy>[^/]+)/(?P<scene>[^/]+)/(?P<control>[^/]+)"
    r"/(?P<env>[^/]+?-v\d+)(?P<variant>[^/]*)/(?P<robot>rob_[^/]+)"
    r"/(?P<outcome>success|failure)_(?P<object>obj_(?:episode_\d+|[-+.\de]+_[-+.\de]+))"
    r"(?P<statistics>_[^/]*)?\.mp4$"
)
_STATISTIC = re.compile(r"_(.+?)_(True|False|-?(?:0|[1-9]\d{0,15})(?:\.\d+)?)(?=_|$)")
# Copies made on Windows or by a sync tool have lost the colons.
_ROBOTWIN = re.compile(
    r"/(?P<task>[^/]+)/(?P<policy>[^/]+)/(?P<config>[^/]+)/(?P<checkpoint>[^/]+)"
    r"/(?P<run>\d{4}-\d\d-\d\d.\d\d.\d\d.\d\d)/episode(?P<number>\d+)\.mp4$"
)
_ROBOCHALLENGE = re.compile(
    r"/(?P<task>[^/]+)/data/(?P<name>episode_[^/]+)/videos/(?P<camera>[^/]+)_rgb\.mp4$"
)
_VERSION_1_0 = re.compile(
    r"^(?P<root>.*)/videos/(?P<benchmark>[^/]+)/(?P<task>[^/]+)/(?P<policy>[^/]+)"
    r"/(?P<sample>[^/]+)_(?P<view>high|left|right)(?P<suffix>_[^/]*)?\.mp4$"
)


def _matches(pattern: re.Pattern[str], tree: Tree) -> list[tuple[Path, re.Match[str]]]:
    return [(video, match) for video in tree.videos if (match := pattern.search(str(video)))]


def read_simplerenv(tree: Tree) -> Found:
    found = Found("SimplerEnv results")
    for video, match in _matches(_SIMPLERENV, tree):
        setting = [match["scene"], match["variant"].strip("_"), match["robot"], match["object"]]
        trial = "/".join(filter(None, setting))
        statistics = _STATISTIC.findall(match["statistics"] or "")
        rollout = Rollout(
            name=trial,
            cameras={ONLY_CAMERA: Clip(video)},
            benchmark="simplerenv",
            task=match["env"],
            policy=match["policy"],
            trial=trial,
            run=match["control"],
            outcomes={"file name": match["outcome"]},
            metadata={"statistics": {key: json.loads(value.lower()) for key, value in statistics}},
        )
        task = re.sub(r"(Custom)?(InScene)?-v\d+$", "", match["env"])
        found.rollouts.append(guess_instruction(rollout, re.sub("(?<=[a-z])(?=[A-Z])", " ", task)))
    return found


def read_robotwin(tree: Tree) -> Found:
    rollouts, reported = [], functools.cache(_reported_success_rate)
    for video, match in _matches(_ROBOTWIN, tree):
        rollout = Rollout(
            name=video.stem,
            cameras={ONLY_CAMERA: Clip(video)},
            benchmark=f"robotwin_{match['config']}",
            task=match["task"],
            policy=f"{match['policy']}/{match['checkpoint']}",
            trial=int(match["number"]),
            run=match["run"],
            metadata=dict(reported(video.parent)),
        )
        rollouts.append(guess_instruction(rollout, match["task"]))
    return Found("RoboTwin results", rollouts)


def _reported_success_rate(folder: Path) -> dict[str, float]:
    # An evaluation that was cut short has no result.
    with contextlib.suppress(OSError, ValueError, IndexError):
        rate = float((folder / "_result.txt").read_text(encoding="utf-8-sig").split()[-1])
        return {"reported_success_rate": rate}
    return {}


def read_robochallenge(tree: Tree) -> Found:
    episodes: dict[Path, Rollout] = {}
    for video, match in _matches(_ROBOCHALLENGE, tree):
        number = match["name"].removeprefix("episode_")
        task_folder = video.parents[3]
        rollout = Rollout(
            name=match["name"],
            cameras={},
            benchmark="robochallenge",
            task=match["task"],
            policy=tree.name_of(task_folder.parent) if tree.root in task_folder.parents else "",
            trial=int(number) if number.isdecimal() else number,
        )
        guess_instruction(rollout, match["task"])
        episodes.setdefault(video.parent, rollout).cameras[match["camera"]] = Clip(video)
    return Found("RoboChallenge recordings", list(episodes.values()))


def read_version_1_0(tree: Tree) -> Found:
    samples: dict[tuple[Path, str], Rollout] = {}
    instructions = functools.cache(lambda file: read_instructions(file) if file.exists() else {})
    goal_image = functools.cache(_goal_image)
    matches = _matches(_VERSION_1_0, tree)
    main_suffixes: dict[tuple[Path, str], list[str | None]] = {}
    for video, match in matches:
        if match["view"] == "high":
            main_suffixes.setdefault((video.parent, match["sample"]), []).append(match["suffix"])
    for video, match in matches:
        root, benchmark, task = Path(match["root"] or "/"), match["benchmark"], match["task"]
        # A suffix may differ by view, so it counts only where a sample has several main views.
        suffixes = main_suffixes.get((video.parent, match["sample"]), [])
        name = match["sample"] + ((suffixes[0] if len(suffixes) == 1 else match["suffix"]) or "")
        texts = instructions(root / "tasks" / f"{benchmark}.json")
        rollout = Rollout(
            name=name,
            cameras={},
            benchmark=benchmark,
            task=task,
            policy=match["policy"],
            trial=int(name) if name.isdecimal() else name,
            instruction=texts.get(task_key(task), ""),
            goal_image=goal_image(root / "goals" / benchmark / task),
        )
        camera = "high" if match["view"] == "high" else f"{match['view']}_wrist"
        samples.setdefault((video.parent, name), rollout).cameras[camera] = Clip(video)
    found = Found("PRM-as-a-Judge 1.0's layout")
    # Without a high view, left and right are more likely words of some other naming.
    if any("high" in sample.cameras for sample in samples.values()):
        found.rollouts = list(samples.values())
    return found


def _goal_image(folder: Path) -> Path | None:
    images = [path for path in folder.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES]
    images.sort(key=lambda path: ("high" not in path.stem, natural_order(path.name)))
    return next(iter(images), None)
