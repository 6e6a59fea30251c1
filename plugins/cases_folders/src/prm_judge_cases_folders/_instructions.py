"""Instructions by task name."""

from __future__ import annotations

import re
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge_cases_folders._rollouts import fold_keys, read_json

INSTRUCTION_KEYS = ("instruction", "task_description", "description", "prompt", "task")


def task_key(name: str) -> str:
    """`Open the drawer.` and `open_the_drawer` are one task."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def instruction_in(value: object) -> str:
    """Text, or an object's text under one of the usual keys. Empty if there is none."""
    if isinstance(value, dict):
        fields = fold_keys(value)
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
