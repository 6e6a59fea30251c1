"""The family that runs last, when every metric has been measured."""

from __future__ import annotations

import attrs

from prm_judge.plugin import Analyser, option
from prm_judge.results import Run

HEADLINE = ("SR", "MP", "TAIL")


@attrs.frozen(kw_only=True)
class StatisticsOptions:
    compare_metrics: tuple[str, ...] = option(
        HEADLINE, "The metrics on which policies are compared.", separator=",", metavar="METRIC"
    )
    random_labels: bool = option(
        False, "The manifest's labels are a random subset, so they can correct success rates."
    )


class Statistics(Analyser):
    def __init__(self, options: StatisticsOptions) -> None:
        self._options = options

    def summarize(self, run: Run) -> None:
        # These import SciPy, which commands that analyse nothing should not wait for.
        from prm_judge_metrics_stats._intervals import add_intervals

        add_intervals(run)
