"""Choose the frames to judge, and share them out among requests."""

import math
import random
from collections.abc import Iterator, Sequence

import attrs

from prm_judge import CaseError
from prm_judge.frames import ClipInfo
from prm_judge_vlm._options import MOST_SAMPLES, VlmOptions


@attrs.frozen
class Request:
    """What one request shows after frame 0, which opens them all as the zero reference."""

    repeat: int
    shown: dict[int, int]
    """Frame indices by the id that the model sees, in the order shown."""
    asked: list[int]
    """The ids to score."""

    @property
    def images(self) -> int:
        return 1 + len(self.shown)


def sample_frames(info: ClipInfo, options: VlmOptions) -> list[int]:
    """RobotArena's rule: floor(seconds * rate) frames, evenly spread from first to last."""
    if info.frame_count < 2:
        raise CaseError("The video has one frame, so it shows no progress. Record it again.")
    if options.vlm_frames:
        wanted: float = options.vlm_frames
    elif info.fps:
        # Rounded, since a measured frame rate can leave 10 s a hair short.
        wanted = round(info.frame_count / info.fps * options.vlm_fps, 3)
    else:
        raise CaseError(
            'The frames have no clock. Give the view as {"path": ..., "fps": ...}, or use '
            "--vlm-frames."
        )
    count = max(2, math.floor(min(wanted, info.frame_count)))
    if count > MOST_SAMPLES:
        raise CaseError(
            f"The video gives {count:,} frames to judge, over the limit of {MOST_SAMPLES:,}. "
            "Lower --vlm-fps."
        )
    return _spread(range(info.frame_count), count)


def plan_requests(samples: list[int], options: VlmOptions) -> list[Request]:
    plan = _prefixes if options.vlm_prefixes else _batches
    return [r for repeat in range(options.vlm_repeats) for r in plan(samples, repeat, options)]


def _batches(samples: list[int], repeat: int, options: VlmOptions) -> Iterator[Request]:
    # Ids are frame numbers, not 1, 2, 3, so that answers numbered afresh show as missing.
    ids, indices = samples[1:], samples[1:]
    if options.vlm_shuffle:
        generator = random.Random(f"{options.vlm_seed}/{repeat}")
        generator.shuffle(indices)
        ids = generator.sample(range(1000, 10000), len(indices))
    parts = math.ceil(len(ids) / (options.vlm_max_images - 1))
    for part in range(parts):
        own = slice(part * len(ids) // parts, (part + 1) * len(ids) // parts)
        yield Request(repeat, dict(zip(ids[own], indices[own], strict=True)), ids[own])


def _prefixes(samples: list[int], repeat: int, options: VlmOptions) -> Iterator[Request]:
    for length in range(2, len(samples) + 1):
        shown = _spread(samples[:length], min(length, options.vlm_max_images))[1:]
        yield Request(repeat, {index: index for index in shown}, shown[-1:])


def _spread(items: Sequence[int], count: int) -> list[int]:
    return [items[step * (len(items) - 1) // (count - 1)] for step in range(count)]
