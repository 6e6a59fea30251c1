"""The review pages, and the requests that they make."""

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from prm_judge.plugin import Site
from prm_judge_review._cuts import cuts_routes
from prm_judge_review._desk import MAX_NAME, MAX_REASON, Desk
from prm_judge_review._http import FOLDER, action, page, reported
from prm_judge_review._start import start_routes
from prm_judge_review._verdict import verdict_routes


def review_routes(site: Site, *, vote: bool) -> list[BaseRoute]:
    """`/label`, `/vote` if wanted, and what they ask for under `/review/`."""
    desk = Desk(site)
    routes = [
        page("label", max_reason=MAX_REASON, max_name=MAX_NAME),
        action("/review/label/next", desk.next_case, desk.lock),
        action("/review/label/case", desk.chosen_case, desk.lock),
        action("/review/label/form", desk.form, desk.lock),
        action("/review/label/stages", desk.stages, desk.lock),
        action("/review/label", desk.label, desk.lock),
        action("/review/correction", desk.correct),
        action("/review/group", desk.name_group, desk.lock),
        action("/review/presence", desk.presence),
        _media(desk),
        Route("/review/base.css", lambda _: FileResponse(site.stylesheet)),
        Mount("/review/shared", StaticFiles(directory=site.stylesheet.parent)),
        Mount("/review/static", StaticFiles(directory=FOLDER / "static")),
    ]
    routes += verdict_routes(site)
    if site.setup:
        routes += start_routes(site, site.setup) + cuts_routes(site, site.setup)
    if vote:
        routes += [
            page("vote", max_reason=MAX_REASON, max_name=MAX_NAME),
            action("/review/vote/next", desk.next_pair, desk.lock),
            action("/review/vote", desk.vote, desk.lock),
        ]
    else:
        refusal = PlainTextResponse("Voting is off. Start `prmjudge serve` with --vote.", 404)
        routes.append(Route("/vote", lambda _: refusal))
    return routes


def _media(desk: Desk) -> Route:
    def media(request: Request) -> Response:
        try:
            file = desk.video(**request.path_params)
        except OSError as error:
            raise reported(error) from None
        return FileResponse(file, media_type="video/mp4")

    return Route("/review/media/{offer_id}/{side:int}/{view:int}", media)
