"""What datasets say of their episodes' outcomes, and of how their frames are to be read."""

import json
import shutil
import struct

import h5py
import numpy as np
import pytest

import prm_judge
from prm_judge import PrmJudgeError, frames
from tests.folders.frame_judge import FrameJudge
from tests.folders.helpers import facts, warning
from tests.folders.scenes import CAMERA, TASK, encoded, lerobot_v2, slide, write_info, write_table
from tests.folders.test_as_it_lies import write_scores
from tests.folders.test_containers import on_the_hub
from tests.folders.test_lerobot import DATA_FILE, EPISODES_FILE, FRONT, edit_info, rewrite
from tests.folders.write_lerobot_v3 import ROOT
from tests.support import (
    encode_video,
    frame_number,
    numbered_frames,
    prmjudge,
    read_jsonl,
    warning_codes,
    write_jsonl,
)

S, F = "success", "failure"
SIGNAL = {"sarm.progress": {"bounds": [0, 10]}}


@pytest.fixture
def dataset(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "eval_act")


def labels(source):
    return [case.label for case in prm_judge.load_cases(source, instruction=TASK)]


def numbers_in(clip):
    shown = frames.read_frames(clip, range(frames.probe(clip).frame_count))
    return [frame_number(frame) for frame in shown]


def eval_info(successes, group="libero_goal"):
    return {"per_task": [{"task_group": group, "task_id": 0, "metrics": {"successes": successes}}]}


def field(number, data):
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def record(features):
    """A `tf.train.Example` whose features are lists of texts, bytes or numbers."""
    entries = b""
    for name, values in features.items():
        if isinstance(values[0], str | bytes):
            blobs = (value.encode() if isinstance(value, str) else value for value in values)
            feature = field(1, b"".join(field(1, blob) for blob in blobs))
        else:
            feature = field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
        entries += field(1, field(1, name.encode()) + field(2, feature))
    return len(data := field(1, entries)).to_bytes(8, "little") + bytes(4) + data + bytes(4)


def rlds(root, episodes, filmed=True):
    with open(root / "a-train.tfrecord-00000-of-00001", "wb") as file:
        for n, columns in enumerate(episodes):
            pictures = {"steps/observation/image": [*map(encoded, slide(n, 4))]} if filmed else {}
            file.write(record(pictures | {f"steps/{k}": v for k, v in columns.items()}))
    return root


def hdf5(root, episodes, filmed=True, **attributes):
    with h5py.File(root / "rollouts.hdf5", "w") as file:
        file.create_group("data").attrs.update(attributes)
        for n, columns in enumerate(episodes):
            pictures = {"obs/front_image": slide(n, 4)} if filmed else {}
            for name, values in (pictures | columns).items():
                file[f"data/demo_{n}/{name}"] = values
    return root / "rollouts.hdf5"


def lerobot(root, episodes, filmed=True, listed=None):
    """Version 2.1. `listed` gives each episode's further columns in meta/."""
    cameras = {CAMERA: {"dtype": "image"}} if filmed else {}
    write_info(root, codebase_version="v2.1", features=cameras)
    rows = [{"episode_index": n, "length": 4} for n in range(len(episodes))]
    more = listed or [{}] * len(rows)
    write_jsonl(root / "meta/episodes.jsonl", [a | b for a, b in zip(rows, more, strict=True)])
    for n, columns in enumerate(episodes):
        steps = [
            {"episode_index": n, CAMERA: encoded(frame)} | {k: v[i] for k, v in columns.items()}
            for i, frame in enumerate(slide(n, 4))
        ]
        write_table(root / f"data/chunk-000/episode_{n:06d}.parquet", steps)
    return root


FORMATS = [hdf5, lerobot, rlds]
REACHED, MISSED = [0, 0, 0, 1], [0, 0, 0, 0]


@pytest.mark.slow
def test_lerobot_evals_outcomes_without_a_video_count(make, tmp_path):
    videos = [f"videos/libero_goal_0/eval_episode_{n}.mp4" for n in range(10)]
    outcomes = {"A": [False] * 8 + [True] * 42, "B": [False] + [True] * 19 + [False] * 30}
    sources = [
        make(p, *videos, files={"eval_info.json": eval_info(o)}) for p, o in outcomes.items()
    ]
    run = prm_judge.run(sources, prm=FrameJudge(), instruction=TASK, run_root=tmp_path / "run")
    assert (len(run.results), len(run.failed)) == (100, 0)
    assert sum(bool(len(result.curve)) for result in run.results) == 20
    assert "A leads B in success by 46 points" in prmjudge("report", "--run-root", run.root).stdout


