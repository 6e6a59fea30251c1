"""Write the examples' data: MUJOCO_GL=osmesa python -m examples.simulate"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from examples.simulate.demo import write_demo
from examples.simulate.episode import FPS, simulate
from examples.simulate.film import MAIN, WRIST, film
from examples.simulate.nightly import write_nightly
from examples.simulate.policies import POLICIES, clean
from examples.simulate.world import TASKS, Task

_REFERENCE_SEEDS = (100, 101)  # a trial's seed is its number, so no trial starts like these


def _write_references(root: Path, task: Task) -> dict[str, Any]:
    folder = f"rollouts/{task.name}/references"
    (root / folder).mkdir(parents=True, exist_ok=True)
    videos = [f"{folder}/demo_{number}.mp4" for number in range(len(_REFERENCE_SEEDS))]
    for video, seed in zip(videos, _REFERENCE_SEEDS, strict=True):
        last_frame = film(simulate(task, clean, seed), MAIN, root / video)
    Image.fromarray(last_frame).save(root / folder / "goal.jpg", quality=90)
    return {"goal_image": f"{folder}/goal.jpg", "reference_videos": videos}


def _write_cases(root: Path, task: Task) -> Iterator[dict[str, Any]]:
    references = _write_references(root, task)
    for policy, scripts in POLICIES.items():
        folder = f"rollouts/{task.name}/{policy}"
        (root / folder).mkdir(exist_ok=True)
        for trial, script in enumerate(scripts[task.name]):
            episode, stem = simulate(task, script, trial), f"{folder}/trial_{trial}"
            film(episode, MAIN, root / f"{stem}.mp4")
            film(episode, WRIST, root / f"{stem}_wrist.mp4")
            states: dict[str, Any] = {
                name: rows.round(4).astype(np.float32) for name, rows in episode.states.items()
            }
            np.savez_compressed(root / f"{stem}.npz", **states)
            print(stem, script.__name__, flush=True)
            yield {
                "case_id": f"{task.name}-{policy.removeprefix('scripted_')}-{trial}",
                "benchmark": "simulated_tabletop",
                "model": policy,
                "task_name": task.name,
                "task": task.instruction,
                "trial": trial,
                "label": "success" if episode.succeeded else "failure",
                "behaviour": script.__name__,
                "video": f"{stem}.mp4",
                "wrist_video": f"{stem}_wrist.mp4",
                "states": f"{stem}.npz",
                **references,
                "source_scale": "0_1",
                "progress": episode.progress,
                "timestamps": [index / FPS for index in range(len(episode.progress))],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1])
    root = parser.parse_args().folder
    lines = [json.dumps(case) + "\n" for task in TASKS for case in _write_cases(root, task)]
    (root / "cases.jsonl").write_text("".join(lines))
    write_demo(root / "demo")
    write_nightly(root / "nightly")


if __name__ == "__main__":
    main()
