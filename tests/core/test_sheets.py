"""A lab's sheet of outcomes, stages, times and notes, read as it was typed."""

import shutil
from pathlib import Path

import pytest

import prm_judge
from prm_judge import PrmJudgeError
from tests.stats.runs import QUIET, case, policy, warning
from tests.support import AWKWARD_VIDEOS, prmjudge, read_json, warning_codes, write_jsonl

RUBRIC = "reach,lift,carry,place"


@pytest.fixture
def sheet(tmp_path):
    def run(text, **options):
        (tmp_path / "sheet.csv").write_text(text)
        return prm_judge.run(tmp_path / "sheet.csv", output_root=tmp_path, plugins=QUIET, **options)

    return run


def each(run, field):
    return [getattr(result.outcome, field) for result in run.results]


def test_a_bare_file_needs_no_flag_and_its_seeds_pair_the_trials(tmp_path):
    rows = [
        f"{model},{task},{seed},{int(seed % 10 < wins)}"
        for model, wins in (("act", 3), ("pi0", 8))
        for task in ("lift", "pour")
        for seed in range(100, 120)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["policy,task,seed,success", *rows]))
    done = prmjudge("run", "s.csv", "--run-root", "r", cwd=tmp_path)
    assert "pi0 leads act in success by 50 points" in done.stdout and "Warning" not in done.stdout
    [row] = read_json(tmp_path / "r/run_summary.json")["comparisons"]
    assert (row["paired"], row["rollouts"]) == (True, 40)


def test_training_seeds_are_no_trials(sheet):
    rows = [f"a,lift,{seed},{n % 2}" for seed in range(3) for n in range(20)]
    run = sheet("\n".join(["policy,task,seed,success", *rows]))
    assert {result.case.trial for result in run.results} == {None} and len(run.results) == 60


def test_stages_seconds_and_notes(sheet):
    run = sheet(
        "Policy;Task;Trial;Stage;Seconds;Notes\n"
        "a;cup;1;Place;12,5;\na;cup;2;4;1:05;slow\na;cup;3;lift;timeout;Dropped it\n"
        "a;cup;4;0;30;dropped it.\na;cup;5;none;;\n",
        stages=RUBRIC,
    )
    assert each(run, "stage") == ["place", "place", "lift", "none", "none"]
    assert each(run, "credit") == [1, 1, 0.5, 0, 0]
    assert each(run, "time_to_success") == [12.5, 65, None, None, None]
    [reasons] = [table.rows for table in run.tables if table.name == "reasons"]
    assert [(row["reason"], row["count"], row["failures"]) for row in reasons] == [
        ("Dropped it", 2, 3)
    ]
    assert run.verdicts[0].measure == "credit"
    assert run.verdicts[0].policies[0].time == pytest.approx((12.5 + 4 * 65) / 5)


@pytest.mark.parametrize("column", ["label", "success", "score", "credit"])
def test_scores_are_credit_and_only_one_is_a_success(sheet, column):
    run = sheet(f"policy,task,{column}\na,cup,0\na,cup,0.33\na,cup,2/3\na,cup,1\n", stages="x,y,z")
    assert each(run, "credit") == pytest.approx([0, 0.33, 2 / 3, 1])
    assert each(run, "success") == [False, False, False, True]
    assert each(run, "stage") == ["none", "x", "y", "z"]


def test_a_zero_among_plain_outcomes_is_a_failure_of_unknown_credit(sheet):
    run = sheet("policy,task,success\na,cup,0\na,cup,1\n", stages=RUBRIC)
    assert each(run, "credit") == [None, 1]
    [verdict] = run.verdicts
    assert verdict.policies[0].credit is None and verdict.policies[0].success == 0.5
    assert "1 label lacks a stage" in verdict.sentence and verdict.next_step.count == 1


def test_a_row_without_a_usable_outcome_is_named(sheet):
    for cell, said in {"": "label: is missing", "3": "credit: 3 is not a credit"}.items():
        with pytest.raises(PrmJudgeError, match=f"^[^ ]*sheet.csv:3: {said}"):
            sheet(f"policy,task,seed,score\na,cup,1,0.5\na,cup,2,{cell}\n")


