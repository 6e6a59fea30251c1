import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import prm_judge
from prm_judge import PrmJudgeError
from tests.folders.helpers import ENVIRONMENT, WITH_FRAME_JUDGE, facts, view_files, warning
from tests.folders.write_lerobot_v3 import ROOT
from tests.support import prmjudge, read_json, read_jsonl, write_jsonl

ROBOTWIN = "{}/ACT/demo_clean/base/2026-03-02 14:05:09/episode0.mp4"


def models(sources, **options):
    return [case.model for case in prm_judge.load_cases(sources, instruction="lift", **options)]


@pytest.mark.slow
def test_named_and_unnamed_folders_compare_as_policies(make, tmp_path):
    for policy in ("act", "dp", "third"):
        make(f"{policy}/libero_goal/videos", "ep0_success.mp4", "ep1_failure.mp4")
    sources = ["act/libero_goal/videos", "dp/libero_goal/videos/", "pi0=third/libero_goal/videos"]
    flags = [word for source in sources for word in ("--manifest", source)]
    flags += [*WITH_FRAME_JUDGE, "no:report_html", "--instruction", "lift", "--run-root", "run"]
    done = prmjudge("run", *flags, cwd=tmp_path, env=ENVIRONMENT)
    assert done.stderr.count(": 2 rollouts of 1 policy") == 3
    rows = read_jsonl(tmp_path / "run/per_case.jsonl")
    assert [(row["model"], row["trial"]) for row in rows] == [
        (model, trial) for model in ("act/libero_goal", "dp/libero_goal", "pi0") for trial in (0, 1)
    ]
    assert read_json(tmp_path / "run/run_summary.json")["comparisons"]


def test_folders_with_only_generic_names_still_differ(make):
    assert models([make("x/videos", "a.mp4"), make("x/rollouts", "a.mp4")]) == [
        "videos",
        "rollouts",
    ]


def test_a_layouts_policy_name_is_kept_unless_two_sources_clash(make):
    old = make("old/eval_result", ROBOTWIN.format("lift"), ROBOTWIN.format("push"))
    new = make("new/eval_result", ROBOTWIN.format("lift"))
    assert models([old / "lift", old / "push"]) == ["ACT/base"] * 2
    assert models([old, new])[1:] == ["old/eval_result/ACT/base", "new/eval_result/ACT/base"]


def test_two_files_of_one_episode_are_refused_up_front(make):
    with pytest.raises(PrmJudgeError, match=r"ep1\.mp4 and .*ep1\.mp4 are both ep1"):
        models(make("a", "ep1.mp4", "videos/ep1.mp4"))


def test_names_that_sanitise_alike_keep_their_own_output(make, to_report):
    run = to_report(make("a", "ep 1.mp4", "ep_1.mp4", "EP_1.mp4"), instruction="lift")
    assert len({row["folder"].lower() for row in read_jsonl(run.root / "per_case.jsonl")}) == 3


def test_without_an_instruction_the_dry_run_still_leaves_a_manifest_to_fill_in(make, check):
    found = check(make("a", "ep1.mp4"))
    assert "--instruction TEXT" in found.problems[0]
    write_jsonl(found.manifest, [row | {"task": "lift"} for row in read_jsonl(found.manifest)])
    assert facts(prm_judge.load_cases(found.manifest), "case_id", "task") == [("ep1", "lift")]


def test_instructions_come_from_the_nearest_source(make, tmp_path, check):
    videos = [f"{task}/1.mp4" for task in ("a", "b", "Open_the_lid")]
    root = make("p", *videos)
    file = tmp_path / "tasks.json"
    file.write_text('\ufeff{\r\n"A": "file", "open the lid. ": {"Instruction": " lid "}, "b": ""}')
    found = check(
        root, instruction="all", instructions_file=file, task_instruction=["a=x=1", "c=y"]
    )
    assert {c.case.task_name: c.case.task for c in found.cases} == {
        "a": "x=1",
        "b": "all",
        "Open_the_lid": "lid",
    }
    assert "the flags name c," in warning(found, "unknown_task").message


def test_one_instruction_over_a_datasets_different_tasks_is_warned_of(check):
    assert len(warning(check(ROOT, instruction="tidy"), "one_instruction").cases) == 6


