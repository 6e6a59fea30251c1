"""The statistics' part in each stage."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

import attrs

from prm_judge.plugin import Stages
from prm_judge.records import Estimates, Figures, Notes, Study
from prm_judge.results import Metric, Verdict
from prm_judge_metrics_stats._audit import audit_notes
from prm_judge_metrics_stats._caveats import comparison_notes
from prm_judge_metrics_stats._curve_checks import curve_notes
from prm_judge_metrics_stats._family import StatisticsOptions
from prm_judge_metrics_stats._intervals import with_intervals
from prm_judge_metrics_stats._methods import methods
from prm_judge_metrics_stats._standings import Benchmark, benchmarks
from prm_judge_metrics_stats._verdicts import verdict


class Statistics(Stages):
    def __init__(self, options: StatisticsOptions) -> None:
        self._options = options
        # Every later stage of an analysis reads the comparisons that `estimate` made.
        self._benchmarks: list[Benchmark] = []

    def estimate(self, study: Study) -> Estimates:
        options, metrics = self._options, self._compared(study)[0]
        self._benchmarks = list(benchmarks(study, metrics, options.margin, options.replicate))
        estimates = with_intervals(study)
        leaderboard = {(row.benchmark, row.model): row for row in estimates.leaderboard}
        by_benchmark: dict[str, list[Figures]] = {b.name: [] for b in self._benchmarks}
        for row in estimates.leaderboard:
            by_benchmark[row.benchmark].append(row)
        for benchmark in self._benchmarks:
            for metric in metrics:
                for model, ranks, letters in benchmark.ranks(metric, by_benchmark[benchmark.name]):
                    row = leaderboard[benchmark.name, model]
                    leaderboard[benchmark.name, model] = attrs.evolve(
                        row,
                        rank_range={**(row.rank_range or {}), metric.name: ranks},
                        letters={**(row.letters or {}), metric.name: letters},
                    )
        return attrs.evolve(estimates, leaderboard=list(leaderboard.values()))

    def decide(self, study: Study) -> Sequence[Verdict]:
        return [verdict(benchmark, study, self._options.margin) for benchmark in self._benchmarks]

    def conclude(self, study: Study) -> Notes:
        metrics, notes = self._compared(study)
        return (
            audit_notes(study, self._benchmarks)
            + comparison_notes(self._benchmarks, metrics)
            + curve_notes(study)
            + notes
            + Notes(summary={"methods": methods(study, self._benchmarks, self._options.replicate)})
        )

    def _compared(self, study: Study) -> tuple[list[Metric], Notes]:
        known = {metric.name: metric for metric in study.metrics}
        folded = {name.lower(): metric for name, metric in known.items()}
        chosen, notes = {}, Notes()
        for name in self._options.compare_metrics or [m.name for m in study.metrics if m.headline]:
            if metric := known.get(name) or folded.get(name.lower()):
                chosen[metric.name] = metric
                continue
            close = difflib.get_close_matches(name.lower(), folded, 1)
            hint = f" Did you mean {folded[close[0]].name}?" if close else ""
            notes += Notes.warning(
                "unknown_compare_metric",
                f"--compare-metrics names {name}, which this run lacks.{hint} "
                f"Its metrics: {', '.join(known) or 'none'}.",
            )
        return list(chosen.values()), notes
