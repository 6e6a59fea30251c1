"""RLDS datasets: a `tf.train.Example` for each episode, with its frames as encoded images."""

import contextlib
import re
from collections import Counter
from pathlib import Path
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.files import read_json
from prm_judge.schema import Clip
from prm_judge.supplied import INSTRUCTION_KEYS, instruction_in
from prm_judge_cases_folders._columns import role_of, take_columns
from prm_judge_cases_folders._rollouts import (
    Caveat,
    Found,
    Rollout,
    damage,
    is_encoded_image,
    noted,
    number_trials,
    reading,
)
from prm_judge_cases_folders._tree import Tree
from prm_judge_containers import tfrecord

_SHARD = re.compile(r"(?P<dataset>.*?)(?:-(?P<split>\w+))?\.tfrecords?(?:-(?P<shard>\d+))?.*")
_LONGEST_TEXT = 10_000


def read(tree: Tree) -> Found:
    found = Found("an RLDS dataset")
    problems: list[str] = []
    records: dict[Path, Counter[str]] = {}
    datasets: dict[Path, dict[Rollout, dict[str, Any]]] = {}
    for path in tree.record_files:
        name = _SHARD.fullmatch(path.name)
        assert name is not None
        with noted(problems), reading(path):
            listed = tfrecord.list_records(path)
            if listed.is_truncated:
                problems.append(f"{path} is cut short after {len(listed.spans)} episodes.")
            records.setdefault(path.parent, Counter())[name["split"]] += len(listed.spans)
            for number in range(len(listed.spans)):
                with noted(problems), tfrecord.example(path, number) as example:
                    rollout, columns = _episode(example, path, number)
                    rollout.name = f"episode_{int(name['shard'] or 0)}_{number}"
                    rollout.benchmark = "_".join(filter(None, name.group("dataset", "split")))
                    rollout.run = tree.name_of(path.parent)
                    datasets.setdefault(path.parent, {})[rollout] = columns
    for episodes in datasets.values():
        take_columns(episodes)
        found.rollouts += [rollout for rollout in episodes if rollout.cameras or rollout.outcomes]
    if problems and not found.rollouts:
        raise PrmJudgeError(problems[0])
    number_trials(found.rollouts)
    found.caveats = damage(problems)
    for folder, held in records.items():
        for split, stated in _stated_counts(folder).items():
            if split in held and held[split] != stated:
                message = (
                    f"dataset_info.json gives {split} {stated} episodes, and its files hold "
                    f"{held[split]}. The results cover those."
                )
                found.caveats.append(Caveat("count_mismatch", message))
    return found


def _episode(example: tfrecord.Example, path: Path, number: int) -> tuple[Rollout, dict[str, Any]]:
    """With its columns."""
    rollout = Rollout(name="", cameras={}, benchmark="")
    facts, columns, fillers = {}, dict[str, Any](), set()
    for feature in sorted(example.features):
        name = feature.removeprefix("steps/").removeprefix("observation/").replace("/", "_")
        word, is_of_steps = feature.rpartition("/")[2].lower(), feature.startswith("steps/")
        # Converters fill in rewards, also for failures, so here they are no outcome.
        is_telling = role_of(word) in ("outcome", "help")
        if is_telling and (numbers := example.numbers(feature)):
            columns.setdefault(word, numbers)
        elif word in INSTRUCTION_KEYS:
            facts[word] = _text(example, feature)
        elif is_telling or not is_of_steps:
            columns.setdefault(word, _text(example, feature) or None)
        elif _holds_pictures(example, feature):
            rollout.cameras[name] = Clip(path, key=f"{number}/{feature}")
            pictures = list(example.blobs(feature))
            if len({*map(len, pictures)}) == 1 == len({*map(example.read, pictures)}):
                fillers.add(name)
    # A camera that an episode lacks is filled with one picture. `has_image_N` should say so, but
    # in Bridge it is false for real cameras too.
    rollout.cameras = {
        n: c for n, c in rollout.cameras.items() if n not in fillers
    } or rollout.cameras
    rollout.task = rollout.instruction = instruction_in({k: v for k, v in facts.items() if v})
    rollout.listed_in = None if rollout.cameras else path
    return rollout, columns


def _text(example: tfrecord.Example, feature: str) -> str:
    texts = (example.read(span[:_LONGEST_TEXT]) for span in example.blobs(feature))
    return next(filter(bytes.strip, texts), b"").decode(errors="replace")


def _holds_pictures(example: tfrecord.Example, feature: str) -> bool:
    return is_encoded_image(example.read(next(example.blobs(feature), range(0))[:16]))


def _stated_counts(folder: Path) -> dict[str, int]:
    file = folder / "dataset_info.json"
    with contextlib.suppress(PrmJudgeError), reading(file):
        return {s["name"]: sum(map(int, s["shardLengths"])) for s in read_json(file)["splits"]}
    return {}
