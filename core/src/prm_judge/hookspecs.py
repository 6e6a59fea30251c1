"""The hooks. Each returns a list of descriptions from `prm_judge.plugin`, and does no work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from prm_judge import plugin
    from prm_judge.results import Metric

_hookspec = pluggy.HookspecMarker("prm_judge")


@_hookspec
def prmjudge_load_cases() -> Sequence[plugin.CaseLoader]:
    """Ways to turn a `--manifest` source into cases."""


@_hookspec
def prmjudge_case_checks() -> Sequence[plugin.CaseCheck]:
    """Checks of the cases, before any is judged."""


@_hookspec
def prmjudge_containers() -> Sequence[plugin.Container]:
    """Readers of frames that lie inside a file of many episodes."""


@_hookspec
def prmjudge_judges() -> Sequence[plugin.Judge]:
    """Judges, chosen with `--prm`."""


@_hookspec
def prmjudge_learners() -> Sequence[plugin.Learner]:
    """Ways for `prmjudge serve` to fit a judge while people label."""


@_hookspec
def prmjudge_postprocessors() -> Sequence[plugin.Postprocessor]:
    """Steps applied to every curve once it is scaled to [0, 1]."""


@_hookspec
def prmjudge_calibrators() -> Sequence[plugin.Calibrator]:
    """Ways to learn from the labels which curves are successes."""


@_hookspec
def prmjudge_metrics() -> Sequence[plugin.MetricFamily | Metric]:
    """Metric families, or single metrics that have a `compute` function."""


@_hookspec
def prmjudge_stopping_rules() -> Sequence[plugin.StoppingRule]:
    """Rules that say when `watch` and `run --until-decided` may stop."""


@_hookspec
def prmjudge_summaries() -> Sequence[plugin.Summary]:
    """What the terminal shows of a command's result."""


@_hookspec
def prmjudge_reporters() -> Sequence[plugin.Reporter]:
    """Writers of files from an analysed run."""


@_hookspec
def prmjudge_executors() -> Sequence[plugin.Executor]:
    """Places to run workers, chosen with `--executor`."""


@_hookspec
def prmjudge_commands() -> Sequence[plugin.Command]:
    """Subcommands of `prmjudge`."""


@_hookspec
def prmjudge_routes() -> Sequence[plugin.Routes]:
    """Pages that `prmjudge serve` offers beside the report."""
