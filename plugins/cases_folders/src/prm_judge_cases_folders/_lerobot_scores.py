"""LeRobot's `scores/NAME.parquet` as recorded curves."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import parquet

from prm_judge import PrmJudgeError
from prm_judge.text import listed
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, reading, some

_KEYS = ("index", "episode_index", "frame_index")


def add_curves(
    found: Found, root: Path, choice: str, episodes: dict[int, Rollout], fps: float
) -> None:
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
        table = parquet.read_table(file, columns=[*_KEYS[1:], signal])
        table = table.sort_by([(key, "ascending") for key in _KEYS[1:]])
        owners, frames, values = (np.asarray(column, np.float64) for column in table.columns)
        low, high = signals[signal].get("bounds") or (0, 1)
        values = (values - low) / (high - low)
    scored = ~np.isnan(values)
    owners, frames, values = owners[scored], frames[scored], values[scored]
    for index, rollout in episodes.items():
        rows = slice(*np.searchsorted(owners, [index, index + 1]))
        if frames[rows].size:
            if frames[rows][-1] >= (rollout.stated_frames or np.inf):
                raise PrmJudgeError(
                    f"{file} scores frame {frames[rows][-1]:.0f} of {rollout.name}, which has "
                    f"{rollout.stated_frames}. The dataset has changed, so score it again."
                )
            rollout.progress = values[rows].round(6).tolist()
            rollout.timestamps = (frames[rows] / fps).round(6).tolist()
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
