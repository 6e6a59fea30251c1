"""Write the report, and on request its bundle and the plots."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin

from prm_judge.files import write_file
from prm_judge.notices import PLUGIN_FAILED
from prm_judge.records import Notes
from prm_judge.results import Run
from prm_judge.schema import Notice
from prm_judge.text import count
from prm_judge_report_html import _assets, _links
from prm_judge_report_html._links import Source
from prm_judge_report_html._options import ReportOptions
from prm_judge_report_html._page import render_page
from prm_judge_report_html._paper import write_figures
from prm_judge_report_html.sharing import shareable

_COPY = re.compile(r"[0-9a-f]{32}\.(mp4|webm)")


def write_reports(run: Run, options: ReportOptions) -> Iterator[Path | Notice]:
    if not _assets.chart_library():
        yield (warning := Notice("no_charts", _assets.NO_CHARTS))
        run = Notes(warnings=[warning]).added_to(run)
    # From where the folder really lies, which is what `..` means to the system.
    folder = run.report_dir.resolve()
    sources = _links.video_sources(run, _links.on_disk(folder))
    for source in _local(sources) if folder != run.report_dir.absolute() else ():
        source["whole"] = urljoin(f"{folder.as_uri()}/", source["url"])
    yield _write_page(run, run.report_dir, sources)
    yield from write_figures(run)
    if options.bundle is not None:
        yield from _write_bundle(run, options.bundle)
    if options.visualize:
        from prm_judge_report_html._plots import write_plots

        yield write_plots(run, options.visualize_max_cases)


def _write_bundle(run: Run, folder: Path) -> Iterator[Path | Notice]:
    """It holds exactly this run's footage, and never loses footage that can't be copied again."""
    sources = _links.bundled_sources(run, folder)
    wanted = {source["url"] for source in _local(sources)}
    copies = (path for path in folder.glob("media/*") if _COPY.fullmatch(path.name))
    others = [path for path in copies if f"media/{path.name}" not in wanted]
    if lost := [
        r.key
        for r, views in zip(run.results, sources, strict=True)
        if any("problem" in v for v in views.values())
    ]:
        lack = f"{count(len(lost), 'rollout lacks', 'rollouts lack')} a video that can be bundled"
        if others:
            remedy = "Restore the videos, or choose a new --bundle."
            yield Notice(PLUGIN_FAILED, f"{lack}, so the page in {folder} was kept. {remedy}", lost)
            return
        yield (warning := Notice("bundle_incomplete", f"{lack}.", lost))
        run = Notes(warnings=[warning]).added_to(run)
    for path in others:
        path.unlink()
    yield _write_page(shareable(run), folder, sources)


def _local(sources: list[dict[str, Source]]) -> list[Source]:
    return [s for views in sources for s in views.values() if "url" in s and "remote" not in s]


def _write_page(run: Run, folder: Path, sources: list[dict[str, Source]]) -> Path:
    return write_file(folder / "report.html", render_page(run, sources))
