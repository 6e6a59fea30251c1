"""Outcomes in the files that lie beside the videos."""

import json

import pytest

import prm_judge
from prm_judge import PrmJudgeError
from tests.folders.helpers import facts, load, said_by, warning
from tests.stats.runs import QUIET

WINS = [True, False, False, True]
LABELS = ["success", "failure", "failure", "success"]
VIDEOS = [f"{n}.mp4" for n in range(4)]
ROWS = list(enumerate(WINS))


def lines(*rows):
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trajectory.json", {"episodes": [{"episode_id": n, "success": w} for n, w in ROWS[::-1]]}),
        ("a.json", {"success_rate": 0.5, "results": [{"info": 1, "isSuccess": w} for w in WINS]}),
        ("b.json", {"successes": WINS, "rewards": [1, 0, 0, 1]}),
        ("successes.json", WINS),
        ("c.csv", lines("episode,passed", *(f"{n},{'yes' if w else 'no'}" for n, w in ROWS))),
        ("c.json", {f"{n}.mp4": win for n, win in ROWS}),
        ("d.json", {f"episode_{n}": {"success": win} for n, win in ROWS}),
        ("log.jsonl", lines(*(json.dumps({"ep": n, "task_success": w}) for n, w in ROWS))),
        ("a.yaml", lines("trials:", *(f"- {{trial: {n}, success: {w}}}" for n, w in ROWS))),
        ("a.csv", lines("episode,outcome", *(f"{n},{label}" for n, label in enumerate(LABELS)))),
        ("b.csv", lines("\ufeffFile;Success", *(f"C:\\out\\{n}.mp4;{w}" for n, w in ROWS))),
    ],
)
def test_outcomes_are_found_however_a_file_holds_them(make, name, content):
    root = make("a", *VIDEOS, files={name: content, "config.json": {"seed": 1}})
    assert [case.label for case in load(root)] == LABELS
    assert f" in {name}. Passed over: config.json." in said_by(root)
    assert {case.label for case in load(root, side_files=False)} == {None}


def test_an_outcome_without_a_video_is_a_rollout(make):
    episodes = [{"episode_id": n, "success": n > 3} for n in range(10)]
    cases = load(make("a", *VIDEOS, files={"trajectory.json": {"episodes": episodes}}))
    assert [(c.trial, c.label, bool(c.videos)) for c in cases] == [
        (n, "success" if n > 3 else "failure", n < 4) for n in range(10)
    ]


@pytest.mark.parametrize("stray", ["-,,s", "```"])
def test_a_row_without_a_number_or_an_outcome_is_no_rollout(make, stray):
    sheet = lines("episode,success,took", stray, *(f"{n},{w},3" for n, w in ROWS))
    assert [case.label for case in load(make("a", *VIDEOS, files={"a.csv": sheet}))] == LABELS


def test_only_the_failures_were_filmed(make):
    rows = [{"episode": n, "success": win} for n, win in ROWS] + [{"episode": 4, "success": False}]
    cases = load(make("a", "ep1.mp4", "ep2.mp4", "ep4.mp4", files={"r.json": rows}))
    assert sorted(facts(cases, "trial", "label")) == list(enumerate([*LABELS, "failure"]))


def test_interventions_are_counted_under_any_name(make):
    rows = lines("episode,success,num_takeovers", "0,1,2", "1,1,0")
    cases = load(make("a", *VIDEOS[:2], files={"r.csv": rows}))
    assert [case.marks.interventions for case in cases] == [2, 0]


def test_a_share_is_credit_and_no_success(make, tmp_path):
    rows = [f"{n},{value}" for n, value in enumerate([1, 0, 0.5, 1, 0.25])]
    root = make("a", *VIDEOS, "4.mp4", files={"labels.csv": lines("episode,success", *rows)})
    run = prm_judge.run(root, prm="none", instruction="lift", output_root=tmp_path, plugins=QUIET)
    [standing] = run.verdicts[0].policies
    assert (standing.success, standing.credit) == (0.4, 0.55)


def test_sessions_that_each_hold_a_rollout_of_two_policies(make):
    videos, files = [], {}
    for session, first, second in (("1f3a", "pi0", "octo"), ("9c2e", "octo", "pi0")):
        rows = ["language_instruction: stack the cups", "policies:"]
        for side, name in (("A", first), ("B", second)):
            won = name == "pi0"
            rows += [f"  {side}:", f"    policy_name: {name}", f"    binary_success: {int(won)}"]
            rows += [f"    partial_success: {1.0 if won else 0.4}"]
            views = ("left", "right", "wrist")
            videos += [f"{session}/{side}_{name}/{name}_2025_video_{view}.mp4" for view in views]
        files[f"{session}/metadata.yaml"] = lines(*rows)
    cases = prm_judge.load_cases(make("arena", *videos, files=files))
    assert sorted(facts(cases, "model", "trial", "task_name", "label")) == [
        (model, session, "stack the cups", label)
        for model, label in (("octo", "failure"), ("pi0", "success"))
        for session in ("1f3a", "9c2e")
    ]
    assert {case.marks.credit for case in cases if case.model == "octo"} == {0.4}


