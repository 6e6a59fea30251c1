import shutil

import numpy as np
import pytest
from PIL import Image

import prm_judge
from prm_judge import PrmJudgeError
from tests.folders.helpers import cases_of, facts, view_files, warning
from tests.folders.write_lerobot_v3 import ROOT
from tests.support import numbered_frames, outside_data, warning_codes

STAMP = "2026_03_02-14_05_09"
POSE = "rob_0.15_0.03_rot_0.000_-0.000_0.000_rgb_overlay_None"


def openvla(number, success, task, stamp=STAMP, extra=""):
    return f"2026_03_02/{stamp}{extra}--episode={number}--success={success}--task={task}.mp4"


def eval_task(number, successes, **more):
    metrics = {"successes": successes, "video_paths": ["/elsewhere/eval_episode_0.mp4"], **more}
    return {"task_group": "libero_goal", "task_id": number, "metrics": metrics}


def test_lerobot_eval_with_videos_for_only_some_episodes(make, to_report):
    info = {
        "per_task": [eval_task(4, [True, False, True, True]), eval_task(10, [False, False])],
        "overall": {"pc_success": float("nan")},
    }
    videos = [f"videos/libero_goal_{t}/eval_episode_{n}.mp4" for t in (4, 10) for n in (0, 1)]
    files = {"eval_info.json": info, "task_descriptions.json": {"libero_goal_4": "open it"}}
    root = make("14-05-09_pi0", *videos, files=files)
    with pytest.raises(PrmJudgeError, match="no instruction for libero_goal_10"):
        prm_judge.run(root, prm="embedding")
    run = to_report(root, task_instruction="libero_goal_10=shut it")
    assert facts(cases_of(run), "benchmark", "task_name", "task", "trial", "label") == [
        ("libero_goal", "libero_goal_4", "open it", 0, "success"),
        ("libero_goal", "libero_goal_4", "open it", 1, "failure"),
        ("libero_goal", "libero_goal_4", "open it", 2, "success"),
        ("libero_goal", "libero_goal_4", "open it", 3, "success"),
        ("libero_goal", "libero_goal_10", "shut it", 0, "failure"),
        ("libero_goal", "libero_goal_10", "shut it", 1, "failure"),
    ]
    assert cases_of(run)[0].metadata == {"label_source": "eval_info.json"}
    assert [bool(case.videos) for case in cases_of(run)] == [True, True, False, False, True, True]


def test_lerobot_eval_of_one_task_takes_seeds_as_trials(make):
    episodes = [{"episode_ix": n, "success": n == 10, "seed": 1000 + n} for n in range(11)]
    videos = [f"videos/eval_episode_{n}.mp4" for n in (2, 10)]
    root = make("old", *videos, files={"eval_info.json": {"per_episode": episodes}})
    cases = prm_judge.load_cases(root, instruction="push the T")
    assert facts(cases, "trial", "label") == [
        (1000 + n, "success" if n == 10 else "failure") for n in range(11)
    ]
    assert [case.trial for case in cases if case.videos] == [1002, 1010]


def test_lerobot_eval_with_recorded_datasets(make):
    seeds = [{"seed": 100 + n} for n in range(12)]
    info = {"per_task": [eval_task(4, [True] * 12, per_episode=seeds)]}
    root = make("job", files={"eval_info.json": info})
    for env in (0, 1):
        shutil.copytree(ROOT, root / f"recordings/libero_goal_4/env_{env}")
    cases = prm_judge.load_cases(root)
    assert sorted(case.trial for case in cases) == list(range(100, 112))
    assert set(facts(cases, "model", "task_name")) == {("job", "libero_goal_4")}
    assert facts(cases[:4:2], "task", "label") == [
        ("put the cube in the bowl", label) for label in ("success", "failure")
    ]


