"""A worker process: it loads the judge once, then judges the cases that it is sent."""

from __future__ import annotations

import contextlib
import os
import sys
from multiprocessing.connection import Connection

from prm_judge._errors import PrmJudgeError, describe
from prm_judge._plugins import Registry
from prm_judge._runner.messages import Fatal, JudgeRecipe, Ready, Start
from prm_judge._runner.predict import cases_at_once, outcomes, start_judge
from prm_judge.plugin import Judge
from prm_judge.prm.base import BasePRMAdapter


def serve(channel: Connection) -> None:
    start: Start = channel.recv()
    with contextlib.ExitStack() as stack:
        try:
            adapter = _build(start.recipe)
            stack.callback(adapter.close)
            start_judge(adapter, start.context)
        except (Exception, SystemExit) as error:
            message = f"The judge {start.recipe.name} can't load. {describe(error)}"
            channel.send(Fatal(PrmJudgeError(message)))
            return
        channel.send(Ready(cases_at_once(adapter)))
        try:
            for outcome in outcomes(adapter, iter(channel.recv, None)):
                channel.send(outcome)
        except OSError as error:
            channel.send(Fatal(OSError(error.errno, error.strerror, error.filename)))


def _build(recipe: JudgeRecipe) -> BasePRMAdapter:
    with contextlib.suppress(OSError):  # another machine may lack the folder
        os.chdir(recipe.working_directory)
    sys.path += [folder for folder in recipe.import_path if folder not in sys.path]
    judge = Registry(recipe.plugins).get(Judge, recipe.name)
    return judge.factory(judge.options(**recipe.options))


def main() -> None:
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError, ConnectionError):
        serve(Connection(descriptor))
