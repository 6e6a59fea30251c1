"""Outcomes, tasks, trials and views, from a folder's names compared with each other."""

import itertools
import random
import shlex

import h5py
import numpy as np
import pytest

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.reviews import Label, add_label
from tests.folders.helpers import facts, load, said_by, view_files
from tests.stats.runs import QUIET
from tests.support import encode_video


def labelled(sources, folder, **options):
    options |= {"prm": "none", "instruction": "lift", "plugins": QUIET}
    return prm_judge.run(sources, output_root=folder, **options)


def rates(run):
    return {one.model: one.success for one in run.verdicts[0].policies}


def isaac_lab(folder, successes, failures):
    folder.mkdir()
    for name, episodes in (("trials", successes), ("trials_failed", failures)):
        with h5py.File(folder / f"{name}.hdf5", "w") as file:
            for n in range(episodes):
                pictures = np.random.default_rng(n).integers(0, 255, (4, 16, 16, 3), np.uint8)
                file[f"data/demo_{n}/obs/table_cam"] = pictures
    return folder


def test_files_of_successes_and_of_failures_that_each_count_from_0(tmp_path):
    folders = [isaac_lab(tmp_path / "good", 18, 2), isaac_lab(tmp_path / "bad", 4, 16)]
    run = labelled(folders, tmp_path)
    assert rates(run) == {"good": 0.9, "bad": 0.2}
    assert "good leads bad in success by 70 points" in run.verdicts[0].sentence
    assert {(r.case.task_name, r.case.trial) for r in run.results} == {("lift", None)}


def test_a_sparse_reward_counts_in_a_file_with_one_outcome(tmp_path):
    for n, reward in enumerate([1, 1, 0]):
        with h5py.File(tmp_path / f"episode_{n}.hdf5", "w") as file:
            file["obs/cam"], file["rewards"] = np.zeros((2, 16, 16, 3), np.uint8), [0, reward]
    assert [case.label for case in load(tmp_path)] == ["success", "success", "failure"]


def test_two_sources_that_differ_only_in_the_outcome_are_one_policy(tmp_path, make):
    files = sorted(isaac_lab(tmp_path / "good", 3, 1).iterdir())
    folders = [make("act/success", "ep0.mp4", "ep1.mp4", "ep2.mp4"), make("act/fail", "ep0.mp4")]
    named = [make("act_success", "0.mp4", "1.mp4", "2.mp4"), make("act_failed", "0.mp4")]
    for sources, model in ((files, "trials"), (folders, "act"), (named, "act")):
        assert facts(load(sources), "model", "label", "trial") == [
            *[(model, "success", None)] * 3,
            (model, "failure", None),
        ]


@pytest.mark.parametrize("name", ["take{n}_{word}.mp4", "{word}/take{n}.mp4", "{word}_{n}.mp4"])
@pytest.mark.parametrize("odd", ["suboptimal", "timeout", "partial_success", "near_success"])
def test_a_word_in_the_place_of_an_outcome_is_no_success(make, tmp_path, name, odd):
    words = ["success"] * 3 + [odd] * 2 + ["failure"]
    root = make("act", *(name.format(n=n, word=word) for n, word in enumerate(words)))
    run = labelled(root, tmp_path)
    assert rates(run) == {"act": 0.5}
    assert {result.case.task_name for result in run.results} == {"lift"}
    assert f"Counted as failures: '{odd}' (2)" in said_by(root)


def test_words_that_may_be_the_labs_own_for_success_are_asked_about(make):
    root = make("a", "ep0_good.mp4", "ep1_failure.mp4", "ep2_good.mp4", "ep3_slip.mp4")
    with pytest.raises(PrmJudgeError, match=r"'good' \(2\) and 'slip' \(1\).*--codes success="):
        load(root)
    assert [case.label for case in load(root, codes="success=good")] == ["success", "failure"] * 2


