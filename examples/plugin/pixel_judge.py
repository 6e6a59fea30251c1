import numpy as np

from prm_judge import frames
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace


class PixelJudge(BasePRMAdapter):
    def predict(self, case, output_dir):
        indices = frames.sample_indices(frames.probe(case.clip()).frame_count, 5)
        video = np.array(frames.read_frames(case.clip(), indices), float)
        moved, to_goal = video - video[0], frames.read_image(case.goal_image) - video[0]
        progress = (moved * to_goal).sum(axis=(1, 2, 3)) / (to_goal**2).sum()
        return ProgressTrace(case.case_id, progress.clip(0, 1), source_scale="0_1")