def test_openvla(make, to_report):
    cut = "pick_up_the_black_bowl_between_the_plate_and_the_r"
    drawer = [openvla(n, n == 9, "open_the_left_drawer_") for n in (9, 10)]
    root = make("openvla/rollouts", *drawer, openvla(11, 0, cut), "summary.mp4")
    run = to_report(root)
    assert facts(cases_of(run), "model", "case_id", "task", "trial", "label") == [
        ("openvla", "episode_9", "open the left drawer", 0, "success"),
        ("openvla", "episode_10", "open the left drawer", 1, "failure"),
        ("openvla", "episode_11", cut.replace("_", " "), 0, "failure"),
    ]
    assert warning(run, "cut_instruction").cases == (cases_of(run)[2].key,)
    assert "summary.mp4" in warning(run, "ignored_videos").message


def test_a_cut_instruction_once_replaced_is_no_longer_warned_of(make, check):
    found = check(make("a", openvla(1, True, "x" * 50)), task_instruction=f"{'x' * 50}=whole")
    assert (found.cases[0].case.task, found.warnings) == ("whole", [])


def test_openvla_forks_with_views(make):
    names = [
        openvla(1, 1, f"lift--view={v}", extra="--openvla_oft") for v in ("wrist", "agentview")
    ]
    root = make("oft", *names)
    [case] = prm_judge.load_cases(root)
    assert (case.task, case.label) == ("lift", "success")
    assert case.videos == {"video": root / names[1], "wrist_video": root / names[0]}


def test_two_evaluations_with_the_same_episode_numbers_are_both_kept(make, check):
    later = "2026_03_02-18_00_00"
    found = check(make("a", openvla(1, True, "lift"), openvla(1, False, "lift", stamp=later)))
    assert [c.case.case_id for c in found.cases] == [f"{STAMP}/episode_1", f"{later}/episode_1"]
    assert later in warning(found, "pooled_runs").message


@pytest.mark.parametrize(
    ("in_json", "label", "source"),
    [
        (True, None, "file name says failure; {} says success"),
        (0.5, "failure", "file name and {}"),
        ("FALSE ", "failure", "file name and {}"),
    ],
)
def test_a_file_name_and_its_json_must_agree(make, check, in_json, label, source):
    video = openvla(1, 0, "lift")
    sidecar = video.replace(".mp4", ".json")
    found = check(make("a", video, files={sidecar: {"Success": in_json}}))
    case = found.cases[0].case
    assert (case.label, case.metadata["label_source"]) == (label, source.format(sidecar[11:]))
    assert ("label_conflict" in warning_codes(found)) == (label is None)


def test_openpi(make, to_report):
    names = [f"rollout_open_the_left_drawer_{outcome}.mp4" for outcome in ("failure", "success")]
    run = to_report(make("pi05/data/libero/videos", *names))
    assert facts(cases_of(run), "model", "task", "label", "trial") == [
        ("pi05", "open the left drawer", label, None) for label in ("failure", "success")
    ]
    assert len(warning(run, "overwritten_trials").cases) == 2


def test_simplerenv(make, to_report):
    def path(policy, name, env="PutCarrotOnPlateInScene-v0"):
        return f"{policy}/bridge_table_1_v1/{policy}_control/{env}/{POSE}/{name}.mp4"

    root = make(
        "results",
        path("octo", "failure_obj_episode_3_is_src_obj_grasped_True_src_on_target_False"),
        path("rt1", "success_obj_-0.35_1e-05_qpos_0.182", "OpenTopDrawerCustomInScene-v0_lit_True"),
        path("rt1", "success_obj_episode_3_success_False"),
    )
    for number in (1, 2):
        plots = next(root.glob("octo/*/*/*/*")) / "actions"
        plots.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(plots / f"{number}.png")
    run = to_report(root)
    octo, drawer, rt1 = cases = cases_of(run)
    assert facts(cases, "model", "task", "label") == [
        ("octo", "put carrot on plate", "failure"),
        ("rt1", "open top drawer", "success"),
        ("rt1", "put carrot on plate", "success"),
    ]
    assert octo.trial == rt1.trial
    assert drawer.trial == f"bridge_table_1_v1/lit_True/{POSE}/obj_-0.35_1e-05"
    assert octo.metadata["statistics"] == {"is_src_obj_grasped": True, "src_on_target": False}
    assert len(warning(run, "guessed_instruction").cases) == 3
    assert prm_judge.load_cases(root / "rt1" / "bridge_table_1_v1") == [drawer, rt1]
    make("results", path("rt1", "failure_obj_episode_3"))  # a second evaluation's leftover
    with pytest.raises(PrmJudgeError, match=r"success_obj_episode_3.*failure_obj_episode_3"):
        prm_judge.load_cases(root)


