"""Frames inside a file of many episodes, which plugins read."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge._base.errors import CaseError
from prm_judge.frames._arrays import StoredArray
from prm_judge.frames._formats import check_claim
from prm_judge.frames._images import decode_image

# A judge reads a clip with no registry at hand, so each registry leaves its containers here.
_containers: dict[str, Any] | None = None


def offer(containers: Iterable[Any]) -> None:
    global _containers
    _containers = (_containers or {}) | {container.name: container for container in containers}


def open_in_container(path: Path, key: str) -> "StoredArray | EncodedImages":
    if _containers is None:  # a notebook may read frames before it has called anything else
        from prm_judge._plugins.registry import Registry

        Registry()
    known = _containers or {}
    for container in reversed(known.values()):
        if container.accepts(path):
            found: StoredArray | EncodedImages = container.open(path, key)
            return found
    kinds = ", ".join(known) or "none, without the plugin frames_containers"
    raise CaseError(f"{path} has no {key}. The kinds of file that take a key: {kinds}.")


class EncodedImages:
    """Frames that are each an image file's bytes. A subclass gives `encoded`."""

    kind = "images"

    def __init__(self, path: Path, key: str, count: int) -> None:
        self.path, self.key, self.count = path, key, count
        if not count:
            raise CaseError(f"{path} has no frames at {key}. Correct the key.")
        check_claim(f"{path} ({key})", count)

    @functools.cached_property
    def pixels(self) -> int:
        return self.read([0])[0].size // 3

    def read(self, indices: Sequence[int]) -> list[NDArray[np.uint8]]:
        frames = [
            decode_image(data, f"Frame {index} of {self.path} ({self.key})")
            for index, data in zip(indices, self.encoded(indices), strict=True)
        ]
        if len({frame.shape for frame in frames}) > 1:
            raise CaseError(f"{self.path} ({self.key}) changes size part-way. Save it at one size.")
        return frames

    def encoded(self, indices: Sequence[int]) -> Iterator[bytes]:
        """At ascending, distinct `indices`."""
        raise NotImplementedError
