"""Several sources in one run."""

import os
import shutil

import pytest

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.files import write_file, write_json
from tests.stats.runs import QUIET
from tests.stats.test_live import watching
from tests.support import prmjudge, read_json, write_jsonl

HEADER = "policy,task,trial,success\n"


def sheet(path, trials=2):
    rows = "".join(f"{policy},cup,{n},1\n" for n in range(trials) for policy in "ab")
    return write_file(path, (HEADER + rows).encode())


def run(root, *sources, **options):
    return prm_judge.run(list(sources), run_root=root, plugins=QUIET, **options)


def failures(found):
    return [(r.case.metadata.get("run"), r.case.case_id) for r in found.results if not r.success]


@pytest.mark.parametrize("records_prefixes", [True, False])
def test_a_sheet_keeps_its_labels_whatever_joins_or_leaves_it(tmp_path, records_prefixes):
    lab = tmp_path / "lab"
    mon, tue, wed, root = (lab / name for name in ("w1/mon.csv", "w1/tue.csv", "w2/mon.csv", "run"))
    run(root, sheet(mon))
    if not records_prefixes:
        params = read_json(root / "run_params.json")
        del params["id_prefixes"]
        write_json(root / "run_params.json", params)
    labels = [{"case_id": name, "model": "a", "label": "failure"} for name in ("0", "tue.csv/1")]
    write_jsonl(root / "labels.jsonl", labels)
    assert failures(run(root, mon, sheet(tue))) == [("mon.csv", "0"), ("tue.csv", "tue.csv/1")]
    assert failures(run(root, tue)) == [("tue.csv", "tue.csv/1")]
    both = [("w1/mon.csv", "0"), ("w1/tue.csv", "tue.csv/1")]
    assert failures(run(root, sheet(wed), mon, tue)) == both
    moved = lab.rename(tmp_path / "moved")
    found = run(moved / "run", *sorted(moved.glob("w?/*.csv")))
    assert failures(found) == both and len(found.results) == 12


def test_naming_a_sheets_policy_loses_no_label(tmp_path):
    act, pi0, root = tmp_path / "act.csv", tmp_path / "pi0.csv", tmp_path / "run"
    for path in (act, pi0):
        path.write_text("task,trial,success\ncup,1,1\n")
    run(root, act)
    write_jsonl(root / "labels.jsonl", [{"case_id": "1", "model": "default", "label": "failure"}])
    with pytest.raises(PrmJudgeError, match=r"called act and lose them\..* default=PATH"):
        run(root, f"act={act}", pi0)
    assert [r.success for r in run(root, f"default={act}", pi0).results] == [False, True]


def test_two_sheets_may_be_of_one_named_policy(tmp_path):
    for name in ("mon", "tue"):
        (tmp_path / f"{name}.csv").write_text("task,trial,success\ncup,1,1\ncup,2,0\n")
    found = run(tmp_path / "run", *(f"act={path}" for path in sorted(tmp_path.glob("*.csv"))))
    assert [r.case.model for r in found.results] == ["act"] * 4


@pytest.mark.slow
def test_watch_reads_sheets_as_run_does_and_waits_for_their_rows(tmp_path):
    mon, tue, root = tmp_path / "mon.csv", tmp_path / "tue.csv", tmp_path / "watched"
    mon.write_text(HEADER)
    with watching(mon, tue, "--max-trials", 4, "--run-root", root, keys=False) as screen:
        assert "mon.csv" not in screen.wait_for("tue.csv: no such file").partition("Follow")[2]
        sheet(mon)
        screen.wait_for("Next: Run a")
        sheet(tue)
        screen.wait_for("the trials have run out")
        assert screen.process.wait() == 0
    watched, plain = (
        {(r.key, r.case.trial) for r in one.results}
        for one in (prm_judge.open_run(root), run(tmp_path / "plain", mon, tue))
    )
    assert watched == plain and len(plain) == 8


@pytest.mark.slow
def test_a_joined_run_is_passed_over_only_beside_all_of_its_sources(tmp_path):
    # Each night's run reads a sheet of the same name.
    a, b, c = (run(tmp_path / name, sheet(tmp_path / "night.csv")).root for name in "abc")
    ab, bc = run(tmp_path / "ab", a, b).root, run(tmp_path / "bc", b, c).root
    abc = run(tmp_path / "abc", ab, c).root
    for sources in ([a, b, c, ab, bc, abc], [abc, c, ab], [ab, tmp_path / "night.csv"]):
        assert len(run(tmp_path / "all", *sources).results) == 12
        shutil.rmtree(tmp_path / "all")
    for sources, shared in (([ab, a], a), ([ab, bc], b), ([b, abc], b)):
        with pytest.raises(PrmJudgeError, match=f"rollouts of {os.path.realpath(shared)}, which"):
            run(tmp_path / "all", *sources)


def test_report_refuses_a_rubric_for_a_mistyped_task(tmp_path):
    (source := tmp_path / "s.csv").write_text(f"{HEADER}a,cup,1,1\na,peg,1,1\n")
    root = run(tmp_path / "run", source, stages="peg=reach,push", task_filter="cup").root
    done = prmjudge("report", "--run-root", root, "--stages", "cpu=reach,lift", status=2)
    assert "names the task cpu, but the tasks are cup" in done.stderr
    stages = ["cup=reach,lift", "peg=reach,push"]
    assert prm_judge.report(root, stages=stages, plugins=QUIET).rubrics.words == stages
    assert prm_judge.merge([root], run_root=tmp_path / "m", plugins=QUIET).rubrics.words == stages
