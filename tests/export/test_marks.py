"""Stages, credit, times and reasons in an export, and on their way back."""

import shutil

import pandas as pd
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from tests.stats.runs import QUIET
from tests.support import CORE_ONLY, write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore:The default engine for reading")
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}
DONE, STUCK = [0, 0.5, 1, 1, 1], [0, 0.1, 0.1]
ROWS = [
    {"progress": DONE, "stage": "place", "time_to_success": 4.5},
    {"progress": STUCK, "stage": "lift", "reason": "-slipped"},
    {"progress": STUCK, "stage": "reach"},
    {"progress": DONE, "stage": "place", "interventions": 1},
    {"progress": DONE, "timestamps": [0, 1, 2, 3, 4]},
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    rows = [{"case_id": f"c{i}", "task": "stack", **row} for i, row in enumerate(ROWS)]
    options = {"prm": "recorded", "stages": "reach,lift,place", "success_threshold": 0.99}
    manifest = write_jsonl(folder / "cases.jsonl", rows)
    return prm_judge.run(manifest, run_root=folder / "run", plugins=CORE_ONLY, **options).root


def export(root, path, **options):
    prm_judge.command("export", run_root=root, to=path, **options)
    return READERS[path.suffix[1:]](path)


def edit(path, edits):
    table = pd.read_csv(path, dtype=str)
    for (row, column), value in edits.items():
        table.loc[row, column] = value
    table.to_csv(path, index=False)


@pytest.mark.parametrize("kind", READERS)
def test_an_untouched_export_has_the_marks_and_may_be_replaced(root, tmp_path, kind):
    table = export(root, path := tmp_path / f"r.{kind}")
    assert table["stage"][:3].tolist() == ["place", "lift", "reach"]
    assert table["credit"][:3].tolist() == pytest.approx([1, 2 / 3, 1 / 3])
    assert table["outcome_source"].tolist() == [*["label"] * 4, "judge"]
    assert (table["time_to_success"][0], table["interventions"][3]) == (4.5, 1)
    assert table["reason"][1].endswith("-slipped")
    assert export(root, path, where="credit>=0.5")["case_id"].tolist() == ["c0", "c1", "c3"]
    assert export(root, path, where=["stage=lift", "success=no"])["case_id"][0] == "c1"


@pytest.mark.parametrize(
    ("row", "column", "value"),
    [(2, "stage", "lift"), (4, "stage", "reach"), (4, "credit", "0.5"), (2, "reason", "missed")],
)
def test_one_filled_cell_keeps_an_export_from_being_replaced(root, tmp_path, row, column, value):
    export(root, path := tmp_path / "r.csv")
    edit(path, {(row, column): value})
    with pytest.raises(PrmJudgeError, match="would erase"):
        export(root, path)


def test_an_export_from_before_a_correction_may_be_replaced(root, tmp_path):
    export(root, path := tmp_path / "r.csv")
    later = write_jsonl(tmp_path / "later.jsonl", [{"case_id": "c2", "stage": "lift"}])
    copy = shutil.copytree(root, tmp_path / "run")
    prm_judge.report(copy, labels=later, plugins=CORE_ONLY)
    assert export(copy, path)["stage"][2] == "lift"


def test_edited_stages_can_be_given_back(root, tmp_path):
    export(root, path := tmp_path / "r.csv")
    edits = {0: "lift", 1: "reach", 2: "place", 4: "reach"}
    edit(path, {(row, "stage"): stage for row, stage in edits.items()})
    outcomes = [result.outcome for result in prm_judge.open_run(root, labels=path).results]
    assert {row: outcomes[row].stage for row in edits} == edits
    assert [o.credit for o in outcomes] == pytest.approx([2 / 3, 1 / 3, 1, 2 / 3, 1 / 3])
    assert outcomes[3].is_assisted and outcomes[4].time_to_success is None


def test_an_edited_label_or_credit_can_be_given_back(root, tmp_path):
    export(root, path := tmp_path / "r.csv")
    edit(path, {(0, "label"): "failure", (1, "label"): "success", (2, "credit"): "0.4"})
    outcomes = [result.outcome for result in prm_judge.open_run(root, labels=path).results]
    assert [(o.success, o.credit) for o in outcomes[:3]] == [(False, None), (True, 1), (False, 0.4)]


SHEETS = {
    "plain": ("success", "1 0 1 0 0 1", None),
    "credit": ("credit", "1 0.4 1 0 0.5 1", None),
    "stages": ("stage", "place lift place none reach place", "reach,lift,place"),
    "graded": ("credit", "1 0.4 1 0 0.3333333333333333 1", "reach,lift,place"),
    "helped": (
        "stage,interventions",
        "place,1 lift,1 place,0 none, reach, place,",
        "reach,lift,place",
    ),
    "moments": ("label,stage_times", "1,lift=1;place=2 0,{} 1, 0,lift=1 0, 1,", "reach,lift,place"),
}


def figures(run):
    outcomes = [
        (o.success, o.credit, o.stage, o.stage_times, o.time_to_success)
        for o in (result.outcome for result in run.results)
    ]
    standings = [(verdict.measure, verdict.policies) for verdict in run.verdicts]
    return outcomes, standings, run.summary["methods"], run.summary.get("reviewers")


@pytest.mark.slow
@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize("name", SHEETS)
def test_an_untouched_export_changes_no_figure_when_it_comes_back(tmp_path, name, kind):
    header, cells, stages = SHEETS[name]
    rows = [f"{'ab'[n // 3]},{n % 3},{cell}" for n, cell in enumerate(cells.split())]
    (sheet := tmp_path / "s.csv").write_text("\n".join([f"policy,trial,{header}", *rows]))
    options = {"plugins": QUIET, "stages": stages or "none"}
    run = prm_judge.run(sheet, run_root=tmp_path / "run", labels=sheet, **options)
    worths = {"stages": "reach=0.1,lift=0.2,place"} if stages else {}
    later = figures(prm_judge.open_run(run.root, **worths))
    prm_judge.command("export", run_root=run.root, to=(path := tmp_path / f"r.{kind}"))
    assert figures(prm_judge.open_run(run.root, labels=path, **worths)) == later
    assert figures(prm_judge.report(run.root, labels=path, plugins=QUIET)) == figures(run)
    assert figures(prm_judge.open_run(run.root, **worths)) == later
    if name != "moments":  # an export has no moments
        anew = prm_judge.run(path, run_root=tmp_path / "anew", **options)
        assert figures(anew) == figures(run) and not anew.warnings


def test_a_credit_of_its_own_is_named_in_the_methods_and_a_deleted_column_adds_none(root, tmp_path):
    export(root, path := tmp_path / "r.csv")
    edit(path, {(2, "credit"): "0.4"})
    pd.read_csv(path).drop(columns="implied").to_csv(path, index=False)
    methods = prm_judge.open_run(root, labels=path).summary["methods"]
    assert "except for 1 whose label gave a credit of its own." in methods