def test_a_reward_called_score_is_no_credit(sheet):
    run = sheet("policy,task,success,score\na,cup,1,0.8\na,cup,0,0.3\n")
    assert run.verdicts[0].measure == "success" and run.results[0].case.metadata["score"] == 0.8


def test_a_models_score_labels_nothing(tmp_path):
    cases = [case("a", n, 0.5, score=0.3) for n in range(4)] + [
        {"case_id": 9, "task": "t", "label": 1}
    ]
    (tmp_path / "l.csv").write_text("case_id,label,score\na-stack-0,0,0.3\na-stack-1,,0.97\n")
    run = prm_judge.run(cases, labels=tmp_path / "l.csv", output_root=tmp_path, plugins=QUIET)
    assert [result.label for result in run.results] == ["failure", None, None, None, "success"]
    assert run.verdicts[0].measure != "credit" and run.params["prm"] == "recorded"


def test_a_sheet_says_which_columns_it_read_and_which_not(sheet, caplog):
    with caplog.at_level("INFO", "prm_judge"):
        run = sheet("task,success,Human assists,time,Operator\ncup,1,1,4,Kim\ncup,1,0,5,Kim\n")
    assert (each(run, "success"), each(run, "time_to_success")) == ([False, True], [None, 5])
    assert "Human assists as interventions" in caplog.text and "metadata: Operator." in caplog.text


def test_one_mistake_in_every_row_is_said_once(sheet):
    with pytest.raises(PrmJudgeError, match="So too in 29 more rows") as caught:
        sheet("policy,task,stage\n" + "".join(f"a,cup{n},lift\n" for n in range(30)))
    assert len(str(caught.value).splitlines()) == 2


def test_a_bad_mark_in_a_stored_file_costs_no_label(tmp_path):
    root = prm_judge.run(policy("a", [0.5]), run_root=tmp_path, plugins=QUIET).root
    (root / "labels.csv").write_text("case_id,label,credit\na-stack-0,success,Ann\n")
    run = prm_judge.open_run(root)
    assert run.results[0].success and "labels_skipped" in warning_codes(run)


WRONG = {
    "stage: 'lfit' is not in the rubric. Did you mean lift?": ",lfit,,",
    "credit: '1.5' is not a credit from 0 to 1": ",,1.5,",
    "label: '-0.5' is not a credit from 0 to 1": "-0.5,,,",
    "out of order, with lift at 1 s before reach at 2 s": ",lift,,reach=2;lift=1",
    "carry has a moment, but the furthest stage is lift": ",lift,,carry=1",
    "stage: lift contradicts the label success": "success,lift,,",
    "stage: place contradicts the label failure": "failure,place,,",
    "credit: 0.5 contradicts the label success": "success,,0.5,",
}


@pytest.mark.parametrize("message", WRONG)
@pytest.mark.parametrize("as_labels", [False, True])
def test_a_wrong_mark_gets_one_message_with_its_row(tmp_path, message, as_labels):
    file = tmp_path / "s.csv"
    file.write_text(
        f"case_id,task,label,stage,credit,stage_times\n1,cup,,lift,,\n2,cup,{WRONG[message]}\n"
    )
    options = {"stages": RUBRIC, "run_root": tmp_path / "run"}
    if as_labels:
        cases = [{"case_id": n, "task": "cup", "progress": [0, 1]} for n in "12"]
        options |= {"manifest": cases, "prm": "recorded", "labels": file}
    with pytest.raises(PrmJudgeError) as caught:
        prm_judge.run(**{"manifest": file} | options)
    assert str(caught.value).startswith(f"{file}:3: ") and message in str(caught.value)
    assert "\n" not in str(caught.value) and not (tmp_path / "run").exists()


def test_stages_without_a_rubric_are_never_guessed(sheet):
    with pytest.raises(PrmJudgeError, match=r"with --stages, .* have lift\."):
        sheet("policy,task,stage\na,cup,lift\n")
    run = sheet("policy,task,label,stage_times\na,cup,1,up=2;near=1\n")
    assert run.verdicts[0].measure == "success"
    assert "--stages near,up." in warning(run, "stages_without_rubric").message


