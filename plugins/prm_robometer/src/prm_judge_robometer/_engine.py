"""Score an episode's windows, encoding each frame once and computing each prefix once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import attrs
import torch
from torch import Tensor

from prm_judge import CaseError
from prm_judge.frames import Frame
from prm_judge_robometer._backend import Reading, Scorer
from prm_judge_robometer._checkpoint import ModelFiles
from prm_judge_robometer._images import TOKEN_SIDE, resized
from prm_judge_robometer._loading import load_model
from prm_judge_robometer._model import Prefix, RoboMeter
from prm_judge_robometer._sampling import Window
from prm_judge_robometer._spool import Spool

T = TypeVar("T")

_TOKENS_PER_PASS = 8192
_TEXT_TOKENS_PER_FRAME = 8
_FEATURE_MEMORY_BYTES = 512 * 2**20


@attrs.frozen
class Engine:
    model: RoboMeter
    identity: Mapping[str, Any]

    @classmethod
    def load(cls, files: ModelFiles) -> Engine:
        return cls(load_model(files), files.identity)

    def fit(self, frame: Frame) -> Frame:
        return resized(frame)

    def scorer(self, task: str, frames: Spool, windows: Sequence[Window]) -> Scorer:
        return _Episode(self.model, task, frames, windows).score


class _Episode:
    def __init__(
        self, model: RoboMeter, task: str, frames: Spool, windows: Sequence[Window]
    ) -> None:
        self._model, self._task, self._frames = model, task, frames
        self._is_one_prompt, length = len(windows) == 1, len(windows[0])
        block = frames.shape[0] * frames.shape[1] // TOKEN_SIDE**2 + _TEXT_TOKENS_PER_FRAME
        if block * length > model.max_tokens:
            raise CaseError(
                f"{length:,} frames in one prompt take about {block * length:,} tokens, over the "
                f"model's {model.max_tokens:,}. Use frame steps, or fewer or smaller frames."
            )
        # Large passes keep a GPU busy, but overflow a CPU's caches.
        budget = _TOKENS_PER_PASS // (4 if model.backbone.device.type == "cpu" else 1)
        self._frames_per_pass = max(1, budget // block)
        # A pass adds one frame to each window, but holds the keys of all the frames before it.
        self._windows_per_pass = max(1, 4 * self._frames_per_pass // max(4, length))
        self._last_window = {frame: window for window in windows for frame in window}
        self._features = _Features()
        self._prefixes: dict[Window, Prefix] = {}
        self._readings: dict[Window, Reading] = {}

    @torch.inference_mode()
    def score(self, windows: Sequence[Window]) -> list[list[Reading]]:
        if not self._prefixes:
            self._prefixes[()] = self._model.open(self._task)
        if self._is_one_prompt:
            return [self._score_in_runs(windows[0])]
        batches = _chunks(windows, self._windows_per_pass)
        return [readings for batch in batches for readings in self._score_by_depth(batch)]

    def _score_in_runs(self, window: Window) -> list[Reading]:
        prefixes, readings = [self._prefixes[()]], []
        for run in _chunks(window, self._frames_per_pass):
            is_end = prefixes[0].pictures + len(run) == len(window)
            features = self._model.encode([self._frames[frame] for frame in run])
            prefixes, added = self._model.extend(prefixes, features[None], is_end=is_end)
            readings += added[0]
        return readings

    def _score_by_depth(self, windows: Sequence[Window]) -> list[list[Reading]]:
        """One pass for each depth, over the distinct prefixes that are new."""
        # Copies, so that running out of memory leaves nothing half done for the retry.
        prefixes, readings = dict(self._prefixes), dict(self._readings)
        used = list(dict.fromkeys(frame for window in windows for frame in window))
        self._encode([frame for frame in used if frame not in self._features])
        depths = range(1, len(windows[0]) + 1)
        for depth in depths:
            new = list(dict.fromkeys(w[:depth] for w in windows if w[:depth] not in readings))
            if new:
                features = torch.stack([self._features[start[-1]] for start in new])[:, None]
                parents, is_end = [prefixes[start[:-1]] for start in new], depth == depths[-1]
                longer, added = self._model.extend(parents, features, is_end=is_end)
                prefixes |= zip(new, longer, strict=not is_end)
                readings |= {start: one for start, (one,) in zip(new, added, strict=True)}
        # Windows only move forward, so only the last one's prefixes can be needed again.
        path = [windows[-1][: depth - 1] for depth in depths]
        self._prefixes = {start: prefixes[start] for start in path}
        self._readings = {start: readings[start] for start in path[1:]}
        self._features.discard(frame for frame in used if self._last_window[frame] in windows)
        return [[readings[window[:depth]] for depth in depths] for window in windows]

    def _encode(self, frames: Sequence[int]) -> None:
        for batch in _chunks(frames, self._frames_per_pass):
            encoded = self._model.encode([self._frames[frame] for frame in batch])
            for frame, features in zip(batch, encoded, strict=True):
                self._features[frame] = features


class _Features:
    """Encoded frames. A window reaches far back, so a long episode's overflow to disk."""

    def __init__(self) -> None:
        self._on_device: dict[int, Tensor] = {}
        self._on_disk = Spool()
        self._like = torch.empty(0)

    def __contains__(self, frame: int) -> bool:
        return frame in self._on_device or frame in self._on_disk

    def __setitem__(self, frame: int, features: Tensor) -> None:
        if len(self._on_device) * features.nbytes < _FEATURE_MEMORY_BYTES:
            self._on_device[frame] = features.clone()  # a view would hold on to its whole batch
        else:
            self._like = features.new_empty(0)
            self._on_disk[frame] = features.cpu().view(torch.uint8).numpy()

    def __getitem__(self, frame: int) -> Tensor:
        if frame in self._on_device:
            return self._on_device[frame]
        return torch.from_numpy(self._on_disk[frame]).view(self._like.dtype).to(self._like.device)

    def discard(self, frames: Iterable[int]) -> None:
        for frame in frames:
            self._on_device.pop(frame, None)
            self._on_disk.discard(frame)


def _chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