@pytest.mark.parametrize(
    ("names", "flag"),
    [
        (["good/0", "good/1", "bad/0"], "success=good"),
        (["ep0_success", "ep1_success", "ep2_success_with_help"], "failure=success_with_help"),
    ],
)
def test_a_question_about_words_shows_the_flag(make, names, flag):
    root = make("a", *(f"{name}.mp4" for name in names))
    with pytest.raises(PrmJudgeError, match=f"--codes {flag}"):
        load(root)
    assert sorted(case.label for case in load(root, codes=flag)) == ["failure", *["success"] * 2]


@pytest.mark.parametrize(
    "names",
    [
        ["lift/ep0_success_1", "pour/ep0_success_0"],
        ["ep0_True", "ep1_False"],
        ["episode=0-success=1.00-spl=0.90", "episode=1-success=0.00-spl=0.00"],
        ["move_near_0_success", "move_near_1_failure"],
    ],
)
def test_other_spellings_of_an_outcome(make, names):
    cases = load(make("a", *(f"{name}.mp4" for name in names)))
    assert [case.label for case in cases] == ["success", "failure"]


def test_a_task_about_failure_beside_folders_sorted_by_outcome(make):
    root = make("a", "failure_recovery/0.mp4", "lift_failure/0.mp4", "lift_success/0.mp4")
    assert facts(load(root), "task_name", "label") == [
        ("failure_recovery", None),
        ("lift", "failure"),
        ("lift", "success"),
    ]


@pytest.mark.parametrize("name", ["{camera}/ep{n}.mp4", "{camera}_ep{n}.mp4"])
def test_beginnings_that_recur_at_equal_length_are_asked_about(make, name):
    cameras = ("kinect", "zed")
    root = make(
        "a", lengths={name.format(camera=c, n=n): 10 + 2 * n for c in cameras for n in range(3)}
    )
    with pytest.raises(PrmJudgeError, match="add --camera video=kinect,video=zed"):
        load(root)
    assert len(load(root, camera="video=kinect,video=zed")) == 3
    assert len(load(root, join_views=False)) == 6


@pytest.mark.parametrize(
    "endings", [("", "_viewport"), ("_a", "_b"), ("_0", "_1", "_2"), ("-zed", "-realsense")]
)
def test_an_ending_that_recurs_at_equal_length_is_a_view(make, endings):
    lengths = {f"ep{n}{ending}.mp4": 10 + 2 * n for n in range(4) for ending in endings}
    cases = load(make("a", lengths=lengths))
    assert facts(cases, "case_id", "trial") == [(f"ep{n}", n) for n in range(4)]
    assert len(load(make("a"), join_views=False)) == len(lengths)


def test_an_ending_that_recurs_at_other_lengths_is_none(make):
    lengths = {f"ep{n}_{m}.mp4": 10 + 2 * n + 4 * m for n in range(3) for m in range(2)}
    assert len(load(make("a", lengths=lengths))) == 6


def test_numbers_that_may_be_views_or_rollouts_are_asked_about(make):
    root = make("a", *(f"{stamp}_{n}.mp4" for stamp in (1041, 1052, 1107) for n in range(2)))
    with pytest.raises(PrmJudgeError, match=r"add --camera video=0\..* add --no-join-views"):
        load(root)
    assert [view_files(case) for case in load(root, camera="video=0")] == [
        {"video": f"{stamp}_0"} for stamp in (1041, 1052, 1107)
    ]
    assert len(load(root, join_views=False)) == 6


def test_numbered_tasks_in_one_folder(make):
    names = [
        f"task000{t}_ep000{n}_{'success' if n else 'fail'}.mp4" for t in (0, 1) for n in (0, 1)
    ]
    assert facts(load(make("a", *names)), "task_name", "trial", "label") == [
        (f"task000{t}", n, "success" if n else "failure") for t in (0, 1) for n in (0, 1)
    ]


