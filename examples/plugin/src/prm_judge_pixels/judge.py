"""Progress as how far a frame's pixels have moved from the start towards the goal."""

from pathlib import Path

import attrs
import numpy as np

from prm_judge import CaseError, frames
from prm_judge.plugin import option
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase, ProgressTrace


@attrs.frozen
class PixelOptions:
    pixels_stride: int = option(5, "Frames between samples.", minimum=1)


class PixelJudge(BasePRMAdapter):
    reads_frame_ranges = True
    uses_gpu = False

    def __init__(self, options: PixelOptions) -> None:
        self.stride = options.pixels_stride

    def fingerprint(self) -> dict[str, int]:
        return {"algorithm": 1}

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        if case.goal_image is None:
            raise CaseError("This judge needs a goal_image. Add one to the rollout.")
        info = frames.probe(case.clip())
        indices = frames.sample_indices(info.frame_count, self.stride)
        video = np.array(frames.read_frames(case.clip(), indices), float)
        goal = frames.read_image(case.goal_image)
        if goal.shape != video[0].shape or (goal == video[0]).all():
            raise CaseError("The goal_image must have the video's size and differ from its start.")
        moved, to_goal = video - video[0], goal - video[0]
        progress = (moved * to_goal).sum(axis=(1, 2, 3)) / (to_goal**2).sum()
        return ProgressTrace(
            case.case_id,
            progress.clip(0, 1).tolist(),
            timestamps=info.timestamps(indices),
            frame_indices=indices,
            source_scale="0_1",
        )
