"""Which file goes where."""

from collections.abc import Sequence
from pathlib import Path

from prm_judge.files import update_folder, write_file
from prm_judge.results import Metric, Run, Table
from prm_judge.schema import Notice
from prm_judge_markup import csv_text
from prm_judge_report_tables import _data
from prm_judge_report_tables._latex import to_latex
from prm_judge_report_tables._markdown import to_markdown
from prm_judge_report_tables._paper import paper_files
from prm_judge_report_tables._workbook import to_workbook


def write_files(run: Run, latex_metrics: Sequence[str]) -> list[Path | Notice]:
    chosen, warnings = _chosen_metrics(run, latex_metrics)
    leaderboard = _data.summary(run, "leaderboard", run.ranked(run.leaderboard))
    write_file(run.report_dir / "curve_metrics.csv", _csv(run, _data.curve_metrics(run)))
    write_file(run.files_dir / "leaderboard.csv", _csv(run, leaderboard))
    update_folder(paper := run.files_dir / "paper", paper_files(run), (".tex", ".md", ".csv"))
    return [
        write_file(run.files_dir / "report.md", to_markdown(run).encode()),
        write_file(run.files_dir / "leaderboard.tex", to_latex(run, chosen).encode()),
        write_file(run.files_dir / "metrics.xlsx", to_workbook(run)),
        paper,
        *warnings,
    ]


def _chosen_metrics(run: Run, names: Sequence[str]) -> tuple[list[Metric], list[Notice]]:
    known = {metric.name.lower(): metric for metric in run.metrics}
    chosen = [known[name] for name in dict.fromkeys(map(str.lower, names)) if name in known]
    if unknown := [name for name in names if name.lower() not in known]:
        message = (
            f"leaderboard.tex leaves out {', '.join(unknown)}: the run has no such metric. "
            f"Give --latex-metrics any of {', '.join(metric.name for metric in run.metrics)}."
        )
        return chosen, [Notice("unknown_latex_metric", message)]
    return chosen, []


def _csv(run: Run, table: Table) -> bytes:
    table = _data.trimmed(run, table)
    rows = ([row.get(column.key) for column in table.columns] for row in table.rows)
    return csv_text([[column.label for column in table.columns], *rows]).encode()
