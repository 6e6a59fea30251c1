"""The metric family: TAIL for every case, where it parts from MP, and the votes."""

import math
from fractions import Fraction

from prm_judge.plugin import Stages
from prm_judge.records import Measures, Notes
from prm_judge.results import CaseResult, Metric, Run
from prm_judge_metrics_arena._disagreement import disagreements
from prm_judge_metrics_arena._options import ArenaOptions
from prm_judge_metrics_arena._run_votes import vote_notes


class ArenaMetrics(Stages):
    def __init__(self, options: ArenaOptions) -> None:
        self._options = options
        meaning = (
            f"Mean progress over the last {100 * options.tail_fraction:g}% of a rollout's points, "
            "before smoothing: how it ended, where MP gives its best moment."
        )
        self.metrics = (Metric("TAIL", "Final-window progress", meaning, headline=True),)

    def measure(self, run: Run) -> Measures:
        # As typed, not as a float: 0.29 * 100 is 28.999..., whose floor would lose a point.
        numerator, denominator = Fraction(str(self._options.tail_fraction)).as_integer_ratio()
        windows = {r: max(1, len(r.unsmoothed) * numerator // denominator) for r in run.scored}
        tails = [math.fsum(r.unsmoothed[-size:].tolist()) / size for r, size in windows.items()]
        notes = Notes(config={"tail_fraction": self._options.tail_fraction})
        if gapped := [r for r, size in windows.items() if _has_gap_in_window(r, size)]:
            notes += Notes.warning(
                "tail_gaps",
                f"In {len(gapped):,} of {len(windows):,} rollouts the judge gave no score for part "
                "of the final window, so TAIL averages earlier points and may miss the ending.",
                gapped,
            )
        return Measures({"TAIL": tails}, {"tail_window": list(windows.values())}, notes)

    def conclude(self, run: Run) -> Notes:
        return disagreements(run, self._options.tail_gap) + vote_notes(run, self._options.ties)


def _has_gap_in_window(rollout: CaseResult, window: int) -> bool:
    trace = rollout.trace
    if trace is None or not trace.gaps or not trace.frame_indices:
        return False
    start = trace.frame_indices[-window]
    return any(gap.frame_index > start for gap in trace.gaps)
