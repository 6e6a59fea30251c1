"""A worker process: it loads the judge once, then judges the cases that it is sent."""

import contextlib
import gc
import os
import platform
import sys
from multiprocessing.connection import Connection

import attrs

from prm_judge._base.errors import HopelessError, PrmJudgeError, describe
from prm_judge._plugins.registry import Registry
from prm_judge._runner.messages import Fatal, JudgeRecipe, Ready, Start
from prm_judge._runner.predict import cases_at_once, predictions, start_judge
from prm_judge.plugin import Judge
from prm_judge.prm.base import BasePRMAdapter, WorkerContext


def serve(channel: Connection) -> None:
    start: Start = channel.recv()
    # Importing torch makes objects that all stay, and collecting among them takes a second.
    usual_threshold = gc.get_threshold()
    gc.set_threshold(200_000)
    with contextlib.ExitStack() as stack:
        try:
            context = _as_seen_here(start.context)
            adapter = _build(start.recipe)
            stack.callback(adapter.close)
            start_judge(adapter, context)
        except (Exception, SystemExit) as error:
            message = f"The judge {start.recipe.name} can't load. {describe(error)}"
            channel.send(Fatal(PrmJudgeError(message)))
            return
        gc.set_threshold(*usual_threshold)
        channel.send(Ready(cases_at_once(adapter)))
        try:
            for prediction in predictions(adapter, iter(channel.recv, None)):
                channel.send(prediction)
        except OSError as error:
            channel.send(Fatal(OSError(error.errno, error.strerror, error.filename)))
        except HopelessError as error:
            channel.send(Fatal(error))


def _as_seen_here(context: WorkerContext) -> WorkerContext:
    # Otherwise a machine without the mount would fail every case, and fast enough to get them all.
    if not context.run_root.is_dir():
        raise PrmJudgeError(
            f"{platform.node()} can't see the run folder {context.run_root}. Every machine needs "
            "the run folder and the rollouts at the same paths, on a shared file system."
        )
    # A cluster chooses the devices only as it places the worker.
    devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    return (
        attrs.evolve(context, gpus=tuple(devices.split(",")))
        if context.gpus and devices
        else context
    )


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
