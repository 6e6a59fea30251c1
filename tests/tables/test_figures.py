from pathlib import Path

import pytest

import prm_judge
from tests.support import warning_codes
from tests.tables.extra_plugin import TITLE
from tests.tables.reading import (
    ELEVEN,
    csv_rows,
    latex,
    make_run,
    markdown_texts,
    sheet_rows,
    workbook,
)

SUCCESS = [0.2, 0.4, 0.6, 0.8, 1, 1, 1, 1, 1]
FAILURE = [0.2, 0.4, 0.4, 0.4, 0.2, 0.1, 0.1, 0.1, 0.1]


def cases(model, successes, total=10, benchmark="bench"):
    common = {"benchmark": benchmark, "model": model, "task": "lift"}
    return [
        common | {"case_id": f"c{n}", "trial": n, "progress": SUCCESS if n < successes else FAILURE}
        for n in range(total)
    ]


BROKEN = {"benchmark": "bench", "model": "broken", "task": "lift", "case_id": "x", "progress": []}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rows = [BROKEN, *cases("weak", 0), *cases("good", 9), *cases("fair", 5)]
    rows += cases("alone", 7, benchmark="other")
    plugin = Path(__file__).with_name("extra_plugin.py")
    families = ["metrics_default", "metrics_arena", "metrics_stats", plugin]
    return make_run(tmp_path_factory.mktemp("run"), rows, families)


def test_nine_of_ten_shows_with_its_interval_in_every_output(run):
    book = workbook(run)
    tables = [sheet_rows(book[name]) for name in book.sheetnames[1:4]]
    for rows in (*tables, csv_rows(run.root / "leaderboard.csv")):
        figures = [float(rows[0][key]) for key in ("SR", "SR_n", "SR_ci_low", "SR_ci_high")]
        assert figures == pytest.approx([0.9, 10, 0.59, 1], abs=5e-4)
    assert "90.0% (59.0–100.0; 9/10)" in markdown_texts(run)
    assert r"good & 10 & \textbf{90.0}" in latex(run)
    assert "[59.0, 100.0]" in latex(run)


def test_every_figure_of_the_leaderboard_reaches_every_output(run):
    by_model = {row["model"]: row for row in sheet_rows(workbook(run)["Model Summary Mean"])}
    markdown, tex = "\n".join(markdown_texts(run)), latex(run)
    for row in run.leaderboard:
        cells = by_model[row["model"]]
        for name in (*ELEVEN, "TAIL"):
            assert cells[name] == pytest.approx(row[name])
            assert cells[f"{name}_n"] == row["counts"][name]
            if row[name] is not None:
                low, high = (f"{100 * end:.1f}" for end in row["intervals"][name])
                assert f"{row[name]:.1%} ({low}–{high};" in markdown
                assert f"[{low}, {high}]" in tex
    assert "$n=9$" in tex


def test_rank_ranges_and_letters(run):
    good = next(row for row in run.leaderboard if row["model"] == "good")
    (best, worst), letters = good["rank_range"]["SR"], good["letters"]["SR"]
    assert best < worst
    row = csv_rows(run.root / "leaderboard.csv")[0]
    assert [row[f"SR_{key}"] for key in ("rank_best", "rank_worst", "letters")] == [
        *(str(best), str(worst), letters)
    ]
    assert f"{best}–{worst} {letters}" in markdown_texts(run)
    assert rf"\textbf{{90.0}} & {best}--{worst}" in latex(run)
    assert rf"{{\scriptsize {letters}}}" in latex(run)


def test_summaries_follow_the_verdict_and_mark_the_places_in_each_benchmark(run):
    sheet = workbook(run)["Model Summary Mean"]
    assert [row["model"] for row in sheet_rows(sheet)] == [
        "good",
        "fair",
        "weak",
        "broken",
        "alone",
    ]
    for column in ("F", "I"):  # SR, where the highest wins, and CRA, where the lowest does.
        marks = ["B" * cell.font.b + "U" * bool(cell.font.u) for cell in sheet[column][1:]]
        assert marks == ["B", "U", "", "", "B"]
    assert r"alone & 10 & 70.0" in latex(run)


