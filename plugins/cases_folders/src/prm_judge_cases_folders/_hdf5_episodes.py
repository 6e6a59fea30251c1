"""The episodes of one HDF5 file: many under `data/` (robomimic, LIBERO), or one (ALOHA)."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prm_judge import PrmJudgeError
from prm_judge.schema import Clip
from prm_judge.supplied import INSTRUCTION_KEYS
from prm_judge.text import natural_order
from prm_judge_cases_folders._cameras import is_picture
from prm_judge_cases_folders._columns import role_of, take_columns, take_rewards
from prm_judge_cases_folders._labels import take_facts
from prm_judge_cases_folders._rollouts import Rollout, is_encoded_image, noted, reading
from prm_judge_containers.hdf5 import check_dataset, hdf5_file

_MAX_DEPTH = 6
_MOST_ITEMS = 5000
_MOST_STEPS = 10**6
_SMALLEST_SIDE = 8
_RATE_KEYS = ("fps", "frame_rate", "control_freq")
_SOURCE = "the HDF5 file"


def episodes_in(paths: Sequence[Path], problems: list[str]) -> list[tuple[Path, Rollout]]:
    """Each is named as within its file, and not at all where the file is one episode.

    The caller gives them their names, tasks and trials. What can't be read goes to `problems`.
    """
    found, rewarded, is_sparse = [], dict[Rollout, dict[str, Any]](), True
    for path in paths:
        episodes, is_shaped = _read(path, problems)
        found += [(path, rollout) for rollout in episodes]
        if not is_shaped and not any(rollout.outcomes for rollout in episodes):
            rewarded |= episodes
            is_sparse &= is_shaped is not None
    # One file may well hold a single outcome.
    take_rewards(rewarded, is_sparse=is_sparse)
    for path, rollout in found:
        if not rollout.cameras and rollout.outcomes:
            rollout.listed_in = path
        elif not rollout.cameras and rollout.name:
            problems.append(f"{path} has no camera in {rollout.name}, and no outcome.")
    return [(path, rollout) for path, rollout in found if rollout.cameras or rollout.outcomes]


def _read(path: Path, problems: list[str]) -> tuple[dict[Rollout, dict[str, Any]], object]:
    """The episodes with their columns, and whether the file says that its reward is shaped."""
    episodes: dict[Rollout, dict[str, Any]] = {}
    shared: dict[str, Any] = {}
    with noted(problems), hdf5_file(path) as file:
        holder = file["data"] if hasattr(file.get("data"), "keys") else file
        names = sorted((n for n in holder if _is_an_episode(holder, n)), key=natural_order)
        shared = _facts(file) | _facts(holder)
        # A number for a whole file of episodes is a count or a rate, and no episode's own.
        shared = {k: v for k, v in shared.items() if not (names and role_of(k) and _is_a_sum(v))}
        for name in names or [""]:
            with noted(problems), reading(Path(f"{path} ({name})")):
                rollout = Rollout(name=name, cameras={}, benchmark="hdf5")
                episodes[rollout] = _fill(rollout, holder[name] if name else file, path, shared)
    take_columns(episodes, _SOURCE)
    return episodes, shared.get("reward_shaping")


def _is_an_episode(holder: Any, name: str) -> bool:
    is_numbered = name[-1].isdigit() and name.lower().startswith(("demo", "ep", "traj", "rollout"))
    return is_numbered and hasattr(holder.get(name), "keys")


def _is_a_sum(value: Any) -> bool:
    return not isinstance(value, bool | str) and not (type(value) is int and value in (0, 1))


def _fill(rollout: Rollout, episode: Any, path: Path, shared: dict[str, Any]) -> dict[str, Any]:
    """Give it its cameras and its facts, and return its columns."""
    own, cameras, columns = _facts(episode), {}, dict[str, Any]()
    for number, (place, stored) in enumerate(_items(episode, _MAX_DEPTH)):
        *above, name = ["", *place.split("/")]
        if number == _MOST_ITEMS:  # groups may link to each other in a ring
            raise PrmJudgeError(
                f"{path} ({episode.name}) is over the limit of {_MOST_ITEMS:,} groups and datasets."
            )
        if not hasattr(stored, "dtype") or stored.shape is None:
            continue
        is_text = stored.dtype.kind in "OS"
        if role_of(name):
            if len(above) == 1 or name not in columns:  # the episode's own, before a part's
                columns[name] = _steps(stored)
        elif name.lower() in INSTRUCTION_KEYS and is_text and stored.size:
            check_dataset(stored)
            own[name.lower()] = _plain(stored[(0,) * stored.ndim])
        elif _is_camera(stored):
            # As in `sensor_data/base_camera/rgb` and `depth/cam_high`.
            is_partial = name in ("rgb", "color", "image") or "depth" in above[-1]
            is_nested = is_partial and above[-1] not in ("", "obs", "observations")
            cameras[f"{above[-1]}_{name}" if is_nested else name] = stored
    facts = shared | own
    rates = (facts.get(key) for key in _RATE_KEYS)
    fps = next((float(r) for r in rates if type(r) in (int, float) and r and 0 < r < 1e6), None)
    keys = _keys({name: stored.name for name, stored in cameras.items()}, episode)
    rollout.cameras = {
        name: Clip(path, fps=fps, key=key, transform=_correction(cameras[name], episode, facts))
        for name, key in keys.items()
    }
    take_facts(rollout, facts, _SOURCE)
    return own | columns


def _items(group: Any, depth: int, above: str = "") -> Iterator[tuple[str, Any]]:
    for name in group:
        if name.startswith("next_") and name.removeprefix("next_") in group:
            continue
        yield above + name, (item := group.get(name))
        if hasattr(item, "keys") and depth:
            yield from _items(item, depth - 1, f"{above}{name}/")


def _steps(stored: Any) -> Any:
    if stored.size > _MOST_STEPS:
        raise PrmJudgeError(
            f"{stored.file.filename} has {stored.size:,} values in {stored.name}, over the limit "
            f"of {_MOST_STEPS:,}. Save it again."
        )
    check_dataset(stored)
    if stored.dtype.kind in "OS" and stored.size:
        return _plain(stored[(-1,) * stored.ndim])
    return stored[()] if stored.dtype.kind in "biuf" else None


def _keys(places: dict[str, str], episode: Any) -> dict[str, str]:
    """What the last action brought about is only in `next_obs`, so that frame is added."""
    own = episode.name.rstrip("/")
    later = {name: f"{own}/next_{place[len(own) + 1 :]}" for name, place in places.items()}
    # All views or none, since they must be equally long.
    if all(later[name] in episode for name in places if is_picture(name)):
        return {n: f"{p}+{later[n]}" if later[n] in episode else p for n, p in places.items()}
    return places


def _correction(stored: Any, episode: Any, facts: dict[str, Any]) -> str | None:
    steps = ["flip"] if str(facts.get("macros_image_convention")).lower() == "opengl" else []
    # ALOHA's recorder hands RGB frames to OpenCV, which encodes them as if they were BGR.
    if stored.ndim <= 2 and (facts.get("compress") is True or "compress_len" in episode):
        steps.append("bgr")
    return "+".join(steps) or None


def _is_camera(stored: Any) -> bool:
    shape = stored.shape
    if not shape or not shape[0]:
        return False
    if len(shape) == 4:
        *sides, channels = shape[1:] if shape[3] in (3, 4) else shape[:0:-1]
        return channels in (3, 4) and min(sides) >= _SMALLEST_SIDE
    is_bytes = stored.dtype == np.uint8 if len(shape) == 2 else stored.dtype.kind in "OSV"
    if len(shape) > 2 or not is_bytes:
        return False
    check_dataset(stored)
    return is_encoded_image(bytes(stored[0]))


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