@pytest.mark.parametrize(
    ("camera", "views"),
    [
        ((), {"video": "front", "wrist_video": "wrist"}),
        ("video=Side", {"video": "side", "wrist_video": "wrist"}),
        ("wrist=none", {"video": "front"}),
        ("video=wrist", {"video": "wrist"}),
        ("video=absent, video=side, wrist=front", {"video": "side", "wrist_video": "front"}),
        (
            "left=wrist,right=side",
            {"video": "front", "left_wrist_video": "wrist", "right_wrist_video": "side"},
        ),
    ],
)
def test_camera_choices(make, camera, views):
    root = make("a", "ep1/wrist.mp4", "ep1/side.mp4", "ep1/front.mp4")
    [case] = prm_judge.load_cases(root, instruction="lift", camera=camera)
    assert view_files(case) == views


def test_naming_cameras_joins_files_of_any_naming(make):
    root = make("a", "ep1_c0.mp4", "ep1_c1.mp4")
    [case] = prm_judge.load_cases(root, instruction="lift", camera="video=c1,wrist=c0")
    assert view_files(case) == {"video": "ep1_c1", "wrist_video": "ep1_c0"}


def test_goal_images_and_references_by_task(make, tmp_path, monkeypatch):
    root = make("a", "open_the_drawer/1.mp4", "push/1.mp4")
    demo = make("demos", "k=1.mp4") / "k=1.mp4"
    for name in ("any", "push"):
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.png")
    monkeypatch.chdir(tmp_path)
    drawer, push = prm_judge.load_cases(
        root,
        instruction="do it",
        goal_image=["any.png", "push=push.png"],
        reference_videos=[ROOT, "demos/k=1.mp4"],
    )
    assert (drawer.goal_image, push.goal_image) == (tmp_path / "any.png", tmp_path / "push.png")
    assert [clip.path for clip in push.reference_videos] == [demo]
    # Of the dataset's three drawer episodes, one succeeded.
    assert drawer.reference_videos == [prm_judge.load_cases(ROOT)[2].clip()]


def test_a_forced_layout_and_benchmark(make):
    root = make("a", "rollout_open_it_success.mp4")
    [case] = prm_judge.load_cases(root, layout="plain", instruction="x", benchmark_name="lab")
    assert (case.benchmark, case.case_id) == ("lab", "rollout_open_it_success")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"camera": "video=top"}, "no camera top. Choose from wrist, front"),
        ({"camera": "left=wrist"}, "both left= and right="),
        ({"camera": "elbow=top"}, "'elbow' is not a view"),
        ({"camera": "top"}, "needs a name, then ="),
        ({"layout": "robotwin"}, "no rollouts in --layout robotwin"),
        ({"goal_image": "absent.png"}, "--goal-image absent.png: no such file"),
        ({"instructions_file": "absent.json"}, "Can't read absent.json"),
        ({"instructions_file": ROOT / "meta/info.json"}, "total_episodes is not text"),
    ],
)
def test_wrong_flags_are_explained(options, message):
    with pytest.raises(PrmJudgeError, match=message):
        prm_judge.load_cases(ROOT, **options)


def test_unusable_folders_are_explained(make):
    with pytest.raises(PrmJudgeError, match="holds no videos"):
        models(make("empty", files={"notes.txt": ""}))
    with pytest.raises(PrmJudgeError, match="holds runs"):
        models(make("runs", files={"monday/run_params.json": {}}))
    with pytest.raises(PrmJudgeError, match="over 32 folders deep"):
        models(make("deep", "d/" * 40 + "a.mp4"))
    with pytest.raises(PrmJudgeError, match="is not UTF-8"):
        models(make("bytes", os.fsdecode(b"caf\xe9.mp4")))
    with pytest.raises(PrmJudgeError, match=r"eval_info\.json has no 'per_episode'"):
        models(make("eval", "videos/eval_episode_0.mp4", files={"eval_info.json": {}}))


WORDS = st.sampled_from(
    [
        "ep",
        "1",
        "07",
        "_",
        " ",
        "-",
        "=",
        "é",
        "²",
        "٣",
        "success",
        "fail",
        "wrist",
        "top",
        "videos",
    ]
)
NAMES = st.lists(WORDS, min_size=1, max_size=4).map("".join)
PATHS = st.lists(NAMES, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".mp4")


@pytest.mark.slow
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(paths=st.sets(PATHS, min_size=1, max_size=6))
def test_any_plain_folder_round_trips_through_its_manifest(make, check, tmp_path_factory, paths):
    try:
        found = check(make(tmp_path_factory.mktemp("any"), *paths), instruction="lift")
    except PrmJudgeError as question:
        assert re.search("add --codes|add --no-join-views", str(question))
        return
    cases = [case.case for case in found.cases]
    assert prm_judge.load_cases(found.manifest) == cases
    files = [path for case in cases for path in case.videos.values()]
    assert len(files) == len(set(files))
    assert all("are both" in problem for problem in found.problems)
