"""The statistics' part in each stage."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from prm_judge._kit.words import listed
from prm_judge.plugin import Stages
from prm_judge.records import Estimates, Figures, Notes, Study
from prm_judge.results import Metric, Verdict
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._audit import audit_notes
from prm_judge_metrics_stats._caveats import comparison_notes
from prm_judge_metrics_stats._conditions import baseline_of, condition_notes
from prm_judge_metrics_stats._curve_checks import curve_notes
from prm_judge_metrics_stats._family import StatisticsOptions
from prm_judge_metrics_stats._fields import check_field, closest
from prm_judge_metrics_stats._intervals import with_intervals
from prm_judge_metrics_stats._methods import methods
from prm_judge_metrics_stats._sequential import Sequential
from prm_judge_metrics_stats._standings import Benchmark, benchmarks
from prm_judge_metrics_stats._trends import trend_notes
from prm_judge_metrics_stats._verdicts import verdict


class Statistics(Stages):
    def __init__(self, options: StatisticsOptions) -> None:
        self._options = options
        # Every later stage of an analysis reads the comparisons that `estimate` made.
        self._benchmarks: list[Benchmark] = []
        self._sequential: Sequential | None = None

    def check(self, cases: Sequence[EvalCase]) -> None:
        options = self._options
        for flag in ("by", "over", "replicate"):
            if field := getattr(options, flag):
                check_field(f"--{flag}", field, cases)
        if options.by:
            baseline_of(cases, options.by, options.baseline)

    def estimate(self, study: Study) -> Estimates:
        options, metrics = self._options, self._compared(study)[0]
        self._benchmarks = list(benchmarks(study, metrics, options.margin, options.replicate))
        if study.params.get("sequential") and len(self._benchmarks) == 1:
            self._sequential = Sequential.of(study, options.margin)
            self._benchmarks = [self._sequential.applied(self._benchmarks[0])]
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
        verdicts = [
            verdict(benchmark, study, self._options.margin) for benchmark in self._benchmarks
        ]
        if self._sequential:
            return [self._sequential.verdict(self._benchmarks[0], verdicts[0])]
        pooled = listed([*filter(None, (self._options.over, self._options.by))])
        note = f" Every {pooled} is pooled here." * bool(pooled)
        return [attrs.evolve(one, basis=one.basis + note) for one in verdicts]

    def conclude(self, study: Study) -> Notes:
        options, (metrics, notes) = self._options, self._compared(study)
        if self._sequential:
            notes += Notes(summary={"sequential": self._sequential.summary()})
        return (
            (trend_notes(study, metrics, options) if options.over else Notes())
            + (condition_notes(study, metrics, options) if options.by else Notes())
            + audit_notes(study, self._benchmarks)
            + comparison_notes(self._benchmarks, metrics)
            + curve_notes(study)
            + notes
            + Notes(summary={"methods": methods(study, self._benchmarks, options.replicate)})
        )

    def _compared(self, study: Study) -> tuple[list[Metric], Notes]:
        known = {metric.name: metric for metric in study.metrics}
        folded = {name.lower(): metric for name, metric in known.items()}
        chosen, notes = {}, Notes()
        for name in self._options.compare_metrics or [m.name for m in study.metrics if m.headline]:
            if metric := known.get(name) or folded.get(name.lower()):
                chosen[metric.name] = metric
                continue
            notes += Notes.warning(
                "unknown_compare_metric",
                f"--compare-metrics names {name}, which this run lacks.{closest(name, known)} "
                f"Its metrics: {', '.join(known) or 'none'}.",
            )
        return list(chosen.values()), notes
