"""`prmjudge serve`: the report, the media that its run lists, and other plugins' pages."""

import contextlib
import ipaddress
import logging
import re
import secrets
import socket
import threading
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

import prm_judge
from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.digests import file_version, value_digest
from prm_judge.plugin import Context, Routes
from prm_judge.results import Run
from prm_judge.schema import Clip
from prm_judge.text import root_flag
from prm_judge_report_html._access import HostCheck, KeyCheck, knows_its_owner
from prm_judge_report_html._links import video_sources
from prm_judge_report_html._media import Playback, playback
from prm_judge_report_html._options import ServeOptions
from prm_judge_report_html._page import render_page

log = logging.getLogger("prm_judge")
_ONE_RANGE = re.compile(r"bytes=((?P<first>\d{1,18})-(?P<last>\d{0,18})|-\d{1,18})")
_PRIVATE = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
_FRESH = _PRIVATE | {"Cache-Control": "no-store"}


def serve(options: ServeOptions, context: Context) -> None:
    offered = context.components(Routes)
    pages = tuple(page for routes, own in offered for page in routes.pages(own))
    site = _Site(options.run_root, context.keywords.get("plugins"), pages)
    with _listen(options.host, options.port) as listener:
        site.page()
        first_version = site.version()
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
            routes=[
                Route("/", site.report),
                Route("/report.html", site.report),
                Route("/version", lambda _: PlainTextResponse(site.version(), headers=_FRESH)),
                Route("/media/{token}", site.media),
                *(route for routes, own in offered for route in routes.build(site, own)),
            ],
            middleware=[
                Middleware(HostCheck, names, any_address=not bound.is_loopback),
                Middleware(KeyCheck, key, f"prm_judge_{port}"),
            ],
            exception_handlers={PrmJudgeError: _explain},
        )
        host = "localhost" if bound.is_unspecified else options.host
        origin = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        query = "" if knows_its_owner() else f"?key={key}"
        lines = [f"Report: {origin}/report.html{query}"]
        lines += [f"{name.capitalize()}: {origin}/{name}{query}" for name in pages]
        lines.append(f"For other people, or if those are refused: {origin}/report.html?key={key}")
        print(*lines, "Stop with Ctrl-C.", sep="\n", flush=True)
        # A browser holds a paused video's connection open, so shutdown can't wait for it.
        config = uvicorn.Config(
            application,
            log_level="error",
            lifespan="off",
            timeout_graceful_shutdown=1,
            proxy_headers=False,  # or a header could claim to be the owner's socket
        )
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        if site.version() != first_version:
            root = root_flag(options.run_root)
            log.info("To bring the files on disk up to date: prmjudge report %s", root)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise PrmJudgeError(
            f"Can't listen on {host}, port {port}: {str(error.strerror).partition(' (')[0]}. "
            "Check --host, or choose another --port; 0 picks a free one."
        ) from None


def _explain(_: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 500)


class _Site:
    """The run and its page, made again whenever the run folder changes."""

    stylesheet = Path(__file__).parent / "static" / "base.css"

    def __init__(self, root: Path, plugins: object, pages: tuple[str, ...]) -> None:
        self._root, self._pages = root, pages
        self._keywords = {} if plugins is None else {"plugins": plugins}
        self._lock = threading.RLock()
        self._opened: tuple[str, Run] | None = None
        self._rendered: tuple[Run, bytes] | None = None
        self._media: dict[str, Playback] = {}

    def run(self) -> Run:
        return self._current()[1]

    def version(self) -> str:
        files = sorted(self._root.glob("[!.]*.json*"))
        return value_digest([(path.name, file_version(path)) for path in files])

    def _current(self) -> tuple[str, Run]:
        with self._lock:
            version = self.version()
            if self._opened is None or self._opened[0] != version:
                self._opened = version, prm_judge.open_run(self._root, **self._keywords)
            return self._opened

    def check_playable(self, clip: Clip) -> None:
        playback(clip)
        frames.probe(clip)

    def anonymous_copy(self, clip: Clip) -> Path:
        return Playback(clip, needs_copy=True).file()

    def page(self) -> bytes:
        with self._lock:
            version, run = self._current()
            if self._rendered is None or self._rendered[0] is not run:
                sources = video_sources(run, self._register)
                self._rendered = run, render_page(run, sources, self._pages, version)
            return self._rendered[1]

    def _register(self, found: Playback) -> str:
        token = found.token()
        self._media[token] = found
        return f"media/{token}"

    def report(self, _: Request) -> Response:
        return HTMLResponse(self.page(), headers=_FRESH)

    def media(self, request: Request) -> Response:
        listed = self._media.get(request.path_params["token"])
        if listed is None:
            return PlainTextResponse("The run lists no such video.", 404)
        try:
            # Looked at again, as the file may have gone or changed since the page was made.
            found = playback(listed.clip)
            path = found.file()
        except CaseError as error:
            return PlainTextResponse(str(error), 404)
        span = _ONE_RANGE.fullmatch(request.headers.get("range", "bytes=0-"))
        if not span or (span["last"] and int(span["last"]) < int(span["first"])):
            return Response(None, 416, {"Content-Range": f"bytes */{path.stat().st_size}"})
        return FileResponse(path, media_type=found.media_type, headers=_PRIVATE)
