"""The family that runs last, when every metric has been measured."""

from __future__ import annotations

import attrs

from prm_judge.plugin import Analyser, option
from prm_judge.results import Run


@attrs.frozen(kw_only=True)
class StatisticsOptions:
    compare_metrics: tuple[str, ...] = option(
        (),
        "The metrics on which policies are compared. Default: the headline ones.",
        separator=",",
        metavar="METRIC",
    )


class Statistics(Analyser):
    def __init__(self, options: StatisticsOptions) -> None:
        self._options = options

    def summarize(self, run: Run) -> None:
        # These import SciPy, which commands that analyse nothing should not wait for.
        from prm_judge_metrics_stats._audit import audit_judge
        from prm_judge_metrics_stats._comparisons import compare_policies
        from prm_judge_metrics_stats._corrected import correct_rates
        from prm_judge_metrics_stats._curve_checks import check_curves
        from prm_judge_metrics_stats._intervals import add_intervals

        add_intervals(run)
        # The terminal shows only the first findings, and who leads matters most.
        earlier = run.findings[:]
        run.findings.clear()
        try:
            check_curves(run)
            compare_policies(run, self._options.compare_metrics)
            audit_judge(run)
            correct_rates(run, manifest_is_random=run.params["random_labels"])
        finally:
            run.findings += earlier
