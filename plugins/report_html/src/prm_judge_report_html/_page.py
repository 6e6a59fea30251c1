"""Put the report together as one HTML page."""

from pathlib import Path
from typing import Any

import jinja2
import orjson
from markupsafe import Markup

from prm_judge.files import to_json
from prm_judge.results import Run
from prm_judge_report_html import _assets
from prm_judge_report_html._data import page_data, shown_metrics
from prm_judge_report_html._links import Source


def render_template(name: str, /, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name).render(values)


def render_page(
    run: Run,
    sources: list[dict[str, Source]],
    review_pages: tuple[str, ...] = (),
    version: str = "",
) -> bytes:
    """A server gives the pages that it offers beside the report, and the run's `version`."""
    library = _assets.chart_library()
    data = page_data(run, sources) | {
        "reviewPages": review_pages,
        "version": version,
        "chartProblem": None if library else _assets.NO_CHARTS,
        "drawing": orjson.Fragment(_assets.chart_specifications()),
    }
    page = render_template(
        "report.html",
        run=run,
        name=run.root.resolve().name,
        metrics=shown_metrics(run),
        policies=len({row["model"] for row in run.leaderboard}),
        tasks=len({(row["benchmark"], row["task"]) for row in run.groups}),
        has_events=any(result.details.get("events") for result in run.results),
        has_groups=bool(data["alike"]),
        review_pages=review_pages,
        styles=Markup(_assets.styles()),
        import_map=_assets.import_map(),
        chart_library=Markup(library),
    )
    # The data is most of the page, so it goes in as bytes, without the template's copies.
    before, _, after = page.encode(errors="replace").partition(b"<!--data-->")
    return b"".join([before, to_json(data).replace(b"<", rb"\u003c"), after])
