"""One video that is not one rollout: tiles, cameras side by side, and trials end to end."""

import re
import shlex

import numpy as np
import pytest

import prm_judge
from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.reviews import Label, add_label
from prm_judge.schema import Clip
from prm_judge_report_html._media import playback
from tests.folders.helpers import cases_of, facts, warning
from tests.folders.scenes import TASK, slide, uncut
from tests.folders.test_as_it_lies import BlockJudge
from tests.stats.runs import QUIET
from tests.support import (
    encode_video,
    frame_number,
    numbered_frames,
    outside_data,
    prmjudge,
    warning_codes,
    write_jsonl,
)

QUICKLY = ("libx264", "-pix_fmt", "yuv420p", "-preset", "ultrafast")


def real(name, numbers=None):
    """At half its size."""
    path = outside_data(f"data/{name}.mp4")
    numbers = numbers or range(frames.probe(path).frame_count)
    return np.stack(frames.read_frames(path, numbers))[:, ::2, ::2]


def tiled(videos, columns, rows, border=0):
    rim = ((0, 0), (border, border), (border, border), (0, 0))
    tiles = [np.pad(video, rim) for video in videos]
    tiles += [np.zeros_like(tiles[0])] * (columns * rows - len(tiles))
    lines = [np.concatenate(tiles[n : n + columns], 2) for n in range(0, len(tiles), columns)]
    return np.concatenate(lines, 1)


def first_number(case, view="video"):
    return frame_number(frames.read_frames(case.clip(view), [0])[0])


@pytest.fixture
def run(tmp_path):
    def run(**options):
        options = {"prm": "none", "plugins": QUIET, "instruction": TASK, **options}
        return prm_judge.run(tmp_path / "in", run_root=tmp_path / "run", **options)

    return run


def question(run, **options):
    """What stops the run, and the words of each flag that it offers."""
    with pytest.raises(PrmJudgeError, match="several rollouts") as stop:
        run(**options)
    return str(stop.value), [*map(shlex.split, re.findall(r"--split (.+?)  if", str(stop.value)))]


def test_a_crop_reaches_frames_small_copies_and_the_browser_s_copy(tmp_path):
    video = tiled([numbered_frames([n] * 3) for n in (5, 9)], 2, 1)
    path = encode_video(tmp_path / "a.mp4", video)
    left, right = (Clip(path, transform=f"crop:159:95:{x}:0") for x in (0, 160))
    [frame] = frames.read_frames(right, [1])
    assert (frame.shape, frame_number(frame)) == ((95, 159, 3), 9)
    copies = [playback(clip).file(tmp_path / "copies") for clip in (left, right)]
    assert [frame_number(frames.read_frames(copy, [0])[0]) for copy in copies] == [5, 9]
    red = Clip(encode_video(tmp_path / "b.mp4", slide()), transform="rotate90+crop:16:16:46:8")
    assert np.abs(frames.thumbnails(red, [0])[0].mean((0, 1)) - (220, 30, 30)).max() < 15
    with pytest.raises(CaseError, match="is 320x96 pixels"):
        frames.read_frames(Clip(path, transform="crop:160:96:161:0"), [0])


def test_the_camera_s_flag_takes_a_crop_and_none(make):
    root = make("a", "1.mp4")
    [case] = prm_judge.load_cases(root, instruction=TASK, camera_transform="crop:80:40:0:0+flip")
    assert frames.read_frames(case.clip(), [0])[0].shape == (40, 80, 3)
    [case] = prm_judge.load_cases(root, instruction=TASK, camera_transform="none")
    assert case.clip().is_whole
    with pytest.raises(PrmJudgeError, match="crop:WIDTH:HEIGHT:LEFT:TOP"):
        prm_judge.load_cases(root, camera_transform="crop:0:40:0:0")


@pytest.mark.parametrize("border", [0, 3])
def test_a_grid_of_real_rollouts_stops_the_run_until_it_is_split(tmp_path, run, border):
    videos = [real(f"cube/raw/{n:02d}", range(0, 12, 2)) for n in range(5)]
    encode_video(tmp_path / "in/all_success.mp4", tiled(videos, 3, 2, border), codec=QUICKLY)
    message, flags = question(run)
    assert "3\N{MULTIPLICATION SIGN}2 tiles, 1 empty" in message
    assert flags == [["3x2"], ["3x2:video"], ["none"]]
    assert facts(cases_of(run(split="3x2")), "trial", "label") == [(n, None) for n in range(1, 6)]


