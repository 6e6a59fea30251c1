"""What the flags supply for each task: instructions, goal images and demonstrations."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.schema import Clip
from prm_judge_cases_folders._cameras import choose_views
from prm_judge_cases_folders._instructions import read_instructions, task_key
from prm_judge_cases_folders._labels import settle
from prm_judge_cases_folders._layouts import read_folder
from prm_judge_cases_folders._options import FolderOptions, camera_choices, pairs
from prm_judge_cases_folders._tree import absolute

_EVERY_TASK = ""
_DEMONSTRATIONS_FROM_A_FOLDER = 5


class Supplied:
    def __init__(self, options: FolderOptions) -> None:
        self._options = options
        file = options.instructions_file
        typed = {task_key(task): text for task, text in pairs(options.task_instruction)}
        self._instructions = (read_instructions(file) if file else {}) | typed
        self._goals = dict(_paths("--goal-image", options.goal_image))
        self._references: dict[str, list[Clip]] = defaultdict(list)
        references = _paths("--reference-videos", options.reference_videos)
        for task, path in references:
            for shown, clips in self._demonstrations(path, task).items():
                self._references[shown] += clips
        self.tasks_named = {*typed, *self._goals, *dict(references)} - {_EVERY_TASK}

    def task_instruction(self, task: str) -> str:
        return self._instructions.get(task_key(task), "")

    def goal_image(self, task: str) -> Path | None:
        return self._goals.get(task_key(task)) or self._goals.get(_EVERY_TASK)

    def references(self, task: str, instruction: str) -> list[Clip]:
        keys = (task_key(task) or task_key(instruction), task_key(instruction), _EVERY_TASK)
        return next((list(self._references[key]) for key in keys if key in self._references), [])

    def _demonstrations(self, path: Path, task: str) -> dict[str, list[Clip]]:
        if not path.is_dir():
            return {task: [Clip(path)]}
        options = self._options
        found = read_folder(path, FolderOptions(camera=options.camera))
        by_task: dict[str, list[Clip]] = defaultdict(list)
        for rollout in found.rollouts:
            if not rollout.outcomes or settle(rollout)[0] == "success":
                main = choose_views(list(rollout.cameras), camera_choices(options.camera))["video"]
                by_task[task or task_key(rollout.task)].append(rollout.cameras[main])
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
