"""A sheet of outcomes for each night of a week. They are random draws, with no physics."""

import csv
import itertools
from pathlib import Path

import numpy as np

_NIGHTS, _TRIALS = 7, 20
_TASKS, _LIGHTING = ("stack_blocks", "can_on_plate"), ("nominal", "dim")


def write_nightly(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    for night in range(_NIGHTS):
        rollouts = itertools.product(("released", "candidate"), _TASKS, _LIGHTING, range(_TRIALS))
        with (folder / f"2026-03-{night + 1:02}.csv").open("w", newline="") as file:
            sheet = csv.writer(file, lineterminator="\n")
            sheet.writerow(("policy", "task", "lighting", "trial", "success"))
            for policy, task, lighting, trial in rollouts:
                success = random.random() < _true_rate(policy, lighting, night)
                sheet.writerow((policy, task, lighting, trial + 1, int(success)))


def _true_rate(policy: str, lighting: str, night: int) -> float:
    """The candidate learns, and only the released policy suffers in dim light."""
    if policy == "candidate":
        return 0.4 + 0.07 * night
    return 0.5 if lighting == "dim" else 0.75
