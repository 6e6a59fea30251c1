"""The verdict, intervals, policy comparisons, the judge audit and the stopping rule."""

from collections.abc import Sequence

from prm_judge.plugin import (
    Command,
    Decision,
    MetricFamily,
    Reporter,
    Stages,
    StoppingRule,
    hookimpl,
)
from prm_judge.results import Run
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._commands import COMMANDS
from prm_judge_metrics_stats._gate_files import remove_outdated
from prm_judge_metrics_stats._options import StatisticsOptions


# These import SciPy, which commands that analyse nothing should not wait for.
def _statistics(options: StatisticsOptions) -> Stages:
    from prm_judge_metrics_stats._stages import Statistics

    return Statistics(options)


def _decide(run: Run, options: StatisticsOptions) -> Decision:
    from prm_judge_metrics_stats._questions.sequential import Sequential

    race = Sequential.of(run, options).steering
    return Decision(race.state != "continue", race.survivors)


def _rounds(cases: Sequence[EvalCase]) -> list[list[EvalCase]]:
    from prm_judge_metrics_stats._questions.sequential import shuffled_rounds

    return shuffled_rounds(cases)


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "The verdict, intervals, comparisons and the judge audit."
    return [MetricFamily("stats", _statistics, options=StatisticsOptions, help=summary, order=90)]


@hookimpl
def prmjudge_stopping_rules() -> list[StoppingRule]:
    summary = "Stop once a policy leads, or all are within the margin."
    return [StoppingRule("betting", _decide, _rounds, options=StatisticsOptions, help=summary)]


@hookimpl
def prmjudge_reporters() -> list[Reporter]:
    summary = "Remove the gate's files once the outcomes have changed."
    return [Reporter("gate", remove_outdated, help=summary, always=True)]


@hookimpl
def prmjudge_commands() -> list[Command]:
    return COMMANDS
