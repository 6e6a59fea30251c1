"""The command line's steps as functions. Keywords are the flags' names, with underscores."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from prm_judge._analysis.analysis import Analysis, analysis_options
from prm_judge._cases import sources
from prm_judge._errors import PrmJudgeError
from prm_judge._options import Settings, options_of
from prm_judge._plugins import KINDS, Registry
from prm_judge._run_options import CaseOptions, PluginOptions, RunOptions
from prm_judge._runner.dry_run import DryRun
from prm_judge._runner.session import Session
from prm_judge._store import merge as merging
from prm_judge._store import outputs, stored_run
from prm_judge._store.stored_run import StoredRun
from prm_judge.plugin import CaseLoader, Command
from prm_judge.results import Run
from prm_judge.schema import EvalCase

PathLike = str | os.PathLike[str]
Sources = PathLike | Sequence[PathLike]


def run(manifest: Sources, **options: Any) -> Run:
    """Judge the cases, and write the run folder and its reports.

    `prm` is a judge's name, or an adapter object, which then runs in this process.
    """
    settings = Settings({"manifest": manifest, **options})
    if settings.build(RunOptions).dry_run:
        raise PrmJudgeError("For a dry run, call prm_judge.check.")
    with disk_errors_explained():
        return Session(registry_for(settings), settings).run()


def check(manifest: Sources, **options: Any) -> DryRun:
    """The dry run: open every file that the judge would read, and load no model."""
    settings = Settings({"manifest": manifest, **options})
    with disk_errors_explained():
        return Session(registry_for(settings), settings).check()


def load_cases(manifest: Sources, **options: Any) -> list[EvalCase]:
    """The cases that `run` would select."""
    settings = Settings({"manifest": manifest, **options})
    registry = registry_for(settings)
    loaders = [loader.options for loader in registry.all(CaseLoader)]
    settings.refuse_unknown([CaseOptions, PluginOptions, *loaders])
    selection = settings.build(CaseOptions)
    loaded = sources.load_sources(selection, registry, settings)
    sources.refuse_problems(loaded.problems)
    return sources.own_shard(sources.filter_cases(loaded, selection), selection)


def open_run(run_root: PathLike, **options: Any) -> Run:
    """Analyse a run folder in memory, with its own settings or changed ones. Writes nothing."""
    stored = _read_judged(Path(run_root).expanduser())
    return _analysis(stored, options).analyse(stored)


def report(run_root: PathLike, *, export: PathLike | None = None, **options: Any) -> Run:
    """Rebuild a run's metrics and reports from its raw traces.

    With `export`, they go to that folder and the run folder stays as it is.
    """
    return rebuild(Path(run_root).expanduser(), Path(export) if export else None, options)


def merge(runs: Sequence[PathLike], run_root: PathLike, **options: Any) -> Run:
    """Join runs or shards of one judge into a new run folder."""
    return join(runs, Path(run_root).expanduser(), options)


def list_plugins(**options: Any) -> list[dict[str, Any]]:
    """Each plugin's name, distribution, version, components and load error."""
    return describe_plugins(registry_for(Settings(options)))


def command(name: str, *arguments: Any, **options: Any) -> Any:
    """Run a plugin's command and return its result."""
    chosen = registry_for(Settings(options)).get(Command, name)
    positional = [field.name for field in options_of(chosen.options) if field.spec.positional]
    if len(arguments) > len(positional):
        raise PrmJudgeError(f"{name} takes {len(positional)} positional arguments.")
    settings = Settings(dict(zip(positional, arguments, strict=False)) | options)
    settings.refuse_unknown([chosen.options, PluginOptions])
    return chosen.run(settings.build(chosen.options))


def rank(file: PathLike, **options: Any) -> Any:
    """Fit Bradley-Terry to a file of votes."""
    return command("rank", file, **options)


def compare(run_a: PathLike, run_b: PathLike, **options: Any) -> Any:
    """Set two judges' runs of the same cases side by side."""
    return command("compare", run_a, run_b, **options)


def serve(run_root: PathLike, **options: Any) -> None:
    """Serve a run's report until interrupted."""
    command("serve", run_root=run_root, **options)


def registry_for(settings: Settings) -> Registry:
    registry = Registry(settings.build(PluginOptions).plugins)
    registry.warn_of_failures()
    return registry


def rebuild(
    root: Path, export: Path | None, options: dict[str, Any], registry: Registry | None = None
) -> Run:
    with disk_errors_explained():
        if export or "format_version" not in stored_run.read_params(root):
            stored = _read_judged(root)
            return _analysis(stored, options, registry).export(stored, export)
        with stored_run.locked(root):
            stored = _read_judged(root)
            analysis = _analysis(stored, options, registry)
            # Paths were found again on reading, so they now hold for where the run is today.
            stored.params |= {"run_root": str(root), "working_directory": os.getcwd()}
            outputs.write_plan(stored)
            return analysis.publish(stored)


def join(
    roots: Sequence[PathLike], root: Path, options: dict[str, Any], registry: Registry | None = None
) -> Run:
    runs = [stored_run.read_run(Path(source).expanduser()) for source in roots]
    if not runs:
        raise PrmJudgeError("Name the run folders to merge.")
    merged = merging.merged_run(runs, root)
    analysis = _analysis(merged, options, registry)
    with disk_errors_explained(), stored_run.locked(root):
        if stored_run.is_run(root):
            raise PrmJudgeError(f"{root} already holds a run. Merge into a new --run-root.")
        merging.copy_files(runs, merged)
        outputs.write_plan(merged)
        return analysis.publish(merged)


def describe_plugins(registry: Registry) -> list[dict[str, Any]]:
    return [
        {
            "name": plugin.name,
            "distribution": plugin.distribution,
            "version": plugin.version,
            "hooks": list(dict.fromkeys(KINDS[type(c)][1] for c in plugin.components)),
            "provides": [
                {"kind": KINDS[type(c)][0], "name": c.name, "help": c.help}
                for c in plugin.components
            ],
            "error": plugin.error,
        }
        for plugin in registry.plugins
        if not plugin.blocked
    ]


@contextlib.contextmanager
def disk_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise PrmJudgeError(
                f"The disk is full: {error.strerror}{place}. Finished cases are safe. Free some "
                "space, then run the same command on the same --run-root."
            ) from error
        raise PrmJudgeError(f"{error.strerror or error}{place}. Check the path.") from error


def _read_judged(root: Path) -> StoredRun:
    stored = stored_run.read_run(root)
    if not stored.records:
        raise PrmJudgeError(f"{root} has no judged case yet. Use `prmjudge run --run-root` on it.")
    return stored


def _analysis(
    stored: StoredRun, options: dict[str, Any], registry: Registry | None = None
) -> Analysis:
    settings = Settings(options, stored.params)
    registry = registry or registry_for(settings)
    settings.refuse_unknown([PluginOptions, *(cls for _, cls in analysis_options(registry))])
    return Analysis(registry, settings)