def test_outcomes_alone_need_no_instruction(make, tmp_path):
    root = make("job", files={"eval_info.json": eval_info([True, False, True, True])})
    assert "75%" in prmjudge("run", root, "--prm", "none", "--run-root", tmp_path / "run").stdout


@pytest.mark.parametrize("write", FORMATS)
def test_an_episode_with_an_outcome_needs_no_camera(tmp_path, write):
    source = write(tmp_path, [{"success": steps} for steps in (REACHED, MISSED)], filmed=False)
    assert facts(prm_judge.load_cases(source), "label", "videos") == [(S, {}), (F, {})]


def test_a_lost_video_keeps_its_outcome(dataset):
    lost = {f"videos/{FRONT}/file_index": 9}
    rewrite(dataset / EPISODES_FILE, lambda rows: [rows[0] | lost, *rows[1:]])
    cases = prm_judge.load_cases(dataset)
    assert [case.label for case in cases] == labels(ROOT)
    assert [len(case.videos) for case in cases] == [0, 2, 2, 2, 2, 2]
    shutil.rmtree(dataset / "videos")
    assert labels(dataset) == labels(ROOT)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("episode_success", [True, False, None]),
        ("isSuccessful", [1, 0, None]),
        ("episode_success", [S, F, None]),
        ("verdict", ["Success", "failed", None]),
    ],
)
def test_lerobots_list_of_episodes_gives_outcomes(tmp_path, dataset, check, column, values):
    listed = [{"grasp_success": True, "upload": S, column: value} for value in values]
    assert labels(lerobot(tmp_path / "v2", [{}] * 3, listed=listed)) == [S, F, None]
    rewrite(dataset / EPISODES_FILE, lambda rows: [r | listed[n % 3] for n, r in enumerate(rows)])
    rewrite(dataset / DATA_FILE, lambda rows: [row | {"next.success": None} for row in rows])
    found = check(dataset)
    assert [one.case.label for one in found.cases] == [S, F, None] * 2
    assert len(warning(found, "missing_labels").cases) == 2


def test_a_list_of_episodes_that_contradicts_the_frames_gives_no_label(tmp_path, check):
    root = lerobot(tmp_path, [{"success": REACHED}] * 2, listed=[{"success": n} for n in (1, 0)])
    found = check(root, instruction=TASK)
    assert [one.case.label for one in found.cases] == [S, None]
    assert "label_conflict" in warning_codes(found)


@pytest.mark.parametrize(
    ("folders", "sources", "policy"),
    [
        (["eval_act_success", "eval_act_failure"], ["."], "eval_act"),
        (["eval_act_success", "eval_act_failure"], None, "eval_act"),
        (["eval_act", "eval_act_failed"], ["."], "eval_act"),
        (["success", "failure"], ["."], "lab"),
        (["success", "failure"], None, "lab"),
        (["act/success", "act/timeout"], ["."], "act"),
        (["success/act", "failure/act"], ["."], "act"),
    ],
)
def test_datasets_sorted_by_outcome_are_one_policy(tmp_path, folders, sources, policy):
    for folder, episodes in zip(folders, (3, 1), strict=True):
        lerobot(tmp_path / "lab" / folder, [{}] * episodes)
    paths = [tmp_path / "lab" / source for source in sources or folders]
    cases = prm_judge.load_cases(paths, instruction=TASK)
    expected = [(policy, label, None) for label in (F, S, S, S)]
    assert sorted(facts(cases, "model", "label", "trial")) == expected


def test_a_dataset_may_be_about_failure(tmp_path):
    for name in ("failure_recovery", "eval_act"):
        lerobot(tmp_path / name, [{}])
    cases = prm_judge.load_cases(tmp_path, instruction=TASK)
    assert facts(cases, "model", "label", "trial")[-1] == ("failure_recovery", None, 0)
    lerobot(tmp_path / "eval_act_failure", [{}])
    assert labels(tmp_path / "failure_recovery") == [None]


def test_an_outcome_in_the_path_that_an_rlds_episode_came_from(tmp_path):
    folders = ["a/success", "b/failure", "a/suboptimal"]
    with open(tmp_path / "droid-train.tfrecord", "wb") as file:
        for n, folder in enumerate(folders):
            features = {
                "episode_metadata/file_path": [f"/raw/{folder}/2023-07-07/{n}/trajectory.h5"],
                "steps/observation/image": [*map(encoded, slide(n, 4))],
                "steps/reward": REACHED,
            }
            file.write(record(features))
    *clear, other = prm_judge.load_cases(tmp_path, instruction=TASK)
    assert [case.label for case in clear] == [S, F]
    assert other.label != S and "suboptimal" in repr(other)


