"""The HTML report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prm_judge.plugin import Reporter, hookimpl
from prm_judge.results import Notebook, Run
from prm_judge.schema import Notice
from prm_judge_report_html._options import ReportOptions


@hookimpl
def prmjudge_reporters() -> list[Reporter]:
    summary = "report.html: the leaderboard, the failures and the video explorer."
    notebook = Notebook(html=_html, charts=_charts_of)
    return [Reporter("html", _write, options=ReportOptions, help=summary, notebook=notebook)]


def _write(run: Run, options: ReportOptions) -> Iterable[Path | Notice]:
    from prm_judge_report_html._reporter import write_reports

    return write_reports(run, options)


def _html(run: Run) -> str:
    from prm_judge_report_html._notebook import run_html

    return run_html(run)


def _charts_of(run: Run) -> dict[str, Any]:
    from prm_judge_report_html._notebook import run_charts

    return run_charts(run)