def test_values_that_print_alike_share_a_place(tmp_path):
    peaks = {"one": 0.50001, "two": 0.5, "three": 0.2}
    rows = [BROKEN | {"model": model, "progress": [peak]} for model, peak in peaks.items()]
    assert latex(make_run(tmp_path, rows, latex_metrics="MP")).count(r"\textbf{50.0}") == 2


def test_a_failed_case_is_named_and_never_scored(run):
    book = workbook(run)
    case = sheet_rows(book["Cases"])[0]
    assert (case["status"], case["error"]) == ("error", run.failed[0].error)
    assert {case[name] for name in (*ELEVEN, "num_points")} == {None}
    policy = sheet_rows(book["Model Summary Mean"])[-2]
    assert (policy["num_errors"], policy["SR"], policy["SR_ci_low"]) == (1, None, None)
    assert csv_rows(run.report_dir / "curve_metrics.csv")[0]["MP"] == ""
    assert {"Errors: 1", case["error"]} <= set(markdown_texts(run))
    assert "only by label: 1 of 41" in latex(run)


def test_another_plugins_metric_tables_and_notes_appear(run):
    book, texts = workbook(run), markdown_texts(run)
    assert list(sheet_rows(book["Cases"])[0])[9:-2] == [*ELEVEN, "LEN", "TAIL"]
    assert csv_rows(run.report_dir / "curve_metrics.csv")[1]["LEN"] == "9.0"
    assert r"LEN (s)\,$\downarrow$" in latex(run)
    messages = {row["message"] for row in sheet_rows(book["Notes"])}
    assert {"A warning.", "A finding."} <= messages & set(texts)
    assert "% Warning: A warning." in latex(run)
    assert len(book.sheetnames) == 7 + len(run.tables)
    extra = book["History a b of a title that is"]
    assert list(extra.values)[1:3] == [(0.125, 3, "x, y"), (None, None, "yes")]
    assert {"Extras", TITLE, "What it shows.", "+12.5 points", "LEN ↓"} <= set(texts)
    assert any(text.startswith("The first 50 of 62 rows") for text in texts)


def test_a_rate_averaged_over_tasks_is_not_shown_as_a_ratio(tmp_path):
    rows = cases("one", 3, total=3) + [case | {"task": "push"} for case in cases("one", 0, total=1)]
    texts = markdown_texts(make_run(tmp_path, rows, task_weighting="tasks"))
    assert any(text.startswith("50.0% (") and text.endswith("; n=4)") for text in texts)
    assert not any("/4)" in text for text in texts)


def test_latex_metrics_picks_the_columns_and_is_remembered(tmp_path):
    make_run(tmp_path, cases("one", 3), latex_metrics="cra,SR,nope")
    run = prm_judge.report(tmp_path / "run", plugins=["no:report_html"])
    assert latex(run).count(r"\begin{table}") == 1
    assert r"Policy & $n$ & Success\,$\uparrow$ & CRA\,$\downarrow$ & SR\,$\uparrow$" in latex(run)
    assert "unknown_latex_metric" in warning_codes(run)


@pytest.mark.parametrize(
    ("rows", "plugins"),
    [
        ([BROKEN], []),
        (cases("one", 3), ["no:metrics_stats"]),
        (cases("one", 3), ["no:metrics_stats", "no:metrics_default", "no:metrics_arena"]),
    ],
)
def test_tables_are_written_whatever_is_missing(tmp_path, rows, plugins):
    run = make_run(tmp_path, rows, plugins)
    assert len(sheet_rows(workbook(run)["Cases"])) == len(rows)
    assert rows[0]["model"] in markdown_texts(run)
    assert f"{rows[0]['model']} & " in latex(run)
    assert "interval" not in latex(run)
