"""The `prmjudge` command."""

import atexit
import gc
import importlib.metadata
import logging
import os
import signal
import sys
from collections.abc import Iterable, Sequence

from tqdm.contrib.logging import logging_redirect_tqdm

from prm_judge._app import jobs
from prm_judge._app.context import Context
from prm_judge._app.session import Interrupted
from prm_judge._base.errors import PrmJudgeError, did_you_mean
from prm_judge._base.options import options_of
from prm_judge._cli.parser import HELP_FLAGS, Parser, peek
from prm_judge._cli.short_help import short_help
from prm_judge._compat import flags
from prm_judge._plugins.install_hints import install_hint
from prm_judge._runner.options import DEFAULT_JUDGE, RunOptions
from prm_judge._runner.selected_judge import choose_judge
from prm_judge.plugin import Command, Executor, Judge, Learner, Summary
from prm_judge.text import printable, root_flag

log = logging.getLogger("prm_judge")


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
        return 128 + int(getattr(interrupt, "signal_number", signal.SIGINT))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        return printable(prefix + super().format(record))


def _dispatch(arguments: list[str]) -> int:
    if arguments == ["--version"]:
        return _print([f"prm-judge {importlib.metadata.version('prm-judge')}"])
    context = Context.of(peek(arguments))
    commands = context.registry.all(Command)
    if not arguments or arguments[0] in ("-h", "--help"):
        return _print(_overview(commands))
    name = "run" if arguments[0].startswith("-") else arguments.pop(0)
    command = _command_named(name, commands)
    judge = _chosen_judge(context, arguments) if Judge in command.uses else None
    sections = [(command.name, command.options), *context.sections(command.uses, judge)]
    if {Judge, Learner} & {*command.uses} and {"-h", "--help"} & set(arguments):
        return _print(short_help(command, sections, judge, context.registry.all(Judge)))
    given = Parser(command.name, command.help, sections).given(arguments)
    if name == flags.VISUALIZE:
        given = flags.as_visualize(given, {f.name for _, cls in sections for f in options_of(cls)})
    try:
        result, options = jobs.call(command, context.given(given))
    except Interrupted as interrupt:
        if run := interrupt.run:
            _summarize(run, context)
            log.info("Interrupted. To go on, run the same command with %s", root_flag(run.root))
        raise
    if command.render:
        _print([command.render(result, options)])
    else:
        _summarize(result, context)
    return command.status(result, options) if command.status else 0


def _summarize(result: object, context: Context) -> None:
    for summary in context.registry.all(Summary):
        if isinstance(result, summary.of):
            _print(summary.lines(result))


def _command_named(name: str, commands: list[Command]) -> Command:
    named = {name: c for c in reversed(commands) for name in (c.name, *c.aliases)}
    if name in named:
        return named[name]
    hint = install_hint(name.partition("-")[0])
    advice = f" It needs a plugin. {hint}" if hint else did_you_mean(name, named)
    raise PrmJudgeError(f"Unknown command {name}.{advice or ' See `prmjudge --help`.'}")


def _chosen_judge(context: Context, arguments: list[str]) -> Judge | None:
    """A missing plugin is named before its flags can be called unknown."""
    wants_help = not set(arguments).isdisjoint(HELP_FLAGS)
    if not wants_help:
        context.registry.get(Executor, context.settings.build(RunOptions).executor)
    try:
        return choose_judge(context.registry, context.settings)
    except PrmJudgeError:
        # Unless the default is asked for, the sources may need no judge, as a sheet doesn't.
        has_its_flag = any(word.startswith(f"--{DEFAULT_JUDGE}") for word in arguments)
        if not wants_help and (context.settings.is_set("prm") or has_its_flag):
            raise
        return None


def _overview(commands: list[Command]) -> Iterable[str]:
    width = max(len(command.name) for command in commands)
    yield "usage: prmjudge COMMAND [options]\n"
    yield "Turn robot rollout videos into progress curves, metrics and reports.\n"
    for command in commands:
        also = f" Also: {', '.join(command.aliases)}." if command.aliases else ""
        yield f"  {command.name:{width}}  {command.help}{also}"
    yield "\nStart with a folder of videos for each policy: prmjudge serve eval/act eval/pi0"
    yield "`prmjudge COMMAND --help` lists a command's flags, and `prmjudge plugins` the judges."


def _print(lines: Iterable[str]) -> int:
    try:
        print(printable("\n".join(lines)), flush=True)
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
