"""Run folders as sources."""

import numpy as np
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.stats.runs import QUIET, case, table
from tests.support import prmjudge, read_json

NO_FIGURES = [*QUIET, "no:metrics_stats"]


@pytest.mark.slow
def test_a_month_of_nightly_runs(tmp_path):
    rng = np.random.default_rng(0)
    for night in range(30):
        rates = {
            "lift": 0.3 + 0.02 * night,
            "pour": 0.2 + 0.022 * night,
            "wipe": 0.8 - 0.015 * night,
        }
        cases = [
            case("main", n, float(rng.random() < rate), task, trial=n)
            for task, rate in rates.items()
            for n in range(10)
        ]
        root = tmp_path / "nightly" / f"2026-03-{night + 1:02}"
        prm_judge.run(
            cases, prm="recorded", success_threshold=0.9, run_root=root, plugins=NO_FIGURES
        )
    nights = sorted((tmp_path / "nightly").iterdir())
    done = prmjudge("run", *nights, "--over", "date", "--run-root", tmp_path / "month")
    said = " ".join(done.stdout.split())
    assert "Unchecked: main is rising: by" in said and "Tasks that fell: wipe (by " in said
    assert "can't be told" not in said
    summary = read_json(tmp_path / "month/run_summary.json")
    [test] = summary["trend_tests"]
    assert summary["total_cases"] == 900 and test["direction"] == "rising"
    assert test["ci_low"] < 0.009 < test["ci_high"]


def test_labels_rubrics_and_names_carry_over(tmp_path):
    def night(name, stage, **options):
        rows = [{"case_id": 1, "task": "cup", "stage": stage, "reason": "slip"}]
        return prm_judge.run(rows, run_root=tmp_path / name / "run", plugins=QUIET, **options).root

    roots = [
        night("mon", "reach", stages="reach,lift,place"),
        night("tue", "lift", stages="reach,lift,place"),
    ]
    for sources in (roots, [*roots, tmp_path / "both"]):
        run = prm_judge.run(sources, run_root=tmp_path / "both", over="run", plugins=QUIET)
        assert [r.case.case_id for r in run.results] == ["mon/run/1", "tue/run/1"]
        assert [row["success"] for row in table(run, "trends").rows] == pytest.approx(
            [1 / 3, 2 / 3]
        )
        assert run.results[0].outcome.reason == "slip"
    with pytest.raises(PrmJudgeError, match="differ in --stages"):
        prm_judge.run([*roots, night("wed", "lift", stages="lift,place")], output_root=tmp_path)


def test_a_change_of_judge_is_no_trend(tmp_path):
    class Old(BasePRMAdapter):
        def predict(self, case, output_dir):
            return ProgressTrace(case.case_id, [0, 1])

    class New(Old):
        pass

    for name, judge in {"Old": Old(), "New": New()}.items():
        cases = [case("a", 0, 1, label=1)]
        prm_judge.run(cases, prm=judge, run_root=tmp_path / name, plugins=NO_FIGURES)
    sources, options = (
        [tmp_path / "Old", tmp_path / "New"],
        {"output_root": tmp_path, "plugins": QUIET},
    )
    with pytest.raises(PrmJudgeError, match="judged differently"):
        prm_judge.run(sources, **options)
    assert len(prm_judge.run(sources, prm="none", **options).results) == 2


@pytest.mark.parametrize(("sampled", "source"), [((0,), "judge"), ((0, 1), "corrected")])
def test_one_nights_sample_does_not_speak_for_another(tmp_path, sampled, source):
    for night in range(2):
        labels = [{"label": 0} if night in sampled and n < 15 else {} for n in range(60)]
        cases = [case("a", n, 1, **label) for n, label in enumerate(labels)]
        options = {"prm": "recorded", "success_threshold": 0.9, "random_labels": night in sampled}
        prm_judge.run(cases, run_root=tmp_path / f"night{night}", plugins=NO_FIGURES, **options)
    run = prm_judge.run(sorted(tmp_path.glob("night*")), output_root=tmp_path, plugins=QUIET)
    [standing] = run.verdicts[0].policies
    assert standing.source == source
    assert (standing.ci_high > 0.8) == (source == "judge")


def test_a_task_that_joins_later_is_no_trend(tmp_path):
    rows = [
        {"task": task, "seed": n, "step": step, "success": task == "easy" or n % 2 == 0}
        for step in range(10)
        for task in ["hard", "easy"][: 1 + (step > 4)]
        for n in range(20)
    ]
    run = prm_judge.run(rows, over="step", run_root=tmp_path, plugins=QUIET)
    assert [test["direction"] for test in run.summary["trend_tests"]] == [None]


def test_nightly_sheets_join_as_runs_do(tmp_path):
    for night in range(3):
        rows = [f"lift,{seed},{int(seed < 9 * night)},2026-03-0{night + 1}" for seed in range(20)]
        (tmp_path / f"{night}.csv").write_text("\n".join(["task,seed,success,date", *rows]))
    sheets = sorted(tmp_path.glob("*.csv"))
    run = prm_judge.run(sheets, over="date", run_root=tmp_path / "run", plugins=QUIET)
    assert len(run.results) == 60 and run.summary["trend_tests"][0]["direction"] == "rising"