@pytest.mark.parametrize("write", [hdf5, lerobot])
@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ([REACHED, MISSED, [0, 0, 1, 1]], [S, F, S]),
        ([[-1, -1, -1, 0], [-1] * 4], [S, F]),
        ([REACHED, MISSED, [0, 0.2, 0.4, 1]], [None] * 3),  # shaped
        ([REACHED, MISSED, [0, 1, 0, 0]], [None] * 3),  # paid for steps on the way
        ([REACHED, REACHED], [None] * 2),  # filled in
        ([MISSED, MISSED], [None] * 2),
    ],
)
def test_only_a_sparse_reward_is_an_outcome(tmp_path, write, rewards, expected):
    name = "rewards" if write is hdf5 else "next.reward"
    assert labels(write(tmp_path, [{name: np.array(r, float)} for r in rewards])) == expected


@pytest.mark.parametrize(
    ("is_shaped", "rewards", "expected"),
    [(False, [MISSED], [F]), (False, [REACHED], [S]), (True, [REACHED, MISSED], [None, None])],
)
def test_robomimic_says_whether_its_reward_is_sparse(tmp_path, is_shaped, rewards, expected):
    settings = json.dumps({"env_kwargs": {"reward_shaping": is_shaped}})
    assert labels(hdf5(tmp_path, [{"rewards": r} for r in rewards], env_args=settings)) == expected


def test_a_stated_outcome_wins_over_a_reward_and_a_files_total_is_none(tmp_path):
    episodes = [{"rewards": REACHED, "success": False}, {"rewards": MISSED}]
    assert labels(hdf5(tmp_path, episodes, success=0.5)) == [F, None]


def test_the_judge_sees_what_the_last_action_brought_about(tmp_path, to_report):
    views = {"agentview_image": 1, "robot0_eye_in_hand_image": 101}
    episode = {
        f"{group}/{name}": numbered_frames(range(first + ahead, first + ahead + 4))
        for name, first in views.items()
        for ahead, group in enumerate(["obs", "next_obs"])
    }
    [result] = to_report(hdf5(tmp_path, [episode], filmed=False), instruction=TASK).results
    assert list(result.trace.metadata["seen"].values()) == [[*range(1, 6)], [*range(101, 106)]]


@pytest.mark.parametrize("write", FORMATS)
@pytest.mark.parametrize("name", ["intervention", "info/is_intervention", "human_takeover"])
def test_interventions_are_counted(tmp_path, write, name):
    flags = [[0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 0, 1], MISSED]
    name = name.replace("/", ".") if write is lerobot else name
    episodes = [{"success": REACHED, name: up, "intervention_prob": [0.3] * 4} for up in flags]
    cases = prm_judge.load_cases(write(tmp_path, episodes), instruction=TASK)
    assert [(c.label, c.marks.interventions) for c in cases] == [(S, n) for n in (1, 2, 1, 0)]


def test_a_success_with_help_is_not_the_policys(tmp_path):
    flags = [[False, n < 3, False, False] for n in range(4)]
    root = lerobot(tmp_path / "a", [{"next.success": REACHED, "intervention": up} for up in flags])
    run = prm_judge.run(root, prm="none", instruction=TASK, run_root=tmp_path / "run")
    assert [result.outcome.success for result in run.results] == [False] * 3 + [True]


@pytest.mark.parametrize(
    ("convention", "flag", "is_flipped"),
    [("opengl", (), True), ("opencv", (), False), ("opengl", "none", False)],
)
def test_libero_says_which_way_up_it_is(tmp_path, convention, flag, is_flipped):
    file = hdf5(tmp_path, [{}], macros_image_convention=convention)
    [case] = prm_judge.load_cases(file, instruction=TASK, camera_transform=flag)
    stored = slide(0, 4)[0]
    assert (frames.read_frames(case.clip(), [0])[0] == stored[:: -1 if is_flipped else 1]).all()


@pytest.mark.parametrize(
    ("group", "tag", "fps"), [("libero_goal", 80, 20), ("libero_10", 10, 10), ("easy", 80, 80)]
)
def test_lerobot_evals_clock(make, check, group, tag, fps):
    root = make("job", files={"eval_info.json": eval_info([True], group)})
    encode_video(root / f"videos/{group}_0/eval_episode_0.mp4", numbered_frames(range(9)), tag)
    found = check(root, instruction=TASK)
    clip = found.cases[0].case.clip()
    assert (round(frames.probe(clip).fps), numbers_in(clip)) == (fps, [*range(9)])
    assert not found.warnings
    assert prm_judge.load_cases(root, instruction=TASK, rollout_fps=5)[0].clip().fps == 5


