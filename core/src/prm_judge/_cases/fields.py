"""Parse a manifest's field values. Each parser raises `ValueError` with the remedy."""

import ast
import json
import math
import os
from pathlib import Path
from typing import Any

from prm_judge.files import to_json
from prm_judge.schema import Clip

_CLIP_KEYS = ("path", "start_frame", "end_frame", "fps", "key", "transform")
_MAX_NAME, _MAX_TEXT = 500, 20_000
_MAX_CURVE_BYTES = 64 * 2**20


def text(value: Any, limit: int = _MAX_TEXT) -> str:
    if type(value) is not str and isinstance(value, bool | list | dict):
        raise ValueError(f"must be text, not {json.dumps(value)[:40]}.")
    if len(words := str(value).strip()) > limit:
        raise ValueError(f"has {len(words):,} characters, and the limit is {limit:,}. Shorten it.")
    return words


def name(value: Any) -> str:
    return text(value, _MAX_NAME)


def _unpacked(value: Any) -> Any:
    """A list or an object that a cell holds as text: in JSON, or as pandas writes it."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(value.strip())
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return value


def trial(value: Any) -> int | str:
    """7, 7.0 and "7" are one trial."""
    word = text(value)
    whole = word.removesuffix(".0")
    return int(whole) if whole.removeprefix("-").isdecimal() and len(whole) < 19 else word


def scale(value: Any) -> str:
    word = text(value).replace("-", "_")
    if word not in ("0_1", "0_100"):
        raise ValueError(f'must be "0_1" or "0_100", not {value!r}.')
    return word


def listed(value: Any) -> list[Any]:
    if not isinstance(value := _unpacked(value), list):
        raise ValueError("must be a list of numbers, such as [0.1, 0.6, 1.0].")
    try:
        to_json(value)
    except TypeError as error:
        raise ValueError(f"must be a flat list of numbers ({error}).") from None
    return value


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value := _unpacked(value), dict):
        raise ValueError("must be a JSON object.")
    return value


def is_url(value: Any) -> bool:
    return isinstance(value, str) and value.strip().startswith(("http://", "https://"))


def path(value: Any, folder: Path) -> Path:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("must be a path, as text.")
    written = os.path.expanduser(value.strip())
    if "\\" in written and not os.path.exists(folder / written):
        written = written.replace("\\", "/")  # a manifest written on Windows
    return folder / written


def clip(value: Any, folder: Path) -> Clip:
    if not isinstance(value := _unpacked(value), dict):
        return Clip(path(value, folder))
    given = {str(key).strip().lower(): item for key, item in value.items() if item is not None}
    if unknown := given.keys() - set(_CLIP_KEYS):
        raise ValueError(f"has the unknown key {min(unknown)}. Use {', '.join(_CLIP_KEYS)}.")
    start = _frame_number(given.get("start_frame", 0))
    end = _frame_number(given["end_frame"]) if "end_frame" in given else None
    if end is not None and end <= start:
        raise ValueError("has no frames. end_frame is exclusive, so it must exceed start_frame.")
    fps = _number(given["fps"]) if "fps" in given else None
    if fps is not None and fps <= 0:
        raise ValueError("needs an fps above 0.")
    key, transform = (text(given.get(word, "")) or None for word in ("key", "transform"))
    return Clip(path(given.get("path"), folder), start, end, fps, key, transform)


def clips(value: Any, folder: Path) -> list[Clip]:
    value = _unpacked(value)
    return [clip(item, folder) for item in (value if isinstance(value, list) else [value])]


def recorded_curve(file: Path) -> list[Any]:
    """A list of numbers, a list of objects with `progress`, or an object with such a list."""
    try:
        size = file.stat().st_size
        with file.open("rb") as stream:
            # A device or a pipe has no size, and may have no end.
            data = stream.read((size or _MAX_CURVE_BYTES) + 1) if size <= _MAX_CURVE_BYTES else b""
    except OSError as error:
        raise ValueError(f"can't read {file}: {error.strerror}. Correct the path.") from None
    if max(size, len(data)) > _MAX_CURVE_BYTES:
        raise ValueError(f"{file} is over a curve's limit of 64 MiB. Keep only the curve in it.")
    try:
        content = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file} is not UTF-8 JSON: {error}.") from None
    points = _progress_of(content)
    if not isinstance(points, list):
        raise ValueError(f'{file} must hold a list, or an object with a "progress" list.')
    return listed([_progress_of(point) for point in points])


def _progress_of(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return next((item for key, item in value.items() if key.strip().lower() == "progress"), None)


def _number(value: Any) -> float:
    try:
        if math.isfinite(number := float(text(value))):
            return number
    except ValueError:
        pass
    raise ValueError(f"has {value!r} where a number belongs.")


def _frame_number(value: Any) -> int:
    number = _number(value)
    if number < 0 or not number.is_integer():
        raise ValueError(f"has the frame number {value!r}. Use a whole number from 0.")
    return int(number)
