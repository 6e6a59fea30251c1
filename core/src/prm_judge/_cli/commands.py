"""The core's own commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import attrs

from prm_judge._analysis.pipeline import PLUGIN_FAILED
from prm_judge._app import jobs
from prm_judge._app.context import ANALYSING, RUNNING, Context
from prm_judge._app.live import Watch, session_for
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import option
from prm_judge._cli import terminal
from prm_judge._cli.operator import Terminal
from prm_judge._compat import flags
from prm_judge._kit.words import count
from prm_judge._runner.dry_run import DryRun
from prm_judge._runner.options import RunOptions
from prm_judge._store import stored_run
from prm_judge.files import to_json
from prm_judge.plugin import Command
from prm_judge.results import Run


@attrs.frozen(kw_only=True)
class _SourceOptions:
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )


@attrs.frozen(kw_only=True)
class _WatchOptions(_SourceOptions):
    max_trials: int | None = option(None, "Stop at this many trials of each policy.", minimum=1)


@attrs.frozen(kw_only=True)
class _ReportOptions:
    run_root: Path = option(help="The run folder.")
    export: Path | None = option(None, "Write every report here, and leave the run as it is.")


@attrs.frozen(kw_only=True)
class _MergeOptions:
    runs: tuple[Path, ...] = option(help="The run folders to join.", positional=True)
    run_root: Path = option(help="The new run folder.", aliases=("output",))


@attrs.frozen(kw_only=True)
class _ListOptions:
    json: bool = option(False, "Print JSON, for programs.")


def _run(options: _SourceOptions, context: Context) -> Run | DryRun:
    session = session_for(_with_sources(options, context))
    return session.check() if context.settings.build(RunOptions).dry_run else session.run()


def _watch(options: _WatchOptions, context: Context) -> Run:
    operator = Terminal()
    session = Watch(_with_sources(options, context), options.max_trials, operator)
    with operator.taking_keys():
        return session.run()


def _with_sources(options: _SourceOptions, context: Context) -> Context:
    if not (context := context.with_sources(options.sources)).has_sources:
        raise PrmJudgeError("Name a manifest or a folder of rollouts. See `prmjudge run --help`.")
    return context


def _report(options: _ReportOptions, context: Context) -> Run:
    if stored_run.read_params(options.run_root).get("allow_partial"):
        context = context.given({"allow_partial": True, **context.keywords})
    return jobs.rebuild(options.run_root, options.export, context)


def _merge(options: _MergeOptions, context: Context) -> Run:
    return jobs.join(options.runs, options.run_root, context)


def _plugins(_options: _ListOptions, context: Context) -> list[dict[str, Any]]:
    return jobs.describe_plugins(context.registry)


def _render(result: Run | DryRun, _options: object) -> str:
    return "\n".join(
        terminal.run_lines(result) if isinstance(result, Run) else terminal.dry_run_lines(result)
    )


def _render_plugins(plugins: list[dict[str, Any]], options: _ListOptions) -> str:
    if options.json:
        return to_json(plugins, indent=True).decode()
    return "\n".join(terminal.plugin_lines(plugins))


def _status(result: Run | DryRun, _options: object) -> int:
    if isinstance(result, DryRun):
        if problems := result.problems:
            raise PrmJudgeError("\n  ".join([f"{count(len(problems), 'problem')}:", *problems]))
        return 0
    is_partial = result.failed and not result.params["allow_partial"]
    return int(bool(is_partial) or any(w.code == PLUGIN_FAILED for w in result.warnings))


COMMANDS = [
    Command(
        "run",
        _run,
        options=_SourceOptions,
        help="Judge rollouts, and write the run folder and its reports.",
        uses=RUNNING,
        render=_render,
        status=_status,
        aliases=("eval",),
    ),
    Command(
        "watch",
        _watch,
        options=_WatchOptions,
        help="Judge rollouts as they appear, and say when the trials may stop.",
        uses=RUNNING,
        render=_render,
        status=lambda run, _: int(any(w.code == PLUGIN_FAILED for w in run.warnings)),
    ),
    Command(
        "report",
        _report,
        options=_ReportOptions,
        help="Rebuild a run's metrics and reports, with no model.",
        uses=ANALYSING,
        render=_render,
        status=_status,
        aliases=(flags.VISUALIZE,),
    ),
    Command(
        "merge",
        _merge,
        options=_MergeOptions,
        help="Join runs or shards of one judge.",
        uses=ANALYSING,
        render=_render,
        status=_status,
    ),
    Command(
        "plugins",
        _plugins,
        options=_ListOptions,
        help="List what is installed.",
        uses=(Command,),
        render=_render_plugins,
    ),
]