def test_a_gif_beside_each_video_is_passed_over(make):
    root = make("a", "ep0.mp4", "ep1.mp4", files={"ep0.gif": "", "ep1.gif": ""})
    assert [case.videos["video"].name for case in load(root)] == ["ep0.mp4", "ep1.mp4"]
    assert "Passed over: ep0.gif and ep1.gif." in said_by(root)


def test_one_video_is_a_source(make):
    root = make("a", "clip_success.MP4", "other.mp4")
    assert facts(load(root / "clip_success.MP4"), "case_id", "label") == [
        ("clip_success", "success")
    ]


@pytest.mark.parametrize(
    "name",
    [
        "{model}/ep{n}_{word}.mp4",
        "{model}_ep{n}_{word}.mp4",
        "videos/{model}_{word}_{n}.mp4",
        "{word}_{model}_{n}.mp4",
        "trial{n}_{model}_{word}.mp4",
    ],
)
def test_the_hint_at_policies_is_a_flag_that_works(make, name):
    models = ("act", "dp", "pi0")
    trials = [
        (model, n, "success" if n <= skill else "failure")
        for skill, model in enumerate(models)
        for n in range(3)
    ]
    root = make("eval", *(name.format(model=model, n=n, word=word) for model, n, word in trials))
    said = said_by(root)
    pattern = shlex.split(said.partition("If they are policies, add --path-pattern ")[2][:40])[0]
    cases = load(root, path_pattern=pattern.removesuffix("."))
    assert sorted(facts(cases, "model", "trial", "label")) == trials
    assert {case.task_name for case in cases} == {"lift"}


@pytest.mark.parametrize(
    "name", ["{task}/2025-05-0{own}-09-10/ep{n}.mp4", "{task}_w{own}00000_s{n}.mp4"]
)
def test_a_date_or_a_checkpoint_is_no_part_of_a_task(make, name):
    trials = [(task, n) for task in ("close_jar", "open_door") for n in range(3)]
    for own in (1, 2):
        cases = load(make(f"p{own}", *(name.format(task=t, n=n, own=own) for t, n in trials)))
        assert facts(cases, "task_name", "trial") == trials


def test_a_copy_at_another_speed_is_no_rollout(make):
    lengths = {
        f"ep{n}{end}.mp4": (10 + 2 * n) * k for n in range(3) for end, k in (("", 2), ("_2x", 1))
    }
    assert [view_files(case) for case in load(make("a", lengths=lengths))] == [
        {"video": f"ep{n}"} for n in range(3)
    ]


def test_equally_long_files_that_start_alike_and_end_apart_are_asked_about(tmp_path):
    for n, (policy, end) in itertools.product(range(3), (("act", 200), ("octo", 40))):
        pictures = [np.full((32, 32, 3), level, np.uint8) for level in (40, 40 + n, end)]
        encode_video(tmp_path / f"ep{n}_{policy}.mp4", np.array(pictures))
    with pytest.raises(PrmJudgeError, match="add --no-join-views"):
        load(tmp_path)


def test_a_run_is_not_resumed_under_names_that_would_lose_its_labels(make, tmp_path):
    root = make("a", *(f"ep{n}_{camera}.mp4" for n in range(2) for camera in "ab"))
    options = {"prm": "none", "instruction": "lift", "run_root": tmp_path / "run", "plugins": QUIET}
    run = prm_judge.run(root, join_views=False, **options)
    add_label(run.root, run.results[0].case, Label("success", "chosen"))
    with pytest.raises(PrmJudgeError, match=r"give .*discovery_manifest\.json as the source"):
        prm_judge.run(root, **options)
    run = prm_judge.run(run.root / "discovery_manifest.json", **options)
    assert [result.label for result in run.results] == ["success", None, None, None]


def test_a_flag_for_success_at_the_end_of_each_name(make):
    root = make("a", "3f2a_s1.mp4", "9b7d_s0.mp4", "c0de_s1.mp4")
    with pytest.raises(PrmJudgeError, match="--codes success=s1"):
        load(root)
    assert [c.label for c in load(root, codes="success=s1")] == ["success", "failure", "success"]


