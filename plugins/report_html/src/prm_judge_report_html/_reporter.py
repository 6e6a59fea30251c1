"""Write the report, and on request its bundle and the plots."""

from __future__ import annotations

from pathlib import Path

from prm_judge.files import atomic_path
from prm_judge.results import Run
from prm_judge_report_html import _links
from prm_judge_report_html._options import ReportOptions
from prm_judge_report_html._page import render_page
from prm_judge_report_html._views import write_figures


def write_reports(run: Run, options: ReportOptions) -> list[Path]:
    paths = [_write_page(run, run.report_dir, _links.on_disk(run.report_dir))]
    paths += write_figures(run)
    if options.bundle is not None:
        paths.append(_write_page(run, options.bundle, _links.in_bundle(options.bundle)))
    if options.visualize:
        from prm_judge_report_html._plots import write_plots

        paths.append(write_plots(run, options.visualize_max_cases))
    return paths


def _write_page(run: Run, folder: Path, address: _links.Address) -> Path:
    path = folder / "report.html"
    page = render_page(run, _links.video_sources(run, address))
    with atomic_path(path) as temporary:
        temporary.write_bytes(page)
    return path