def test_robotwin(make, to_report):
    folder = "stack_cups/ACT/demo_clean/base/2026-03-02 14:05:09"
    result = {
        f"{folder}/_result.txt": "Timestamp: 2026\r\n\r\nInstruction Type: unseen\r\n\r\n0.42"
    }
    run = to_report(
        make("eval_result", *(f"{folder}/episode{n}.mp4" for n in (12, 2)), files=result)
    )
    assert facts(cases_of(run), "benchmark", "model", "task", "trial", "label", "metadata") == [
        ("robotwin_demo_clean", "ACT/base", "stack cups", n, None, {"reported_success_rate": 0.42})
        for n in (2, 12)
    ]
    assert "guessed_instruction" in warning_codes(run)


def test_robochallenge(make, to_report):
    rigs = {
        "a/data/episode_000031": ["cam_high", "cam_wrist_left", "cam_wrist_right"],
        "b/data/episode_FFFFFF": ["arm_realsense", "global_realsense", "right_realsense"],
        "c/data/episode_000000": ["handeye_realsense", "main_realsense", "side_realsense"],
    }
    videos = [f"{episode}/videos/{c}_rgb.mp4" for episode, rig in rigs.items() for c in rig]
    cases = cases_of(to_report(make("table30", *videos)))
    assert facts(cases, "model", "trial") == [("table30", t) for t in (31, "FFFFFF", 0)]
    assert [view_files(case) for case in cases] == [
        {
            "video": "cam_high_rgb",
            "left_wrist_video": "cam_wrist_left_rgb",
            "right_wrist_video": "cam_wrist_right_rgb",
        },
        {"video": "global_realsense_rgb", "wrist_video": "arm_realsense_rgb"},
        {"video": "main_realsense_rgb", "wrist_video": "handeye_realsense_rgb"},
    ]


def test_version_1_0(make, to_report):
    videos = [
        f"videos/lab/fold_towel/{policy}/trial3_{view}{suffix}.mp4"
        for policy, suffix in [("act", ""), ("dp", "_rgb")]
        for view in ("high", "left", "right")
    ]
    root = make("eval", *videos, files={"tasks/lab.json": {"fold_towel": "Fold the towel."}})
    (root / "goals/lab/fold_towel").mkdir(parents=True)
    Image.new("RGB", (8, 8)).save(goal := root / "goals/lab/fold_towel/goal.png")
    cases = cases_of(to_report(root))
    assert facts(cases, "benchmark", "model", "task", "goal_image") == [
        ("lab", policy, "Fold the towel.", goal) for policy in ("act", "dp")
    ]
    assert list(cases[0].videos.values()) == [root / video for video in videos[:3]]
    assert prm_judge.load_cases(root / "videos/lab/fold_towel/dp") == cases[1:]


def test_version_1_0_matches_views_whose_suffixes_differ(make):
    names = ["high_score0.0_id4_2_cogact_frames2076", "left_score0.0_id4_1_cogact_frames2074"]
    names.append("right_score0.0_id4_3_cogact_frames2075")
    videos = [f"videos/lab/fold_towel/cogact/episode0_{name}.mp4" for name in names]
    root = make("eval", *videos, files={"tasks/lab.json": {"fold_towel": "Fold the towel."}})
    [case] = prm_judge.load_cases(root)
    assert list(case.videos.values()) == [root / video for video in videos]


