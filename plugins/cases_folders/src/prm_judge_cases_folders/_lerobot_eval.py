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
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Found, Rollout, damage, noted, reading
from prm_judge_cases_folders._tree import Tree

_INFO = "eval_info.json"
_WRONG_TAG, _LIBERO_FPS = 80, 20.0


@attrs.frozen
class _Task:
    name: str
    benchmark: str
    labels: list[str | None]
    seeds: list[int | None]


def read(tree: Tree) -> Found:
    found = Found("a lerobot-eval output")
    for root in tree.evaluations:
        with reading(root / _INFO):
            tasks = list(_tasks(read_json(root / _INFO)))
        descriptions = root / "task_descriptions.json"
        instructions = read_instructions(descriptions) if descriptions.exists() else {}
        for task in tasks:
            filmed = _videos(root, task) or _recordings(root, task, tree, found)
            told = next((rollout.instruction for rollout in filmed.values()), "")
            # Only the first ten of a task are filmed, and a last batch may run more than count.
            for number, label in enumerate(task.labels):
                rollout = filmed.get(number) or Rollout(
                    name="", cameras={}, benchmark="", instruction=told, listed_in=root / _INFO
                )
                rollout.name, rollout.trial = f"eval_episode_{number}", _trial(task, number)
                rollout.benchmark, rollout.task = task.benchmark, task.name
                rollout.policy = tree.name_of(root)
                rollout.instruction = instructions.get(task_key(task.name), rollout.instruction)
                rollout.outcomes = rollout.outcomes or {_INFO: label}
                found.rollouts += [rollout] if rollout.cameras or label else []
            if task.benchmark.lower().startswith("libero"):
                _correct_libero(list(filmed.values()))
    return found


def _correct_libero(rollouts: list[Rollout]) -> None:
    """Before 0.7, LeRobot tagged LIBERO as 80 fps, and recorded its datasets as rendered."""
    if next(filter(None, (_tag(c) for r in rollouts for c in r.cameras.values())), 0) != _WRONG_TAG:
        return
    for rollout in rollouts:
        # It did turn the videos, and by half a turn, so the recordings are made to match them.
        turn = None if ONLY_CAMERA in rollout.cameras else "rotate180"
        for name, clip in rollout.cameras.items():
            rollout.cameras[name] = attrs.evolve(clip, fps=_LIBERO_FPS, transform=turn)


def _tag(clip: Clip) -> int:
    try:
        return round(frames.probe(clip).fps or 0)
    except CaseError:  # its own case will report it
        return 0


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


def _videos(root: Path, task: _Task) -> dict[int, Rollout]:
    # The stored video paths start where the evaluation ran, so they are not used.
    folder = root / "videos" / task.name
    return {
        number: Rollout(name="", cameras={ONLY_CAMERA: Clip(video)}, benchmark="")
        for number in range(len(task.labels))
        if (video := folder / f"eval_episode_{number}.mp4").exists()
    }


def _recordings(root: Path, task: _Task, tree: Tree, found: Found) -> dict[int, Rollout]:
    folder = root / "recordings" / task.name
    datasets = [dataset for dataset in tree.datasets if folder in (dataset, dataset.parent)]
    rollouts, problems = {}, list[str]()
    for dataset in datasets:
        with noted(problems):
            recorded = read_dataset(dataset)
            # What a recording lacks, eval_info.json makes up for.
            made_up = ("missing_labels", "partial_videos")
            found.caveats += [caveat for caveat in recorded.caveats if caveat.code not in made_up]
            batched = re.fullmatch(r"env_(\d+)", dataset.name)
            for rollout in recorded.rollouts:
                # Each batch runs one episode in every environment.
                batch = rollout.metadata["episode_index"] = int(rollout.name.rpartition("_")[2])
                rollouts[batch * len(datasets) + (int(batched[1]) if batched else 0)] = rollout
    found.caveats += damage(problems)
    return rollouts
