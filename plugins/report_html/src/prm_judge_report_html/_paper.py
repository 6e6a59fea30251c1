"""Keep a run's figures as PDF files in its folder `paper`."""

from collections.abc import Iterator
from pathlib import Path

import vl_convert

from prm_judge.files import update_folder, write_file
from prm_judge.results import Run
from prm_judge_report_html._figures import figure_svg
from prm_judge_report_html._views import named_views

_BESIDE_THE_PAGE = ("heatMap", "trend", "namedTrend")


def write_figures(run: Run) -> Iterator[Path]:
    """Yields only those that also go beside the page: the answers to `--by` and `--over`."""
    pdfs = {}
    for name, (_, view) in named_views(run).items():
        stem, svg = Path(name).name, figure_svg(view)
        pdfs[f"{stem}.pdf"] = pdf = vl_convert.svg_to_pdf(svg)
        if view.chart in _BESIDE_THE_PAGE:
            yield write_file(run.report_dir / f"{stem}.svg", svg.encode())
            yield write_file(run.report_dir / f"{stem}.pdf", pdf)
    update_folder(run.files_dir / "paper", pdfs, (".pdf",))
