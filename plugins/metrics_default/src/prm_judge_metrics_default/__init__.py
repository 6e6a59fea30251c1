"""The eleven progress metrics, and where each rollout fails."""

from prm_judge.plugin import MetricFamily, hookimpl
from prm_judge_metrics_default._family import DefaultMetrics, DefaultOptions


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "Success, milestones, path quality and failure events."
    return [MetricFamily("default", DefaultMetrics, options=DefaultOptions, help=summary, order=10)]
