"""The folder for a paper, from the sheets that labs keep."""

import re
import shutil

import pytest
from markdown_it import MarkdownIt

import prm_judge
from tests.support import read_json, write_jsonl
from tests.tables.reading import csv_rows, latex, make_run, sheet_rows, workbook

PLUGINS = ["no:report_html"]
STAGES = {"careful": "place " * 9 + "carry " * 11, "hasty_τ": "place " * 10 + "none " * 10}
STAGES["50% & <b>"] = "place " + "reach " * 19


def from_sheet(folder, header, rows, **options):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (folder / "sheet.csv").write_text("\n".join(lines), encoding="utf-8")
    run = prm_judge.run(folder / "sheet.csv", run_root=folder / "run", plugins=PLUGINS, **options)
    assert "plugin_failed" not in {warning.code for warning in run.warnings}
    return run


def bare(folder, counts):
    """`counts` has the successes and the trials, by policy and task."""
    rows = [(*key, seed, int(seed < k)) for key, (k, n) in counts.items() for seed in range(n)]
    return from_sheet(folder, "policy,task,seed,success", rows)


def paper(run, name):
    return (run.files_dir / "paper" / name).read_text(encoding="utf-8")


def lines(run, name):
    """A Markdown table's cells, by the first of each line."""
    rows = [line[2:-2].split(" | ") for line in paper(run, name).splitlines() if line[:1] == "|"]
    return {first: rest for first, *rest in rows}


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    rows = [
        (model, task, trial, stage, *((4 + trial, "") if stage == "place" else ("", "=slip")), 0)
        for model, stages in STAGES.items()
        for task in ("cup", "peg")
        for trial, stage in enumerate(stages.split())
    ]
    rows[0] = (*rows[0][:-1], 1)
    header = "policy,task,trial,stage,seconds,notes,interventions"
    return from_sheet(tmp_path_factory.mktemp("run"), header, rows, stages="reach,lift,carry,place")


def test_a_bare_sheet_gives_a_results_section(tmp_path):
    counts = {("a", "cup"): (18, 20), ("a", "peg"): (7, 10), ("b", "cup"): (4, 20)}
    run = bare(tmp_path, counts | {("b", "peg"): (0, 10)})
    table = lines(run, "success.md")
    assert table["Policy"] == ["cup", "peg", "Mean"]
    assert re.fullmatch(r"90.0 \[.*\] \(18/20\)", table["a"][0])
    # 25 of 30 is not the mean of 90% and 70%.
    assert re.fullmatch(r"\*\*80.0\*\* \[.*\] \(n=30\)", table["a"][2])
    assert table["b"][2].startswith(r"10.0\* ")
    for name in ("results.md", "results.tex"):
        section = paper(run, name)
        assert all(part in section for part in ("18/20", "Holm, S.", "Pairwise"))
    assert run.verdicts[0].sentence in paper(run, "results.md")
    assert {path.stem for path in run.root.glob("paper/*.csv")} == {"success", "tests"}


def test_a_task_that_was_not_run_is_a_dash_and_in_no_mean(tmp_path):
    run = bare(tmp_path, {("a", "cup"): (9, 10), ("a", "peg"): (1, 10), ("b", "cup"): (0, 10)})
    table = lines(run, "success.md")
    assert table["b"][1] == "–" and re.fullmatch(r"\*\*90.0\*\* .* \(n=10\)", table["a"][2])
    assert "the tasks that the policies share" in paper(run, "success.md")


def test_the_marks_are_the_verdicts(staged):
    [verdict] = staged.verdicts
    assert (verdict.measure, verdict.leader) == ("credit", "careful")
    credit, success = (lines(staged, f"{name}.md") for name in ("credit", "success"))
    assert credit["careful"][-1].startswith("**85.6** ")
    assert credit["hasty_τ"][-1].startswith(r"50.0\* ")
    # hasty_τ succeeds most, but not significantly more than careful, and success doesn't decide.
    assert [cells[-1].split()[0] for cells in [*success.values()][2:]] == ["42.5", "50.0", r"5.0\*"]
    assert "behind hasty_τ" in paper(staged, "success.md")
    assert paper(staged, "results.tex").count(r"\textbf") == 1


