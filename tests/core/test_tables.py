"""Manifests, labels and votes give the same result in every format, as people save them."""

import csv
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.reviews import read_votes
from tests.support import CORE_ONLY, prmjudge, warning_codes, write_jsonl

CASES = [
    {"case_id": "007", "task": "lift it; then, drop it", "model": "pi0", "trial": 1, "step": 0.5},
    {"case_id": "b", "task": "lift it; then, drop it", "model": "act", "trial": 2, "step": 10},
]
CASES = [row | {"label": i == 0, "progress": [0, 0.5, 1 - i]} for i, row in enumerate(CASES)]
LINE = {"case_id": "a", "task": "shut the lid", "video": "a.mp4"}
FORMATS = ["plain.csv", "typed.csv", "typed.tsv", "typed.xlsx", "t.parquet", "t.json"]


def save(folder, rows, name):
    path, table = folder / name, pd.DataFrame(rows)
    header = [f" {key.replace('_', ' ').title()}" if key != "step" else key for key in rows[0]]
    cells = [[json.dumps(v) if isinstance(v, list) else v for v in row.values()] for row in rows]
    sheet = [["Task results, March"], [], header, cells[0], [""] * len(header), *cells[1:], []]
    if name == "plain.csv":
        table.to_csv(path)
    elif path.suffix in (".csv", ".tsv"):
        with open(path, "w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=";" if path.suffix == ".csv" else "\t")
            writer.writerows(["0,5" if cell == 0.5 else cell for cell in row] for row in sheet)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Read me first"])
        page = book.create_sheet("Data")
        for row in sheet:
            page.append([None, *row])
        book.save(path)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        path.write_text(json.dumps(rows, indent=2))
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_a_manifest_in_any_format(tmp_path, name):
    clean = prm_judge.load_cases(write_jsonl(tmp_path / "clean.jsonl", CASES))
    assert prm_judge.load_cases(save(tmp_path, CASES, name)) == clean


@pytest.mark.parametrize("name", FORMATS)
def test_labels_and_votes_in_any_format(score, tmp_path, name):
    rows = [{"case_id": f"c{i}", "success": v} for i, v in enumerate(["no", "Yes", None])]
    run = score([1], [0], [1], labels=save(tmp_path, rows, name))
    assert [result.label for result in run.results] == ["failure", "success", None]
    assert "labels_skipped" not in warning_codes(run)
    votes = [{"model_a": "pi0", "model_b": "act", "winner": w} for w in ("PI0", "act", "Model B")]
    assert [vote.winner for vote in read_votes(save(tmp_path, votes, name))] == ["a", "b", "b"]


def test_an_ambiguous_number_stays_text_and_nan_is_absent(tmp_path):
    (tmp_path / "m.csv").write_text("id;task;label;model;a;b;c\n1;lift it;1;NaN;1.200;1,200;1.25\n")
    [case] = prm_judge.load_cases(tmp_path / "m.csv")
    assert (case.model, case.metadata) == ("default", {"a": "1.200", "b": "1,200", "c": 1.25})


def test_tables_in_the_run_folder_count_and_survive_a_merge(score, tmp_path):
    root = score([1], [0]).root
    (root / "labels.csv").write_text("Case ID;Label\nc0;failure\nc1;failure\n")
    (root / "votes.csv").write_text("model_a,model_b,winner\np,q,p\nq,p,q\n")
    write_jsonl(root / "labels.jsonl", [{"case_id": "c1", "label": "success"}])
    merged = prm_judge.merge([root], tmp_path / "merged", plugins=CORE_ONLY)
    for run in (prm_judge.open_run(root, plugins=CORE_ONLY), merged):
        assert [result.label for result in run.results] == ["failure", "success"]
        assert prm_judge.rank(run.root)["num_votes"] == 2


def test_a_flag_maps_other_column_names(tmp_path):
    (tmp_path / "m.csv").write_text("Episode,What,Curve,label\ne1,lift it,[1],0\n")
    (tmp_path / "l.csv").write_text("Episode,OK?\ne1,y\n")
    (tmp_path / "v.csv").write_text("L,R,Best\np,q,p\nq,p,q\n")
    assert prm_judge.load_cases(tmp_path / "m.csv")[0].case_id == "e1"
    columns = ["case_id=Episode", "task=What", "progress=Curve", "label=OK?"]
    flags = ["--prm", "recorded", "--plugins", CORE_ONLY, "--labels", "l.csv", "--run-root", "r"]
    prmjudge("run", "m.csv", *flags, "--columns", *columns, cwd=tmp_path)
    assert prm_judge.open_run(tmp_path / "r", plugins=CORE_ONLY).results[0].label == "success"
    ranking = prm_judge.rank(tmp_path / "v.csv", columns=["model_a=L", "model_b=R", "winner=Best"])
    assert ranking["num_votes"] == 2


@settings(max_examples=40)
@given(
    text=st.text("ab ,;\t|\"'\né", min_size=1).map(lambda text: f"x{text}x"),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_delimiter(tmp_path_factory, text, delimiter):
    path = tmp_path_factory.mktemp("csv") / "v.csv"
    with open(path, "w", encoding="utf-8", newline="") as file:
        rows = [["model_a", "model_b", "winner", "reason"], ["p", "q", "a", text]]
        csv.writer(file, delimiter=delimiter).writerows(rows)
    assert [vote.reason for vote in read_votes(path)] == [text]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"pi0,success\npi0,failure\n", "no header. It starts with pi0 and success"),
        ("a.csv", b"case_id,task,label\na,lift, now,1\n", ":2: the row has more cells"),
        ("a.csv", b'case_id,label,task\na,1,"lift\nb,1,drop\n', "quote is never closed"),
        ("a.csv", b"case_id,task,task\n", "two columns are called task"),
        ("a.csv", b"case_id,Case ID\na,b\n", "case_id: appears twice"),
        ("a.csv", bytes(range(256)), "Save it as UTF-8"),
        ("a.csv", b"", "holds no rollouts"),
        ("a.xlsx", b"PK broken", "not a readable workbook"),
        ("a.parquet", b"PAR1", "not readable Parquet"),
        ("a.json", b'[{"case_id": 1},', "not valid JSON"),
    ],
)
def test_an_unusable_table_names_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PrmJudgeError, match=cause):
        prm_judge.load_cases(tmp_path / name)


