"""The output of `lerobot-eval`: `eval_info.json` beside videos or recorded datasets."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from prm_judge import CaseError, frames
from prm_judge.files import read_json
from prm_judge.marks import parse_label
from prm_judge.schema import Clip
from prm_judge.supplied import read_instructions, task_key
from prm_judge_cases_folders._lerobot import read_dataset
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Caveat, Found, Rollout, reading
from prm_judge_cases_folders._tree import Tree

_INFO = "eval_info.json"
_DEFAULT_FPS = 80


@attrs.frozen
class _Task:
    name: str
    benchmark: str
    labels: list[str | None]
    seeds: list[int | None]


def read(tree: Tree, *, trusts_clock: bool) -> Found:
    found = Found("a lerobot-eval output")
    for root in tree.evaluations:
        with reading(root / _INFO):
            tasks = list(_tasks(read_json(root / _INFO)))
        descriptions = root / "task_descriptions.json"
        instructions = read_instructions(descriptions) if descriptions.exists() else {}
        rollouts = []
        for task in tasks:
            for rollout in _videos(root, task) or _recordings(root, task, tree, found):
                rollout.policy = tree.name_of(root)
                rollout.instruction = instructions.get(task_key(task.name), rollout.instruction)
                rollouts.append(rollout)
        found.rollouts += rollouts
        labels = [label for task in tasks for label in task.labels]
        if len(rollouts) < len(labels):
            message = (
                f"only {len(rollouts)} of the {len(labels)} episodes of {root.name} have videos, "
                f"so the results cover only those. By {_INFO}, {labels.count('success')} of all "
                f"{len(labels)} succeeded."
            )
            found.caveats.append(Caveat("partial_videos", message))
    if trusts_clock and found.rollouts and _has_default_clock(found.rollouts[0].path):
        message = (
            f"lerobot-eval tags these videos as {_DEFAULT_FPS} fps whatever the control rate, so "
            "times are too short and a judge that samples by time sees few frames. Give the "
            "steps per second as --rollout-fps."
        )
        found.caveats.append(Caveat("video_clock", message))
    return found


def _has_default_clock(video: Path) -> bool:
    try:
        return round(frames.probe(video).fps or 0) == _DEFAULT_FPS
    except CaseError:  # its own case will report it
        return False


def _tasks(info: dict[str, Any]) -> Iterator[_Task]:
    if "per_task" not in info:
        episodes = sorted(info["per_episode"], key=lambda episode: int(episode["episode_ix"]))
        labels = [parse_label(episode["success"]) for episode in episodes]
        yield _Task("", "lerobot-eval", labels, _seeds(episodes))
    for task in info.get("per_task", ()):
        group, metrics = str(task["task_group"]).strip(), task["metrics"]
        labels = [parse_label(success) for success in metrics["successes"]]
        seeds = _seeds(metrics.get("per_episode") or [])
        yield _Task(f"{group}_{int(task['task_id'])}", group, labels, seeds)


def _seeds(episodes: list[dict[str, Any]]) -> list[int | None]:
    return [None if episode.get("seed") is None else int(episode["seed"]) for episode in episodes]


def _trial(task: _Task, number: int) -> int:
    seed = task.seeds[number] if number < len(task.seeds) else None
    return number if seed is None else seed


def _videos(root: Path, task: _Task) -> list[Rollout]:
    # The stored video paths start where the evaluation ran, so they are not used.
    videos = (
        root / "videos" / task.name / f"eval_episode_{n}.mp4" for n in range(len(task.labels))
    )
    return [
        Rollout(
            name=video.stem,
            cameras={ONLY_CAMERA: Clip(video)},
            benchmark=task.benchmark,
            task=task.name,
            trial=_trial(task, number),
            outcomes={_INFO: task.labels[number]},
        )
        for number, video in enumerate(videos)
        if video.exists()
    ]


def _recordings(root: Path, task: _Task, tree: Tree, found: Found) -> list[Rollout]:
    folder = root / "recordings" / task.name
    datasets = [dataset for dataset in tree.datasets if folder in (dataset, dataset.parent)]
    rollouts = []
    for dataset in datasets:
        recorded = read_dataset(dataset)
        found.caveats += recorded.caveats
        batched = re.fullmatch(r"env_(\d+)", dataset.name)
        for rollout in recorded.rollouts:
            # Each batch runs one episode in every environment.
            batch = int(rollout.name.rpartition("_")[2])
            number = batch * len(datasets) + (int(batched[1]) if batched else 0)
            rollout.name, rollout.trial = f"eval_episode_{number}", _trial(task, number)
            rollout.metadata["episode_index"] = batch
            rollout.benchmark, rollout.task = task.benchmark, task.name
            rollouts.append(rollout)
    return rollouts
