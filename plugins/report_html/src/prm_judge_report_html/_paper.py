"""Keep a run's figures as PDF files in its folder `paper`, among files that are not ours."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import vl_convert

from prm_judge.files import write_file
from prm_judge.results import Run
from prm_judge_report_html._figures import figure_svg
from prm_judge_report_html._views import named_views

log = logging.getLogger("prm_judge")
_BESIDE_THE_PAGE = ("heatMap", "trend", "namedTrend")
_TAIL = 400


def write_figures(run: Run) -> Iterator[Path]:
    """Yields only those that also go beside the page: the answers to `--by` and `--over`."""
    folder, current = run.files_dir / "paper", set()
    for name, (_, view) in named_views(run).items():
        path, svg = folder / f"{Path(name).name}.pdf", figure_svg(view)
        pdf = vl_convert.svg_to_pdf(svg)
        current.add(path)
        if os.path.lexists(path) and not _is_ours(path):
            log.warning(
                "%s is not as prm-judge wrote it, so it was kept. Move it to renew it.", path
            )
        else:
            body, end, offset = pdf.rpartition(b"startxref")
            write_file(path, body + _signature(path) + end + offset)
        if view.chart in _BESIDE_THE_PAGE:
            yield write_file(run.report_dir / f"{path.stem}.svg", svg.encode())
            yield write_file(run.report_dir / path.name, pdf)
    for path in set(folder.glob("*.pdf")) - current:
        if _is_ours(path):
            path.unlink(missing_ok=True)


def _signature(path: Path) -> bytes:
    """A PDF comment. It has the file's name, so that a copy under another is the user's."""
    return b"% Written by prm-judge as " + os.fsencode(path.name) + b"\n"


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL))
        # An editor may append its changes, which end with a `startxref` of their own.
        return file.read().rpartition(b"startxref")[0].endswith(_signature(path))
