"""RobotArena Infinity's final-window score and Bradley-Terry ranking."""

from prm_judge.plugin import Command, MetricFamily, hookimpl
from prm_judge_metrics_arena._command import rank, render
from prm_judge_metrics_arena._family import ArenaMetrics
from prm_judge_metrics_arena._options import ArenaOptions, RankOptions


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "The final-window score, and the ranking from a run's votes."
    return [MetricFamily("arena", ArenaMetrics, options=ArenaOptions, help=summary, order=20)]


@hookimpl
def prmjudge_commands() -> list[Command]:
    summary = "Rank policies from pairwise votes, by Bradley-Terry."
    return [Command("rank", rank, options=RankOptions, help=summary, render=render)]