WORDS = [
    ("success", "failure"),
    ("success", "fail"),
    ("SUCCESS", "FAILED"),
    ("succ", "fail"),
    ("success=True", "success=False"),
    ("success1", "success0"),
    ("successful", "unsuccessful"),
]
COUNTERS = ["ep{}", "episode_{:03}", "trial-{}", "{}", "take{:02}", "rollout_{}", "seed{}"]
CAMERAS = [
    [""],
    [""],
    ["front", "wrist"],
    ["cam0", "cam1"],
    ["0", "1"],
    ["", "viewport"],
    ["alpha", "beta", "gamma"],
]
TASKS = [[""], [""], ["lift", "pour"], ["task0", "task1", "task2"], ["pick_cup", "open_drawer"]]


def drawn_folder(rng):
    """The videos' lengths, the other files, and each task's count of rollouts and of successes."""
    place = rng.choice(["ending", "beginning", "folder", "sidecar", "json", "csv"])
    (won, lost), counter = rng.choice(WORDS), rng.choice(COUNTERS)
    cameras, tasks, gap = rng.choice(CAMERAS), rng.choice(TASKS), rng.choice("__-")
    is_worded = place in ("ending", "beginning", "folder")
    starts_again = is_worded and rng.random() < 0.4
    odd = rng.choice([lost, lost, "timeout"]) if won.isalpha() else lost
    in_folders, is_fixed = rng.random() < 0.6, rng.random() < 0.3
    camera_place, first = rng.choice(["ending", "ending", "file"]), rng.randrange(2)
    lengths, files, rows, truth = {}, {}, [], []
    for task in tasks:
        words = [won, lost, *rng.choices([won, lost, odd], k=rng.randrange(2, 6))]
        rng.shuffle(words)
        truth.append((len(words), words.count(won)))
        for n, word in enumerate(words):
            number = first + (words[:n].count(word) if starts_again else n)
            parts = ["" if in_folders else task, counter.format(number)]
            parts = {"ending": [*parts, word], "beginning": [word, *parts]}.get(place, parts)
            folders = [task if in_folders else "", word if place == "folder" else ""]
            stem = "/".join(filter(None, [*folders, gap.join(filter(None, parts))]))
            length = 10 if is_fixed else rng.choice([10, 12, 14, 16, 18, 20])
            joint = "/" if camera_place == "file" and all(cameras) else gap
            names = [f"{joint.join(filter(None, [stem, camera]))}.mp4" for camera in cameras]
            lengths |= dict.fromkeys(names, length)
            rows.append({"video": names[0], "success": word == won})
            if place == "sidecar":
                files[names[0].replace(".mp4", ".json")] = {"success": word == won}
    if place == "json":
        files["results.json"] = {"episodes": rows}
    if place == "csv":
        lines = [f"{row['video']},{int(row['success'])}" for row in rows]
        files["results.csv"] = "\n".join(["file,success", *lines])
    return lengths, files, truth


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)])
def test_any_naming_gives_the_true_counts_or_a_question(make, seeds):
    questions = 0
    for seed in seeds:
        lengths, files, truth = drawn_folder(random.Random(seed))
        try:
            cases = load(make(f"policy{seed}", lengths=lengths, files=files))
        except PrmJudgeError as error:
            assert "If each is a rollout, add --no-join-views" in str(error), (seed, lengths)
            questions += 1
            continue
        tasks = {case.task_name: [] for case in cases}
        for case in cases:
            tasks[case.task_name].append(case)
        counts = [(len(own), sum(c.label == "success" for c in own)) for own in tasks.values()]
        assert sorted(counts) == sorted(truth) and all(c.label for c in cases), (seed, lengths)
        for own in tasks.values():
            trials = [case.trial for case in own if case.trial is not None]
            assert len(set(trials)) == len(trials), (seed, lengths)
    assert questions <= len(seeds) / 5
