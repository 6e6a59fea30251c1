"""LeRobot's `scores/NAME.parquet` as recorded curves."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import parquet

from prm_judge import PrmJudgeError
from prm_judge.files import read_parquet
from prm_judge.text import listed
from prm_judge_cases_folders._lerobot_files import MOST_FRAMES
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, reading, some

_KEYS = ("index", "episode_index", "frame_index")
_Episodes = dict[int, tuple[Rollout, int | None]]
"""Each with the `index` of its first frame, where the dataset gives it."""


def add_curves(found: Found, root: Path, choice: str, episodes: _Episodes, fps: float) -> None:
    """Episodes that the file does not score are left out."""
    name, _, signal = choice.partition(":")
    file = root / "scores" / f"{name}.parquet"
    if not file.is_file():
        others = listed(sorted(path.stem for path in file.parent.glob("[!.]*.parquet")), 10)
        remedy = f"It has {others}." if others else "Write some with `lerobot-score`."
        raise PrmJudgeError(f"--scores: {root} has no scores/{name}.parquet. {remedy}")
    with reading(file):
        schema = parquet.read_schema(file)
        info = json.loads((schema.metadata or {}).get(b"lerobot.scores.info", b"{}"))
        signals = {n: info.get("signals", {}).get(n, {}) for n in schema.names if n not in _KEYS}
        signal = _chosen(signal, signals, name)
        _check_origin(file, root, schema.metadata or {}, episodes)
        table = read_parquet(file, {*_KEYS, signal}.__contains__, most_rows=MOST_FRAMES)
        table = table.sort_by([(key, "ascending") for key in _KEYS[1:]])
        places, owners, frames, values = (np.asarray(table[n], float) for n in (*_KEYS, signal))
        low, high = signals[signal].get("bounds") or (0, 1)
        values = (values - low) / (high - low)
    if not np.isin(owners, list(episodes)).all():
        raise _foreign(file, "it scores episodes that are not here")
    for index, (rollout, start) in episodes.items():
        rows = slice(*np.searchsorted(owners, [index, index + 1]))
        is_outside = (frames[rows] < 0) | (frames[rows] >= (rollout.stated_frames or np.inf))
        if is_outside.any() or (start is not None and np.any(places[rows] != start + frames[rows])):
            raise _foreign(file, f"its frames are not those of {rollout.name}")
        if (scored := ~np.isnan(values[rows])).any():
            rollout.progress = values[rows][scored].round(6).tolist()
            rollout.timestamps = (frames[rows][scored] / fps).round(6).tolist()
    unscored = [rollout.name for rollout in found.rollouts if not rollout.progress]
    found.rollouts = [rollout for rollout in found.rollouts if rollout.progress]
    if not found.rollouts:
        raise PrmJudgeError(f"{file} scores none of the dataset's episodes. Score it again.")
    if unscored:
        message = f"left out {some(unscored)}, which scores/{file.name} does not score."
        found.caveats.append(Caveat("unscored_episodes", message))
    if "per episode" in str(signals[signal].get("description")):
        message = (
            f"{signal} is rescaled within each episode, so every curve reaches 100%. Its peak "
            "says nothing of success: use labels for that."
        )
        found.caveats.append(Caveat("rescaled_scores", message))


def _check_origin(
    file: Path, root: Path, metadata: dict[bytes, bytes], episodes: _Episodes
) -> None:
    """As LeRobot does. A dataset may have grown since, and a folder may have any name."""
    origin = json.loads(metadata.get(b"lerobot.scores.dataset", b"{}"))
    lengths = [rollout.stated_frames or 0 for rollout, _ in episodes.values()]
    name = str(origin.get("repo_id") or "")
    stated = [origin.get("total_episodes", 0), origin.get("total_frames", 0)]
    if stated[0] > len(lengths) or stated[1] > sum(lengths):
        raise _foreign(file, f"it was made for {stated[0]} episodes with {stated[1]} frames")
    if root.parent.name == "snapshots":  # the Hub's cache, which knows the id
        if name and root.parents[1].name != f"datasets--{name.replace('/', '--')}":
            raise _foreign(file, f"it was made for {name}")
    # Rows that fit episodes of many lengths show that it is this one. Equal lengths show nothing.
    elif name and len(set(lengths)) == 1 and not name.endswith((root.name, root.resolve().name)):
        raise PrmJudgeError(
            f"{file} was made for {name}. If that is this dataset, call its folder "
            f"{name.rpartition('/')[2]}. If not, score this one with `lerobot-score`."
        )


def _foreign(file: Path, sign: str) -> PrmJudgeError:
    return PrmJudgeError(
        f"{file} is of another dataset, or this one has changed: {sign}. Score it again."
    )


def _chosen(signal: str, signals: dict[str, dict[str, Any]], name: str) -> str:
    usable = [n for n, said in signals.items() if said.get("greater_is_better", True) is True]
    if signal:
        fitting = [n for n in usable if signal in (n, n.partition(".")[2])]
    else:
        fitting = [n for n in usable if "progress" in n] or usable
    if len(fitting) != 1:
        raise PrmJudgeError(
            f"--scores {name}:SIGNAL must name one signal in which more is better: "
            f"{listed(usable, 10) or 'it has none'}."
        )
    return fitting[0]
