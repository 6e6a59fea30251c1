"""RobotArena Infinity's final-window score and Bradley-Terry ranking."""

from prm_judge.plugin import MetricFamily, hookimpl
from prm_judge_metrics_arena._family import ArenaMetrics, ArenaOptions


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "The final-window score, and the ranking from a run's votes."
    return [MetricFamily("arena", ArenaMetrics, options=ArenaOptions, help=summary, order=20)]
