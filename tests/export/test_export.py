import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pyarrow import parquet

import prm_judge
from prm_judge import PrmJudgeError, frames
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.export.conftest import FORMULA
from tests.folders.write_lerobot_v3 import EPISODES, ROOT
from tests.support import CORE_ONLY, prmjudge, read_jsonl, write_jsonl

pytestmark = pytest.mark.filterwarnings("ignore:The default engine for reading")
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "xlsx": pd.read_excel}


def export(run, **options):
    return prm_judge.command("export", run_root=run.root, **options)


@pytest.mark.parametrize("kind", READERS)
def test_a_row_for_each_rollout_and_each_point(run, tmp_path, kind):
    rollouts, curves = tmp_path / f"r.{kind}", tmp_path / f"c.{kind}"
    export(run, to=rollouts, curves=curves)
    table = READERS[kind](rollouts)
    assert table["trial"].tolist() == [0, 1, 2, 3]
    assert table["MP"][:3].tolist() == pytest.approx([r.metrics["MP"] for r in run.scored])
    assert np.isnan(table["MP"][3]) and "null" in table["error"][3]
    assert {metric.name for metric in run.metrics} < set(table)
    assert table["failure_kind"][1] == run.results[1].details["failure_kind"]
    assert (table["label"][0], table["step"][0]) == ("success", 100)
    assert (table["metadata.MP"][2], table["lab.room"][2]) == (7, "é")
    points = READERS[kind](curves)
    assert points["progress"].tolist() == pytest.approx([v for r in run.scored for v in r.curve])
    assert points.query("case_id == 'c1'")["seconds"].tolist() == [0, 1, 2]


def test_users_text_stays_text(run, tmp_path):
    prmjudge("export", "--run-root", run.root, "--to", tmp_path / "r.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "r.xlsx").active for cell in row]
    assert {FORMULA, "{=1+1}"} < {cell.value for cell in cells if cell.data_type == "s"}
    assert not any(cell.data_type == "f" for cell in cells)
    export(run, to=tmp_path / "r.csv")
    table = pd.read_csv(tmp_path / "r.csv")
    assert table["note"][0] == f"'{FORMULA}" and table[f"'{FORMULA}"][3] == -1


def test_to_pandas_is_the_exported_table(run, tmp_path):
    export(run, to=tmp_path / "r.parquet", curves=tmp_path / "c.parquet")
    run = prm_judge.open_run(run.root)
    for table, name in ((run.to_pandas(), "r"), (run.to_pandas(curves=True), "c")):
        assert table.to_json() == pd.read_parquet(tmp_path / f"{name}.parquet").to_json()


def test_an_export_can_be_labelled_and_read_back(run, tmp_path):
    export(run, to=(sheet := tmp_path / "r.xlsx"))
    table = pd.read_excel(sheet)
    table.loc[2, "label"] = "failure"
    table.to_excel(sheet)
    labels = [result.label for result in prm_judge.open_run(run.root, labels=sheet).results]
    assert labels == ["success", None, "failure", None]


@pytest.mark.parametrize(
    ("tests", "kept"),
    [
        (["mp >= 90%"], [0]),
        (["MP<0.5"], [1, 2]),
        (["model=PI0", "success=no"], [1]),
        (["label="], [1, 2, 3]),
        (["step!=100"], [1, 2, 3]),
    ],
)
def test_where(run, tmp_path, tests, kept):
    export(run, to=tmp_path / "r.csv", where=tests)
    assert pd.read_csv(tmp_path / "r.csv")["trial"].tolist() == kept


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Say what to write"),
        ({"to": "r.txt"}, "must end in"),
        ({"to": "run/labels.csv"}, "the run itself uses"),
        ({"episodes": "cases.jsonl"}, "the run itself uses"),
        ({"to": "r.csv", "curves": "r.csv"}, "of their own"),
        ({"to": "r.csv", "where": "MP"}, "is no test"),
        ({"to": "r.csv", "where": "x=1"}, "no column x"),
        ({"to": "r.csv", "where": "MP>high"}, "no values like high"),
        ({"to": "r.csv", "where": "MP>2"}, "keeps none of 4"),
        ({"episodes": "e.json"}, "not an episode"),
    ],
)
def test_a_wrong_call_writes_nothing(run, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(PrmJudgeError, match=cause):
        export(run, **options)
    assert contents(tmp_path) == before


class Ramp(BasePRMAdapter):
    """0.01 for each frame, at every third."""

    reads_frame_ranges = True

    def predict(self, case, output_dir):
        indices = frames.sample_indices(frames.probe(case.clip()).frame_count, 3)
        return ProgressTrace(case.case_id, [i / 100 for i in indices], frame_indices=indices)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def judged(source, root):
    options = {"plugins": CORE_ONLY, "smoothing": "none", "check_recordings": False}
    return prm_judge.run(source, prm=Ramp(), run_root=root, **options)


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "lab" / "eval_act")


def test_scores_and_episodes_for_lerobot(dataset, tmp_path):
    run, before = judged(dataset, tmp_path / "run"), contents(dataset)
    export(run, lerobot=dataset)
    file = dataset / "scores/prm_judge.parquet"
    assert contents(dataset) == before | {file: file.read_bytes()}
    scores, keys = parquet.read_table(file), ["index", "episode_index", "frame_index"]
    data = parquet.read_table(dataset / "data/chunk-000/file-000.parquet", columns=keys)
    assert scores.select(keys).to_pydict() == data.to_pydict()
    assert np.allclose(scores["prm_judge.progress"], np.asarray(data["frame_index"]) / 100)
    assert parquet.ParquetFile(file).num_row_groups == len(EPISODES)
    assert (
        json.loads(scores.schema.metadata[b"lerobot.scores.dataset"])["repo_id"] == "lab/eval_act"
    )
    assert prm_judge.load_cases(dataset, scores="prm_judge")[1].progress[:3] == [0, 0.01, 0.02]

    export(run, episodes=tmp_path / "good.json", where="label=success")
    good = [index for index, (_, _, successes) in enumerate(EPISODES) if successes]
    assert json.loads((tmp_path / "good.json").read_text()) == good


def test_frames_that_were_left_out_get_no_score(dataset, tmp_path):
    line = read_jsonl(prm_judge.check(dataset, prm=Ramp(), run_root=tmp_path / "dry").manifest)[0]
    line["video"]["start_frame"] += 1
    line["metadata"]["frames_left_out"] = {"first": 1, "last": 0}
    export(judged(write_jsonl(tmp_path / "c.jsonl", [line]), tmp_path / "run"), lerobot=dataset)
    scores = parquet.read_table(dataset / "scores/prm_judge.parquet").to_pydict()
    assert scores["frame_index"] == list(range(1, EPISODES[0][0]))
    assert scores["prm_judge.progress"][:2] == pytest.approx([0, 0.01])


def test_scores_never_replace_another_tools_or_land_on_another_dataset(dataset, tmp_path):
    run = judged([dataset, f"other={ROOT}"], tmp_path / "run")
    with pytest.raises(PrmJudgeError, match="--where model="):
        export(run, lerobot=dataset)
    (dataset / "scores").mkdir()
    shutil.copy(dataset / "meta/tasks.parquet", dataset / "scores/sarm.parquet")
    with pytest.raises(PrmJudgeError, match="another tool's score"):
        export(run, lerobot=dataset, score_name="sarm", where="model=other")
    listing = dataset / "meta/episodes/chunk-000/file-000.parquet"
    parquet.write_table(parquet.read_table(listing)[1:], listing)
    with pytest.raises(PrmJudgeError, match="does not fit"):
        export(run, lerobot=dataset, where="model=other")
