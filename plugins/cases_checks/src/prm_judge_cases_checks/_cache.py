"""Keep what was found in a recording, so that it is decoded for that only once."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import cattrs
import orjson

from prm_judge.digests import value_digest
from prm_judge.files import write_json
from prm_judge.schema import Clip

_RULES_VERSION = 2
T = TypeVar("T")


def cached(kind: type[T], find: Callable[[], T], clip: Clip, key: object, cache: Path | None) -> T:
    """`key` has the footage's digest, and whatever else the finding depends on."""
    if cache is None:
        return find()
    version = [_RULES_VERSION, kind.__name__, key, clip.as_json(), clip.path.stat().st_mtime_ns]
    file = cache / "recordings" / f"{value_digest(version)[:32]}.json"
    with contextlib.suppress(OSError, ValueError, TypeError, cattrs.BaseValidationError):
        return cattrs.structure(orjson.loads(file.read_bytes()), kind)
    found = find()
    with contextlib.suppress(OSError):
        write_json(file, cattrs.unstructure(found))
    return found
