"""What a plugin's hooks return: light descriptions that name a factory and an options class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pluggy
from numpy.typing import NDArray

from prm_judge._options import NoOptions, option
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.results import Metric, Run
from prm_judge.schema import EvalCase, Notice
from prm_judge.workers import WorkerPool

__all__ = [
    "Analyser",
    "CaseLoader",
    "Command",
    "Executor",
    "Judge",
    "LoadedCases",
    "MetricFamily",
    "Postprocessor",
    "Reporter",
    "hookimpl",
    "option",
]

hookimpl = pluggy.HookimplMarker("prm_judge")


@attrs.frozen
class _Component:
    name: str
    options: type = attrs.field(default=NoOptions, kw_only=True)
    help: str = attrs.field(default="", kw_only=True)


@attrs.define
class LoadedCases:
    """A source's cases. Any `problems` stop a run; a dry run lists them beside its own."""

    cases: list[EvalCase]
    description: str = ""
    """What was recognised, printed for the user."""
    warnings: list[Notice] = attrs.Factory(list)
    problems: list[str] = attrs.Factory(list)


@attrs.frozen
class CaseLoader(_Component):
    accepts: Callable[[Path], bool]
    load: Callable[[Path, Any], LoadedCases]
    """Called with the source and the options."""


@attrs.frozen
class Judge(_Component):
    factory: Callable[[Any], BasePRMAdapter]
    """Called with the options, in the main process and in each worker, so it loads no model."""
    in_process: bool = attrs.field(default=False, kw_only=True)
    """The judge is so cheap that a worker process would cost more than it does."""


@attrs.frozen
class Postprocessor(_Component):
    apply: Callable[[NDArray[np.float64], Any], NDArray[np.float64]]
    """Called with curves of one length, one to a row, and the options. Keeps the shape."""
    order: int = attrs.field(default=50, kw_only=True)
    """Outliers are replaced at 10 and curves are smoothed at 20."""


class Analyser:
    """A metric family at work. All families measure, the core aggregates, then all summarize."""

    metrics: Sequence[Metric] = ()

    def measure(self, run: Run) -> None:
        """Set `metrics` and `details` on each of `run.scored`."""
        for metric in self.metrics:
            if metric.compute is not None:
                for result in run.scored:
                    result.metrics[metric.name] = metric.compute(result)

    def summarize(self, run: Run) -> None:
        """Add to the run's `warnings`, `findings`, `tables`, `summary` and aggregate rows."""


@attrs.frozen
class MetricFamily(_Component):
    factory: Callable[[Any], Analyser]
    order: int = attrs.field(default=50, kw_only=True)
    """Lower runs first. Success is decided at 10."""


@attrs.frozen
class Reporter(_Component):
    write: Callable[[Run, Any], Sequence[Path]]
    """Called with the run and the options. Returns the files to point the user to."""


@attrs.frozen
class Executor(_Component):
    factory: Callable[[Any], WorkerPool]


@attrs.frozen
class Command(_Component):
    run: Callable[[Any], Any]
    """Called with the options. `prm_judge.command` returns its result."""
    render: Callable[[Any, Any], str] | None = attrs.field(default=None, kw_only=True)
    """Turns the result and the options into what the command line prints."""