def test_worths_and_a_tasks_own_rubric(sheet):
    text = "policy,task,stage\na,cup,lift\na,Open door,handle\n"
    run = sheet(text, stages=["reach,lift=0.4,place", "open_door=handle=0.2,open"])
    assert each(run, "credit") == [0.4, 0.2]
    for stages, said in {
        "reach=0.2,lift=0.3,place=0.5": "the last stage's is 1",
        "lift,Lift": "a name of its own",
        "cpu=lift,handle": "rubric",
    }.items():
        with pytest.raises(PrmJudgeError, match=said):
            sheet(text, stages=stages)


def test_the_run_remembers_its_rubric_and_keeps_labels_from_one_that_breaks_them(tmp_path):
    cases, root = policy("a", [0.5, 0.6], trials=True), tmp_path / "run"
    (tmp_path / "l.csv").write_text("policy,trial,stage,notes\na,0,lift,slip\na,1,place,\n")
    options = {"prm": "recorded", "run_root": root, "plugins": QUIET}
    prm_judge.run(cases, stages=RUBRIC, labels=tmp_path / "l.csv", **options)
    with pytest.raises(PrmJudgeError, match="'lift' is not in the rubric"):
        prm_judge.report(root, stages="reach,place")
    merged = prm_judge.merge([root], tmp_path / "merged", plugins=QUIET)
    for run in (prm_judge.run(cases, **options), prm_judge.open_run(root), merged):
        assert (each(run, "credit"), each(run, "reason")) == ([0.5, 1], ["slip", None])
    reweighed = prm_judge.report(root, stages="reach,lift=0.3,carry,place", plugins=QUIET)
    assert each(reweighed, "credit") == [0.3, 1]


def test_a_sheet_that_counts_trials_differently_labels_nothing(tmp_path):
    (tmp_path / "l.csv").write_text("policy,trial,success\na,1,1\na,2,0\n")
    cases = policy("a", [0.5, 0.6], trials=True)
    with pytest.raises(PrmJudgeError, match="may count differently"):
        prm_judge.run(cases, prm="recorded", labels=tmp_path / "l.csv", output_root=tmp_path)
    shard = {"num_shards": 2, "shard_index": 0, "output_root": tmp_path, "plugins": QUIET}
    run = prm_judge.run(policy("a", [0.5] * 4, trials=True), labels=tmp_path / "l.csv", **shard)
    assert [result.label for result in run.results] == [None, "failure"]


def test_a_later_label_keeps_the_details_that_it_agrees_with(tmp_path):
    marks = {"stage": "place", "time_to_success": 4}
    cases = [case("a", n, 1, **marks) for n in range(3)]
    labels = [{"case_id": "a-stack-0", "label": 1}, {"case_id": "a-stack-1", "label": 0}]
    labels += [{"case_id": "a-stack-2", "label": 1, "replaces": again} for again in (True, False)]
    options = {"stages": RUBRIC, "labels": write_jsonl(tmp_path / "l.jsonl", labels)}
    run = prm_judge.run(cases, prm="recorded", run_root=tmp_path / "r", plugins=QUIET, **options)
    assert each(run, "stage") == ["place", None, "place"]
    assert each(run, "time_to_success") == [4, None, None]


def test_rows_without_a_recording_count_by_their_labels(tmp_path):
    cases = [{"case_id": n, "task": "lift", "label": n % 2} for n in range(20)]
    cases[0]["progress"] = [0, 0.5]
    run = prm_judge.run(cases, prm="recorded", run_root=tmp_path, plugins=QUIET)
    assert (len(run.scored), len(run.failed), run.verdicts[0].policies[0].success) == (1, 0, 0.5)


