"""The report, and the media that its run lists."""

import re
import threading

from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.routing import Route

from prm_judge import CaseError
from prm_judge.digests import value_digest
from prm_judge.results import Run
from prm_judge_report_html.serving import Playback, playback, render_page, video_sources
from prm_judge_serve._site import Site

_ONE_RANGE = re.compile(r"bytes=((?P<first>\d{1,18})-(?P<last>\d{0,18})|-\d{1,18})")
_PRIVATE = {"X-Content-Type-Options": "nosniff", "Cross-Origin-Resource-Policy": "same-origin"}
_CHECKED = _PRIVATE | {"Cache-Control": "no-cache"}
_FRESH = _PRIVATE | {"Cache-Control": "no-store"}


class Report:
    """`pages` are those of other plugins, which it links to."""

    def __init__(self, site: Site, pages: tuple[str, ...]) -> None:
        self._site, self._pages = site, pages
        self._lock = threading.Lock()
        self._rendered: tuple[Run, bytes] | None = None
        self._media: dict[str, Playback] = {}

    def routes(self) -> list[Route]:
        return [
            Route("/", self._home),
            Route("/report.html", self._report),
            Route("/version", lambda _: PlainTextResponse(self._site.version(), headers=_FRESH)),
            Route("/media/{token}", self._video),
        ]

    def page(self) -> bytes:
        with self._lock:
            opened = self._site.current()
            if self._rendered is None or self._rendered[0] is not opened.run:
                sources = video_sources(opened.run, self._register)
                page = render_page(opened.run, sources, self._pages, opened.version)
                self._rendered = opened.run, page
            return self._rendered[1]

    def _register(self, found: Playback) -> str:
        """A replaced video gets another address, or a browser would play the one that it has."""
        self._media[token := found.token()] = found
        return f"media/{token}?v={value_digest(found.file_name())[:8]}"

    def _home(self, request: Request) -> Response:
        if (setup := self._site.setup) and "label" in self._pages:
            return RedirectResponse("label" if setup.is_confirmed else "start", headers=_FRESH)
        return self._report(request)

    def _report(self, _: Request) -> Response:
        return HTMLResponse(self.page(), headers=_FRESH)

    def _video(self, request: Request) -> Response:
        listed = self._media.get(request.path_params["token"])
        if listed is None:
            self.page()  # a page may have outlived the server that made it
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
        return FileResponse(path, media_type=found.media_type, headers=_CHECKED)