@pytest.mark.parametrize(
    "name",
    [
        "2026-03-0{}.csv",
        "eval_2026030{}120000.csv",
        "2026_03_0{}/trials.csv",
        "2026-03-0{}/ckpt_20260110.csv",
        "ckpt_20260110_eval_2026030{}.csv",
    ],
)
def test_a_sheet_takes_its_date_from_its_name(tmp_path, name):
    sheets = [tmp_path / name.format(night) for night in (1, 2, 3)]
    for night, sheet in enumerate(sheets):
        rows = [f"act,lift,{seed},{int(seed < 9 * night)}" for seed in range(20)]
        sheet.parent.mkdir(exist_ok=True)
        sheet.write_text("\n".join(["policy,task,seed,success", *rows]))
    run = prm_judge.run(sheets, over="date", run_root=tmp_path / "run", plugins=QUIET)
    means = {row["value"]: row["mean"] for row in run.summary["trends"] if row["metric"] == "SR"}
    assert means == {"2026-03-01": 0, "2026-03-02": 0.45, "2026-03-03": 0.9}
    assert table(run, "trends").description.startswith("act is rising")


@pytest.mark.parametrize(("column", "year"), [("Date", 2025), ("case_id", 2026)])
def test_only_a_sheets_own_date_overrules_its_name(tmp_path, column, year):
    for night in (1, 2, 3):
        own = [f"2025-03-0{night}" if column == "Date" else f"n{night}_{n}" for n in range(8)]
        rows = [f"act,lift,{n % 2},{cell}" for n, cell in enumerate(own)]
        lines = [f"policy,task,success,{column}", *rows]
        (tmp_path / f"export_2026030{night}.csv").write_text("\n".join(lines))
    sheets = sorted(tmp_path.glob("*.csv"))
    run = prm_judge.run(sheets, over="date", run_root=tmp_path / "run", plugins=QUIET)
    dates = {row["value"] for row in run.summary["trends"]}
    assert dates == {f"{year}-03-0{night}" for night in (1, 2, 3)}


@pytest.mark.parametrize(
    "folders",
    [
        ("2026-03-01/run", "2026-03-02/run"),
        ("exp_2026-01-10/2026-03-01", "exp_2026-02-10/2026-03-02"),
    ],
)
def test_runs_take_the_latest_date_in_their_paths(tmp_path, folders):
    dates = ["2026-03-01", "2026-03-02"]
    runs = [tmp_path / folder for folder in folders]
    for root in runs:
        rows = [{"case_id": n, "model": "act", "label": n % 2} for n in range(4)]
        prm_judge.run(rows, prm="none", run_root=root, plugins=NO_FIGURES)
    cases = prm_judge.load_cases(runs)
    assert sorted({case.metadata["date"] for case in cases}) == dates


def test_a_run_made_from_another_is_a_source_and_one_that_could_stop_early_is_none(tmp_path):
    def made(name, source, **options):
        return prm_judge.run(source, run_root=tmp_path / name, plugins=QUIET, **options)

    rows = [case(model, 0, 1, trial=0, label=1) for model in "ab"]
    again = made("again", made("first", rows).root).root
    assert len(made("both", [again, made("other", rows).root]).results) == 4
    with pytest.raises(PrmJudgeError, match="could stop at a lead"):
        made("pooled", made("raced", rows, until_decided=True).root)


def falling(values, field="date"):
    """From 90% down, as `main` stays at 60%. The rows are in no order."""
    return [
        {"policy": model, field: value, "seed": n, "success": n < won}
        for place, value in sorted(enumerate(values), key=lambda item: item[0] % 2)
        for model, won in (("new", 27 - 24 * place / (len(values) - 1)), ("main", 18))
        for n in range(30)
    ]


@pytest.mark.parametrize(
    "values",
    [
        "30.01.2027 31.01.2027 01.02.2027 02.02.2027",
        "12/29/2026 12/30/2026 1/1/2027 1/2/2027",
        "12/29/26 12/30/26 1/1/27 1/2/27",
        "eval_12-30-2026.csv eval_12-31-2026.csv eval_01-01-2027.csv",
        "01/03/2027 02/03/2027 03/03/2027",
        "2026-12-30 31/12/2026 2027-01-01",
        "2026/9/30 2026/10/1 2026/10/2",
        "2026-12-20_02-00-10 2026-12-20_10-01-09 2027-01-02_01-02-03",
        "2026-03-01_old 2026-03-02_fix 2026-03-03",
        "3/8 3/9 3/10",
        "v1.2.9 v1.2.10 v1.3.0",
        "0 500k 1M 1.5M",
        "v0.9 v1 v1.1",
        "init epoch50 epoch100 final",
        "5000 10000 100000 last",
        "500 1,000 10,000",
        "Step100 step200 Step300",
        "epoch9_step900 epoch10_step1000 epoch11_step1100",
        "noise0.1 noise0.2 noise0.5",
        "pi0_v1.8 pi0_v1.9 pi0_v1.10",
        "pi0_2026-03-30 pi0_2026-03-31 pi0_2026-04-01",
        "epoch=9-loss=0.4 epoch=10-loss=0.25 epoch=11-loss=0.3",
        "pi0_100 pi0_200 pi0_final",
        "lr1e-5 lr3e-5 lr1e-4",
        "run_261231_235959 run_270101_000100 run_270102_000000",
        "run run2 run10",
    ],
)
def test_a_trend_follows_the_numbers_or_dates_in_the_values(tmp_path, values):
    rows = falling(values.split(), "night")
    run = prm_judge.run(rows, over="night", run_root=tmp_path, plugins=QUIET)
    shown = [str(row["value"]) for row in table(run, "trends").rows if row["model"] == "new"]
    assert shown == values.split() and table(run, "trends").description.count("new is falling") == 1


