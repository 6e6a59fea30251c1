"""What a plugin's hooks return: light descriptions that name a factory and an options class."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np
import pluggy
from numpy.typing import NDArray

from prm_judge._base.options import NoOptions, option
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.records import Estimates, Measures, Notes, Study
from prm_judge.results import Metric, Run, Verdict
from prm_judge.schema import Clip, EvalCase, Notice
from prm_judge.workers import WorkerPool

__all__ = [
    "Analyser",
    "CaseLoader",
    "Command",
    "Context",
    "Executor",
    "Judge",
    "LoadedCases",
    "MetricFamily",
    "Postprocessor",
    "Reporter",
    "Routes",
    "Site",
    "Stages",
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
    defaults: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, hash=False)
    """For the analysis of its runs, such as `{"success_source": "judge"}`."""


@attrs.frozen
class Postprocessor(_Component):
    apply: Callable[[NDArray[np.float64], Any], NDArray[np.float64]]
    """Called with curves of one length, one to a row, and the options. Keeps the shape."""
    order: int = attrs.field(default=50, kw_only=True)
    """Outliers are replaced at 10 and curves are smoothed at 20."""


class Stages:
    """A metric family at work. All families finish one of these stages before the next."""

    metrics: Sequence[Metric] = ()

    def check(self, cases: Sequence[EvalCase]) -> None:
        """Before any judging: raise `PrmJudgeError` if the options don't fit these cases."""

    def measure(self, study: Study) -> Measures:
        """The rollouts have their labels, curves and outcomes, and earlier families' metrics."""
        return Measures()

    def estimate(self, study: Study) -> Estimates:
        """`study.estimates`, with whatever this family adds to its figures."""
        return study.estimates

    def decide(self, study: Study) -> Sequence[Verdict]:
        """`study.verdicts`, with whatever this family adds to them."""
        return study.verdicts

    def conclude(self, study: Study) -> Notes:
        """What the finished figures say."""
        return Notes()


class Analyser:
    """A metric family that edits the run in place. It measures in its family's order, and
    summarizes once every stage is done."""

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
    factory: Callable[[Any], Stages | Analyser]
    order: int = attrs.field(default=50, kw_only=True)
    """Lower runs first. An `Analyser` below 10 measures before success is decided."""


@attrs.frozen
class Reporter(_Component):
    write: Callable[[Run, Any], Sequence[Path]]
    """Called with the run and the options. Returns the files to point the user to."""
    files: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    """What it writes to `Run.files_dir`. A run won't start in a folder that already has one."""


@attrs.frozen
class Executor(_Component):
    factory: Callable[[Any], WorkerPool]


class Site(Protocol):
    """What the server offers to the pages of other plugins."""

    stylesheet: Path

    def run(self) -> Run:
        """The run, with its latest labels and votes."""

    def check_playable(self, clip: Clip) -> None:
        """Raises `CaseError` if the clip can't be shown in a browser."""

    def anonymous_copy(self, clip: Clip) -> Path:
        """An MP4 of just the clip's frames, without its file's tags."""


@attrs.frozen
class Routes(_Component):
    build: Callable[[Site, Any], Sequence[Any]]
    """Called with the site and the options. Returns Starlette routes."""
    pages: Callable[[Any], Sequence[str]] = attrs.field(default=lambda _: (), kw_only=True)
    """Called with the options. Returns the paths that the report links to, such as `label`."""


_C = TypeVar("_C", bound=_Component)


class Context(Protocol):
    """What a command that `uses` other components is given."""

    @property
    def keywords(self) -> Mapping[str, Any]:
        """The flags given, but for the command's own: keywords for `prm_judge`'s functions."""

    def components(self, kind: type[_C]) -> list[tuple[_C, Any]]:
        """Each installed component of a kind, with its options."""


@attrs.frozen
class Command(_Component):
    run: Callable[..., Any]
    """Called with the options and, if it `uses` anything, a `Context`. `prm_judge.command`
    returns its result."""
    render: Callable[[Any, Any], str] | None = attrs.field(default=None, kw_only=True)
    """Turns the result and the options into what the command line prints."""
    status: Callable[[Any, Any], int] | None = attrs.field(default=None, kw_only=True)
    """Turns the result and the options into the exit status."""
    uses: tuple[type[_Component], ...] = attrs.field(default=(), kw_only=True)
    """The kinds of component whose flags it takes too, such as `CaseLoader`."""
    aliases: tuple[str, ...] = attrs.field(default=(), kw_only=True)