def test_a_simulators_side_files_give_stages(tmp_path):
    (folder := tmp_path / "act").mkdir()
    shutil.copy(AWKWARD_VIDEOS / "plain.mp4", folder / "0.mp4")
    write_jsonl(folder / "0.json", [{"success": False, "stage_times": {"reach": 1, "lift": 2}}])
    options = {"prm": "none", "instruction": "lift", "stages": RUBRIC, "plugins": QUIET}
    run = prm_judge.run(folder, run_root=tmp_path / "run", **options)
    assert each(run, "credit") == [0.5] and "stages_without_rubric" not in warning_codes(run)
    write_jsonl(folder / "0.json", [{"success": False, "stage_times": {}}])
    assert each(prm_judge.run(folder, run_root=tmp_path / "run", **options), "credit") == [0]
    write_jsonl(folder / "0.json", [{"label": 0.4, "interventions": [], "reason": {"code": 3}}])
    assert each(prm_judge.run(folder, run_root=tmp_path / "run", **options), "credit") == [0.4]
    write_jsonl(folder / "0.json", [{"credit": 4}])
    with pytest.raises(PrmJudgeError, match=r"in 0\.json: credit: 4 is not a credit"):
        prm_judge.run(folder, run_root=tmp_path / "run", **options)


def test_a_stored_run_with_stages_opens_whole():
    run = prm_judge.open_run(Path(__file__).parents[1] / "data" / "stages_1")
    assert each(run, "credit") == [1, 0.4, 0.75, 0.1]
    assert each(run, "time_to_success") == [3.5, None, None, None]
    assert each(run, "reason") == [None, "dropped", None, "missed"]
    assert each(run, "interventions") == [None, None, 1, None]


def test_a_failure_with_an_empty_log_of_moments_reached_no_stage(tmp_path):
    logs = [{"reach": 1}, {}, {"reach": None}, None]
    rows = [{"case_id": n, "label": 0, "stage_times": log} for n, log in enumerate(logs)]
    source, root = write_jsonl(tmp_path / "s.jsonl", rows), tmp_path / "run"
    assert not prm_judge.run(source, run_root=root, plugins=QUIET).results[1].outcome.stage
    credits = [0.25, 0, 0, None]
    assert each(prm_judge.report(root, stages=RUBRIC, plugins=QUIET), "credit") == credits
    # The labelling page sends an empty log with every plain failure.
    write_jsonl(root / "labels.jsonl", [rows[n] | {"stage_times": {}} for n in (0, 3)])
    assert each(prm_judge.open_run(root), "credit") == credits
    given = write_jsonl(tmp_path / "l.jsonl", [rows[3] | {"stage_times": {}}])
    assert each(prm_judge.open_run(root, labels=given), "credit")[3] == 0


def test_the_other_rows_tell_what_an_empty_log_means(sheet):
    assert each(sheet("stage_times\nplace=2\n{}\n", stages=RUBRIC), "credit") == [1, 0]
    assert each(sheet("label,stage_times\n1,{}\n0,{}\n", stages=RUBRIC), "credit") == [1, None]


@pytest.mark.slow
def test_a_bare_score_is_no_label_until_the_user_says_so(tmp_path):
    write_jsonl(tmp_path / "c.jsonl", policy("a", [0.5] * 2))
    (tmp_path / "l.csv").write_text("case_id,Score,notes\na-stack-0,0.3,slow\n")
    command = ["run", "c.jsonl", "--labels", "l.csv", "--run-root", "r", "--plugins", *QUIET]
    assert "add --columns credit=Score." in prmjudge(*command, cwd=tmp_path, status=2).stderr
    said = prmjudge(*command, "--columns", "credit=Score", cwd=tmp_path).stderr
    assert "Read notes as reason." in said
    assert each(prm_judge.open_run(tmp_path / "r"), "credit") == [0.3, None]


def test_a_run_without_a_judge_or_a_verdict_says_what_it_read(tmp_path):
    (tmp_path / "s.csv").write_text("benchmark,success\nsim,1\nreal,0\n")
    said = prmjudge("run", "s.csv", "--run-root", "r", "--plugins", *QUIET, cwd=tmp_path).stdout
    assert "Read 2 rollouts, 2 labelled. No judge was run." in said