def test_one_table_for_folders_of_several_tasks(make):
    rows = [
        f"{task},{n},{int(w == (task == 'lift'))}" for task in ("lift", "pour") for n, w in ROWS
    ]
    videos = [f"{task}/{video}" for task in ("lift", "pour") for video in VIDEOS]
    cases = load(make("a", *videos, files={"all.csv": lines("task,episode,success", *rows)}))
    assert [case.label == "success" for case in cases] == [*WINS, *(not win for win in WINS)]


def test_a_log_of_steps_is_one_outcome(make):
    steps = {
        f"{n}.jsonl": lines(*(json.dumps({"step": t, "success": w and t == 1}) for t in range(3)))
        for n, w in ROWS
    }
    assert [case.label for case in load(make("a", *VIDEOS, files=steps))] == LABELS


@pytest.mark.parametrize(
    ("content", "sign"),
    [
        (lines("episode,success", *(f"{n + 1},{w}" for n, w in ROWS)), "column success of r.csv"),
        (lines("episode,result", "0,S", "1,A", "2,G", "3,S"), "--codes success=VALUE"),
        (lines("episode,failed", "0,0", "1,1", "2,1", "3,0"), "label=failed --codes success="),
    ],
)
def test_an_unsure_join_or_meaning_is_named_and_labels_nothing(make, check, content, sign):
    found = check(make("a", *VIDEOS, files={"r.csv": content}), instruction="lift")
    assert {one.case.label for one in found.cases} == {None}
    assert sign in warning(found, "missing_labels").message


def test_steps_in_a_file_for_each_video_or_in_one_for_all(make):
    steps = {n: [f"{t},{int(win and t == 1)}" for t in range(9)] for n, win in ROWS}
    each = {f"ep{n}_steps.csv": lines("step,success", *own) for n, own in steps.items()}
    rows = (f"{n},{row}" for n, own in steps.items() for row in own)
    for name, files in {"a": each, "b": {"log.csv": lines("episode,step,success", *rows)}}.items():
        cases = load(make(name, *(f"ep{video}" for video in VIDEOS), files=files))
        assert [case.label for case in cases] == LABELS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.csv", lines("step,loss,success", *(f"{n},0.1,{n / 10}" for n in range(9)))),
        ("rates.json", {task: {"success": 1.0} for task in ("lift", "pour", "push", "wipe")}),
        ("rates.csv", lines("task,success", "lift,1", "pour,0.5", "push,0", "wipe,0.8")),
        ("config.json", {"cameras": {f"cam{n}": win for n, win in ROWS}}),
        ("0.json", {"label": "red cube"}),
    ],
)
def test_a_file_about_something_else_labels_nothing(make, name, content):
    assert [case.label for case in load(make("a", *VIDEOS, files={name: content}))] == [None] * 4


def test_a_rows_description_is_no_instruction(make):
    root = make("a", *VIDEOS[:2], files={"r.csv": "video,success,description\n0.mp4,0,pi0 fell\n"})
    assert {case.task for case in prm_judge.load_cases(root)} == {""}


def test_a_table_that_contradicts_the_names_is_asked_about(make, tmp_path):
    rows = lines("video,label", "ep0_fail.mp4,success", "ep1_fail.mp4,unfair")
    root = make("a", "ep0_fail.mp4", "ep1_fail.mp4", files={"old.csv": rows})
    with pytest.raises(PrmJudgeError, match=r"add --labels .*old\.csv.*--no-side-files"):
        load(root)
    (root / "old.csv").write_text(rows.replace("video", "case_id").replace(".mp4", ""))
    options = {"prm": "none", "instruction": "lift", "output_root": tmp_path, "plugins": QUIET}
    run = prm_judge.run(root, labels=root / "old.csv", **options)
    assert [result.label for result in run.results] == ["success"]


def test_views_with_different_outcomes_are_asked_about(make):
    names = [f"trial{n}_{side}.mp4" for n in range(3) for side in ("left", "right")]
    root = make("a", *names, files={"r.json": {name: "left" in name for name in names}})
    with pytest.raises(PrmJudgeError, match="add --no-join-views"):
        load(root)
    assert [case.label for case in load(root, join_views=False)] == ["success", "failure"] * 3


def test_columns_that_differ_are_asked_about(make):
    rows = [{"episode": n, "success_once": True, "success_at_end": win} for n, win in ROWS]
    root = make("a", *VIDEOS, files={"r.json": rows})
    with pytest.raises(PrmJudgeError, match="--columns label=success_once or --columns label="):
        load(root)
    assert [case.label for case in load(root, columns="label=success_at_end")] == LABELS


BOMB = lines(
    "a0: &a0 [{x: 1}]", *(f"a{n + 1}: &a{n + 1} [{f'{{k: *a{n}}}, ' * 200}]" for n in range(5))
)


@pytest.mark.parametrize(
    ("name", "content", "sign"),
    [
        ("r.yaml", BOMB, "over the limit"),
        ("r.yaml", "a: 1\n" * 2**18, "over the limit"),
        ("r.yaml", "[" * 10**5, "r.yaml"),
        ("r.json", "[" * 10**5, "r.json"),
    ],
    ids=["aliases", "size", "deep YAML", "deep JSON"],
)
def test_a_file_past_a_limit_blocks_nothing_else(make, check, name, content, sign):
    found = check(
        make("a", "0_success.mp4", "1_fail.mp4", files={name: content}), instruction="x y"
    )
    assert [one.case.label for one in found.cases] == LABELS[:2]
    assert sign in warning(found, "damaged_files").message
