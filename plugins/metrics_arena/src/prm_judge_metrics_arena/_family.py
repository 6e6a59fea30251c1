"""The metric family: TAIL for every case, where it parts from MP, and the votes."""

from __future__ import annotations

import math
from fractions import Fraction

from prm_judge.plugin import Analyser
from prm_judge.results import CaseResult, Metric, Run
from prm_judge_metrics_arena._disagreement import add_disagreements
from prm_judge_metrics_arena._options import ArenaOptions
from prm_judge_metrics_arena._run_votes import add_votes


class ArenaMetrics(Analyser):
    def __init__(self, options: ArenaOptions) -> None:
        self._options = options
        meaning = (
            f"Mean progress over the last {100 * options.tail_fraction:g}% of a rollout's points, "
            "before smoothing: how it ended, where MP gives its best moment."
        )
        self.metrics = (Metric("TAIL", "Final-window progress", meaning),)

    def measure(self, run: Run) -> None:
        # As typed, not as a float: 0.29 * 100 is 28.999..., whose floor would lose a point.
        numerator, denominator = Fraction(str(self._options.tail_fraction)).as_integer_ratio()
        for result in run.scored:
            window = max(1, len(result.unsmoothed) * numerator // denominator)
            result.metrics["TAIL"] = math.fsum(result.unsmoothed[-window:].tolist()) / window
            result.details["tail_window"] = window
        run.config["tail_fraction"] = self._options.tail_fraction
        if gapped := [result for result in run.scored if _has_gap_in_window(result)]:
            run.warn(
                "tail_gaps",
                f"In {len(gapped):,} of {len(run.scored):,} cases the judge gave no score for part "
                "of the final window, so TAIL averages earlier points and may miss the ending.",
                gapped,
            )

    def summarize(self, run: Run) -> None:
        add_disagreements(run, self._options.tail_gap)
        add_votes(run, self._options.ties)


def _has_gap_in_window(result: CaseResult) -> bool:
    trace = result.trace
    if trace is None or not trace.gaps or not trace.frame_indices:
        return False
    start = trace.frame_indices[-result.details["tail_window"]]
    return any(gap.frame_index > start for gap in trace.gaps)
