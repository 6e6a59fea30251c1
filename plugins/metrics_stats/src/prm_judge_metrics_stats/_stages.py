"""The statistics' part in each stage: ask the questions, then put their answers in words."""

from collections import defaultdict
from collections.abc import Sequence

import attrs

from prm_judge.plugin import Stages, did_you_mean
from prm_judge.records import Notes
from prm_judge.results import Metric, Row, Run, Verdict
from prm_judge.schema import EvalCase
from prm_judge.text import listed
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions.audit import audit
from prm_judge_metrics_stats._questions.conditions import baseline_of, conditions
from prm_judge_metrics_stats._questions.corrected_rates import corrected_rates
from prm_judge_metrics_stats._questions.fields import check_field
from prm_judge_metrics_stats._questions.figures import outcome_figures
from prm_judge_metrics_stats._questions.intervals import with_intervals
from prm_judge_metrics_stats._questions.sequential import Sequential
from prm_judge_metrics_stats._questions.standings import Benchmark, benchmarks
from prm_judge_metrics_stats._questions.trends import trends
from prm_judge_metrics_stats._questions.verdicts import Answer, advice
from prm_judge_metrics_stats._wording.audit import audit_notes, random_label_notes
from prm_judge_metrics_stats._wording.breakdown import breakdown_notes
from prm_judge_metrics_stats._wording.comparisons import comparison_notes
from prm_judge_metrics_stats._wording.conditions import condition_notes
from prm_judge_metrics_stats._wording.next_steps import next_step, next_trial
from prm_judge_metrics_stats._wording.paragraph import methods
from prm_judge_metrics_stats._wording.trends import trend_notes
from prm_judge_metrics_stats._wording.verdicts import sequential_verdict, verdict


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

    def estimate(self, run: Run) -> Run:
        options, metrics = self._options, self._compared(run)[0]
        self._benchmarks = list(benchmarks(run, metrics, options))
        self._sequential = None
        if run.params.get("sequential") and len(self._benchmarks) == 1:
            self._sequential = Sequential.of(run, options)
            self._benchmarks = [self._sequential.applied(self._benchmarks[0])]
        ranks: dict[tuple[str, str], Row] = defaultdict(dict)
        for benchmark in self._benchmarks:
            for metric, model, rank_range, letters in benchmark.ranks(metrics):
                own = ranks[benchmark.name, model]
                own.setdefault("rank_range", {})[metric] = rank_range
                own.setdefault("letters", {})[metric] = letters
        run = with_intervals(run)
        return attrs.evolve(
            run,
            outcomes=list(outcome_figures(self._benchmarks)),
            leaderboard=[row | ranks[row["benchmark"], row["model"]] for row in run.leaderboard],
        )

    def decide(self, run: Run) -> Sequence[Verdict]:
        options, first = self._options, self._benchmarks[:1]
        if self._sequential and not first[0].broken:
            step = next_trial(self._sequential, first[0], run)
            return [sequential_verdict(self._sequential, first[0], step)]
        verdicts = [
            verdict(answer, next_step(advice(answer, run), answer.benchmark, run), run)
            for answer in (Answer.of(benchmark, run) for benchmark in self._benchmarks)
        ]
        if pooled := [field for field in (options.over, options.by) if field]:
            note = f" Every {listed(pooled)} is pooled here."
            verdicts = [attrs.evolve(one, basis=one.basis + note) for one in verdicts]
        return verdicts

    def conclude(self, run: Run) -> Notes:
        options, found, notes = self._options, self._benchmarks, Notes()
        metrics, unknown_metrics = self._compared(run)
        gauges = {benchmark.name: benchmark.contest.competitors.gauge for benchmark in found}
        seconds = {name: gauge.seconds for name, gauge in gauges.items()}
        if options.over:
            notes += trend_notes(trends(run, metrics, options, gauges), options.replicate, seconds)
        if options.by:
            notes += condition_notes(conditions(run, metrics, options, gauges), metrics, seconds)
        notes += breakdown_notes(run, found)
        rates = corrected_rates(found)
        notes += audit_notes(run, audit(run), rates) + random_label_notes(found, rates)
        notes += comparison_notes(found, metrics, self._sequential is not None)
        notes += unknown_metrics
        if self._sequential:
            notes += Notes(summary={"sequential": self._sequential.summary(found[0])})
        return notes + Notes(summary=methods(run, found, options, notes.summary))

    def _compared(self, run: Run) -> tuple[list[Metric], Notes]:
        known = {metric.name: metric for metric in run.metrics}
        folded = {name.lower(): metric for name, metric in known.items()}
        chosen, notes = {}, Notes()
        for name in self._options.compare_metrics or [m.name for m in run.metrics if m.headline]:
            if metric := known.get(name) or folded.get(name.lower()):
                chosen[metric.name] = metric
                continue
            notes += Notes.warning(
                "unknown_compare_metric",
                f"--compare-metrics names {name}, which this run lacks.{did_you_mean(name, known)} "
                f"Its metrics: {', '.join(known) or 'none'}.",
            )
        return list(chosen.values()), notes
