"""RLDS datasets: a `tf.train.Example` for each episode, with its frames as encoded images."""

import contextlib
import re
from collections import Counter
from pathlib import Path
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.files import read_json
from prm_judge.schema import Clip
from prm_judge.supplied import INSTRUCTION_KEYS
from prm_judge_cases_folders._labels import OUTCOME_KEYS, take_facts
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


def read(tree: Tree) -> Found:
    found = Found("an RLDS dataset")
    problems: list[str] = []
    records: dict[Path, Counter[str]] = {}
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
                    rollout = _episode(example, path, number)
                    rollout.name = f"episode_{int(name['shard'] or 0)}_{number}"
                    rollout.benchmark = "_".join(filter(None, name.group("dataset", "split")))
                    rollout.run = tree.name_of(path.parent)
                    found.rollouts += [rollout] if rollout.cameras else []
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


def _episode(example: tfrecord.Example, path: Path, number: int) -> Rollout:
    rollout = Rollout(name="", cameras={}, benchmark="")
    facts: dict[str, Any] = {}
    fillers = set()
    for feature in sorted(example.features):
        name = feature.removeprefix("steps/").removeprefix("observation/").replace("/", "_")
        word = feature.rpartition("/")[2].lower()
        if word in OUTCOME_KEYS and (numbers := example.numbers(feature)):
            facts[word] = max(numbers) > 0
        elif word in INSTRUCTION_KEYS:
            texts = (example.read(span) for span in example.blobs(feature))
            if text := next(filter(bytes.strip, texts), b""):
                facts[word] = text.decode(errors="replace")
        elif feature.startswith("steps/") and _holds_pictures(example, feature):
            rollout.cameras[name] = Clip(path, key=f"{number}/{feature}")
            pictures = list(example.blobs(feature))
            if len({*map(len, pictures)}) == 1 == len({*map(example.read, pictures)}):
                fillers.add(name)
    # A camera that an episode lacks is filled with one picture. `has_image_N` should say so, but
    # in Bridge it is false for real cameras too.
    rollout.cameras = {
        n: c for n, c in rollout.cameras.items() if n not in fillers
    } or rollout.cameras
    take_facts(rollout, facts, "the record")
    rollout.task = rollout.instruction
    return rollout


def _holds_pictures(example: tfrecord.Example, feature: str) -> bool:
    return is_encoded_image(example.read(next(example.blobs(feature), range(0))[:16]))


def _stated_counts(folder: Path) -> dict[str, int]:
    file = folder / "dataset_info.json"
    with contextlib.suppress(PrmJudgeError), reading(file):
        return {s["name"]: sum(map(int, s["shardLengths"])) for s in read_json(file)["splits"]}
    return {}