def test_the_csv_has_the_summarys_figures_unrounded(staged):
    summary, folder = read_json(staged.root / "run_summary.json"), staged.root / "paper"
    keys = ("value", "ci_low", "ci_high")
    tables = ("success", "credit", "time", "stages", "interventions")
    assert {
        (row["model"], row["task"] or None, row["measure"], *(float(row[key]) for key in keys))
        for name in tables
        for row in csv_rows(folder / f"{name}.csv")
    } == {(o["model"], o["task"], o["measure"], *map(o.get, keys)) for o in summary["outcomes"]}
    tests = [float(row["p_adjusted"]) for row in csv_rows(folder / "tests.csv")]
    assert sorted(tests) == sorted(test["p_adjusted"] for test in summary["comparisons"])
    assert csv_rows(folder / "reasons.csv")[0]["reason"] == "'=slip"


def test_interventions_stages_reasons_and_time(staged):
    counts = {
        name: re.findall(r"\((\d+)/40\)", " ".join(lines(staged, f"{name}.md")["careful"]))
        for name in ("interventions", "stages")
    }
    assert counts == {"interventions": ["17", "18"], "stages": ["40", "40", "40", "17"]}
    reasons = lines(staged, "reasons.md")
    assert reasons["=slip"] == ["22", "20", "38"]
    assert reasons["needed an intervention"] == ["1", "0", "0"]
    # The quicker policy is the one ahead.
    assert re.search(r"\| Time \| careful \| 50% .* \| \d.\d\d \[", paper(staged, "tests.md"))


def test_names_stay_text(staged):
    assert r"50\% \& \textless{}b\textgreater{}" in paper(staged, "results.tex")
    page = MarkdownIt("commonmark").enable("table").render(paper(staged, "results.md"))
    assert "<td>50% &amp; &lt;b&gt;</td>" in page and "<b>" not in page and "<em>" not in page


def test_the_other_tables_lead_with_credit_and_have_no_blank_column(staged):
    assert r"Credit\,$\uparrow$ & Rank & Success\,$\uparrow$ & Time (s)" in latex(staged)
    assert re.findall(r"\\textbf\{(.*?)\}", latex(staged)) == ["85.6"]
    book = workbook(staged)
    tables = [sheet_rows(sheet) for sheet in book]
    for rows in (*tables, csv_rows(staged.root / "leaderboard.csv")):
        assert all(any(row[key] not in (None, "") for row in rows) for key in rows[0])
    case = sheet_rows(book["Cases"])[9]
    assert (case["stage"], case["credit"], case["reason"]) == ("carry", 0.75, "=slip")
    assert sheet_rows(book["Verdict"])[0]["time"] == staged.verdicts[0].policies[0].time


def curves(labelled=lambda trial: False):
    return [
        {"model": model, "task": "cup", "case_id": f"c{trial}", "trial": trial}
        | {"progress": [0, 1, 1, 1] if trial % 10 < wins else [0, 0.1, 0.1, 0.1]}
        | ({"label": trial % 10 < wins} if labelled(trial) else {})
        for model, wins in (("a", 9), ("b", 2))
        for trial in range(40)
    ]


@pytest.mark.parametrize(
    ("rule", "name"), [({"success_threshold": 0.9}, "success"), ({}, "progress")]
)
def test_the_judges_own_figures_are_unchecked(tmp_path, rule, name):
    manifest = write_jsonl(tmp_path / "cases.jsonl", curves())
    run = prm_judge.run(manifest, prm="recorded", run_root=tmp_path / "r", plugins=PLUGINS, **rule)
    assert {path.stem for path in run.root.glob("paper/*.csv")} == {name, "tests"}
    assert all("†" in cell and "/" not in cell for cell in lines(run, f"{name}.md")["a"])
    assert [row["measure"] for row in csv_rows(run.root / "paper/tests.csv")] == [name]


