"""What users read says "rollout", as docs/glossary.md does. "Case" is for files and Python."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Not within a flag, a key or a file's name, such as --case-filter, case_id or cases.jsonl.
WORD = re.compile(r"(?<![\w/-])(?<!letter )cases?(?![\w/-]|\.\w)", re.IGNORECASE)
# Programs read these, so they keep their names.
NAMES = (
    *("case loader", "case check"),  # kinds of component
    "Total cases: ",  # PRM-as-a-Judge 1.5's line in report.md
    "the sheet Cases",  # 1.5's, in the workbook
    "cases must give",  # a key of a request
)
# Whole strings, by file: a kind of row in the workbook, and a source's name in stored runs.
STORED = {("_data.py", "failed cases"), ("in_memory.py", "case")}


def prose(source: str) -> Iterator[ast.Constant]:
    """The strings with a space, docstrings aside, and the nouns given to `count`."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    counts = [n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", "") == "count"]
    nouns = {noun for call in counts for noun in call.args[1:]}
    for node in nodes:
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        if is_text and node not in docstrings and (" " in node.value or node in nouns):
            yield node


def says_case(text: str) -> bool:
    return bool(WORD.search(re.sub("|".join(map(re.escape, NAMES)), "", text)))


@pytest.mark.slow
def test_no_message_calls_a_rollout_a_case():
    folders = ("core", "plugins/*", "libraries/*")
    paths = [path for folder in folders for path in ROOT.glob(f"{folder}/src/**/*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}: {node.value}"
        for path in paths
        for node in prose(path.read_text(encoding="utf-8"))
        if says_case(node.value) and (path.name, node.value) not in STORED
    ]
    assert paths and not found, "\n".join(found)


@pytest.mark.parametrize(
    ("source", "is_wrong"),
    [
        ('say("The run has no such case.")', True),
        ('say(f"Cases: {number}")', True),
        ('count(number, "case")', True),
        ('"""Holds a case."""', False),
        ('row["case"]', False),
        ('say("Give case_id in cases.jsonl, or --case-filter, in any letter case.")', False),
    ],
)
def test_the_check_tells_prose_from_names(source, is_wrong):
    assert any(says_case(node.value) for node in prose(source)) == is_wrong
