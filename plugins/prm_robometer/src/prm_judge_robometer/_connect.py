"""Decide where the model runs: in this process, on the user's server, or on one that we start."""

import contextlib
import functools
import logging
from collections.abc import Mapping
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.prm.base import WorkerContext
from prm_judge_robometer._backend import Backend
from prm_judge_robometer._checkpoint import find_model
from prm_judge_robometer._client import Client
from prm_judge_robometer._options import JudgeOptions
from prm_judge_robometer._started_server import StartedServer, served_model_path

log = logging.getLogger("prm_judge")


def identify(options: JudgeOptions) -> Mapping[str, Any]:
    """The model's identity, without loading it."""
    with contextlib.ExitStack() as stack:
        if client := _running_server(options, stack):
            return client.identity
    if options.robometer_auto_start and options.robometer_root:
        _refuse_model_flags(options)
        return {"server_model": served_model_path(options)}
    return find_model(options).identity


def open_backend(
    options: JudgeOptions, context: WorkerContext, stack: contextlib.ExitStack
) -> Backend:
    if client := _running_server(options, stack):
        return client
    if options.robometer_auto_start:
        server = stack.enter_context(contextlib.closing(StartedServer(options, context)))
        server.start()
        return server

    from prm_judge_robometer._engine import Engine

    return Engine.load(find_model(options))


def _running_server(options: JudgeOptions, stack: contextlib.ExitStack) -> Client | None:
    if not options.robometer_server_url:
        return None
    client = stack.enter_context(contextlib.closing(Client(options.robometer_server_url, options)))
    if options.robometer_auto_start and client.health_problem():
        log.info("No server is ready at %s, so each worker starts its own.", client.address)
        return None
    _refuse_model_flags(options)
    say_once = functools.cache(lambda: log.info("Waiting for the server at %s.", client.address))
    client.connect(while_waiting=say_once)
    return client


def _refuse_model_flags(options: JudgeOptions) -> None:
    for name in ("robometer_prompt", "robometer_base_model", "robometer_dtype"):
        if getattr(options, name):
            raise PrmJudgeError(
                f"--{name.replace('_', '-')} can't reach this server, which makes its own choice. "
                "Leave it out, or give it to `prmjudge robometer-server`."
            )