@pytest.mark.parametrize(("tag", "step"), [(80, -1), (20, 1)], ids=["lerobot 0.6", "lerobot 0.7"])
def test_lerobot_evals_libero_recordings_are_upright(make, tag, step):
    root = make("job", files={"eval_info.json": eval_info([True, False])})
    video = numbered_frames(range(20))[:, ::step, ::step]
    recorded = lerobot_v2(root / "recordings/libero_goal_0", [video], fps=tag)
    encode_video(next(recorded.rglob("*.mp4")), video, tag)
    filmed, unfilmed = prm_judge.load_cases(root)
    assert (round(frames.probe(filmed.clip()).fps), numbers_in(filmed.clip())) == (20, [*range(20)])
    assert facts([filmed, unfilmed], "label", "task") == [(S, TASK), (F, TASK)]


@pytest.mark.parametrize("sign", ["compress", "compress_len", None])
def test_red_reaches_the_judge_as_red(tmp_path, sign):
    red = np.full((16, 16, 3), (250, 0, 0), np.uint8)
    jpeg = encoded(red[..., ::-1] if sign else red)
    with h5py.File(tmp_path / "episode_0.hdf5", "w") as file:
        file["observations/images/cam_high"] = np.array([list(jpeg + bytes(9))] * 2, np.uint8)
        file.attrs["compress"] = sign == "compress"
        if sign == "compress_len":
            file[sign] = [[len(jpeg)] * 2]
    [case] = prm_judge.load_cases(tmp_path, instruction=TASK)
    assert frames.read_frames(case.clip(), [1])[0][0, 0].argmax() == 0


@pytest.mark.parametrize(
    ("text", "is_prompt"),
    [
        ("Do any task, and then reset the scene.\n\nSuggested task:\n* Press button", True),
        ("Do anything you like that takes multiple steps to complete.", True),
        ("Move object into or out of container (ex: drawer, trashcan)", True),
        ("Use cloth to clean something", True),
        ("Put the orange marker in the drawer", False),
    ],
)
def test_droids_prompt_for_the_operator_is_noticed(make, check, text, is_prompt):
    about = {"current_task": text, "ext1_cam_serial": 22}
    files = {f"{folder}/metadata_x.json": about for folder in ("success/d/1", "failure/d/2")}
    root = make("droid", "success/d/1/recordings/MP4/22.mp4", files=files)
    found = check(root)
    assert ("odd_instruction" in warning_codes(found)) == is_prompt
    assert [(one.case.label, bool(one.case.videos)) for one in found.cases] == [
        (S, True),
        (F, False),
    ]
    assert "odd_instruction" not in warning_codes(check(root, instruction=TASK))


@pytest.mark.parametrize(
    ("origin", "change", "sign"),
    [
        ({"total_episodes": 7}, {}, "made for 7 episodes"),
        ({"total_frames": 9000}, {}, "with 9000 frames"),
        ({}, {"index": 0}, "not those of episode_000005"),
        ({}, {"episode_index": 6}, "episodes that are not here"),
    ],
)
def test_scores_of_another_dataset_are_refused(dataset, origin, change, sign):
    write_scores(dataset, SIGNAL, [0, 5], repo_id="lab/renamed", total_episodes=6)
    assert len(prm_judge.load_cases(dataset, scores="sarm")) == 2
    write_scores(dataset, SIGNAL, **origin)
    if change:
        rewrite(dataset / "scores/sarm.parquet", lambda rows: [*rows[:-1], rows[-1] | change])
    with pytest.raises(PrmJudgeError, match=f"another dataset.*{sign}"):
        prm_judge.load_cases(dataset, scores="sarm")


def test_scores_that_would_fit_any_dataset_must_name_this_one(dataset):
    rewrite(dataset / EPISODES_FILE, lambda rows: rows[:1])
    edit_info(dataset, lambda info: info.update(total_episodes=1))
    write_scores(dataset, SIGNAL, [0], repo_id="lab/eval_pi0")
    with pytest.raises(PrmJudgeError, match="call its folder eval_pi0"):
        prm_judge.load_cases(dataset, scores="sarm")
    assert prm_judge.load_cases(dataset.rename(dataset.with_name("eval_pi0")), scores="sarm")


@pytest.mark.slow
def test_scores_on_the_hub_must_be_of_its_id(dataset, tmp_path):
    write_scores(dataset, SIGNAL, repo_id="other/eval_act")
    with on_the_hub(dataset, tmp_path) as (dry_run, _):
        done = dry_run("hf:lab/eval_act", "--scores", "sarm", status=2)
    assert "made for other/eval_act" in done.stderr


@pytest.mark.slow
def test_the_hub_gives_the_same_tasks_as_a_copy(tmp_path):
    root = lerobot_v2(tmp_path / "copy", [slide()], listed_as="an older wording")
    with on_the_hub(root, tmp_path) as (dry_run, _):
        dry_run("hf:lab/eval_act")
    assert [case["task"] for case in read_jsonl(tmp_path / "r/cases.jsonl")] == [TASK]
