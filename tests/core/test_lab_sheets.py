"""Sheets as labs keep them: their own codes, sessions, encodings and ranges, and their limits."""

import json
import os
import re
import shlex
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.frames import read_frames
from prm_judge.grouping import grouped
from prm_judge.marks import names_success, other_outcome
from prm_judge.plugin import Columns, read_table
from tests.stats.runs import QUIET, policy
from tests.support import PRMJUDGE, encode_video, frame_number, numbered_frames, prmjudge, read_json


@pytest.fixture
def load(tmp_path):
    def load(text, name="s.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return prm_judge.load_cases(tmp_path / name, **options)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text, **options):
        with pytest.raises(PrmJudgeError) as caught:
            load(text, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal


@pytest.fixture
def labelled(tmp_path):
    """A run of five curves, with these cells in a file of labels."""

    def labelled(*cells, column="success", **options):
        rows = [f"a-stack-{n},{cell}" for n, cell in enumerate(cells)]
        (tmp_path / "l.csv").write_text("\n".join([f"case_id,{column}", *rows]))
        options |= {"labels": tmp_path / "l.csv", "run_root": tmp_path / "run", "plugins": QUIET}
        return prm_judge.run(policy("a", [0.5] * 5), **options)

    return labelled


def marks(cases):
    """`+` for a success, and `-` with the reason for a failure."""
    signs = {"success": "+", "failure": "-", None: "none"}
    return " ".join(signs[case.label] + case.marks.reason for case in cases)


def offered(message):
    """Each set of flags that a refusal offers, as keywords."""
    found = re.findall(r"--(codes|columns)((?: (?:'[^']+'|\w+=[^\s]*[^\s,.]))+)", message)
    return [{flag: shlex.split(words)} for flag, words in found if "COLUMN" not in words]


@pytest.mark.parametrize(
    "text",
    [
        "success\nsuccess\nfailure\nsuccess\n",
        "result\n1\n0\n1\n",
        "policy,result\nmean,1\nmean,0\nmean,1E+00\nTotal,2\nAverage,0.67\n",
        "Success (1/0),Operator\n1,Kim\n0,Kim\n1,Kim\n",
        "Split,Result\nID,success\nOOD,failure\nID,success\n",
        "Trials in March\nOperator:,Kim\nSplit,Outcome\nOOD,1\nID,0\nOOD,1\n",
        "Versuch;Erfolg\n1;WAHR\n2;FALSCH\n3;WAHR\n",
        "essai;success\n1;VRAI\n2;FAUX\n3;VRAI\n",
        "n\tsuccess\n1\tVERDADERO\n2\tFALSO\n3\tVERDADERO\n",
        "success\nИСТИНА\nЛОЖЬ\nИСТИНА\n",
    ],
)
def test_a_column_of_outcomes_is_enough(load, text):
    cases = load(text)
    assert marks(cases) == "+ - +"
    assert len({case.key for case in cases}) == 3 and len({case.task for case in cases}) == 1


@pytest.mark.parametrize(
    "task", ["é", "café à côté", "Würfel größer – 5°", "it’s 5 µm ±½", "año €"]
)
@pytest.mark.parametrize(("name", "encoding"), [("s.csv", "cp1252"), ("s.txt", "utf-16")])
def test_excels_encodings(load, task, name, encoding):
    gap = "\t" if name == "s.txt" else ";"
    [case] = load(f"task{gap}success\r\n{task}{gap}WAHR\r\n", name, encoding)
    assert (case.task, case.label) == (task, "success")


def test_json_lines_may_still_be_called_txt(load):
    assert marks(load('# mine\n{"task": "a, b", "label": 1}\n', "s.txt")) == "+"


def test_a_long_curve_in_a_cell(load):
    curve = np.linspace(0, 1, 7000).tolist()
    assert load(f'task,progress\nlift,"{json.dumps(curve)}"\n')[0].progress == curve


def test_labels_find_a_rollout_however_its_names_are_typed(tmp_path):
    (tmp_path / "s.csv").write_text("policy,trial,success\ncafé,1.0,0\ncafé,2.0,0\n")
    (tmp_path / "l.csv").write_text("policy,trial,success\nCafe\u0301.,2.0,1\n")
    options = {"labels": tmp_path / "l.csv", "run_root": tmp_path / "r", "plugins": QUIET}
    run = prm_judge.run(tmp_path / "s.csv", **options)
    assert [(r.case.case_id, r.success) for r in run.results] == [("1", False), ("2", True)]


def test_a_slip_among_scores_is_named_and_does_not_hide_the_column(refusal):
    assert ":3: credit: 'ca. 0.5' is not" in refusal("success,score\n1,1\n0,ca. 0.5\n0,0.2\n")


def test_one_column_serves_two_fields(load):
    text = "Nr,What,OK\n7,lift,1\n"
    [case] = load(text, columns=["case_id=Nr", "trial=Nr", "task=What", "model=What", "label=OK"])
    assert (case.case_id, case.trial, case.task, case.model) == ("7", 7, "lift", "lift")
    [case] = load("trial,result\n7,1\n", columns="case_id=trial")
    assert (case.case_id, case.trial) == ("7", 7)


def test_a_sheet_without_a_known_outcome_is_refused_once_with_flags_that_work(load, refusal):
    text = "Split,Worked?,Robot\nID,yes,r1\n" + "OOD,no,r1\n" * 2
    message = refusal(text)
    assert "Its columns are Split, Worked? and Robot." in message
    assert marks(load(text, **offered(message)[0])) == "+ - -"


@pytest.mark.parametrize("column", ["session", "Day", "condition"])
def test_trials_that_start_again_are_no_repeats(tmp_path, column):
    """Averaged as repeats, a's first two trials would weigh a third, and it would have 75%."""
    sessions = {1: [1] * 6, 2: [0] * 3}
    rows = [
        f"{session},{model},{trial},{won if model == 'a' else 0}"
        for session, own in sessions.items()
        for model in "ab"
        for trial, won in enumerate(own, 1)
    ]
    (tmp_path / "s.csv").write_text("\n".join([f"{column},policy,trial,result", *rows]))
    run = prm_judge.run(tmp_path / "s.csv", run_root=tmp_path / "r", plugins=QUIET)
    assert run.verdicts[0].policies[0].success == pytest.approx(6 / 9)
    trials = [[r.case.trial for r in run.results if r.case.model == model] for model in "ab"]
    assert trials[0] == trials[1] and len(set(trials[0])) == 9
    (tmp_path / "l.csv").write_text(f"{column},policy,trial,result\n2,b,1,1\n")
    run = prm_judge.report(run.root, labels=tmp_path / "l.csv", plugins=QUIET)
    assert [r.case.trial for r in run.results if r.case.model == "b" and r.success] == ["2/1"]


def test_which_trials_are_the_same_start(load, tmp_path):
    def trials(header, rows, **options):
        return [case.trial for case in load("\n".join([header, *rows.split()]), **options)]

    rows = "1,1,1 1,2,0 2,1,1 2,2,0"
    assert trials("repeat,trial,result", rows) == trials("session,seed,result", rows) == [1, 2] * 2
    assert trials("repeat,trial,result", rows, columns="trial=none") == [None] * 4
    apart = ["1/1", "1/2", "2/1", "2/2"]
    assert trials("session,trial,result", "1,1,1 ,2,0 2,1,1 ,2,0") == apart
    assert trials("session,policy,trial,result", "1,a,1,1 1,a,2,0 2,b,1,1 2,b,2,0") == apart
    assert [case.case_id for case in load("session,id,result\n" + rows.replace(" ", "\n"))] == apart
    for day in ("day1", "day2"):
        (tmp_path / f"{day}.csv").write_text("trial,result\n1,1\n2,0\n")
    files = [tmp_path / "day1.csv", tmp_path / "day2.csv"]
    assert [case.trial for case in prm_judge.load_cases(files)] == apart
    policies = [f"{file.stem}={file}" for file in files]
    assert [case.trial for case in prm_judge.load_cases(policies)] == [1, 2] * 2


@pytest.mark.parametrize(
    ("meaning", "words"),
    {
        "failure": "suboptimal partial timeout partial_success NearSuccess not_done dropped",
        "unknown": "? tbd N/A - not_run unlabeled unsorted unlabelled todo misc other raw",
        "unclear": "sucess succes ture OK done S 2 success? success_with_help 成功 #REF!",
    }.items(),
)
def test_what_an_odd_word_means(meaning, words):
    assert {word: other_outcome(word) for word in words.split()} == dict.fromkeys(
        words.split(), meaning
    )


@pytest.mark.slow
def test_other_outcomes_are_failures_and_are_named(tmp_path):
    cells = ["success"] * 3 + ["suboptimal", "Suboptimal", "failure"]
    (tmp_path / "s.csv").write_text("\n".join(["method,result", *(f"pi0,{c}" for c in cells)]))
    done = prmjudge("run", "s.csv", "--run-root", "r", cwd=tmp_path)
    assert done.stderr.splitlines()[:2] == [
        "s.csv: 6 rollouts of 1 policy (pi0) in 1 task; all labelled, with 3 successes; no videos.",
        "  Read result as label and method as model. Counted as failures: 'suboptimal' (2).",
    ]
    assert (
        read_json(tmp_path / "r/run_summary.json")["verdicts"][0]["policies"][0]["success"] == 0.5
    )


@pytest.mark.parametrize(
    ("cells", "readings"),
    {
        "S A G S": ["+ -A -G +", "-S -A -G -S"],
        "success sucess timeout": ["+ + -timeout", "+ -sucess -timeout"],
        "success ? failure": ["+ -", "+ -? -"],
        "0 1 2": ["-0 -1 +", "- + -2"],
        "reached failure tbd": ["+ -", "-reached -"],
    }.items(),
)
@pytest.mark.parametrize("column", ["label", "result"])
def test_unclear_codes_are_asked_about_once(load, refusal, column, cells, readings):
    text = "\n".join([f"policy,{column}", *(f"a,{cell}" for cell in cells.split())])
    assert [marks(load(text, **flags)) for flags in offered(refusal(text))] == readings


def test_codes_hide_no_slip_and_no_unknown(load, refusal):
    assert marks(load("result\nG\nY\nR\n", codes="success=g")) == "+ -Y -R"
    assert "'?' (1)" in refusal("result\nS\nA\n?\n", codes="success=S")
    assert "'perfct' (1)" in refusal("result\nperfect\nperfct\nbad\n", codes="success=perfect")
    assert "'S' (1)" in refusal("result\nS\nA\n", codes="success=Z")
    text = "trial,result\n1,1\n2,\n3,\n"
    assert [marks(load(text, **flags)) for flags in offered(refusal(text))] == ["+", "+ - -"]


def test_fractions_among_outcomes_are_credit(labelled, load):
    cells = ["1", "0", "0.5", "1", "0.25"]
    [one] = labelled(*cells).verdicts[0].policies
    assert (one.success, one.credit) == pytest.approx((0.4, 0.55))
    rows = [f"lift,{n}.mp4,{cell}" for n, cell in enumerate(cells)]
    cases = load("\n".join(["task,video,success", *rows]))
    assert marks(cases) == "+ - - + -" and cases[2].marks.credit == 0.5


def test_codes_in_a_file_of_labels_stay_with_the_run(labelled, tmp_path):
    with pytest.raises(PrmJudgeError, match=r"l\.csv:2: result: .* --codes success=S\."):
        labelled(*"SAGSA", column="result")
    root = labelled(*"SAGSA", column="result", codes="success=S").root
    (tmp_path / "l.csv").unlink()
    (root / "labels.csv").write_text("case_id,result\na-stack-4,S\n")
    for run in (prm_judge.report(root, plugins=QUIET), prm_judge.open_run(root)):
        assert [r.success for r in run.results] == [True, False, False, True, True]
        assert [r.outcome.reason for r in run.results[:3]] == [None, "A", "G"]


def test_a_file_of_labels_counts_other_outcomes_and_asks_about_the_rest(labelled):
    run = labelled("success", "partial", "failure", "success", "timeout")
    assert run.verdicts[0].policies[0].success == 0.4
    for cell in ("sucess", "n/a"):
        with pytest.raises(PrmJudgeError, match=f"'{cell}' .*--codes"):
            labelled("success", cell, "failure")
    with pytest.raises(PrmJudgeError, match=r"columns are case_id and Grade\..* label=Grade"):
        labelled("S", "A", column="Grade")


@pytest.mark.slow
def test_a_sheet_with_only_its_header_can_be_watched_without_a_judge(tmp_path):
    (sheet := tmp_path / "s.csv").write_text("policy,trial,result\n")
    command = [PRMJUDGE, "watch", sheet, "--run-root", tmp_path / "r"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as watching:
        try:
            assert any("Watching" in line for line in watching.stderr)
            with sheet.open("a") as file:
                file.write("".join(f"a,{n},1\nb,{n},0\n" for n in range(30)))
            watching.communicate(timeout=180)
        finally:
            watching.kill()
    assert (watching.returncode, read_json(tmp_path / "r/run_params.json")["prm"]) == (0, "none")


def sheets(folder, names):
    for name in names.split():
        (path := folder / f"{name}.csv").parent.mkdir(exist_ok=True)
        task = "door" if "door" in name else "cup"
        path.write_text(f"task,trial,result\n{task},1,1\n")
    return [f"{name}.csv" for name in names.split()]


@pytest.mark.parametrize(
    ("names", "policies"),
    {
        "act": "default",
        "act pi0": "act pi0",
        "act/trials pi0/trials": "act pi0",
        "pi0 pi0.5 step100 step200": "pi0 pi0.5 step100 step200",
        "act_day1 act_day2 2026-03-01_pi0": "act act pi0",
        "act_cup act_door pi0_cup": "act act pi0",
        "cup door": "default default",
        "Monday tuesday 3-March session_b": "default default default default",
        "eval_2026-03-01 eval_20260302_1405": "default default",
        "successes failures": "default default",
    }.items(),
)
def test_a_sheet_without_a_policy_is_named_after_its_file(tmp_path, names, policies):
    cases = prm_judge.load_cases([tmp_path / name for name in sheets(tmp_path, names)])
    assert [case.model for case in cases] == policies.split()


def test_sheets_that_may_be_policies_or_sessions_are_asked_about(tmp_path):
    files = sheets(tmp_path, "run1 run2")
    said = " ".join(prmjudge("run", *files, "--dry-run", cwd=tmp_path, status=2).stderr.split())
    assert "run1=run1.csv run2=run2.csv" in said
    cases = prm_judge.load_cases([tmp_path / name for name in files], **offered(said)[0])
    assert [(c.model, c.case_id) for c in cases] == [("default", f"{name}/1") for name in files]


def test_many_sources_are_summed_up(tmp_path, caplog):
    for n in range(30):
        (tmp_path / f"{n}.csv").write_text(f"policy,result\np{n},1\np{n},0\n")
    with caplog.at_level("INFO", "prm_judge"):
        prm_judge.load_cases([tmp_path / f"{n}.csv" for n in range(30)])
    assert len(caplog.messages) == 7
    assert caplog.messages[-1].startswith("27 more sources, read alike: 54 rollouts of 27 policies")


def csv_of(header, rows):
    """Spaces end the rows, and `_` is a space in them."""
    return "\n".join([header, *(row.replace("_", " ") for row in rows.split())])


def tally(cases):
    """Each policy's successes and rollouts."""
    own = grouped(cases, lambda case: case.model)
    return " ".join(f"{m}:{marks(own[m]).count('+')}/{len(own[m])}" for m in own)


def steps(*episodes):
    return " ".join(
        f"{name},{number},{t},{won}"
        for number, (name, own) in enumerate(episodes)
        for t, won in enumerate(own)
    )


@pytest.mark.parametrize(
    ("header", "rows", "right"),
    [
        ("policy,episode,t,success", steps(("a", "001"), ("b", "011"), ("b", "00")), "a:1/1 b:1/2"),
        ("method,episode,step,success", steps(("a", "0000010000"), ("a", "00")), "a:1/2"),
        ("policy,step,success", "a,0,0 a,1,1 a,0,0 a,1,0", "a:1/2"),
        ("policy,trial,step,success", "a,1,1000,0 a,1,2000,1 a,2,1000,0 a,2,2000,1", "a:2/4"),
        ("policy,trial,success", "a,1,1 a,2,0 a,Average,0.5 b,1,1 b,Average,1", "a:1/2 b:1/1"),
        ("policy,trial,success", "a,1,1 a,2,0 a_success_rate,,50% Total,2,1", "a:1/2"),
        ("policy,trial,success,notes", "o/a,1,1, o/a,Mean,1,good o/a,2,0,average", "o/a:1/2"),
        ("policy,trial,success", "a,1,1 a,2,0 avg,1,1 avg,2,0", "a:1/2 avg:1/2"),
        ("policy,task,trial,success,seconds", "a,cup,1,1,5 a,find_the_sum,1,0,", "a:1/2"),
        ("policy,trial,success", "a,1,TRUE a,2,FALSE ,,FALSE ,,FALSE", "a:1/2"),
        ("success,seconds", "TRUE,5 FALSE, FALSE,", "default:1/3"),
        ("policy,success", "a,TRUE ,FALSE ,TRUE b,FALSE ,FALSE", "a:2/3 b:0/2"),
        ("policy,task,successes,trials", "a,x,8,10 a,y,1,5 b,x,0,10 Total,,9,25", "a:9/15 b:0/10"),
        ("policy,successes,failures", "a,1,3", "a:1/4"),
        ("policy,task,success", "a,x,8/10 b,x,10/10", "a:8/10 b:10/10"),
        ("policy,success_rate,episodes", "a,0.67,3 b,1,4", "a:2/3 b:4/4"),
        ("policy,Success (%),episodes", "a,30,50", "a:15/50"),
        ("policy,trial,success", "a,1,2/4 a,2,4/4 a,3,1", "a:2/3"),
        ("Which policy?,Did the robot succeed?", "a,Yes b,No", "a:1/1 b:0/1"),
        ("policy,Pass/Fail", "a,P a,F a,p", "a:2/3"),
        ("policy,solved", "a,1 a,0", "a:1/2"),
    ],
)
def test_rows_are_made_rollouts(load, header, rows, right):
    assert tally(load(csv_of(header, rows))) == right


@pytest.mark.parametrize(
    ("header", "rows", "readings"),
    [
        ("policy,trial,step,success", "a,1,1,1 a,1,2,0 a,2,1,0 a,2,2,0", ["a:1/2", "a:1/4"]),
        ("policy,success", "a,2/4 a,4/4", ["a:6/8", "a:1/2"]),
        ("Checkpoint,Pass/Fail", "a,P a,P b,F", ["a:2/2 b:0/1", "default:2/3"]),
        ("Name,success", "a,1 a,1 b,0 b,1", ["a:2/2 b:1/2", "default:3/4"]),
        ("Trial,a,b", "1,1,0 2,1,1 3,0, Total,2,1", ["a:2/3 b:1/2", "default:3/5"]),
        (
            "policy,trial,success,seconds",
            "a,1,TRUE,5 a,2,FALSE,9 a,3,FALSE, a,4,FALSE, a,5,FALSE,",
            ["a:1/2", "a:1/5"],
        ),
        (
            "a,,,b,",
            "Trial,Success,,Trial,Success 1,1,,1,0 2,1,,,",
            ["a:2/2 b:0/1"] + ["default:2/3"] * 2,
        ),
    ],
)
def test_an_unsure_shape_is_asked_about(load, refusal, header, rows, readings):
    text = csv_of(header, rows)
    assert [tally(load(text, **flags)) for flags in offered(refusal(text))] == readings


def test_steps_that_are_checkpoints_keep_their_name(load, refusal):
    text = csv_of("trial,step,success", "1,0,0 2,0,0 1,1,1 2,1,0")
    cases = load(text, **offered(refusal(text))[1])
    assert [(c.trial, c.metadata["step"]) for c in cases] == [(1, 0), (2, 0), (1, 1), (2, 1)]


def test_rates_need_their_number_of_trials(load, refusal):
    text = csv_of("policy,seed,success", "a,0,0.8 a,1,1 b,0,0.3")
    assert "--columns trials=N" in refusal(text)
    cases = load(text, columns="trials=10")
    assert tally(cases) == "a:18/20 b:3/10" and {case.trial for case in cases} == {None}
    assert "whole number of successes" in refusal(text, columns="trials=4")


def test_names_are_filled_down_only_where_they_head_blocks(load, refusal):
    cases = load(csv_of("task,policy,success", "cup,a,1 ,b,0 door,a,1 ,b,1"))
    assert [case.task for case in cases] == ["cup", "cup", "door", "door"]
    assert "no policy in 1 row" in refusal(csv_of("policy,success", "a,1 b,0 ,1 b,1"))
    cases = load(csv_of("id,policy,task,progress", "1,a,cup,[0] 2,,cup,[1]"))
    assert [case.model for case in cases] == ["a", "default"]


def test_a_tab_for_each_policy(tmp_path):
    book = openpyxl.Workbook()
    for name, won in (("a", 1), ("b", 0)):
        tab = book.create_sheet(name)
        for row in (["Trial", "Success"], [1, won], [2, 1], ["Total", won + 1]):
            tab.append(row)
    book.save(path := tmp_path / "s.xlsx")
    with pytest.raises(PrmJudgeError) as caught:
        prm_judge.load_cases(path)
    assert tally(prm_judge.load_cases(path, **offered(str(caught.value))[0])) == "a:2/2 b:1/2"


def test_only_a_spreadsheets_rows_without_recordings_are_totals(load, tmp_path):
    (path := tmp_path / "t.csv").write_text("video,success\n0.mp4,1\n1.mp4,0\nmean,0.5\n")
    assert len([*read_table(path, columns := Columns(("video", "success"), {}))]) == 2
    assert columns.passed_over == "Passed over 1 row of totals ('mean')."
    assert len(load(csv_of("task,id,label,progress", "cup,min,1,[0] cup,mean,0,[1]"))) == 2
    lines = (json.dumps({"case_id": name, "label": 1}) for name in ("min", "mean"))
    assert len(load("\n".join(lines), "s.jsonl")) == 2


def test_which_names_are_a_whole_rollouts_success():
    names = "episodeSuccessful passed Success(1/0) grasp_success success_rate success_1 pass@1"
    assert [*filter(names_success, names.split())] == names.split()[:3]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [("1:16 0:22", [76, 22]), ("00:01:16 00:00:22", [76, 22]), ("14:05 9:10", [None, None])],
)
def test_a_column_called_time(load, cells, seconds):
    cases = load(csv_of("time,success", " ".join(f"{cell},1" for cell in cells.split())))
    assert [case.marks.time_to_success for case in cases] == seconds


def test_a_file_that_is_no_table_is_called_so(refusal):
    assert "is no table" in refusal("PK\3\4\0\0é", name="evaluations.npz")
    assert "is one JSON object" in refusal('{\n "a": 1\n}', name="log.json")


def test_labels_of_other_rollouts_are_refused_with_the_ids(labelled, tmp_path):
    (tmp_path / "m.csv").write_text("trial,success\n77,1\n")
    with pytest.raises(PrmJudgeError, match="ids are such as a-stack-0"):
        prm_judge.report(labelled(1).root, labels=tmp_path / "m.csv", plugins=QUIET)


@pytest.mark.parametrize(
    "extra",
    [
        {"start_index": [3, 6]},
        {"start_time": [100.5, 130.5], "end_time": [120, 150]},
        {"session_id": ["x", "y"]},
        {"outcome": ["grasped", "dropped"]},
        {"result": ["success", "n/a"]},
        {"time": [5, 7]},
    ],
)
def test_a_manifests_other_keys_stay_metadata(load, videos, extra):
    own = [{key: values[n % 2] for key, values in extra.items()} for n in range(2)]
    rows = [
        {"case_id": f"c{n}", "task": "lift", "model": "ab"[n], "trial": 0, "video": str(videos[n])}
        for n in range(2)
    ]
    rows = [row | metadata for row, metadata in zip(rows, own, strict=True)]
    rows += [row | {"case_id": "d", "trial": 1, "video": None, "progress": [0]} for row in rows]
    cases = load(json.dumps(rows), "s.json")[:2]
    assert [(c.metadata, c.trial, c.label, c.clips) for c in cases] == [
        (m, 0, None, {}) for m in own
    ]


def test_a_runs_list_of_cases_loads_to_the_same_cases(load, videos):
    view = {"path": str(videos[0]), "start_frame": 4, "end_frame": 9, "fps": 5, "transform": "flip"}
    rows = [
        {"case_id": "a", "task": "lift", "video": view, "wrist_video": str(videos[1]), "x": 1},
        {"case_id": "b", "task": "lift", "video": view | {"start_frame": 6}, "credit": 0.5},
        {"case_id": "c", "task": "lift", "label": 0, "reason": "slipped"},
    ]
    cases = load(json.dumps(rows), "s.json", split="none")
    stored = json.dumps([case.as_dict() for case in cases], default=str)
    assert load(stored, "discovery_manifest.json", split="none") == cases


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Two views of 70 seconds, at 2 and at 4 frames a second."""
    folder = tmp_path_factory.mktemp("ranges")
    return [encode_video(folder / f"{n}.mp4", numbered_frames(range(70 * n)), n) for n in (2, 4)]


def ranged(videos, header, *rows):
    lines = [f"lift,{videos[0]},{n % 2},{row}" for n, row in enumerate(rows)]
    return "\n".join([f"task,video,success,{header}", *lines])


def spans(cases, view="video"):
    return [(case.clip(view).start_frame, case.clip(view).end_frame) for case in cases]


@pytest.mark.parametrize(
    "table",
    [
        ("start,end", "0,5", "5,65.5"),
        ("Start time (s),End time (s)", "0:00,0:05", "0:05,1:05.5"),
        ("t_start,t_stop", "00:00:00,00:00:05", "5 s,65.5 s"),
        ("start_ms,end_ms", "0,5000", "5000,65500"),
        ("start_frame,end_frame", "0,10", "10,131"),
        ("Frame start,Frame end", "0,", "10,131"),
        ("first_frame,last_frame", "0,9", "10,130"),
    ],
)
def test_ranges(load, videos, table):
    cases = load(ranged(videos, *table), split="none")
    assert spans(cases) == [(0, 10), (10, 131)]
    assert frame_number(read_frames(cases[1].clip(), [0])[0]) == 10


def test_seconds_go_by_each_views_own_clock(load, videos):
    cases = load(ranged(videos, "wrist_video,start,end", f"{videos[1]},5,70.4"), split="none")
    assert (spans(cases), spans(cases, "wrist_video")) == ([(10, 140)], [(20, 280)])


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (("start,end", "5,2"), ":2: start and end: the end is not after the start"),
        (("start,end", "60,75"), "past the 70.0 s of"),
        (("start_frame,end_frame", "100,141"), "past the 140 frames of"),
        (("start,end", "0,1", "1,2", "2,x"), ":4: end: 'x' is not seconds"),
        (("start,end", "0,1", ",2"), ":3: start: is missing"),
    ],
)
def test_a_wrong_range_is_named(refusal, videos, table, said):
    assert said in refusal(ranged(videos, *table), split="none")


@pytest.mark.parametrize(
    ("table", "readings"),
    [
        (("start,end,start_frame,end_frame", "1,2,7,9"), [[(7, 9)], [(2, 4)]]),
        (("a,b", "0,5", "5,9"), [[(0, 10), (10, 18)], [(0, 5), (5, 9)]]),
        (("start", "3"), [[(6, 140)], [(0, None)]]),
    ],
)
def test_an_unsure_range_is_asked_about(load, refusal, videos, table, readings):
    text = ranged(videos, *table)
    flags = offered(refusal(text, split="none"))[:2]
    assert [spans(load(text, split="none", **own)) for own in flags] == readings


@pytest.mark.parametrize(
    "row", ["2026-03-01 14:05,2026-03-01 14:06", "14:05,14:06", "1772373900,1772373960", "left,bin"]
)
def test_dates_and_places_are_no_ranges(load, videos, row):
    assert spans(load(ranged(videos, "start,end", row), split="none")) == [(0, None)]
    assert load("start,end,result\n9,2,1\n")[0].metadata == {"start": 9, "end": 2, "result": 1}


_CAPPED = """
import resource, sys, time
import prm_judge, pyarrow.parquet
prm_judge.load_cases([{"label": 1}])
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + 10,) * 2)
try:
    print(len(prm_judge.load_cases(sys.argv[1])), "cases")
