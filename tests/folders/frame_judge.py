"""A judge that reports the number on each frame that it is shown."""

from prm_judge import frames
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.support import frame_number


class FrameJudge(BasePRMAdapter):
    reads_frame_ranges = True
    uses_gpu = False

    def predict(self, case, output_dir):
        info = frames.probe(case.clip())
        indices = list(range(info.frame_count))
        seen = {
            view: [frame_number(frame) for frame in frames.read_frames(case.clip(view), indices)]
            for view in case.videos
        }
        return ProgressTrace(
            case.case_id,
            [number / 1024 for number in seen["video"]],
            info.timestamps(indices),
            frame_indices=indices,
            metadata={"seen": seen},
        )