@pytest.mark.parametrize(
    "values",
    [
        "Mon Tue Wed Thu Fri",
        "best 5000 10000",
        "01/02/2027 02/01/2027 03/01/2027",
        "12/30 12/31 1/1",
        "dec30 dec31 jan01",
        "30-Jan-2027 31-Jan-2027 01-Feb-2027",
        "30.01. 31.01. 01.02.",
        "11/2026 12/2026 01/2027",
        "91d0a3f 7be0d41 4f2a1c9",
        "30min 1h 2h",
        "9100432 7be0d41 4f2a1c9",
        "9am 11am 1pm",
        "release-1.8 release-1.9 release-1.10",
        "stage1_final stage2_1000 stage2_2000",
        "-10cm -5cm -2cm",
    ],
)
def test_values_whose_order_is_a_guess_get_no_trend(tmp_path, values):
    run = prm_judge.run(falling(values.split()), over="date", run_root=tmp_path, plugins=QUIET)
    said = table(run, "trends").description
    assert run.summary["trend_tests"] == [] and "No trend is tested" in said
    assert f"new is best at date {values.split()[0]}:" in said


@pytest.mark.slow
def test_good_nights_carry_no_bad_one_through_the_gate(tmp_path):
    rows = falling([f"2026-03-0{night}" for night in range(1, 6)])
    prm_judge.run(rows, over="date", run_root=tmp_path, plugins=QUIET)
    gate = ("gate", "--run-root", tmp_path, "--new", "new", "--against", "main", "--margin", 0.3)
    assert "follows new over 5 values of date" in prmjudge(*gate, status=2).stderr
    prmjudge("report", "--run-root", tmp_path, "--over", "")
    said = prmjudge(*gate).stdout
    assert said.startswith("Pass") and "The 5 dates of new are pooled." in said


@pytest.mark.slow
def test_tonight_is_gated_against_a_run_that_follows_a_trend(tmp_path):
    rows = falling([1, 2, 3], "night")
    prm_judge.run(rows, over="night", run_root=tmp_path / "week", plugins=QUIET)
    last = [row for row in rows if row["night"] == 3]
    prm_judge.run(last, run_root=tmp_path / "tonight", plugins=QUIET)
    against = ("--against", f"main={tmp_path / 'week'}")
    prmjudge("gate", "--run-root", tmp_path / "tonight", "--new", "new", *against, status=3)


@pytest.mark.slow
@pytest.mark.parametrize("view", ["over", "by"])
def test_numbers_and_words_are_drawn_on_one_axis(tmp_path, view):
    rows = falling([5000, 10000, "last"], "step")
    run = prm_judge.run(rows, run_root=tmp_path, **{view: "step"})
    assert not run.warnings and list((tmp_path / "paper").glob("*.pdf"))


@pytest.mark.slow
def test_a_pass_by_progress_lasts_only_as_long_as_the_curves(tmp_path):
    def ran(level):
        cases = [case(m, n, v) for m, v in (("new", level), ("main", 0.6)) for n in range(40)]
        prm_judge.run(cases, prm="recorded", run_root=tmp_path, plugins=QUIET)

    ran(0.9)
    prmjudge("gate", "--run-root", tmp_path, "--new", "new", "--against", "main", "--trust-judge")
    ran(0.9)
    assert (tmp_path / "gate.md").exists()
    ran(0.1)
    assert not (tmp_path / "gate.md").exists()


@pytest.mark.slow
def test_a_gates_files_last_only_as_long_as_the_outcomes(tmp_path):
    rows = falling([1, 2], "night")
    good, bad = ([row for row in rows if row["night"] == night] for night in (1, 2))
    prm_judge.run(good, run_root=tmp_path, plugins=QUIET)
    prmjudge("gate", "--run-root", tmp_path, "--new", "new", "--against", "main")
    prmjudge("report", "--run-root", tmp_path)
    assert {path.name for path in tmp_path.glob("gate.*")} == {"gate.md", "gate.xml"}
    (tmp_path / "gate.xml").write_text("<mine/>")
    prm_judge.run(bad, run_root=tmp_path, plugins=["report_tables"])
    assert {path.name for path in tmp_path.glob("gate.*")} == {"gate.xml"}
