"""Intervals, policy comparisons and the judge audit."""

from prm_judge.plugin import Command, MetricFamily, hookimpl
from prm_judge_metrics_stats._family import Statistics, StatisticsOptions
from prm_judge_metrics_stats._labels import ReviewedLabels


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    return [
        MetricFamily("labels", ReviewedLabels, help="Applies the run's labels.jsonl.", order=0),
        MetricFamily(
            "stats",
            Statistics,
            options=StatisticsOptions,
            help="Intervals, policy comparisons and the judge audit.",
            order=90,
        ),
    ]
