"""The demo's evaluation: a folder of videos for each policy, and two sheets of stage labels."""

from __future__ import annotations

import csv
import itertools
from pathlib import Path

import numpy as np

from examples.simulate.episode import FPS, STAGES, Episode, simulate
from examples.simulate.film import Camera, film
from examples.simulate.policies import (
    Motion,
    Script,
    clean,
    drop,
    miss_the_grasp,
    release_off_centre,
    stall_above,
)
from examples.simulate.world import CONTROL_RATE, TASKS, World

_TRIALS, _LABELS_EACH, _SECONDS = 30, 15, 7
_CAMERA = Camera("main", 352, 256, crf=30)
_REASONS: dict[Script, str] = {
    clean: "",
    stall_above: "froze",
    miss_the_grasp: "missed the grasp",
    drop: "dropped it",
    release_off_centre: "let go off centre",
}
# In how many of its trials each policy follows each of those scripts.
_MIXES = {"steady": (27, 0, 0, 1, 2), "clumsy": (4, 2, 8, 14, 2)}


def write_demo(folder: Path) -> None:
    random = np.random.default_rng(0)
    every_row, sample = [], []
    for policy, mix in _MIXES.items():
        (folder / policy).mkdir(parents=True, exist_ok=True)
        scripts = [script for script, n in zip(_REASONS, mix, strict=True) for _ in range(n)]
        rows = []
        for trial, place in enumerate(random.permutation(_TRIALS), 1):
            episode = simulate(TASKS[0], _until_time_is_up(scripts[place]), trial)
            film(episode, _CAMERA, folder / policy / f"trial_{trial:02}.mp4")
            label = _label(episode) | {"reason": _REASONS[scripts[place]]}
            rows.append({"policy": policy, "trial": str(trial), **label})
            print(*rows[-1].values(), flush=True)
        every_row += rows
        sample += [rows[place] for place in sorted(random.permutation(_TRIALS)[:_LABELS_EACH])]
    _write_sheet(folder / "all_labels.csv", every_row)
    _write_sheet(folder / "some_labels.csv", sample)


def _until_time_is_up(script: Script) -> Script:
    """Every video is equally long, so that its length tells nothing of its outcome."""

    def timed(world: World) -> Motion:
        at_rest = (world.command for _ in itertools.count())
        return itertools.islice(itertools.chain(script(world), at_rest), _SECONDS * CONTROL_RATE)

    return timed


def _label(episode: Episode) -> dict[str, str]:
    """The furthest stage, and when each was first reached. A block must stay to count as placed."""
    furthest = max(episode.stages)
    if not episode.succeeded:
        furthest = min(furthest, len(STAGES) - 1)
    shown = np.array(episode.stages)
    moments = [
        f"{stage}={(shown >= number).argmax() / FPS}"
        for number, stage in enumerate(STAGES[:furthest], 1)
    ]
    return {"stage": ("none", *STAGES)[furthest], "stage_times": "; ".join(moments)}


def _write_sheet(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", newline="") as file:
        sheet = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        sheet.writeheader()
        sheet.writerows(rows)
