"""The command line's steps as functions. Keywords are the flags' names, with underscores."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from prm_judge._analysis.pipeline import analyse
from prm_judge._app import jobs
from prm_judge._app.context import LOADING, Context
from prm_judge._app.session import Session
from prm_judge._base.errors import PrmJudgeError, disk_errors_explained
from prm_judge._base.options import options_of
from prm_judge._cases import sources
from prm_judge._cases.in_memory import as_source
from prm_judge._runner.dry_run import DryRun
from prm_judge._runner.options import RunOptions
from prm_judge.plugin import Command
from prm_judge.results import Run
from prm_judge.schema import EvalCase

PathLike = str | os.PathLike[str]


class _DataFrame(Protocol):
    def to_dict(self, orient: Any) -> Any: ...


Sources = PathLike | Sequence[PathLike | EvalCase | Mapping[str, Any]] | _DataFrame


def run(manifest: Sources, **options: Any) -> Run:
    """Judge the cases, and write the run folder and its reports.

    `manifest` is one or more paths, or the cases themselves: as `load_cases` gives them, as
    dictionaries or as a DataFrame. `prm` is a judge's name, or an adapter object, which then runs
    in this process.
    """
    context = Context.of({"manifest": as_source(manifest), **options})
    if context.settings.build(RunOptions).dry_run:
        raise PrmJudgeError("For a dry run, call prm_judge.check.")
    with disk_errors_explained():
        return Session(context).run()


def check(manifest: Sources, **options: Any) -> DryRun:
    """The dry run: open every file that the judge would read, and load no model."""
    with disk_errors_explained():
        return Session(Context.of({"manifest": as_source(manifest), **options})).check()


def load_cases(manifest: Sources, **options: Any) -> list[EvalCase]:
    """The cases that `run` would select."""
    context = Context.of({"manifest": as_source(manifest), **options})
    context.refuse_unknown(LOADING)
    return sources.Sources(context.registry, context.settings).selected()


def open_run(run_root: PathLike, **options: Any) -> Run:
    """Analyse a run folder in memory, with its own settings or changed ones. Writes nothing."""
    stored = jobs.read_judged(Path(run_root).expanduser())
    return analyse(stored, Context.of(options).plan(stored))


def report(run_root: PathLike, *, export: PathLike | None = None, **options: Any) -> Run:
    """Rebuild a run's metrics and reports from its raw traces.

    With `export`, they go to that folder and the run folder stays as it is.
    """
    folder = Path(export) if export else None
    return jobs.rebuild(Path(run_root).expanduser(), folder, Context.of(options))


def merge(runs: Sequence[PathLike], run_root: PathLike, **options: Any) -> Run:
    """Join runs or shards of one judge into a new run folder."""
    return jobs.join(runs, Path(run_root).expanduser(), Context.of(options))


def list_plugins(**options: Any) -> list[dict[str, Any]]:
    """Each plugin's name, distribution, version, components and load error."""
    return jobs.describe_plugins(Context.of(options).registry)


def command(name: str, *arguments: Any, **options: Any) -> Any:
    """Run any command and return its result."""
    context = Context.of(options)
    chosen = context.registry.get(Command, name)
    positional = [field.name for field in options_of(chosen.options) if field.spec.positional]
    if len(arguments) > len(positional):
        raise PrmJudgeError(f"{name} takes {len(positional)} positional arguments.")
    context = context.given(dict(zip(positional, arguments, strict=False)) | options)
    context.refuse_unknown(chosen.uses, chosen.options)
    return jobs.call(chosen, context)[0]


def rank(file: PathLike, **options: Any) -> Any:
    """Fit Bradley-Terry to a file of votes."""
    return command("rank", file, **options)


def compare(run_a: PathLike, run_b: PathLike, **options: Any) -> Any:
    """Set two judges' runs of the same cases side by side."""
    return command("compare", run_a, run_b, **options)


def serve(run_root: PathLike | None = None, **options: Any) -> None:
    """Serve a run until interrupted. With `sources`, make or resume it first."""
    command("serve", run_root=run_root, **options)


def watch(*sources: PathLike, **options: Any) -> Any:
    """Judge rollouts as they appear, and return the run once the trials may stop."""
    return command("watch", sources, **options)


def gate(run_root: PathLike, **options: Any) -> Any:
    """Whether a new policy is as good as an old one, within the margin."""
    return command("gate", run_root=run_root, **options)


def plan(**options: Any) -> Any:
    """How many trials and labels a gap will take."""
    return command("plan", **options)


def fit(*sources: PathLike, **options: Any) -> Any:
    """Learn a judge from the labels of these rollouts, or of a `run_root`."""
    return command("fit", sources, **options)


def export(run_root: PathLike, **options: Any) -> Any:
    """Write a run's rollouts, curves or scores for other tools."""
    return command("export", run_root=run_root, **options)


def doctor(*sources: PathLike, **options: Any) -> Any:
    """Test this machine and a judge before a long run."""
    return command("doctor", sources, **options)