def test_usual_synonyms_are_read_and_doubtful_ones_asked_about(score):
    run = score(
        {"progress": [1], "policy_name": "pi0", "is_success": False},
        {"progress": [1], "model": float("nan"), "label": float("nan"), "success": 0.5},
    )
    assert [(r.case.model, r.label) for r in run.results] == [("pi0", "failure"), ("default", None)]
    assert any("--columns label=success" in warning.message for warning in run.warnings)


def test_curves_on_no_scale_fail_their_own_case(score):
    sentinel = {"progress": [0, 9999, 50], "source_scale": "0_100"}
    run = score([0, 120, 250, 350], [-9, -5, 0], sentinel, [0, -9, 104])
    assert ["is no progress" in (r.error or "") for r in run.results] == [True, True, True, False]


def test_limits_of_names_and_curve_files(tmp_path):
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(3 * 2**30)
    rows = [LINE | {"model": "m" * 40_000}, LINE | {"progress_path": "huge.json"}]
    with pytest.raises(PrmJudgeError, match=r"(?s)limit is 500.*limit of 64 MiB") as caught:
        prm_judge.load_cases(write_jsonl(tmp_path / "cases.jsonl", rows))
    assert len(str(caught.value)) < 1000


def test_flags_supply_what_a_manifest_lacks(tmp_path):
    (demo := tmp_path / "demos" / "1.mp4").parent.mkdir()
    demo.touch()
    path = write_jsonl(tmp_path / "c.jsonl", [LINE, {"case_id": "b", "video": "b.mp4"}])
    for references in (demo, demo.parent):
        cases = prm_judge.load_cases(path, instruction="close it", reference_videos=references)
        assert [case.task for case in cases] == ["close it"] * 2
        assert [case.task_name for case in cases] == ["shut the lid", "close it"]
        assert {case.reference_videos[0].path for case in cases} == {demo}


def test_a_long_number_as_an_id_keeps_every_digit(tmp_path):
    [case] = prm_judge.load_cases(
        write_jsonl(tmp_path / "c.jsonl", [LINE | {"case_id": 10**25 + 1}])
    )
    assert case.case_id == str(10**25 + 1)


def test_filters_can_match_exactly(tmp_path):
    rows = [LINE | {"model": model} for model in ("step10000", "step100000")]
    path = write_jsonl(tmp_path / "c.jsonl", rows)
    [case] = prm_judge.load_cases(path, model_filter="step10000", exact_filters=True)
    assert case.model == "step10000"


def test_python_hands_over_cases_or_a_dataframe(tmp_path):
    cases = prm_judge.load_cases(write_jsonl(tmp_path / "clean.jsonl", CASES))
    sources = [cases, CASES, pd.DataFrame(CASES), pd.DataFrame(CASES).set_index("case_id")]
    for number, source in enumerate(sources):
        root = tmp_path / str(number)
        run = prm_judge.run(source, prm="recorded", plugins=CORE_ONLY, run_root=root)
        assert [result.case for result in run.scored] == cases
        assert len(prm_judge.open_run(root, plugins=CORE_ONLY).scored) == 2
    gaps = pd.DataFrame([LINE | {"trial": 1, "model": "p"}, LINE | {"case_id": "b"}])
    for table in (gaps, gaps.convert_dtypes()):
        found = [(case.trial, case.model) for case in prm_judge.load_cases(table)]
        assert found == [(1, "p"), (None, "default")]
