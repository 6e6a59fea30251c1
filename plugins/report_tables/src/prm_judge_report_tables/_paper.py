"""The files for a paper: each table in three formats, and a results section that has them all."""

from collections.abc import Iterator

from prm_judge.results import Run
from prm_judge.text import count
from prm_judge_markup import csv_text, markdown_text
from prm_judge_report_tables import _latex_table, _markdown, _markdown_table
from prm_judge_report_tables._latex_text import comments, prose, stand_ins
from prm_judge_report_tables._paper_tables import paper_tables

_ASKED = ("trends", "conditions", "agreement")
_BREAKDOWNS = ("stages", "time_to_success", "reasons")
_PREAMBLE = (
    r"\documentclass{article}",
    r"\ifdefined\DeclareUnicodeCharacter\usepackage[T1]{fontenc}\fi",
    r"\IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}",
    r"\usepackage{booktabs}",
    r"\emergencystretch=6em",
)


def paper_files(run: Run) -> dict[str, bytes]:
    """By name."""
    files: dict[str, str] = {}
    floats, tables = [], []
    for table in paper_tables(run):
        own = _latex_table.floats_of(table.name, table.grids)
        source = _latex_table.joined(own)
        floats += own
        tables.append("\n\n".join(map(_markdown_table.captioned, table.grids)))
        files[f"{table.name}.tex"] = f"{comments(source, [])}\n{source}\n"
        files[f"{table.name}.md"] = f"{tables[-1]}\n"
        files[f"{table.name}.csv"] = csv_text([table.rows[0], *(r.values() for r in table.rows)])
    files["results.md"] = "\n\n".join(_as_markdown(run, tables)) + "\n"
    files["results.tex"] = "\n".join(_as_latex(run, floats)) + "\n"
    return {name: content.encode() for name, content in files.items()}


def _paragraphs(run: Run) -> Iterator[str]:
    answers = {table.name: table.description for table in run.tables}
    # Whoever gives --over or --by asks that first.
    yield from (answers[name] for name in _ASKED if answers.get(name))
    for verdict in run.verdicts:
        place = f"{verdict.benchmark}: " if len(run.verdicts) > 1 else ""
        # "Stop" is advice to whoever runs the trials, and no result.
        yield f"{place}{verdict.sentence.replace('Stop: ', '', 1)} {verdict.basis}"
    yield from (answers[name] for name in _BREAKDOWNS if answers.get(name))


def _reminder(run: Run) -> str:
    return f"The run has {count(len(run.warnings), 'warning')}. Read report.md before you publish."


def _as_markdown(run: Run, tables: list[str]) -> Iterator[str]:
    if run.warnings:
        yield f"<!-- {_reminder(run)} -->"
    yield "## Results"
    yield from map(markdown_text, _paragraphs(run))
    yield from tables
    yield from _markdown.methods(run)


def _as_latex(run: Run, floats: list[str]) -> Iterator[str]:
    blocks = [r"\section{Results}", *map(prose, _paragraphs(run)), _latex_table.joined(floats)]
    if methods := run.summary.get("methods"):
        blocks += [r"\section{Methods}", prose(methods)]
    if references := run.summary.get("references"):
        blocks.append(r"\section*{References}")
        blocks += [rf"\noindent\hangindent=1em {prose(reference)}" for reference in references]
    body = "\n\n".join(blocks)
    if run.warnings:
        yield f"% {_reminder(run)}"
    yield from (*_PREAMBLE, *stand_ins(body), r"\begin{document}", "", body, "", r"\end{document}")
