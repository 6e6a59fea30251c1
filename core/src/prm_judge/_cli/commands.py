"""The core's own commands."""

from pathlib import Path
from typing import Any

import attrs

from prm_judge._app import jobs
from prm_judge._app.context import ANALYSING, RUNNING, Context
from prm_judge._app.session import Session
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import option
from prm_judge._compat import flags
from prm_judge._runner.dry_run import DryRun
from prm_judge._store import stored_run
from prm_judge.files import to_json
from prm_judge.notices import PLUGIN_FAILED
from prm_judge.plugin import Command
from prm_judge.results import Run
from prm_judge.text import count, one_line


@attrs.frozen(kw_only=True)
class _SourceOptions:
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )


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
    session = Session(context, options.sources)
    return session.check() if session.options.dry_run else session.run()


def _report(options: _ReportOptions, context: Context) -> Run:
    if stored_run.read_params(options.run_root).get("allow_partial"):
        context = context.given({"allow_partial": True, **context.keywords})
    return jobs.rebuild(options.run_root, options.export, context)


def _merge(options: _MergeOptions, context: Context) -> Run:
    return jobs.join(options.runs, options.run_root, context)


def _plugins(_options: _ListOptions, context: Context) -> list[dict[str, Any]]:
    return jobs.describe_plugins(context.registry)


def _render_plugins(plugins: list[dict[str, Any]], options: _ListOptions) -> str:
    if options.json:
        return to_json(plugins, indent=True).decode()
    width, lines = max(len(plugin["name"]) for plugin in plugins), []
    for plugin in plugins:
        provides = ", ".join(f"{part['kind']} {part['name']}" for part in plugin["provides"])
        if plugin["error"]:
            provides = f"failed to load: {one_line(plugin['error'])}"
        lines.append(f"{plugin['name']:{width}}  {plugin['version'] or '':5}  {provides}")
    return "\n".join(lines)


def _status(result: Run | DryRun, _options: object) -> int:
    if isinstance(result, DryRun):
        if problems := result.problems:
            raise PrmJudgeError("\n  ".join([f"{count(len(problems), 'problem')}:", *problems]))
        return 0
    is_partial = result.failed or result.unfinished or result.params.get("missing_shards")
    is_refused = is_partial and not result.params["allow_partial"]
    return int(bool(is_refused) or any(w.code == PLUGIN_FAILED for w in result.warnings))


COMMANDS = [
    Command(
        "run",
        _run,
        options=_SourceOptions,
        help="Judge rollouts, and write the run folder and its reports.",
        uses=RUNNING,
        status=_status,
        aliases=("eval",),
    ),
    Command(
        "report",
        _report,
        options=_ReportOptions,
        help="Rebuild a run's metrics and reports, without judging again.",
        uses=ANALYSING,
        status=_status,
        aliases=(flags.VISUALIZE,),
    ),
    Command(
        "merge",
        _merge,
        options=_MergeOptions,
        help="Join runs or shards of one judge.",
        uses=ANALYSING,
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