except prm_judge.PrmJudgeError as error:
    print(error)
"""


def capped(path):
    """What comes of the file within 1 GiB and ten seconds of CPU time."""
    env = os.environ | {"OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    done = subprocess.run(
        [sys.executable, "-c", _CAPPED, path], capture_output=True, text=True, env=env
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def workbook(path, *strays):
    book = openpyxl.Workbook()
    for row in (["policy", "success"], ["a", 1], ["a", 0]):
        book.active.append(row)
    for cell in strays:
        book.active[cell] = 1
    book.save(path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["CQ1048576", "XFD1048576", "B1048576", "B5000", "XFD2"])
def test_a_stray_cell_is_passed_over(tmp_path, cell):
    assert capped(workbook(tmp_path / "s.xlsx", cell)) == "2 cases"


def _many_strays(path):
    workbook(path, *(f"XFD{1048576 - n}" for n in range(50)))


def _long_list(path):
    values = pa.ListArray.from_arrays([0, 10**8], np.zeros(10**8, np.int8))
    pq.write_table(pa.table({"label": [1], "progress": values}), path)


def _equal_rows(path):
    pq.write_table(pa.table({"label": np.ones(20_000_000, bool)}), path)


def _repeated_text(path):
    notes = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int8), ["x" * 2**20])
    pq.write_table(pa.table({"notes": notes}), path, store_schema=False)


def _repeated_cells(path):
    cell = '<table:table-cell office:value-type="float" office:value="1" '
    cell += 'table:number-columns-repeated="90"/>'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{row}</table:table>')


HUGE = {
    "strays.xlsx": _many_strays,
    "cells.ods": _repeated_cells,
    "list.parquet": _long_list,
    "rows.parquet": _equal_rows,
    "text.parquet": _repeated_text,
    "rows.csv": lambda path: path.write_text("label\n" + "1\n" * 20_000_000),
    "columns.csv": lambda path: path.write_text("label,task\n1" + "," * 20_000_000),
    "wide.csv": lambda path: path.write_text(
        "label,task," + ",".join(f"c{n}" for n in range(9000)) + "\n1" * 500_000
    ),
    "rows.jsonl": lambda path: path.write_text("{}\n" * 20_000_000),
    "rows.json": lambda path: path.write_text("[" + "{}," * 15_000_000 + "{}]"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", HUGE)
def test_a_table_past_a_limit_is_refused_at_once(tmp_path, name):
    HUGE[name](tmp_path / name)
    assert re.search(r"is over .*limit of \d", capped(tmp_path / name))


@pytest.mark.parametrize("nothing", ["", "-", "\N{EN DASH}", "N/A"])
@pytest.mark.parametrize(
    ("column", "best", "worse"),
    [("stage", "place", "lift"), ("credit", "1", "0.5"), ("score", "1", "0.5")],
)
def test_a_row_without_a_grade_is_asked_about_and_each_answer_works(
    load, refusal, column, best, worse, nothing
):
    text = f"trial,{column}\n1,{best}\n2,{nothing}\n3,{worse}\n"
    message = refusal(text)
    assert "s.csv:3" in message
    skip, fail = offered(message)
    assert [case.trial for case in load(text, **skip)] == [1, 3]
    assert [(case.trial, case.label) for case in load(text, **fail)][1] == (2, "failure")


@pytest.mark.parametrize("nothing", ["", "-"])
def test_a_file_of_labels_may_list_rollouts_that_have_no_stage_yet(labelled, nothing):
    run = labelled("place", nothing, "lift", column="stage", stages="lift,place")
    assert [result.label for result in run.results][:3] == ["success", None, "failure"]
    assert [warning.message for warning in run.warnings if "l.csv" in warning.message] == []


@pytest.mark.parametrize("codes", [[], ["skip=blank"], ["failure=blank"]])
def test_a_lone_score_in_a_file_of_labels_is_asked_about_whatever_the_codes(labelled, codes):
    with pytest.raises(PrmJudgeError, match="may be a judge's"):
        labelled("1", "", "0.5", column="score", codes=codes)
    run = labelled("1", "", "0.5", column="score", codes=codes, columns=["credit=score"])
    assert [run.results[n].label for n in (0, 2)] == ["success", "failure"]