@pytest.mark.slow
def test_parts_take_labels_resume_and_load_from_the_dry_run(tmp_path, run):
    videos = [numbered_frames(range(n, n + 4)) for n in (100, 200, 300)]
    encode_video(tmp_path / "in/all.mp4", tiled(videos, 2, 2))
    flags = ["--split", "2x2", "--instruction", TASK, "--prm", "none", "--dry-run"]
    prmjudge("run", tmp_path / "in", *flags, "--run-root", tmp_path / "dry")
    labels = write_jsonl(tmp_path / "l.jsonl", [{"case_id": "all_02", "label": "success"}])
    cases = cases_of(run(split="2x2", labels=labels))
    assert [first_number(case) for case in cases] == [100, 200, 300]
    assert prm_judge.load_cases(tmp_path / "dry/cases.jsonl", split="2x2") == cases
    add_label(tmp_path / "run", cases[2], Label("failure"))
    assert [result.label for result in run(split="2x2").results] == [None, "success", "failure"]
    # Under another grid, the same ids name other pictures.
    assert [result.label for result in run(split="2x1").results] == [None, None]


@pytest.mark.slow
def test_real_trials_end_to_end_stop_the_run_until_they_are_split(tmp_path, run):
    trials = [real(f"franka/bookshelf/{n:02d}") for n in range(10)]
    encode_video(tmp_path / "in/all day.mp4", np.concatenate(trials), codec=QUICKLY)
    encode_video(tmp_path / "in/one.mp4", trials[0], codec=QUICKLY)
    message, flags = question(run)
    assert f"9 cuts, at frame {len(trials[0])}, " in message
    assert flags == [["all day.mp4=cuts"], ["all day.mp4=none"]]
    lengths = [frames.probe(case.clip()).frame_count for case in cases_of(run(split=flags[0]))]
    assert lengths == [*map(len, trials), len(trials[0])]


def test_the_user_may_say_where_the_cuts_are_or_that_there_are_none(tmp_path, run):
    encode_video(tmp_path / "in/all.mp4", np.concatenate([slide(seed) for seed in range(3)]))
    assert "2 cuts, at frame 20 and 40" in question(run)[0]
    assert len(run(check_recordings=False).results) == 1
    options = {"instruction": TASK, "prm": BlockJudge(), "run_root": tmp_path / "dry"}
    whole = prm_judge.check(tmp_path / "in", split="none", **options)
    assert not whole.warnings and not prm_judge.check(whole.manifest, **options).warnings
    clips = [case.clip() for case in cases_of(run(split="cuts:25"))]
    assert facts(clips, "start_frame", "end_frame") == [(0, 25), (25, 60)]
    with pytest.raises(PrmJudgeError, match="only 60 frames"):
        run(split="cuts:60")


def spans(cases):
    return [(case.model, case.clip().start_frame, case.clip().end_frame) for case in cases]


def test_parts_name_their_policies_or_are_left_out_and_pair_with_none(tmp_path, run):
    for day, name in enumerate(["day1.mp4", "lr=3, @home.mp4"]):
        encode_video(tmp_path / "in" / name, numbered_frames(range(40 * day, 40 * day + 40)))
    words = [
        "day1.mp4=cuts:0@,5@ACT,15@π0 lr%3D3%2C@50%,25@,30@ACT",
        "lr=3, @home.mp4=CUTS:0@ACT,20",
        "cuts:3",
    ]
    cases = cases_of(run(split=words))
    named = [("ACT", 5, 15), ("π0 lr=3,@50%", 15, 25), ("ACT", 30, 40), ("ACT", 0, 20)]
    assert spans(cases) == [*named, ("in", 20, 40)]
    assert [first_number(case) for case in cases] == [5, 15, 30, 40, 60]
    assert {case.trial for case in cases} == {None}
    assert "ACT" not in str([case.metadata for case in cases])
    for case in cases[:3]:
        add_label(tmp_path / "run", case, Label("success"))
    # A part is added before the first, and the second is made longer.
    words[0] = words[0].replace("0@,", "0@ACT,").replace("25@,", "27@,")
    labels = [result.label for result in run(split=words).results[:4]]
    assert labels == [None, "success", None, "success"]


