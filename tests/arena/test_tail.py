import subprocess
import sys

import numpy as np
import pytest

import prm_judge
from tests.support import prmjudge, read_json, records, write_jsonl

KNOCKED_AWAY = [0, 20, 40, 80, 100, 100, 60, 40, 20, 0]
STEADY = [0, 10, 20, 30, 40, 50, 60, 70, 80, 90]
METRICS_ONLY = ["no:report_html", "no:report_tables", "no:metrics_stats"]


def manifest(folder, curves):
    rows = [{"case_id": n, "model": n, "task": "place", "progress": c} for n, c in curves.items()]
    return write_jsonl(folder / "cases.jsonl", rows)


def judged(folder, curves, plugins=METRICS_ONLY, **options):
    cases = manifest(folder, curves)
    return prm_judge.run(cases, prm="recorded", run_root=folder / "run", plugins=plugins, **options)


def final_window(run):
    return {table.name: table.rows for table in run.tables if table.section == "Final window"}


@pytest.mark.slow
def test_the_peak_and_the_ending_rank_two_rollouts_in_opposite_orders(tmp_path):
    cases, root = manifest(tmp_path, {"A": KNOCKED_AWAY, "B": STEADY}), tmp_path / "run"
    prmjudge("run", "--manifest", cases, "--prm", "recorded", "--run-root", root)
    assert "A peaks higher than B" in (root / "report.md").read_text()
    assert "TAIL 20.0% against 80.0%" in (root / "report.md").read_text()
    assert [record["tail_window"] for record in records(root).values()] == [3, 3]
    assert read_json(root / "run_params.json")["tail_fraction"] == 0.3
    run = prm_judge.open_run(root)
    assert [r.metrics["TAIL"] for r in run.results] == pytest.approx([0.2, 0.8], abs=1e-12)
    assert [r.unsmoothed.max() for r in run.results] == pytest.approx([1.0, 0.9])
    tables = final_window(run)
    ranks = [(row["model"], row["mp_rank"], row["tail_rank"]) for row in tables["tail_policies"]]
    assert ranks == [("A", 1, 2), ("B", 2, 1)]
    assert [row["cases"] for row in tables["tail_cases"]] == [[run.results[0].key]]


@pytest.mark.parametrize("percent", [30, 29, 57, 70, 1, 100])
def test_the_window_is_the_exact_floor_at_every_length(tmp_path, percent):
    random = np.random.default_rng(percent)
    curves = {f"n{n}": random.random(n).tolist() for n in (*range(1, 32), 90, 100, 200)}
    for result in judged(tmp_path, curves, tail_fraction=percent / 100).results:
        curve = curves[result.case.case_id]
        window = max(1, percent * len(curve) // 100)
        assert result.details["tail_window"] == window
        assert result.metrics["TAIL"] == pytest.approx(np.mean(curve[-window:]))


def test_a_report_keeps_the_runs_fraction_until_it_is_changed(tmp_path):
    root = judged(tmp_path, {"B": STEADY}, tail_fraction=0.1).root
    assert prm_judge.open_run(root).leaderboard[0]["TAIL"] == pytest.approx(0.9)
    assert prm_judge.open_run(root, tail_fraction=0.5).leaderboard[0]["TAIL"] == pytest.approx(0.7)


@pytest.mark.parametrize("fraction", [0, -0.3, 30])
def test_a_fraction_out_of_range_is_refused(tmp_path, fraction):
    with pytest.raises(prm_judge.PrmJudgeError, match=r"--tail-fraction.*0\.3 means 30%"):
        judged(tmp_path, {"B": STEADY}, tail_fraction=fraction)


def test_each_disagreement_names_its_cause(tmp_path):
    curves = {"lost": KNOCKED_AWAY, "late": [0] * 16 + [100] * 4, "blip": [0] * 5 + [100]}
    rows = final_window(judged(tmp_path, curves | {"steady": STEADY}))["tail_cases"]
    assert {row["case_id"]: row["cause"] for row in rows} == {
        "lost": "lost progress",
        "late": "rose late",
        "blip": "smoothing lowered MP",
    }


def test_nothing_is_pointed_out_where_the_two_agree(tmp_path):
    run = judged(tmp_path, {"B": STEADY, "twin": STEADY, "half": [v / 2 for v in STEADY]})
    assert not final_window(run)
    assert not run.findings


def test_tail_needs_neither_other_metrics_nor_a_scored_case(tmp_path):
    alone = judged(tmp_path / "a", {"A": KNOCKED_AWAY}, [*METRICS_ONLY, "metrics_arena"])
    assert alone.results[0].metrics == {"TAIL": pytest.approx(0.2)}
    failed = judged(tmp_path / "b", {"A": [0, None]})
    assert failed.leaderboard[0]["TAIL"] is None
    assert not alone.warnings and not failed.warnings


def test_scipy_is_not_imported_without_votes(tmp_path):
    root = judged(tmp_path, {"A": KNOCKED_AWAY, "B": STEADY}).root
    script = (
        "import sys, prm_judge; prm_judge.open_run(sys.argv[1], plugins=sys.argv[2:]);"
        "assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, root, *METRICS_ONLY], check=True)