def test_plain_videos(make, to_report):
    videos = ["lift/ep10_success.MP4", "lift/ep2_failed.mp4", "push/success/3.mp4", "push/x y.mov"]
    root = make("act", *videos, "lift/._ep2_failed.mp4", "old/ep1.mp4")
    (root / "old/run_params.json").write_text("{}")
    np.save(root / "lift/actions.npy", np.zeros((10, 7)))
    (root / "lift/loop").symlink_to(root)
    run = to_report(root, task_instruction=["Lift=lift it", "push = push it"])
    assert facts(cases_of(run), "task", "case_id", "trial", "label") == [
        ("lift it", "ep2_failed", 2, "failure"),
        ("lift it", "ep10_success", 10, "success"),
        ("push it", "x y", "x y", None),
        ("push it", "success/3", 3, "success"),
    ]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("rollout_3_success", "success"),
        ("Success_1", "success"),
        ("ep1_success=0", "failure"),
        ("ep1-success-False", "failure"),
        ("ep1_not_successful", "failure"),
        ("unsuccessful 2", "failure"),
        ("ep1_failed=false", "success"),
        ("ep3_success_0", None),
        ("ep3_success=0.5", "failure"),
        ("fail_then_success", None),
        ("failsafe_succession", None),
    ],
)
def test_outcome_words_in_plain_names(make, name, label):
    [case] = prm_judge.load_cases(make("a", f"{name}.mp4"), instruction="lift")
    assert (case.case_id, case.label) == (name, label)


@pytest.mark.parametrize("pattern", ["ep{n}_{c}.mp4", "ep{n}/{c}.mp4", "videos/{c}/ep{n}.mp4"])
def test_plain_cameras_are_joined(make, pattern):
    root = make("a", *(pattern.format(n=n, c=c) for n in (1, 2) for c in ("wrist", "cam_top")))
    cases = prm_judge.load_cases(root, instruction="lift")
    assert facts(cases, "case_id", "task_name") == [("ep1", "lift"), ("ep2", "lift")]
    assert cases[1].videos == {
        "video": root / pattern.format(n=2, c="cam_top"),
        "wrist_video": root / pattern.format(n=2, c="wrist"),
    }


def test_words_that_only_look_like_cameras_keep_rollouts_apart(make):
    cases = prm_judge.load_cases(make("a", "grasp_top.mp4", "grasp_side.mp4"), instruction="grasp")
    assert [case.case_id for case in cases] == ["grasp_side", "grasp_top"]


def test_real_three_camera_demonstrations():
    cases = prm_judge.load_cases(outside_data("data/table"), instruction="tidy the table")
    assert [case.case_id for case in cases] == ["episode_001", "episode_002"]
    assert list(view_files(cases[0]).values()) == ["cam_high", "cam_left_wrist", "cam_right_wrist"]


def test_frame_folders_are_read_in_numeric_order_at_the_given_rate(tmp_path, to_report):
    for camera, first in [("top", 0), ("wrist", 100)]:
        folder = tmp_path / f"images/observation.images.{camera}/episode-000004"
        folder.mkdir(parents=True)
        for index, frame in enumerate(numbered_frames(range(first, first + 12))):
            Image.fromarray(frame).save(folder / f"{index}.png")
    [result] = to_report(tmp_path, instruction="lift", rollout_fps=4).results
    seen = {"video": list(range(12)), "wrist_video": list(range(100, 112))}
    assert (result.case.trial, result.trace.metadata["seen"]) == (4, seen)
    assert result.trace.timestamps[-1] == 11 / 4


def test_arrays(tmp_path, to_report):
    np.save(tmp_path / "ep4.npy", numbered_frames(range(9)))
    [result] = to_report(tmp_path, instruction="lift").results
    assert result.trace.metadata["seen"] == {"video": list(range(9))}
