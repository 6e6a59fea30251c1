"""Score the samples of one request, sharing work between those that repeat frames."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from prm_judge import CaseError
from prm_judge_robometer._backend import Backend, Reading
from prm_judge_robometer._options import PROTOCOL_WINDOW
from prm_judge_robometer._protocol import Sample
from prm_judge_robometer._sampling import Window, windows_of
from prm_judge_robometer._spool import Spool

_MAX_FRAMES = 50_000


class _Group:
    """Samples with one task and shape. A frame that recurs in them is held once."""

    def __init__(self) -> None:
        self.frames = Spool()
        self.samples: dict[int, Window] = {}
        self._positions: dict[bytes, int] = {}

    def add(self, number: int, sample: Sample, backend: Backend) -> None:
        positions = []
        for frame in sample.frames:
            digest = hashlib.sha256(frame.tobytes()).digest()
            if digest not in self._positions:
                self._positions[digest] = len(self._positions)
                self.frames[self._positions[digest]] = backend.fit(frame)
            positions.append(self._positions[digest])
        self.samples[number] = tuple(positions)


def evaluate(
    backend: Backend, samples: Iterable[Sample], *, frame_steps: bool, batch_size: int
) -> list[list[Reading]]:
    groups: dict[tuple[str, tuple[int, ...]], _Group] = defaultdict(_Group)
    total = 0
    for number, sample in enumerate(samples):
        total += len(sample.frames)
        if total > _MAX_FRAMES:
            raise CaseError(f"The request has over {_MAX_FRAMES:,} frames. Send fewer.")
        groups[sample.task, sample.frames.shape].add(number, sample, backend)

    def score(task: str, frames: Spool, windows: Sequence[Window]) -> list[list[Reading]]:
        scorer, starts = backend.scorer(task, frames, windows), range(0, len(windows), batch_size)
        return [one for start in starts for one in scorer(windows[start : start + batch_size])]

    readings: dict[int, list[Reading]] = {}
    for (task, _), group in groups.items():
        if not frame_steps:
            prompts = list(group.samples.values())
            readings |= zip(group.samples, score(task, group.frames, prompts), strict=True)
            continue
        for number, clip in group.samples.items():
            windows = [tuple(clip[i] for i in w) for w in windows_of(len(clip), PROTOCOL_WINDOW)]
            readings[number] = [window[-1] for window in score(task, group.frames, windows)]
    return [readings[number] for number in sorted(readings)]
