"""A fitted judge that knows a rubric, is carried to later runs, and is added to."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from tests.fitted.scenes import STAGES, film, manifest, rollout, rollouts, staged, without
from tests.support import prmjudge, warning_codes

pytestmark = pytest.mark.slow
DATA = Path(__file__).parents[1] / "data"
ENCODER, RUBRIC = DATA / "fitted_1/encoder", ",".join(STAGES)
FURTHEST = {"good": (3, 3, 3, 2, 3, 3), "poor": (0, 1, 1, 2, 0, 3)}


def lessons(folder):
    """Twenty furthest stages, and the moments of three successes."""
    rows = [staged(folder, n, (3, 0, 1, 3, 2)[n % 5]) for n in range(20)]
    timed = [row for row in rows if row["stage"] == "place"][:3]
    return timed + without([row for row in rows if row not in timed], "stage_times")


def next_week(folder):
    return [
        staged(folder, 100 + 10 * place + trial, furthest, model=model, trial=trial)
        for place, (model, own) in enumerate(FURTHEST.items())
        for trial, furthest in enumerate(own)
    ]


def judged(folder, rows, judge, name="run", **options):
    source = manifest(folder, without(rows, "stage", "stage_times", "label"), name)
    options |= {"prm": "fitted", "prm_path": judge, "encoder": str(ENCODER)}
    return prm_judge.run(source, run_root=folder / name, **options)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    source = manifest(folder, lessons(folder))
    prm_judge.fit(source, out=folder / "judge", encoder=ENCODER, stages=RUBRIC)
    for video in folder.glob("*.npy"):
        video.unlink()
    return folder / "judge"


@pytest.fixture(scope="module")
def later(judge, tmp_path_factory):
    folder = tmp_path_factory.mktemp("later")
    rows = next_week(folder)
    return rows, judged(folder, rows, judge)


def test_a_run_without_labels_gets_stages_credit_and_moments(later):
    rows, run = later
    for row, result in zip(rows, run.results, strict=True):
        outcome, credit = result.outcome, len(row["stage_times"]) / 3
        assert (outcome.stage, outcome.source) == (row["stage"], "judge")
        assert outcome.credit == pytest.approx(credit)
        assert outcome.stage_times == pytest.approx(row["stage_times"])
        assert outcome.time_to_success == row["stage_times"].get("place")
        assert result.unsmoothed[-1] == pytest.approx(credit, abs=0.12)
    (verdict,) = run.verdicts
    assert (verdict.measure, verdict.source) == ("credit", "judge")
    assert "balanced accuracy was 100%" in verdict.basis
    assert "It got the furthest stage exactly in" in verdict.basis


def test_only_failures_get_evidence_and_it_lies_where_the_picture_differs(judge, tmp_path):
    rows = [staged(tmp_path, 200, 3), staged(tmp_path, 201, 1)]
    pictures = np.load(path := rows[1]["video"]["path"])
    pictures[-1, 14:21, 21:28] = (250, 250, 0)
    np.save(path, pictures)
    won, lost = (result.trace for result in judged(tmp_path, rows, judge).results)
    assert won.evidence is None
    row, column = np.unravel_index(np.argmax(lost.evidence), (16, 16))
    assert (row // 2, column // 2) == (2, 3)


def test_an_export_that_comes_back_makes_no_label_of_the_judges_stages(later, tmp_path):
    _, run = later
    root = shutil.copytree(run.root, tmp_path / "run")
    prmjudge("export", "--run-root", root, "--to", sheet := tmp_path / "sheet.csv")
    assert ",lift," in sheet.read_text()
    for table in (sheet, *root.rglob("curve_metrics.csv")):
        with pytest.raises(PrmJudgeError, match="no label"):
            prm_judge.report(root, labels=table)


def test_a_run_as_a_source_keeps_the_judges_stages(later, tmp_path):
    _, run = later
    again = prm_judge.run(run.root, run_root=tmp_path / "again")
    assert [r.outcome.call for r in again.results] == [r.outcome.call for r in run.results]
    assert again.verdicts[0].basis == run.verdicts[0].basis


def test_another_rubric_is_named(judge, later, tmp_path):
    rows, run = later
    with pytest.raises(PrmJudgeError, match=f"The judge knows the stages {RUBRIC} of push"):
        judged(tmp_path, rows, judge, stages="grasp,place")
    other = prm_judge.open_run(run.root, stages="grasp,place")
    assert "stages_differ" in warning_codes(other)
    assert {result.outcome.call.stages_reached for result in other.results} == {None}
    source = manifest(tmp_path, rollouts(tmp_path))
    with pytest.raises(PrmJudgeError, match=f"--prm-path has the stages {RUBRIC}"):
        prm_judge.fit(source, out=tmp_path / "new", prm_path=judge, stages="grasp,place")


def test_the_first_verdict_is_the_final_one_by_success(judge, tmp_path):
    source = manifest(tmp_path, without(next_week(tmp_path), "stage", "stage_times"))
    flags = ("--prm", "fitted", "--prm-path", judge, "--run-root", tmp_path / "run")
    said = prmjudge("run", source, *flags).stderr
    run = prm_judge.open_run(tmp_path / "run", measure="success")
    assert f"First verdict, by success: {run.verdicts[0].sentence}" in said
    assert {len(result.curve) for result in run.results} == {12}
    assert "First verdict" not in prmjudge("run", source, *flags).stderr


def test_new_labels_add_to_the_old_without_the_old_videos(judge, later, tmp_path):
    dark = [staged(tmp_path, 300 + n, (3, 1, 3, 0)[n % 4], table=(20, 90, 90)) for n in range(12)]
    before = judged(tmp_path, dark[6:], judge, "before")
    assert {result.outcome.success for result in before.results} == {None}
    assert "unlike_fit" in warning_codes(before)

    source = manifest(tmp_path, without(dark[:6], "stage_times"))
    (task,) = prm_judge.fit(source, out=tmp_path / "both", prm_path=judge).tasks
    assert (task.successes, task.failures) == (8 + 3, 12 + 3)
    rows = dark[6:] + later[0]
    after = judged(tmp_path, rows, tmp_path / "both", "after")
    assert [r.outcome.success for r in after.results] == [r["stage"] == "place" for r in rows]


@pytest.mark.parametrize("options", [{}, {"success_threshold": 0.5}])
def test_a_judge_that_abstains_names_no_winner(judge, tmp_path, options):
    rows = [
        staged(tmp_path, 300 + n, 3 * (n % 2), table=(20, 90, 90), model="ab"[n % 2], trial=n // 2)
        for n in range(16)
    ]
    run = judged(tmp_path, rows, judge, **options)
    (verdict,) = run.verdicts
    assert verdict.sentence == "There is no answer yet: the judge abstains on 16 of 16 rollouts."
    assert "accuracy" not in verdict.basis
    assert {row["MP"] for row in run.leaderboard} == {None}
    assert warning_codes(run) == {"unlike_fit"}
    assert prm_judge.report(run.root).verdicts[0].sentence == verdict.sentence


def test_the_advice_on_a_new_rig_works_word_for_word(judge, tmp_path):
    own = shutil.copytree(judge, tmp_path / "my judge")
    rows = [staged(tmp_path, 300 + n, (3, 1, 3, 0)[n % 4], table=(20, 90, 90)) for n in range(12)]
    run = judged(tmp_path, rows, own)
    assert run.verdicts[0].next_step.text.startswith("Label 6 rollouts")
    labels = [{"case_id": row["case_id"], "stage": row["stage"]} for row in rows[:6]]
    step = prm_judge.report(run.root, labels=manifest(tmp_path, labels)).verdicts[0].next_step
    said = prmjudge(*shlex.split(step.text.split("`")[1])[1:]).stdout
    prmjudge(*shlex.split(said.rpartition("Next: prmjudge ")[2]))
    calls = [result.outcome.judge_success for result in prm_judge.open_run(run.root).results]
    assert calls[6:] == [row["stage"] == "place" for row in rows[6:]]
    assert not list(own.glob("replaced-*"))


def test_rollouts_that_name_no_task_are_of_the_judges_only_one(judge, tmp_path):
    rows = [staged(tmp_path, 900 + n, (3, 1)[n % 2]) for n in range(4)]
    stages = [row["stage"] for row in rows]
    unnamed = [{key: row[key] for key in ("case_id", "video")} for row in rows]
    options = {"prm": "fitted", "prm_path": judge, "run_root": tmp_path / "run"}
    run = prm_judge.run(manifest(tmp_path, unnamed), **options)
    assert [result.outcome.stage for result in run.results] == stages


def test_a_judge_with_other_labels_is_kept_when_it_is_replaced(judge, tmp_path):
    own = shutil.copytree(judge, tmp_path / "judge")
    source = manifest(tmp_path, [staged(tmp_path, 700 + n, (3, 1)[n % 2]) for n in range(6)])
    flags = ("--out", own, "--encoder", ENCODER, "--stages", RUBRIC)
    said = prmjudge("fit", source, *flags).stdout
    (kept,) = own.glob("replaced-*")
    assert f"--prm-path {kept}" in said
    assert "no label ends at none and lift" in said
    (task,) = prm_judge.fit(source, out=own, prm_path=kept).tasks
    assert task.successes + task.failures == 26


def test_benchmarks_that_the_judge_takes_for_one_task_all_add_to_it(judge, tmp_path):
    rows = [staged(tmp_path, 500 + n, 3 * (n % 2), benchmark="ab"[n // 2]) for n in range(4)]
    (task,) = prm_judge.fit(manifest(tmp_path, rows), out=tmp_path / "new", prm_path=judge).tasks
    assert (task.successes, task.failures) == (8 + 2, 12 + 2)


def test_each_task_keeps_its_own_rubric(judge, tmp_path):
    other = rollouts(tmp_path, task="other")
    other = [row | {"stage": ("grasp", "done")[n % 2]} for n, row in enumerate(other)]
    both = tmp_path / "both"
    prm_judge.fit(manifest(tmp_path, other), out=both, prm_path=judge, stages="grasp,done")
    source = manifest(tmp_path, next_week(tmp_path)[5:9])
    prm_judge.run(source, prm="fitted", prm_path=both, run_root=tmp_path / "next")
    (task,) = prm_judge.fit(run_root=tmp_path / "next", out=both, prm_path=both).tasks
    assert (task.name, task.successes + task.failures) == ("push", 24)

    mixed = judged(tmp_path, [staged(tmp_path, 600, 2), other[0]], judge, "mixed")
    assert [str(rubric) for rubric in mixed.rubrics.by_task.values()] == [RUBRIC]
    assert not mixed.rubrics.of_task("other")


def test_group_reasons_go_with_their_file_of_labels(later, tmp_path):
    root = shutil.copytree(later[1].root, tmp_path / "run")
    named = manifest(tmp_path, [{"case_id": "s110", "group_reason": "never moved"}], "named")
    prm_judge.report(root, labels=named)
    run = prm_judge.open_run(root)
    (table,) = (table for table in run.tables if table.name == "reasons")
    assert [(row["reason"], row["count"]) for row in table.rows] == [("never moved", 1)]
    assert not any(result.label for result in run.results)


def test_watch_takes_the_judges_rubric(judge, later, tmp_path):
    source = manifest(tmp_path, without(later[0], "stage", "stage_times"))
    flags = ("--prm", "fitted", "--prm-path", judge, "--run-root", tmp_path / "run")
    prmjudge("watch", source, *flags, "--max-trials", 6)
    stages = {r.case.case_id: r.outcome.stage for r in prm_judge.open_run(tmp_path / "run").results}
    assert stages == {row["case_id"]: row["stage"] for row in later[0]}


def test_a_task_has_one_sampling_step(tmp_path):
    prm_judge.fit(manifest(tmp_path, rollouts(tmp_path)), out=tmp_path / "judge", encoder=ENCODER)
    rows = [
        rollout(tmp_path, f"{model}{n}", film(True, n, frames=frames), model=model)
        for model, frames in (("quick", 49), ("slow", 97))
        for n in range(2)
    ]
    run = judged(tmp_path, rows, tmp_path / "judge")
    assert len({result.trace.frame_indices[1] for result in run.results}) == 1
    assert "sampling_rates_differ" not in warning_codes(run)


def test_an_instruction_may_differ_by_a_capital_or_a_full_stop(judge, tmp_path):
    (result,) = judged(tmp_path, [staged(tmp_path, 400, 2) | {"task": "Push."}], judge).results
    assert result.outcome.stage == "lift"


def test_videos_that_have_moved_are_said_to_be_missing(tmp_path):
    source = manifest(tmp_path, rollouts(tmp_path))
    prm_judge.run(source, prm="none", run_root=tmp_path / "run")
    for video in tmp_path.glob("*.npy"):
        video.unlink()
    with pytest.raises(PrmJudgeError, match="If they have moved"):
        prm_judge.fit(run_root=tmp_path / "run", out=tmp_path / "judge", encoder=ENCODER)


def test_format_2_still_judges(tmp_path):
    run = judged(tmp_path, next_week(tmp_path)[5:9], DATA / "fitted_2/judge")
    expected = json.loads((DATA / "fitted_2/expected.json").read_text())
    assert np.allclose([result.unsmoothed for result in run.results], expected, atol=0.05)
    assert [result.outcome.stage for result in run.results] == ["place", "none", "reach", "reach"]
