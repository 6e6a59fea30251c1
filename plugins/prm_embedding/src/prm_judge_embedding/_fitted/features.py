"""A clip's sampled frames as patch features, which `fit` and the judge share through the cache."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from prm_judge import CaseError, frames
from prm_judge.digests import cache_root, file_digest, value_digest
from prm_judge.files import atomic_path
from prm_judge.frames import Frame
from prm_judge.plugin import option
from prm_judge.prm.checkpoint import Checkpoint
from prm_judge.schema import Clip
from prm_judge_embedding._encoder import Encoder, fastest_encoder
from prm_judge_embedding._guides import Features
from prm_judge_embedding._pixels import read_shrunk, spread_over

Interval = int | Literal["auto"]
Patches = NDArray[np.int8]
"""Only the direction of a patch's features counts, so each is scaled to fill 8 bits."""
SIDE = 224
_VERSION = 3
_MOST_CACHED_BYTES, _WRITES_BETWEEN_SWEEPS = 2 * 2**30, 50
_AUTO_POINTS = 24
_MAX_POINTS = 2_000
BATCH = 32


@attrs.frozen(kw_only=True)
class CacheOptions:
    cache: bool = option(
        True, "Reuse the encoder's features across runs.", affects_results=False, shared=True
    )
    cache_dir: Path | None = option(
        None,
        "The cache folder. Default: prm-judge in the user's cache folder.",
        affects_results=False,
        shared=True,
    )


@attrs.frozen(eq=False)
class Footage:
    patches: Patches
    """Of each sampled frame."""
    marks: tuple[str, str]
    """Digests of the file, and of the first and last pictures, which a new container keeps."""


@attrs.frozen(eq=False)
class Opened:
    """A clip's sampled frames: the features that the cache has, and pictures of the others."""

    indices: Sequence[int]
    missing: list[int]
    pictures: list[Frame]
    stored: dict[str, NDArray[Any]]
    content: str
    entry: Path | None

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.pictures, *self.stored.values()))


class FeatureReader:
    def __init__(self, checkpoint: Checkpoint, options: CacheOptions) -> None:
        self._checkpoint = checkpoint
        self._folder = cache_root(options.cache_dir) / "features-v2" if options.cache else None
        self._writes = 0

    @functools.cached_property
    def encoder(self) -> Encoder:
        """Loaded at the first frame that the cache lacks, so that a refit needs no model."""
        return fastest_encoder(self._checkpoint.folder, SIDE, flag="--encoder")

    def read(self, clip: Clip, indices: Sequence[int]) -> Footage:
        opened = self.open(clip, indices)
        return self.complete(opened, list(self.encoded(opened.pictures)) if opened.pictures else [])

    def open(self, clip: Clip, indices: Sequence[int]) -> Opened:
        """`indices` run from the first frame to the last. This may run on any thread."""
        content = _content_digest(clip)
        key = value_digest([_VERSION, self._checkpoint.identity, content])
        entry = self._folder and self._folder / key[:2] / f"{key}.safetensors"
        stored = (entry and _cached(entry)) or {}
        missing = [index for index in indices if str(index) not in stored]
        pictures = read_shrunk(clip, missing, SIDE) if missing else []
        if "ends" not in stored:
            ends = hashlib.sha256(pictures[0].tobytes() + pictures[-1].tobytes()).digest()
            stored["ends"] = np.frombuffer(ends, np.uint8)
        return Opened(indices, missing, pictures, stored, content, entry)

    def complete(self, opened: Opened, encoded: Sequence[Patches]) -> Footage:
        stored = opened.stored | dict(zip(map(str, opened.missing), encoded, strict=True))
        if opened.missing and opened.entry:
            self._keep(opened.entry, safetensors.numpy.save(stored))
        marks = opened.content[:32], stored["ends"].tobytes().hex()[:32]
        return Footage(np.array([stored[str(index)] for index in opened.indices]), marks)

    def encoded(self, pictures: Sequence[Frame]) -> Patches:
        batches = (pictures[start : start + BATCH] for start in range(0, len(pictures), BATCH))
        return np.concatenate([_rounded(self.encoder.encode(batch)) for batch in batches])

    def _keep(self, entry: Path, content: bytes) -> None:
        with contextlib.suppress(OSError):
            with atomic_path(entry) as temporary:
                temporary.write_bytes(content)
            if self._writes % _WRITES_BETWEEN_SWEEPS == 0:
                _sweep(entry.parents[1])
        self._writes += 1


def unit(patches: Patches) -> Features:
    features = patches.astype(np.float32)
    features /= np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1)
    return features


def _rounded(features: Features) -> Patches:
    largest = np.maximum(np.abs(features).max(axis=-1, keepdims=True), 1e-9)
    return np.asarray((features * (127 / largest)).round(), np.int8)


def _sweep(folder: Path) -> None:
    """Delete the entries that were used longest ago, until the rest are within the limit."""
    entries = [(path.stat(), path) for path in folder.glob("*/*.safetensors")]
    room = _MOST_CACHED_BYTES
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        if (room := room - status.st_size) < 0:
            path.unlink(missing_ok=True)


def usual_interval(frame_count: int) -> int:
    return max(1, round((frame_count - 1) / (_AUTO_POINTS - 1)))


def first_and_last(clip: Clip) -> list[int]:
    return spread_over(frames.probe(clip).frame_count, 2)


def samples(clip: Clip, interval: Interval | None = None) -> list[int]:
    """A fit gives no `interval`, and so reads the frames that a run mostly will."""
    count = frames.probe(clip).frame_count
    if interval == "auto":
        return spread_over(count, _AUTO_POINTS)
    interval = interval or usual_interval(count)
    if len(indices := frames.sample_indices(count, interval)) > _MAX_POINTS:
        raise CaseError(
            f"--frame-interval {interval} gives {len(indices):,} points, and the limit is "
            f"{_MAX_POINTS:,}. Use a larger interval, or auto."
        )
    return indices


def _cached(entry: Path) -> dict[str, NDArray[Any]] | None:
    try:
        stored = safetensors.numpy.load(entry.read_bytes())
    except (OSError, safetensors.SafetensorError):
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)
    return stored


def _content_digest(clip: Clip) -> str:
    try:
        if clip.path.is_dir():
            files = [(f.name, file_digest(f)) for f in sorted(clip.path.iterdir()) if f.is_file()]
        else:
            files = [("", file_digest(clip.path))] if clip.path.is_file() else []
    except OSError as error:
        raise CaseError(f"Can't read {clip.path}: {error.strerror}.") from None
    # Only where they are set, so that the digests in fitted judges still hold.
    within = [clip.key, clip.transform] if clip.key or clip.transform else []
    return value_digest([files, clip.start_frame, clip.end_frame, *within])
