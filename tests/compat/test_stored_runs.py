"""Every format that users have stored must keep opening, whole."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

import prm_judge
from tests.support import (
    CORE_ONLY,
    REPOSITORY,
    outside_data,
    prmjudge,
    read_json,
    read_jsonl,
    records,
    write_jsonl,
)

FORMAT_1 = Path(__file__).parent.parent / "data" / "format_1"


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder in [target, *(path for path in target.rglob("*") if path.is_dir())]:
        folder.chmod(0o755)
    return target


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def old_run(tmp_path):
    return writable_copy(outside_data("data/rollouts"), tmp_path / "rollouts") / "run_1.5"


def test_format_1_opens_whole_after_moving(tmp_path):
    root = writable_copy(FORMAT_1, tmp_path / "moved") / "run"
    before, summary = read_jsonl(root / "per_case.jsonl"), read_json(root / "run_summary.json")
    run = prm_judge.report(root)
    for old, new in zip(before, read_jsonl(root / "per_case.jsonl"), strict=True):
        for key in old.keys() - {"videos", "clips", "output_dir", "metrics", "failure_kind"}:
            assert new[key] == old[key], key
        assert new.get("metrics", {}) == pytest.approx(old.get("metrics", {}))
    kinds = [result.details.get("failure_kind") for result in run.results]
    assert kinds == [None, None, *(old.get("failure_kind") for old in before[2:])]
    assert all(result.case.clip().path.is_file() for result in run.results)
    assert [r.label for r in run.results] == ["success", "success", None, None]
    assert len(run.failed) == 1
    for key in ("audit", "votes"):
        assert summary[key].keys() <= read_json(root / "run_summary.json")[key].keys()
    assert sum(model["wins"] for model in prm_judge.rank(root / "preferences.jsonl")["models"]) == 2


@pytest.mark.slow
def test_a_record_that_leads_outside_is_named_and_a_newer_run_is_refused(tmp_path):
    root = writable_copy(FORMAT_1, tmp_path / "moved") / "run"
    with (root / "per_case.jsonl").open("a") as file:
        file.write('{"case_id": "x", "folder": "../../outside"}\n')
    assert "per_case.jsonl:5 is damaged" in prmjudge("visualize", "--run-root", root).stdout
    assert not (tmp_path / "outside").exists()
    (root / "run_params.json").write_text('{"format_version": 999}')
    assert "newer prm-judge" in prmjudge("report", "--run-root", root, status=2).stderr


@pytest.mark.slow
def test_a_run_of_1_5_is_reported_without_changing_its_files(old_run):
    before = contents(old_run)
    prmjudge("visualize", "--run-root", old_run, "--max-cases", 2)
    assert before.items() <= contents(old_run).items()
    made = old_run / "visualizations"
    assert {path.parts[len(old_run.parts)] for path in contents(old_run).keys() - before} == {
        made.name
    }
    assert (made / "report.html").is_file() and len(list(made.glob("cases/*.png"))) == 2
    run = prm_judge.open_run(old_run)
    assert all(result.case.clip().path.is_file() for result in run.results)
    peaks = [row["metrics"]["MP"] for row in records(old_run).values()]
    assert [result.metrics["MP"] for result in run.results] == pytest.approx(peaks, abs=1e-9)


def test_a_sharded_run_of_1_5_with_its_faults_opens(old_run):
    rows = read_jsonl(old_run / "per_case.jsonl")
    rows[0]["trace"]["progress"][1] = float("nan")
    rows[1]["label"] = "partly"
    (old_run / "per_case.jsonl").unlink()
    for index, part in enumerate((rows[:9], rows[8:])):
        shard = old_run / "shards" / f"shard_00{index}"
        shard.mkdir(parents=True)
        (shard / "per_case.jsonl").write_text("\n".join(map(json.dumps, part)))
    run = prm_judge.open_run(old_run, plugins=CORE_ONLY)
    assert (len(run.scored), run.failed[0].error[:18]) == (15, "progress[1] is NaN")


def test_an_overshoot_of_1_5s_own_judge_is_clipped_not_rescaled(old_run):
    rows = read_jsonl(old_run / "per_case.jsonl")
    rows[0]["trace"]["progress"][-1] = 1.6
    write_jsonl(old_run / "per_case.jsonl", rows)
    params = read_json(old_run / "run_params.json") | {"prm": "dopamine"}
    (old_run / "run_params.json").write_text(json.dumps(params))
    run = prm_judge.open_run(old_run, plugins=CORE_ONLY)
    assert not run.failed and run.results[0].unsmoothed[-1] == 1


def test_a_run_of_1_5_can_be_resumed(old_run):
    run = prm_judge.run(
        old_run.parent / "cases.jsonl", prm="recorded", run_root=old_run, skip_existing=True
    )
    assert len(run.scored) == len(read_jsonl(old_run / "per_case.jsonl")) == 16


@pytest.mark.slow
def test_the_workbook_script_rebuilds_only_the_workbook(old_run):
    before = contents(old_run)
    script = REPOSITORY / "eval" / "calculate_advanced_metrics.py"
    subprocess.run([sys.executable, script, old_run, "--success-source", "label"], check=True)
    changed = [
        path.name for path, content in contents(old_run).items() if before.get(path) != content
    ]
    assert changed == ["metrics.xlsx"]
    header, *rows = openpyxl.load_workbook(old_run / "metrics.xlsx")["Cases"].values
    assert sum(row[header.index("SR")] for row in rows) == 8
