"""Make a run, and read its tables back with independent readers."""

import csv

import openpyxl
from markdown_it import MarkdownIt

import prm_judge
from tests.support import write_jsonl

ELEVEN = ["M25", "M50", "M75", "SR", "MP", "PPL", "CRA", "STR", "DRR", "FNS", "SQS"]


def make_run(folder, rows, plugins=(), **options):
    manifest = write_jsonl(folder / "cases.jsonl", rows)
    plugins = ["no:report_html", *map(str, plugins)]
    options.setdefault("success_threshold", 0.99)
    run = prm_judge.run(
        manifest, prm="recorded", run_root=folder / "run", plugins=plugins, **options
    )
    assert not [warning for warning in run.warnings if warning.code == "plugin_failed"]
    return run


def workbook(run):
    return openpyxl.load_workbook(run.files_dir / "metrics.xlsx")


def sheet_rows(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def csv_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def markdown_tokens(run):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return parser.parse((run.files_dir / "report.md").read_text(encoding="utf-8"))


def markdown_texts(run):
    """The text of each heading, paragraph and cell, as it is rendered."""
    inline = [token for token in markdown_tokens(run) if token.type == "inline"]
    return ["".join(c.content for c in token.children if c.type == "text") for token in inline]


def latex(run):
    return (run.files_dir / "leaderboard.tex").read_text(encoding="utf-8")
