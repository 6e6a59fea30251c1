"""The episodes of one HDF5 file: many under `data/` (robomimic, LIBERO), or one (ALOHA)."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from prm_judge.schema import Clip
from prm_judge.supplied import INSTRUCTION_KEYS
from prm_judge_cases_folders._labels import OUTCOME_KEYS, take_facts
from prm_judge_cases_folders._rollouts import Rollout, is_encoded_image, noted, reading
from prm_judge_cases_folders._tree import natural_order
from prm_judge_containers.hdf5 import hdf5_file

_MAX_DEPTH = 6
_SMALLEST_SIDE = 8
_RATE_KEYS = ("fps", "frame_rate", "control_freq")


def episodes_in(path: Path, problems: list[str]) -> list[tuple[str, Rollout]]:
    """Each with its name within the file, which is empty where the file is one episode.

    The caller gives them their names, tasks and trials. What can't be read goes to `problems`.
    """
    episodes = []
    with noted(problems), hdf5_file(path) as file:
        holder = file["data"] if hasattr(file.get("data"), "keys") else file
        names = sorted((n for n in holder if _is_an_episode(holder, n)), key=natural_order)
        shared = _facts(file) | _facts(holder)
        for name in names or [""]:
            with noted(problems), reading(Path(f"{path} ({name})")):
                rollout = Rollout(name=name, cameras={}, benchmark="hdf5")
                _fill(rollout, holder[name] if name else file, path, shared)
                if rollout.cameras:
                    episodes.append((name, rollout))
                elif name:
                    problems.append(f"{path} has no camera in {name}.")
    return episodes


def _is_an_episode(holder: Any, name: str) -> bool:
    is_numbered = name[-1].isdigit() and name.lower().startswith(("demo", "ep", "traj", "rollout"))
    return is_numbered and hasattr(holder.get(name), "keys")


def _fill(rollout: Rollout, episode: Any, path: Path, shared: dict[str, Any]) -> None:
    facts, cameras = shared | _facts(episode), {}
    for stored in _datasets(episode, _MAX_DEPTH):
        *above, name = stored.name.split("/")
        if name.lower() in OUTCOME_KEYS and stored.dtype.kind in "biuf":
            facts[name.lower()] = bool(np.any(stored[()] > 0))
        elif name.lower() in INSTRUCTION_KEYS and stored.dtype.kind in "OS" and stored.size:
            facts[name.lower()] = _plain(np.ravel(stored[()])[0])
        elif _is_camera(stored):
            # As in `sensor_data/base_camera/rgb` and `depth/cam_high`.
            is_partial = name in ("rgb", "color", "image") or "depth" in above[-1]
            is_nested = is_partial and above[-1] not in ("", "obs", "observations")
            cameras[f"{above[-1]}_{name}" if is_nested else name] = stored.name
    rates = (facts.get(key) for key in _RATE_KEYS)
    fps = next((float(r) for r in rates if type(r) in (int, float) and r and 0 < r < 1e6), None)
    rollout.cameras = {name: Clip(path, fps=fps, key=key) for name, key in cameras.items()}
    take_facts(rollout, facts, "the HDF5 file")


def _datasets(group: Any, depth: int) -> Iterator[Any]:
    for name in group:
        item = None if name.startswith("next_") else group.get(name)
        if hasattr(item, "dtype"):
            yield item
        elif hasattr(item, "keys") and depth:
            yield from _datasets(item, depth - 1)


def _is_camera(stored: Any) -> bool:
    shape = stored.shape
    if not shape or not shape[0]:
        return False
    if len(shape) == 4:
        *sides, channels = shape[1:] if shape[3] in (3, 4) else shape[:0:-1]
        return channels in (3, 4) and min(sides) >= _SMALLEST_SIDE
    is_bytes = stored.dtype == np.uint8 if len(shape) == 2 else stored.dtype.kind in "OSV"
    return len(shape) <= 2 and bool(is_bytes) and is_encoded_image(bytes(stored[0]))


def _facts(group: Any) -> dict[str, Any]:
    """Its attributes, and the keys of those that hold JSON, as LIBERO's `problem_info` does."""
    facts: dict[str, Any] = {}
    for name, value in group.attrs.items():
        facts[name.lower()] = value = _plain(value)
        if isinstance(value, str) and value.startswith("{"):
            with contextlib.suppress(ValueError, TypeError, RecursionError):
                inner = json.loads(value)
                facts = inner.get("env_kwargs", {}) | inner | facts
    return facts


def _plain(value: Any) -> Any:
    value = value.item() if getattr(value, "size", 0) == 1 else value
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return text.strip().strip('"') if isinstance(text, str) else text