def test_an_estimate_from_a_sample_has_no_count(tmp_path):
    run = make_run(tmp_path, curves(lambda trial: trial % 3 == 0), random_labels=True)
    assert run.verdicts[0].source == "corrected"
    assert not re.search(r"\d/\d", paper(run, "success.md"))
    assert "an estimate, not a count" in paper(run, "success.md")


def test_a_run_with_no_answer_marks_nobody(tmp_path):
    whole = make_run(tmp_path, curves(lambda trial: True))
    assert "**90.0**" in paper(whole, "success.md")
    records = (whole.root / "per_case.jsonl").read_text().splitlines(keepends=True)
    (whole.root / "per_case.jsonl").write_text("".join(records[:-1]))
    shutil.rmtree(whole.root / "manifest")
    run = prm_judge.report(whole.root, plugins=PLUGINS)
    assert "no answer yet" in paper(run, "results.md")
    assert not any("*" in cell for cells in lines(run, "success.md").values() for cell in cells)
    assert not list(run.root.glob("paper/tests.*"))


def test_many_tasks_go_down_the_page_in_parts(tmp_path):
    tasks = [*(f"task {number}" for number in range(39)), "z" + "_long" * 20]
    run = bare(tmp_path, {(model, task): (1, 2) for model in "ab" for task in tasks})
    assert [*lines(run, "success.md")][2:] == [*tasks, "Mean"]
    parts = paper(run, "success.tex").split(r"\begin{table}")[1:]
    assert sum(counts := [part.count("1/2") for part in parts]) == 80 and max(counts) <= 40
    assert r"\parbox" in parts[-1]


def test_the_users_files_stay(tmp_path, caplog):
    folder = bare(tmp_path, {("a", "cup"): (1, 2), ("b", "cup"): (2, 2)}).root / "paper"
    mine = {"results.md": "edited", "time.csv": "mine", "notes.tex": "mine"}
    for name, content in mine.items():
        (folder / name).write_text(content)
    prm_judge.report(folder.parent, plugins=[*PLUGINS, "no:metrics_stats"])
    assert {name: (folder / name).read_text() for name in mine} == mine
    assert "results.md is not as prm-judge wrote it" in caplog.text
    assert "Holm" not in (folder / "results.tex").read_text()


def test_one_task_has_no_mean_beside_it(tmp_path):
    run = bare(tmp_path, {("a", "cup"): (18, 20), ("b", "cup"): (4, 20)})
    table = lines(run, "success.md")
    assert table["Policy"] == ["cup"] and "mean" not in paper(run, "success.md").lower()
    assert re.fullmatch(r"\*\*90.0\*\* \[.*\] \(18/20\)", table["a"][0])


@pytest.mark.parametrize(
    ("measure", "figures"), [("success", ("90.0", "20.0")), ("time", ("5.50", "9.00"))]
)
def test_the_conditions_have_a_table_while_they_are_asked_for(tmp_path, measure, figures):
    wins = {("a", "normal"): 36, ("a", "dim"): 8, ("b", "normal"): 20, ("b", "dim"): 20}
    rows = [
        (*key, "cup", n, int(n < k), 5 if n < k else 10)
        for key, k in wins.items()
        for n in range(40)
    ]
    header = "policy,light,task,seed,success,seconds"
    run = from_sheet(tmp_path, header, rows, by="light", measure=measure)
    table = lines(run, "conditions.md")
    assert table["Policy"] == ["normal", "dim"] and "*" not in "".join(table["b"])
    assert [cell.split()[0] for cell in table["a"]] == [figures[0], rf"{figures[1]}\*"]
    assert "tab:conditions" in paper(run, "results.tex")
    assert csv_rows(run.root / "paper/conditions.csv")[1]["condition"] == "dim"
    shutil.copy(run.root / "paper/conditions.tex", run.root / "paper/table-2.tex")
    prm_judge.report(run.root, by="", plugins=PLUGINS)
    assert not list(run.root.glob("paper/conditions.*")) and paper(run, "table-2.tex")
