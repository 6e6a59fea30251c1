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
def prmjudge_judges() -> Sequence[plugin.Judge]:
    """Judges, chosen with `--prm`."""


@_hookspec
def prmjudge_postprocessors() -> Sequence[plugin.Postprocessor]:
    """Steps applied to every curve once it is scaled to [0, 1]."""


@_hookspec
def prmjudge_metrics() -> Sequence[plugin.MetricFamily | Metric]:
    """Metric families, or single metrics that have a `compute` function."""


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
