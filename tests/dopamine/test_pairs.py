"""Which frames the model is shown, and the warnings about them."""

import numpy as np
import pytest
from PIL import Image

import prm_judge
from tests.support import (
    AWKWARD_VIDEOS,
    frame_number,
    numbered_frames,
    outside_data,
    read_json,
    warning_codes,
)

VIEWS = {
    "one": ({}, (0, 0, 0)),
    "two": ({"wrist_video": "left.mp4"}, (0, 100, 100)),
    "three": ({"left_wrist_video": "left.mp4", "right_wrist_video": "right.mp4"}, (0, 100, 200)),
}


@pytest.mark.slow
@pytest.mark.parametrize("views", VIEWS)
@pytest.mark.parametrize("mode", ["incremental", "forward", "backward"])
def test_each_slot_holds_the_right_frame(judge_on_server, server, mode, views):
    case, firsts = VIEWS[views]
    trace = judge_on_server(case, eval_mode=mode).results[0].trace

    def at(frame):
        return [first + frame for first in firsts]

    before = {
        "incremental": [at(0), at(4), at(8)],
        "forward": [at(0)] * 3,
        "backward": [[999] * 3] * 3,
    }[mode]
    expected = [(0, 999, *b, *at(frame)) for b, frame in zip(before, [4, 8, 9], strict=True)]
    assert sorted(request.slots for request in server.requests) == expected
    assert (trace.frame_indices, trace.timestamps) == ([4, 8, 9], [0.4, 0.8, 0.9])


def test_a_blank_stands_in_for_the_goal_and_backward_mode_warns(judge_on_server, server):
    run = judge_on_server({"goal_image": None}, eval_mode="backward", frame_interval=9)
    [request] = server.requests
    assert request.slots == (0, *["blank"] * 4, 9, 9, 9)
    assert request.images[1].shape == (170, 274, 3)
    assert "backward_without_goal" in warning_codes(run)
    assert "backward_without_goal" not in warning_codes(judge_on_server({"goal_image": None}))


@pytest.mark.parametrize(("own", "shown"), [(None, 888), ("goal.png", 999)])
def test_the_fallback_goal_serves_cases_with_none(judge_on_server, server, media, own, shown):
    fallback = media / "other_goal.png"
    run = judge_on_server({"goal_image": own}, goal_fallback=fallback, eval_mode="backward")
    assert {request.slots[1] for request in server.requests} == {shown}
    assert "backward_without_goal" not in warning_codes(run)


def test_the_shortest_view_sets_the_samples(judge_on_server):
    run = judge_on_server({"wrist_video": "short.mp4"})
    assert run.results[0].trace.frame_indices == [4, 6]
    assert "views_differ_in_length" in warning_codes(run)
    assert "views_differ_in_length" not in warning_codes(judge_on_server(VIEWS["two"][0]))


@pytest.mark.parametrize(("length", "points"), [(2, 1), (12, 11), (301, 30), (3000, 30)])
def test_auto_interval_aims_at_thirty_points(tmp_path, manifest, length, points):
    np.save(tmp_path / "frames.npy", np.full((length, 8, 8, 3), 99, np.uint8))
    cases = manifest(video=tmp_path / "frames.npy")
    plan = prm_judge.check(cases, frame_interval="auto", eval_mode="fused", run_root=tmp_path / "r")
    assert plan.cases[0].plan.points == points
    assert plan.counts == {"pairs": 3 * points}


def test_a_goal_like_the_start_is_flagged_before_scoring(tmp_path, manifest, judge_on_server):
    plan = prm_judge.check(
        manifest(goal_image="start.png"), eval_mode="fused", run_root=tmp_path / "r"
    )
    [warning] = [warning for warning in plan.warnings if warning.code == "goal_like_start"]
    assert "--eval-mode incremental" in warning.message
    assert "goal_like_start" in warning_codes(judge_on_server({"goal_image": "start.png"}))
    assert "goal_like_start" not in warning_codes(judge_on_server())


@pytest.mark.slow
def test_real_goals_are_not_mistaken_for_the_start(tmp_path):
    plan = prm_judge.check(outside_data("data/rollouts/successes.jsonl"), run_root=tmp_path)
    assert plan.cases
    assert not plan.problems
    assert "goal_like_start" not in warning_codes(plan)


def test_one_undecodable_camera_fails_the_case(judge_on_server, server):
    [result] = judge_on_server({"wrist_video": AWKWARD_VIDEOS / "truncated_faststart.mp4"}).results
    assert "truncated_faststart.mp4 is truncated" in result.error
    assert not server.requests


def test_a_single_frame_makes_no_pair(judge_on_server):
    [result] = judge_on_server({"video": AWKWARD_VIDEOS / "single_frame.mp4"}).results
    assert "single_frame.mp4 has one frame" in result.error


@pytest.mark.slow
def test_too_many_frames_are_refused_at_the_first(tmp_path, judge_on_server, monkeypatch):
    monkeypatch.setenv("PRMJUDGE_CHECK_RECORDINGS", "false")
    (folder := tmp_path / "frames").mkdir()
    Image.new("RGB", (4000, 3000)).save(folder / "0.jpg")
    for index in range(1, 500):
        (folder / f"{index}.jpg").hardlink_to(folder / "0.jpg")
    [result] = judge_on_server({"video": folder, "goal_image": None}, frame_interval=1).results
    assert "limit of 16 GiB" in result.error


def test_keep_cache_keeps_what_the_model_saw(judge_on_server, server):
    run = judge_on_server(VIEWS["three"][0], keep_cache=True)
    folder = run.results[0].case.output_dir(run.root)
    kept = [
        tuple(frame_number(Image.open(folder / path)) for path in sample["image"])
        for sample in read_json(folder / "sample.json")
    ]
    assert kept == sorted(request.slots for request in server.requests)

    run = judge_on_server()
    files = {path.name for path in run.results[0].case.output_dir(run.root).iterdir()}
    assert files == {"pred_vllm.json", "result_summary.json"}


def test_images_go_unchanged_unless_capped(judge_on_server, server):
    judge_on_server(frame_interval=9)
    judge_on_server(frame_interval=9, dopamine_max_pixels=3840)
    whole, capped = server.requests
    assert np.array_equal(whole.images[1], numbered_frames([999])[0])
    assert {image.shape for image in capped.images} == {(48, 80, 3)}
