"""The `prmjudge` command."""

from __future__ import annotations

import atexit
import gc
import importlib.metadata
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
from tqdm.contrib.logging import logging_redirect_tqdm

from prm_judge import _api
from prm_judge._analysis.analysis import PLUGIN_FAILED, analysis_options
from prm_judge._analysis.warnings import count
from prm_judge._cli import terminal
from prm_judge._cli.parser import Parser, peek
from prm_judge._errors import PrmJudgeError, did_you_mean
from prm_judge._install_hints import install_hint
from prm_judge._options import Settings, option, options_of
from prm_judge._plugins import Registry
from prm_judge._run_options import OutputOptions, PluginOptions, RunOptions
from prm_judge._runner.selected_judge import choose_judge
from prm_judge._runner.session import Session, run_options
from prm_judge._store import stored_run
from prm_judge.files import to_json
from prm_judge.plugin import Command, Executor
from prm_judge.results import Run

log = logging.getLogger("prm_judge")
_SUMMARIES = {
    "run": "Judge rollouts, and write the run folder and its reports. Also: eval.",
    "report": "Rebuild a run's metrics and reports, with no model. Also: visualize.",
    "merge": "Join runs or shards of one judge.",
    "plugins": "List what is installed.",
}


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


def main(arguments: Sequence[str] | None = None) -> int:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.DEBUG if os.environ.get("PRMJUDGE_DEBUG") else logging.INFO)
    # A run's millions of curve points all live to its end, so frequent collections only cost time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with logging_redirect_tqdm([log]):
            return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except PrmJudgeError as error:
        log.debug("The error came from here", exc_info=True)
        log.error("%s", error)
        return 2
    except KeyboardInterrupt as interrupt:
        if run := getattr(interrupt, "run", None):
            _print(terminal.run_lines(run))
            log.info("Interrupted. To go on, run the same command with --run-root %s", run.root)
        return 128 + int(getattr(interrupt, "signal_number", signal.SIGINT))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        return terminal.printable(prefix + super().format(record))


def _dispatch(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        return _print([f"prm-judge {importlib.metadata.version('prm-judge')}"])
    registry = _api.registry_for(Settings(peek(arguments)))
    if not arguments or arguments[0] in ("-h", "--help"):
        return _print(_overview(registry))
    name = "run" if arguments[0].startswith("-") else arguments.pop(0)
    if name in _COMMANDS:
        return _COMMANDS[name](registry, arguments)
    commands = {command.name: command for command in registry.all(Command)}
    if name not in commands:
        hint = install_hint(name.partition("-")[0])
        advice = (
            f" It needs a plugin. {hint}" if hint else did_you_mean(name, [*_COMMANDS, *commands])
        )
        raise PrmJudgeError(f"Unknown command {name}.{advice or ' See `prmjudge --help`.'}")
    return _plugin_command(commands[name], arguments)


def _overview(registry: Registry) -> Iterable[str]:
    summaries = _SUMMARIES | {command.name: command.help for command in registry.all(Command)}
    width = max(map(len, summaries))
    yield "usage: prmjudge COMMAND [options]\n"
    yield "Turn robot rollout videos into progress curves, metrics and reports.\n"
    yield from (f"  {name:{width}}  {summary}" for name, summary in summaries.items())
    yield "\nStart with: prmjudge run --manifest cases.jsonl --prm JUDGE"
    yield "`prmjudge COMMAND --help` lists a command's flags, and `prmjudge plugins` the judges."


def _run(registry: Registry, arguments: list[str]) -> int:
    # A missing plugin is named before its flags can be called unknown.
    early, judge = Settings(peek(arguments)), None
    try:
        judge = choose_judge(registry, early)
        registry.get(Executor, early.build(RunOptions).executor)
    except PrmJudgeError:
        if not {"-h", "--help"} & set(arguments):
            raise
    parser = Parser("run", _SUMMARIES["run"], run_options(registry, judge))
    settings = Settings(parser.given(arguments))
    with _api.disk_errors_explained():
        session = Session(registry, settings)
        if not settings.build(RunOptions).dry_run:
            return _conclude(session.run(), settings)
        found = session.check()
    _print(terminal.dry_run_lines(found))
    if found.problems:
        raise PrmJudgeError(
            "\n  ".join([f"{count(len(found.problems), 'problem')}:", *found.problems])
        )
    return _print(["No problems found."])


def _report(registry: Registry, arguments: list[str], *, as_visualize: bool = False) -> int:
    sections = [
        ("the run", _ReportOptions),
        ("the run", PluginOptions),
        *analysis_options(registry),
    ]
    given = Parser("report", _SUMMARIES["report"], sections).given(arguments)
    if as_visualize and any(f.name == "visualize" for _, cls in sections for f in options_of(cls)):
        given.setdefault("visualize", True)
    options = Settings(given).build(_ReportOptions)
    # 1.5's `visualize` succeeded whatever the cases' status.
    if as_visualize or stored_run.read_params(options.run_root).get("allow_partial"):
        given.setdefault("allow_partial", True)
    run = _api.rebuild(options.run_root, options.export, _without(given, _ReportOptions), registry)
    return _conclude(run, Settings(given))


def _merge(registry: Registry, arguments: list[str]) -> int:
    sections = [
        ("the runs", _MergeOptions),
        ("the runs", PluginOptions),
        *analysis_options(registry),
    ]
    given = Parser("merge", _SUMMARIES["merge"], sections).given(arguments)
    options = Settings(given).build(_MergeOptions)
    rest = _without(given, _MergeOptions)
    return _conclude(_api.join(options.runs, options.run_root, rest, registry), Settings(rest))


def _plugins(registry: Registry, arguments: list[str]) -> int:
    sections = [("plugins", _ListOptions), ("plugins", PluginOptions)]
    given = Parser("plugins", _SUMMARIES["plugins"], sections).given(arguments)
    plugins = _api.describe_plugins(registry)
    if Settings(given).build(_ListOptions).json:
        return _print([to_json(plugins, indent=True).decode()])
    return _print(terminal.plugin_lines(plugins))


def _plugin_command(command: Command, arguments: list[str]) -> int:
    sections = [(command.name, command.options), (command.name, PluginOptions)]
    given = Parser(command.name, command.help, sections).given(arguments)
    options: object = Settings(given).build(command.options)
    with _api.disk_errors_explained():
        result = command.run(options)
    return _print([command.render(result, options)] if command.render else [])


def _without(given: dict[str, Any], options: type) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in attrs.fields_dict(options)}


def _conclude(run: Run, settings: Settings) -> int:
    _print(terminal.run_lines(run))
    if run.failed and not settings.build(OutputOptions).allow_partial:
        return 1
    return int(any(warning.code == PLUGIN_FAILED for warning in run.warnings))


def _print(lines: Iterable[str]) -> int:
    try:
        print(terminal.printable("\n".join(lines)), flush=True)
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


_COMMANDS: dict[str, Callable[[Registry, list[str]], int]] = {
    "run": _run,
    "eval": _run,
    "report": _report,
    "visualize": lambda registry, arguments: _report(registry, arguments, as_visualize=True),
    "merge": _merge,
    "plugins": _plugins,
}
