"""What the flags supply for each task: instructions, goal images and demonstrations."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import operational, pairs
from prm_judge.files import read_json
from prm_judge.frames._formats import HDF5_SUFFIXES
from prm_judge.schema import Clip

Successes = Callable[[Path], Iterable[tuple[str, Clip]]]
"""Gives the task and the main view of each rollout in a folder that may serve as a reference."""

INSTRUCTION_KEYS = (
    *("instruction", "language_instruction", "natural_language_instruction", "task_description"),
    *("current_task", "lang", "description", "prompt", "task"),
)
_EVERY_TASK = ""
_DEMONSTRATIONS_FROM_A_FOLDER = 5


@attrs.frozen(kw_only=True)
class SuppliedOptions:
    instruction: str | None = operational(
        None, "What the robot should do, in every rollout.", metavar="TEXT", shared=True
    )
    task_instruction: tuple[str, ...] = operational(
        (), "The instruction for one task.", metavar="TASK=TEXT", validator=pairs, shared=True
    )
    instructions_file: Path | None = operational(
        None, "A JSON object that maps task names to instructions.", shared=True
    )
    goal_image: tuple[str, ...] = operational(
        (), "The goal image for every task, or for one.", metavar="[TASK=]PATH", shared=True
    )
    reference_videos: tuple[str, ...] = operational(
        (),
        "Successful demonstrations: videos, or a folder or dataset.",
        metavar="[TASK=]PATH",
        shared=True,
    )


class Supplied:
    def __init__(self, options: SuppliedOptions, successes: Successes) -> None:
        self._for_all = (options.instruction or "").strip()
        file = options.instructions_file
        typed = {task_key(task): text for task, text in pairs(options.task_instruction)}
        self._instructions = (read_instructions(file) if file else {}) | typed
        self._goals = dict(_paths("--goal-image", options.goal_image))
        self._references: dict[str, list[Clip]] = defaultdict(list)
        references = _paths("--reference-videos", options.reference_videos)
        for task, path in references:
            for shown, clips in _demonstrations(path, task, successes).items():
                self._references[shown] += clips
        self.tasks_named = {*typed, *self._goals, *dict(references)} - {_EVERY_TASK}

    def __bool__(self) -> bool:
        return bool(self._for_all or self._instructions or self._goals or self._references)

    def task_instruction(self, task: str) -> str:
        return self._instructions.get(task_key(task), "")

    def instruction(self, task: str) -> str:
        return self.task_instruction(task) or self._for_all

    def goal_image(self, task: str) -> Path | None:
        return self._goals.get(task_key(task)) or self._goals.get(_EVERY_TASK)

    def references(self, task: str, instruction: str) -> list[Clip]:
        keys = (task_key(task) or task_key(instruction), task_key(instruction), _EVERY_TASK)
        return next((list(self._references[key]) for key in keys if key in self._references), [])


def task_key(name: str) -> str:
    """`Open the drawer.` and `open_the_drawer` are one task."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def absolute(path: str | Path) -> Path:
    # Links stay as they are: a link's name may be all that tells the task or the outcome.
    return Path(os.path.abspath(os.path.expanduser(path)))


def instruction_in(value: object) -> str:
    """Text, or an object's text under one of the usual keys. Empty if there is none."""
    if isinstance(value, dict):
        fields = {task_key(key): item for key, item in value.items()}
        value = next((fields[key] for key in INSTRUCTION_KEYS if key in fields), None)
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


def read_instructions(path: Path) -> dict[str, str]:
    content = read_json(path)
    remedy = 'Write {"task_name": "what the robot should do", ...}.'
    if not isinstance(content, dict):
        raise PrmJudgeError(f"{path} is not a JSON object. {remedy}")
    instructions: dict[str, str] = {}
    for task, value in content.items():
        if not (text := instruction_in(value)):
            if value is None or isinstance(value, str):  # left blank
                continue
            raise PrmJudgeError(f"{path}: the instruction for {task} is not text. {remedy}")
        if instructions.setdefault(task_key(task), text) != text:
            raise PrmJudgeError(f"{path} gives {task} two different instructions. Keep one.")
    return instructions


def _demonstrations(path: Path, task: str, successes: Successes) -> dict[str, list[Clip]]:
    if not path.is_dir() and path.suffix.lower() not in HDF5_SUFFIXES:
        return {task: [Clip(path)]}
    by_task: dict[str, list[Clip]] = defaultdict(list)
    for shown, clip in successes(path):
        by_task[task or task_key(shown)].append(clip)
    if not by_task:
        raise PrmJudgeError(f"--reference-videos {path} holds no successful rollout.")
    return {shown: clips[:_DEMONSTRATIONS_FROM_A_FOLDER] for shown, clips in by_task.items()}


def _paths(flag: str, words: tuple[str, ...]) -> list[tuple[str, Path]]:
    """`TASK=PATH` or `PATH`. An existing path that contains `=` is a path."""
    found = []
    for word in words:
        task, _, path = word.partition("=")
        if not path or absolute(word).exists():
            task, path = _EVERY_TASK, word
        if not absolute(path.strip()).exists():
            raise PrmJudgeError(f"{flag} {word}: no such file or folder.")
        found.append((task_key(task), absolute(path.strip())))
    return found