def test_parts_of_two_sources_videos_of_one_name_stay_apart(tmp_path):
    days = [encode_video(tmp_path / f"{day}/cam.mp4", slide()).parent for day in ("mon", "tue")]
    cases = prm_judge.load_cases(days, instruction=TASK, split="cuts:0@act,10@pi0")
    assert spans(cases) == [("act", 0, 10), ("pi0", 10, 20)] * 2


def test_starts_after_resets_are_sought_only_when_asked_for(tmp_path, run):
    encode_video(tmp_path / "in/day.mp4", uncut(3))
    assert len(run().results) == len(run(split="cuts").results) == 1
    starts = [case.clip().start_frame for case in cases_of(run(split="cuts:resets"))]
    assert starts == pytest.approx([20, 110, 200], abs=2)


@pytest.mark.slow
def test_real_cameras_side_by_side_are_named_and_keep_their_labels(tmp_path, run):
    for n in (1, 2):
        cameras = ("left_wrist", "high", "right_wrist")
        views = [real(f"table/episode_00{n}/cam_{name}", range(0, 120, 30)) for name in cameras]
        encode_video(tmp_path / f"in/{n}.mp4", tiled(views, 3, 1), codec=QUICKLY)
    whole = run()
    assert "--split 3x1:video,left,right" in warning(whole, "tiled_cameras").message
    add_label(tmp_path / "run", whole.results[1].case, Label("success"))
    apart = run(split="3x1:left,video,right")
    assert [result.label for result in apart.results] == [None, "success"]
    assert "tiled_cameras" not in warning_codes(apart)
    for view, shown in zip(("left_wrist_video", "video", "right_wrist_video"), views, strict=True):
        [frame] = frames.read_frames(apart.results[1].case.clip(view), [0])
        assert np.abs(frame - shown[0].astype(int)).mean() < 6


@pytest.mark.parametrize(
    "how",
    [
        *("5", "0x4", "2x1:wrist", "2x1:video,left", "1x1:video,wrist"),
        *("cuts:0@", "cuts:5@a", "cuts:0@a,0@b", "cuts:0@a,b", "cuts:0@lr=3"),
    ],
)
def test_a_split_that_means_nothing_is_refused(make, how):
    with pytest.raises(PrmJudgeError, match="--split"):
        prm_judge.load_cases(make("a", "1.mp4"), instruction=TASK, split=how)


def test_an_identifier_is_noticed_in_any_spelling(check):
    odd = ["PickCube-v1", "pickPlaceCan", "pick-cube", "lift0003", "libero.goal.4", "PushT", "a:b"]
    sound = [
        "Pick up the T-shirt.",
        "stack",
        "Pour!",
        "re-stack",
        "WIPE",
        "把2个方块放进碗里",
        "öffnen",
    ]
    rows = [{"case_id": "a", "task": text, "video": "a.mp4"} for text in odd + sound]
    found = check(rows)
    keys = warning(found, "odd_instruction").cases
    assert [one.case.task for one in found.cases if one.case.key in keys] == odd


def test_a_video_past_a_limit_is_refused(tmp_path):
    small = encode_video(tmp_path / "a.mp4", slide()).read_bytes()
    at = small.index(b"stsz") + 12
    (tmp_path / "long.mp4").write_bytes(small[:at] + (10**9).to_bytes(4, "big") + small[at + 4 :])
    with pytest.raises(CaseError, match="over 2,000,000 frames"):
        frames.probe(tmp_path / "long.mp4")
    (tmp_path / "huge.y4m").write_bytes(
        b"YUV4MPEG2 W9000 H9000 F1:1 Cmono\nFRAME\n" + bytes(9000**2)
    )
    with pytest.raises(CaseError, match="9,000 x 9,000 pixels, over the limit"):
        frames.probe(tmp_path / "huge.y4m")
