"""The review pages, and the requests that they make."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
)
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from prm_judge import PrmJudgeError
from prm_judge.plugin import Site
from prm_judge_review._desk import MAX_NAME, MAX_REASON, Desk, Message

log = logging.getLogger("prm_judge")
_FOLDER = Path(__file__).parent
_MAX_REQUEST_BYTES = 64 * 1024
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
}


def review_routes(site: Site, *, vote: bool) -> list[BaseRoute]:
    """`/label`, `/vote` if wanted, and what they ask for under `/review/`."""
    desk = Desk(site)
    routes = [
        _page("label"),
        _action("/review/label/next", desk.lock, desk.next_case),
        _action("/review/label/case", desk.lock, desk.chosen_case),
        _action("/review/label/form", desk.lock, desk.form),
        _action("/review/label/stages", desk.lock, desk.stages),
        _action("/review/label", desk.lock, desk.label),
        _action("/review/group", desk.lock, desk.name_group),
        _action("/review/presence", contextlib.nullcontext(), desk.presence),
        _media(desk),
        Route("/review/base.css", lambda _: FileResponse(site.stylesheet)),
        Mount("/review/static", StaticFiles(directory=_FOLDER / "static")),
    ]
    if vote:
        routes += [
            _page("vote"),
            _action("/review/vote/next", desk.lock, desk.next_pair),
            _action("/review/vote", desk.lock, desk.vote),
        ]
    else:
        refusal = PlainTextResponse("Voting is off. Start `prmjudge serve` with --vote.", 404)
        routes.append(Route("/vote", lambda _: refusal))
    return routes


def _page(name: str) -> Route:
    def page(_: Request) -> Response:
        loader = jinja2.FileSystemLoader(_FOLDER / "templates")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template(f"{name}.html")
        return HTMLResponse(
            template.render(page=name, max_reason=MAX_REASON, max_name=MAX_NAME), 200, _PAGE_HEADERS
        )

    return Route(f"/{name}", page)


def _action(
    path: str, lock: contextlib.AbstractContextManager[object], answer: Callable[[Message], Message]
) -> Route:
    def answer_alone(message: Message) -> Message:
        with lock:
            return answer(message)

    async def action(request: Request) -> Response:
        _refuse_other_origins(request)
        try:
            message = await request.json()
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise HTTPException(400, "Send one JSON object.")
        try:
            return JSONResponse(await run_in_threadpool(answer_alone, message))
        except (PrmJudgeError, OSError) as error:
            raise _reported(error) from None

    return Route(path, action, methods=["POST"], max_body_size=_MAX_REQUEST_BYTES)


def _media(desk: Desk) -> Route:
    def media(request: Request) -> Response:
        try:
            file = desk.video(**request.path_params)
        except OSError as error:
            raise _reported(error) from None
        return FileResponse(file, media_type="video/mp4")

    return Route("/review/media/{offer_id}/{side:int}/{view:int}", media)


def _refuse_other_origins(request: Request) -> None:
    # Another site's form can't send JSON, and its scripts can't hide their origin.
    origin = request.headers.get("origin")
    # Behind a proxy, Host may be the proxy's name for this server.
    hosts = (request.headers.get(name) for name in ("host", "x-forwarded-host"))
    is_own = request.headers.get("sec-fetch-site") == "same-origin"
    if origin is not None and not is_own and origin.partition("://")[2] not in hosts:
        raise HTTPException(403, "Refused: the request comes from another origin.")
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "Send application/json.")


def _reported(error: Exception) -> HTTPException:
    """The whole cause goes to the terminal only, since a path may name the policy."""
    log.warning("A reviewer's request failed: %s", error)
    cause = getattr(error, "strerror", None) or "see its terminal"
    return HTTPException(500, f"The server could not do this ({cause}). Mend that, then try again.")
