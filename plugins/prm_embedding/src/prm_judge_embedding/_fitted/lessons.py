"""What a judge keeps of each rollout that it learnt from, so that later labels can add to them."""

import attrs
import numpy as np

from prm_judge.outcomes import Outcome
from prm_judge_calibration.crossfit import Floats

_TOLERANCE_S = 1e-3


@attrs.frozen(kw_only=True)
class Lesson:
    marks: tuple[str, str]
    """Those of its footage."""
    is_success: bool
    furthest: int | None
    """How many stages it reached, if its label says."""
    moments: list[float | None]
    """For each stage, in seconds."""
    trial: str | None
    policy: str | None
    """None for a demonstration."""
    times: dict[str, list[float | None]]
    """By view, those of the frames that are kept."""

    def reached(self, view: str) -> Floats:
        """For each frame and stage, whether that has been reached. NaN where no label says."""
        times, moments = (np.array(own, np.float64) for own in (self.times[view], self.moments))
        ahead = times[:, None] - moments + _TOLERANCE_S
        known = np.where(np.isnan(ahead), np.nan, ahead > 0)
        if self.furthest is not None:
            known[0], known[-1], known[:, self.furthest :] = 0, 1, 0
        return known


def moments_of(outcome: Outcome) -> list[float | None]:
    moments = [outcome.stage_times.get(stage) for stage in outcome.rubric.stages]
    return [*moments[:-1], outcome.time_to_success] if moments else []
