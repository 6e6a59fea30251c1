"""Intervals, policy comparisons and the judge audit."""

from prm_judge.plugin import Command, MetricFamily, hookimpl
from prm_judge_metrics_stats._commands import COMMANDS
from prm_judge_metrics_stats._family import StatisticsOptions, statistics
from prm_judge_metrics_stats._two_runs import CompareOptions, compare_runs
from prm_judge_metrics_stats._two_runs_text import render


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    return [
        MetricFamily(
            "stats",
            statistics,
            options=StatisticsOptions,
            help="The verdict, intervals, comparisons and the judge audit.",
            order=90,
        ),
    ]


@hookimpl
def prmjudge_commands() -> list[Command]:
    summary = "Set two judges' runs of the same cases side by side."
    return [
        Command("compare", compare_runs, options=CompareOptions, help=summary, render=render),
        *COMMANDS,
    ]
