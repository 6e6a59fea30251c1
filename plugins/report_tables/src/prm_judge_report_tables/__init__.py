"""The run's figures as a workbook, CSV, Markdown and LaTeX."""

from pathlib import Path

import attrs

from prm_judge.plugin import Reporter, hookimpl, option
from prm_judge.results import Run
from prm_judge.schema import Notice


@attrs.frozen(kw_only=True)
class _Options:
    latex_metrics: tuple[str, ...] = option(
        (), "The metrics of leaderboard.tex, in order. Default: all of them.", separator=","
    )


@hookimpl
def prmjudge_reporters() -> list[Reporter]:
    summary = "The workbook; the leaderboard and tables for a paper, as Markdown, LaTeX and CSV."
    files: tuple[str, ...] = ("report.md", "metrics.xlsx", "leaderboard.csv", "leaderboard.tex")
    files += ("paper/results.md", "paper/results.tex")
    return [Reporter("tables", _write, options=_Options, help=summary, files=files)]


def _write(run: Run, options: _Options) -> list[Path | Notice]:
    from prm_judge_report_tables._files import write_files

    return write_files(run, options.latex_metrics)
