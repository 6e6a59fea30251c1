"""Put each sampled frame's state into words."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge import CaseError
from prm_judge.schema import Clip
from prm_judge_vlm._options import StateParts
from prm_judge_vlm._states import Columns, read_states

Vector = NDArray[np.float64]
_HAND, _HAND_SIZE, _OBJECT_SIZE = "world", 8, 13
_ROBOT_PREFIXES = ("robot", "gripper", "joint", "ee_", "eef")
_CONTACT_DISTANCE, _LEAST_SPEED, _LEAST_DISPLACEMENT = 0.05, 0.01, 0.01
_MOST_VALUES, _MOST_CHARACTERS, _DEEPEST = 256, 20_000, 8


def describe_states(
    path: Path, clip: Clip, samples: list[int], parts: StateParts, *, history: bool
) -> dict[int, str]:
    """The text for each sampled frame. Without `history`, it gives no hint of the frame's time."""
    columns = {
        name: column
        for name, column in read_states(path, clip).items()
        if parts == "both" or _is_robot(name) == (parts == "robot")
    }
    if not columns:
        raise CaseError(f"{path} has nothing for --vlm-states {parts}. Use both or none.")
    scene, texts = _Scene(columns, history), {}
    for index in samples:
        try:
            texts[index] = "\n".join(scene.lines(index))
            if len(texts[index]) > _MOST_CHARACTERS:
                raise ValueError(f"the state is over the limit of {_MOST_CHARACTERS:,} characters")
        except ValueError as error:
            raise CaseError(f"{path}, frame {index}: {error}. Correct the states.") from None
    return texts


def _is_robot(name: str) -> bool:
    return name == _HAND or name.startswith(_ROBOT_PREFIXES)


class _Scene:
    def __init__(self, columns: Columns, history: bool) -> None:
        self._columns = columns
        self._switches: NDArray[np.int64] | None = None
        if history and _HAND in columns:
            # Over every frame, as a grasp can open and close between two samples.
            hands = [_vector(value, _HAND_SIZE) for value in columns[_HAND]]
            is_open = np.array([hand is not None and hand[7] > 0 for hand in hands])
            if all(hand is not None for hand in hands):
                self._switches = np.diff(is_open, prepend=is_open[0]).cumsum()

    def lines(self, index: int) -> Iterator[str]:
        hand = _vector(self._columns[_HAND][index], _HAND_SIZE) if _HAND in self._columns else None
        for name, column in self._columns.items():
            if column[index] is None:
                continue
            plain = _rounded(column[index], name)
            size = _HAND_SIZE if name == _HAND else _OBJECT_SIZE
            vector = None if name.startswith(_ROBOT_PREFIXES) else _vector(column[index], size)
            if vector is None:
                _refuse_holes(name, plain, size)
                yield f"{name}: {json.dumps(plain, ensure_ascii=False)}"
                continue
            facts = [f"position {_numbers(vector[:3])}", f"quaternion {_numbers(vector[3:7])}"]
            start = _vector(column[0], size)
            moved = 0 if start is None else math.dist(vector[:3], start[:3])
            if moved > _LEAST_DISPLACEMENT:
                facts.append(f"{moved:.3f} m from where it started")
            if name == _HAND:
                yield "end effector: " + ", ".join([*facts, *self._gripper_facts(vector, index)])
            else:
                yield f"{name}: " + ", ".join([*facts, *_object_facts(vector, hand)])

    def _gripper_facts(self, hand: Vector, index: int) -> Iterator[str]:
        yield "gripper open" if hand[7] > 0 else "gripper closed"
        if self._switches is not None and index:
            yield f"gripper switches so far: {self._switches[index]}"


def _object_facts(item: Vector, hand: Vector | None) -> Iterator[str]:
    if (speed := math.hypot(*item[7:10])) > _LEAST_SPEED:
        yield f"moving at {speed:.3f} m/s"
    if hand is not None and math.dist(item[:3], hand[:3]) < _CONTACT_DISTANCE:
        yield "probably touched" if hand[7] > 0 else "probably grasped"


def _vector(value: Any, size: int) -> Vector | None:
    """The value as `size` numbers, if that is what it is."""
    try:
        vector = np.asarray(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.shape == (size,) and np.isfinite(vector).all() else None


def _refuse_holes(name: str, plain: Any, size: int) -> None:
    """JSON writers turn NaN into null, which must not pass for some other kind of state."""
    if isinstance(plain, list) and len(plain) == size:
        holes = [item for item in plain if item is None or isinstance(item, str)]
        if holes and (None in holes or len(holes) < size):
            raise ValueError(f"{name} holds {json.dumps(holes[0])[:40]}, not a finite number")


def _numbers(vector: Vector) -> str:
    # Adding 0 turns -0.0 into 0.0.
    return "(" + ", ".join(f"{round(number, 3) + 0:.3f}" for number in vector.tolist()) + ")"


def _rounded(value: Any, name: str, depth: int = 0) -> Any:
    """Any value as short JSON. Raises `ValueError` for one that no prompt should hold."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MOST_VALUES:
        value = value.tolist()
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            value = float(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{name} holds {value}, not a finite number")
        return round(value, 3) + 0
    if value is None or isinstance(value, str | int):
        return value
    if not isinstance(value, list | dict) or len(value) > _MOST_VALUES or depth >= _DEEPEST:
        raise ValueError(
            f"{name} must hold numbers or text, at most {_MOST_VALUES} in a list and {_DEEPEST} "
            "levels deep"
        )
    if isinstance(value, dict):
        return {key: _rounded(item, name, depth + 1) for key, item in value.items()}
    return [_rounded(item, name, depth + 1) for item in value]
