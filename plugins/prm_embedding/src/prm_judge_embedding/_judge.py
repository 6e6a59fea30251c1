import functools
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, Literal

import attrs
import numpy as np

from prm_judge import CaseError, frames
from prm_judge.frames import Frame
from prm_judge.plugin import option
from prm_judge.prm.base import BatchedAdapter, CaseInputs, CasePlan, Prepared, WorkerContext
from prm_judge.prm.checkpoint import Checkpoint, resolve_checkpoint
from prm_judge.schema import Clip, EvalCase, Notice, ProgressTrace
from prm_judge_embedding._guides import Demonstration, GoalLine, Placement
from prm_judge_embedding._pixels import (
    DEFAULT_ENCODER,
    ENCODER_FILES,
    read_shrunk,
    shrink,
    spread_over,
)

_ALGORITHM = 2
_FRAME_SIDE = 168
_AUTO_STEPS = 32
_REFERENCE_FRAMES = 33
_REFERENCES_KEPT = 128
_MAX_POINTS = 10_000
_MAX_STRANGENESS = 1.5

_UNLIKE_REFERENCES = Notice(
    "unlike_references",
    "Most frames look like none of the reference_videos, so their progress means little. Give "
    "references of the same scene, from the same camera as `video`.",
)
_REFERENCE_ENDS_LIKE_START = Notice(
    "reference_ends_like_start",
    "A reference ends as it starts, so the embedding judge can't tell done from not begun. Cut "
    "off any reset with end_frame, or use a trained judge.",
)


@attrs.frozen(kw_only=True)
class EmbeddingOptions:
    prm_path: str = option(
        DEFAULT_ENCODER,
        "A DINOv2 checkpoint: a folder, or a Hugging Face id.",
        affects_results=False,
        aliases=("grm_path",),
    )
    frame_interval: int | Literal["auto"] | None = option(
        None,
        "Frames between samples. Default: one step for each task, which gives a few dozen "
        "points. auto sets it for each video.",
        minimum=1,
    )
    batch_size: int = option(8, "Frames encoded at once.", affects_results=False, minimum=1)


@attrs.define
class _Episode:
    indices: list[int]
    references: Sequence[Clip]
    goal: Frame | None
    guides: Sequence[Demonstration | GoalLine] = ()
    """Filled when the first batch is scored, since only that thread may use the model."""


class EmbeddingJudge(BatchedAdapter[Frame, Placement]):
    def __init__(self, options: EmbeddingOptions) -> None:
        self._options = options
        self.batch_size = options.batch_size
        self._demonstration = functools.lru_cache(_REFERENCES_KEPT)(self._encode_reference)

    @functools.cached_property
    def _checkpoint(self) -> Checkpoint:
        return resolve_checkpoint(self._options.prm_path, patterns=ENCODER_FILES)

    def fingerprint(self) -> dict[str, Any]:
        return {"weights": self._checkpoint.identity, "algorithm": _ALGORITHM}

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        references = {f"reference_videos[{i}]": c for i, c in enumerate(case.reference_videos)}
        goal = _goal_image(case)
        return CaseInputs(
            clips={"video": case.clip(), **references},
            images={"goal_image": goal} if goal else {},
            values=case.frame_interval,
        )

    def preferred_interval(self, frame_count: int) -> int | None:
        return None if self._options.frame_interval else _auto_interval(frame_count)

    def plan_case(self, case: EvalCase) -> CasePlan:
        note = "towards goal_image" if _goal_image(case) else "along reference_videos"
        return CasePlan(points=len(self._samples(case)), note=note)

    def on_worker_start(self, context: WorkerContext) -> None:
        from prm_judge_embedding._torch_encoder import TorchEncoder

        # The middle layer places frames as well as the last, at half the cost.
        self._encoder = TorchEncoder(self._checkpoint.folder, depth=0.5, flag="--prm-path")

    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Frame]:
        goal_image, indices = _goal_image(case), self._samples(case)
        goal = shrink(frames.read_image(goal_image), _FRAME_SIDE) if goal_image else None
        items = read_shrunk(case.clip(), indices, _FRAME_SIDE)
        episode = _Episode(indices, case.reference_videos, goal)
        return Prepared(items, episode, nbytes=len(items) * items[0].nbytes)

    def score(self, prepared: Prepared[Frame], batch: Sequence[Frame]) -> list[Placement]:
        episode: _Episode = prepared.context
        episode.guides = episode.guides or self._guides(episode, prepared.items[0])
        features = self._encoder.encode(batch)
        return [
            Placement(fmean(p.progress for p in votes), min(p.strangeness for p in votes))
            for votes in zip(*(guide.place(features) for guide in episode.guides), strict=True)
        ]

    def assemble(
        self, case: EvalCase, prepared: Prepared[Frame], scores: list[Placement], output_dir: Path
    ) -> ProgressTrace:
        episode: _Episode = prepared.context
        warnings = []
        if median(score.strangeness for score in scores) > _MAX_STRANGENESS:
            warnings.append(_UNLIKE_REFERENCES)
        if any(isinstance(g, Demonstration) and g.ends_like_start for g in episode.guides):
            warnings.append(_REFERENCE_ENDS_LIKE_START)
        guide = "reference_videos" if episode.references else "goal_image"
        return ProgressTrace(
            case_id=case.case_id,
            progress=[round(score.progress, 4) for score in scores],
            frame_indices=episode.indices,
            timestamps=frames.probe(case.clip()).timestamps(episode.indices),
            source_scale="0_1",
            metadata={"adapter": "embedding", "guide": guide},
            warnings=warnings,
        )

    def _samples(self, case: EvalCase) -> list[int]:
        count = frames.probe(case.clip()).frame_count
        interval = self._options.frame_interval or case.frame_interval or "auto"
        if interval == "auto":
            interval = _auto_interval(count)
        indices = frames.sample_indices(count, interval)
        if len(indices) > _MAX_POINTS:
            raise CaseError(
                f"--frame-interval {interval} gives {len(indices):,} points, and the limit is "
                f"{_MAX_POINTS:,}. Use a larger interval, or auto."
            )
        return indices

    def _guides(self, episode: _Episode, start: Frame) -> Sequence[Demonstration | GoalLine]:
        if episode.goal is None:
            return [self._demonstration(clip) for clip in episode.references]
        return [GoalLine.from_features(self._encoder.encode([start, episode.goal]))]

    def _encode_reference(self, clip: Clip) -> Demonstration:
        indices = spread_over(frames.probe(clip).frame_count, _REFERENCE_FRAMES)
        # One at a time, so that no --batch-size can run out of memory here.
        features = [
            self._encoder.encode([frame]) for frame in read_shrunk(clip, indices, _FRAME_SIDE)
        ]
        return Demonstration.from_features(np.concatenate(features), str(clip.path))


def _goal_image(case: EvalCase) -> Path | None:
    """None if the case has references, which are used instead. Raises if it can't be judged."""
    if len(case.reference_videos) > _REFERENCES_KEPT:
        raise CaseError(
            f"The rollout has {len(case.reference_videos)} reference_videos, and the limit is "
            f"{_REFERENCES_KEPT}. Keep a few that start in different ways."
        )
    if case.reference_videos:
        return None
    if case.goal_image is None:
        raise CaseError(
            "The embedding judge has nothing to compare the video with. Give the rollout "
            "reference_videos (successful demonstrations from the same camera) or a goal_image."
        )
    return case.goal_image


def _auto_interval(frame_count: int) -> int:
    return max(1, round(frame_count / _AUTO_STEPS))
