"""Users' text stays text."""

import random
import re

import pytest
from openpyxl.utils.escape import unescape

from tests.tables.reading import (
    csv_rows,
    latex,
    make_run,
    markdown_texts,
    markdown_tokens,
    workbook,
)

PIECES = [*"\\`*_{}[]()<>#+-.!|~$%&^=@\"',;: a1抓", "&amp;", "--", "\r\n", "](x)", "**", "<r>"]
AS_LATEX = {
    "</script><img onerror=alert(1)>": (
        r"\textless{}/script\textgreater{}\textless{}img onerror=alert(1)\textgreater{}"
    ),
    "=1+1": "=1+1",
    "50%_a&b": r"50\%\_a\&b",
    "抓取": "抓取",
    r"\input{x}^^5c": r"\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c",
    "[1] a--b": "{[}1{]} a-{}-b",
    "π₀": r"$\pi$\textsubscript{0}",
}
_dice = random.Random(0)
TEXTS = [
    *AS_LATEX,
    *(
        "{=1+1}",
        "@SUM(A1)",
        "-2+3",
        "+1",
        "007",
        "<r><t>a & b</t></r>",
        "mailto:a",
        "a\x01b_x0041_",
        "1. a",
        "---",
    ),
    *dict.fromkeys("".join(_dice.choices(PIECES, k=8)).strip() for _ in range(60)),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = [
        {"case_id": "a", "benchmark": text, "model": text, "task": text, "progress": [0, 1]}
        for text in TEXTS
    ]
    return make_run(tmp_path_factory.mktemp("run"), rows)


def test_in_the_workbook(run):
    book = workbook(run)
    for column in "ABCE":
        assert [unescape(cell.value) for cell in book["Cases"][column][1:]] == TEXTS
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink for cell in cells)


def test_in_csv(run):
    expected = [f"'{text}" if text[0] in "=+-@" else text for text in TEXTS]
    assert [row["task"] for row in csv_rows(run.report_dir / "curve_metrics.csv")] == expected
    assert {row["model"] for row in csv_rows(run.root / "leaderboard.csv")} == set(expected)


@pytest.mark.slow
def test_in_markdown(run):
    rendered = markdown_texts(run)
    for text in TEXTS:
        # As a heading and as a cell.
        assert rendered.count(" ".join(text.replace("\x01", " ").split())) >= 2
    kinds = {child.type for token in markdown_tokens(run) for child in token.children or ()}
    assert kinds <= {"text", "code_inline", "strong_open", "strong_close"}


def test_in_latex(run):
    source = latex(run)
    for escaped in AS_LATEX.values():
        assert f"\n{escaped} & 1 & " in source
    assert "XeLaTeX" in source
    for table in re.findall(r"\\toprule\n(.*?)\n\\bottomrule", source, re.DOTALL):
        bare = re.sub(r"\\[&%{}#$_]", "", table)
        assert not set(bare) & set("%#_^~")
        rows = [line for line in bare.splitlines() if r"\\" in line and "multicolumn" not in line]
        assert len({row.count("&") for row in rows}) == 1
        assert all(row.count("{") == row.count("}") and row.count("$") % 2 == 0 for row in rows)
