"""Listen, say where, and serve until interrupted."""

import contextlib
import ipaddress
import logging
import os
import secrets
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping
from typing import Any

import attrs
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from prm_judge import PrmJudgeError
from prm_judge.plugin import Context, Learner, Routes
from prm_judge.results import Run, Verdict
from prm_judge.sessions import BusyError, install_hint
from prm_judge.text import root_flag
from prm_judge_serve._access import HostCheck, KeyCheck, knows_its_owner
from prm_judge_serve._options import ServeOptions
from prm_judge_serve._report import Report
from prm_judge_serve._setup import Setup
from prm_judge_serve._site import Site

log = logging.getLogger("prm_judge")
# A key press waits this long for a thread that analyses the run, each time that it reads a file.
_SWITCH_SECONDS = 0.0005


def serve(options: ServeOptions, context: Context) -> Run | None:
    """Returns the run if it was made from sources, for the terminal to sum up."""
    with _listen(options.host, options.port) as listener:
        site = _site(options, context)
        with contextlib.closing(site), contextlib.suppress(KeyboardInterrupt):
            _serve(site, listener, options, context)
    if site.setup and site.setup.question:
        log.info("The page's question is still open. To answer it, give the same command.")
        return None
    with contextlib.suppress(BusyError):  # that command writes the files as it ends
        written = site.finish()
        return _resumable(written or site.run()) if site.setup else None
    return None


def _resumable(run: Run) -> Run:
    """With the run folder alone, the labelling would go on without the fitting."""

    def with_this_command(verdict: Verdict) -> Verdict:
        command = f"`prmjudge serve {root_flag(run.root)}`"
        text = verdict.next_step.text.replace(command, "give the same command again")
        return attrs.evolve(verdict, next_step=attrs.evolve(verdict.next_step, text=text))

    return attrs.evolve(run, verdicts=[with_this_command(verdict) for verdict in run.verdicts])


def _site(options: ServeOptions, context: Context) -> Site:
    learners = list(context.components(Learner))
    learner = next(iter(learners), None)
    components = [*context.components(Routes), *learners]
    own = {name for _, one in components for name in attrs.fields_dict(type(one))}
    keywords = {name: value for name, value in context.keywords.items() if name not in own}
    sources = [*options.sources, *keywords.pop("manifest", ())]
    plugins = {name: value for name, value in keywords.items() if name == "plugins"}
    if not sources:
        _refuse_flags_of_sources(keywords | {"prm_path": options.prm_path})
        if not options.run_root:
            raise PrmJudgeError(
                "Name the rollouts, as in `prmjudge serve eval/act eval/pi0`, or give --run-root."
            )
        return Site(options.run_root, plugins, None, None)
    if options.prm_path and not learner:
        raise PrmJudgeError(f"--prm-path takes a plugin. {install_hint('prm_embedding')}")
    name = learner[0].name if learner else None
    setup = Setup(sources, keywords, options.run_root, name, options.prm_path)
    log.info("The run's folder: %s", setup.root)
    return Site(setup.root, plugins, setup, learner)


def _refuse_flags_of_sources(keywords: Mapping[str, Any]) -> None:
    for name in (name for name, value in keywords.items() if value and name != "plugins"):
        raise PrmJudgeError(
            f"--{name.replace('_', '-')} takes sources. Name them too, or change the run's "
            "settings with `prmjudge report`."
        )


def _serve(site: Site, listener: socket.socket, options: ServeOptions, context: Context) -> None:
    offered = context.components(Routes)
    routes = [route for one, own in offered for route in one.build(site, own)]
    pages = tuple(page for one, own in offered for page in one.pages(own))
    report = Report(site, pages)
    if not site.setup:
        report.page()  # so that a run which can't be opened is refused now
    address, port = listener.getsockname()[:2]
    bound, key = ipaddress.ip_address(address), secrets.token_urlsafe(24)
    names = {"localhost", options.host.lower(), *map(str.lower, options.allow_host)}
    if not bound.is_loopback:
        names.add(socket.gethostname().lower())
        log.warning(
            "Listening on %s, beyond loopback and unencrypted: whoever sees the key can watch "
            "the videos and add labels. An SSH tunnel needs no --host.",
            address,
        )
    application = Starlette(
        routes=[*report.routes(), *routes],
        middleware=[
            Middleware(HostCheck, names, any_address=not bound.is_loopback),
            Middleware(KeyCheck, key, f"prm_judge_{port}"),
        ],
        exception_handlers={PrmJudgeError: _explain},
    )
    host = "localhost" if bound.is_unspecified else options.host
    origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    query = "" if knows_its_owner() else f"?key={key}"
    first, lines = "", [f"Open: {origin}/{query}"]
    if not site.setup:
        first, lines = "report.html", [f"Report: {origin}/report.html{query}"]
        lines += [f"{name.capitalize()}: {origin}/{name}{query}" for name in pages]
    lines.append(f"For other people, or if that is refused: {origin}/{first}?key={key}")
    print(*lines, "Stop with Ctrl-C.", sep="\n", flush=True)
    if site.setup:
        _open_in_browser(f"{origin}/{query}")
    sys.setswitchinterval(_SWITCH_SECONDS)
    # A browser holds a paused video's connection open, so shutdown can't wait for it.
    config = uvicorn.Config(
        application,
        log_level="error",
        lifespan="off",
        timeout_graceful_shutdown=1,
        proxy_headers=False,  # or a header could claim to be the owner's socket
    )
    uvicorn.Server(config).run([listener])


def _open_in_browser(url: str) -> None:
    # Without a screen, Python would start a text browser in this terminal.
    has_screen = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    if has_screen or sys.platform == "darwin":
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise PrmJudgeError(
            f"Can't listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}. "
            "Check --host, or choose another --port; 0 picks a free one."
        ) from None
    # Its connections inherit this. Without it, a reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 500)
