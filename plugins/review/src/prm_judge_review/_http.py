"""Pages, and the requests that they make, as Starlette routes."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from prm_judge import PrmJudgeError

Message = dict[str, Any]
log = logging.getLogger("prm_judge")
FOLDER = Path(__file__).parent
_MAX_REQUEST_BYTES = 64 * 1024
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
}


def printable(text: str) -> str:
    """A file's name, or a request's text, need not be Unicode."""
    return text.encode(errors="replace").decode()


def page(name: str, **values: object) -> Route:
    def show(_: Request) -> Response:
        loader = jinja2.FileSystemLoader(FOLDER / "templates")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template(f"{name}.html")
        return HTMLResponse(template.render(page=name, **values), 200, _PAGE_HEADERS)

    return Route(f"/{name}", show)


def action(
    path: str,
    answer: Callable[[Message], Message],
    lock: contextlib.AbstractContextManager[object] | None = None,
) -> Route:
    def answer_alone(message: Message) -> Message:
        with lock or contextlib.nullcontext():
            return answer(message)

    async def respond(request: Request) -> Response:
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
            raise reported(error) from None

    return Route(path, respond, methods=["POST"], max_body_size=_MAX_REQUEST_BYTES)


def with_causes(answer: Callable[[Message], Message]) -> Callable[[Message], Message]:
    """For a page that is not blind, and so may show what went wrong."""

    def answer_or_explain(message: Message) -> Message:
        try:
            return answer(message)
        except (PrmJudgeError, OSError) as error:
            raise HTTPException(400, printable(str(error))) from None

    return answer_or_explain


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


def reported(error: Exception) -> HTTPException:
    """The whole cause goes to the terminal only, since a path may name the policy."""
    log.warning("A reviewer's request failed: %s", error)
    cause = getattr(error, "strerror", None) or "see its terminal"
    return HTTPException(500, f"The server could not do this ({cause}). Mend that, then try again.")
