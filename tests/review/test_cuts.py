"""Splitting uncut recordings on the page, from the keys down to the run's cases."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

import prm_judge
from tests.folders.scenes import slide, uncut
from tests.review.test_reviewing import firefox as firefox
from tests.serve.served import NO_LEARNER, Served
from tests.support import encode_video, numbered_frames, wait_until

pytestmark = pytest.mark.browser
ODD = "<b>Π0</b>, lr=3@50%2C"
# Frames 20 to 39 come four times as slowly as the others.
UNEVEN = "setpts='(N+3*clip(N-20,0,20))/10/TB'"
NUMBER_ON_SCREEN = """(wanted) => {
    const video = document.querySelector("video");
    const context = new OffscreenCanvas(160, 96).getContext("2d");
    context.drawImage(video, 0, 0, 160, 96);
    const bit = (place) => Number(context.getImageData(16 * place + 8, 16, 1, 1).data[0] > 128);
    return !video.seeking && parseInt([...Array(10).keys()].map(bit).join(""), 2) === wanted;
}"""


def serving(folder, *flags):
    return Served(folder, "recordings", *flags, *NO_LEARNER)


def type_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def name_policy(page, name):
    page.keyboard.press("n")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def expect_parts(page, *texts):
    expect(page.locator("#parts li")).to_contain_text(texts, timeout=60_000)
    expect(page.locator("#parts li")).to_have_count(len(texts))


def expect_status(page, text):
    expect(page.locator("#status")).to_contain_text(text, timeout=60_000)


def confirm(page):
    page.keyboard.press("Enter")
    page.wait_for_url("**/start", timeout=120_000)


def spans(cases):
    return [(c.clip().path.name, c.model, c.clip().start_frame, c.clip().end_frame) for c in cases]


def cases_in(root):
    return [result.case for result in prm_judge.open_run(root).results]


def test_two_recordings_are_split_and_named_by_keyboard_alone(tmp_path, page):
    first = encode_video(tmp_path / "recordings/day1.mp4", uncut(3))
    codec = ("libx264", "-pix_fmt", "yuv420p", "-vf", UNEVEN, "-fps_mode", "passthrough")
    encode_video(tmp_path / "recordings/day2.mp4", numbered_frames(range(60)), codec=codec)
    with serving(tmp_path) as site:
        page.goto(f"{site.url}/cuts")
        expect_parts(page, "Left out0:00.0–0:02.0", "Trial 1", "Trial 2", "Trial 3")
        assert site.http.get(page.get_attribute("video", "src")).content == first.read_bytes()
        type_keys(page, "l l j ArrowRight ArrowRight ArrowRight e")
        name_policy(page, "act")
        type_keys(page, "Shift+J")
        name_policy(page, ODD)
        page.reload()
        parts = ["Left out", "1act0:02.1–0:05.2", "Left out", f"2{ODD}0:10.0–0:20.0", "3Which"]
        expect_parts(page, *parts)

        type_keys(page, "Enter")
        expect(page.locator("#problem")).to_contain_text("This trial has no policy")
        type_keys(page, "Delete")
        expect_parts(page, *parts[:3], "0:10.0–0:26.9")
        type_keys(page, "u 1 Enter")
        expect_status(page, "No cut was found")
        expect(page.locator("#recording option:checked")).to_contain_text("day2.mp4")

        # Three seconds in, the mean rate would give frame 15.
        type_keys(page, "ArrowRight ArrowRight ArrowRight")
        page.wait_for_function(NUMBER_ON_SCREEN, arg=22)
        type_keys(page, ". . . , c")
        page.wait_for_function(NUMBER_ON_SCREEN, arg=24)
        type_keys(page, "2 ArrowUp x")
        confirm(page)
        expected = [("day1.mp4", "act", 21, 52), ("day1.mp4", ODD, 100, 200)]
        expected += [("day1.mp4", "act", 200, 270), ("day2.mp4", ODD, 24, 60)]
        assert spans(cases := cases_in(site.root)) == expected
        assert {case.trial for case in cases} == {None}

    # A script gets the same from the flag, and a new server shows the stored cuts.
    words = json.loads((site.root / "run_params.json").read_text())["split"]
    again = prm_judge.run(tmp_path / "recordings", split=words, prm="none", run_root=tmp_path / "2")
    assert [result.case for result in again.results] == cases
    with site:
        page.goto(f"{site.url}/cuts")
        expect_parts(page, *parts[:4], "3act")
        type_keys(page, "ArrowDown x")
        confirm(page)
        assert spans(cases_in(site.root)) == expected[1:]


def test_the_command_s_cameras_stay_and_late_proposals_replace_no_work(tmp_path, page):
    encode_video(tmp_path / "recordings/day1.mp4", uncut(2))
    (tmp_path / "recordings/day2.mp4").write_bytes(b"not a video")
    with serving(tmp_path, "--split", "2x1:video,wrist") as site:
        held = []
        page.route("**/cuts/proposal", lambda route: held.append(route), times=1)
        page.goto(f"{site.url}/cuts")
        expect_status(page, "Looking for cuts")
        type_keys(page, "ArrowRight c")
        held[0].continue_()
        expect_status(page, "2 trials were found")
        expect_parts(page, "Trial 1", "0:01.0–0:17.9")
        page.click("#propose")
        expect_parts(page, "Left out", "Trial 1", "Trial 2")

        first, broken = site.post("cuts/recordings")["recordings"]
        assert "not a video" in site.post("cuts/video", 400, id=broken["id"])
        beyond = [{"start": 0, "policy": "a"}, {"start": 180, "policy": "b"}]
        assert "only 180 frames" in site.post("cuts/confirm", 400, parts={first["id"]: beyond})
        site.post("cuts/confirm", 400, parts={first["id"]: [{"start": "0"}]})
        site.post("cuts/video", 404, id="gone")

        page.click("#finish")
        page.wait_for_url("**/start", timeout=120_000)
        cases = cases_in(site.root)[:2]
        assert [span[1:] for span in spans(cases)] == [
            ("recordings", 20, 110),
            ("recordings", 110, 180),
        ]
        assert [list(case.videos) for case in cases] == [["video", "wrist_video"]] * 2


def test_a_recording_that_stopped_the_run_is_split_in_firefox(tmp_path, firefox):
    encode_video(tmp_path / "recordings/all.mp4", np.concatenate([slide(n) for n in range(3)]))
    enter = "\ue007"
    with serving(tmp_path) as site:
        firefox.navigate(site.url)
        firefox.find_element("css selector", "#to-cuts:not([hidden])").send_keys(enter)
        firefox.find_element("css selector", "#parts li:nth-child(3)")
        keys = f"nact{enter}jnpi0{enter}1{enter}"
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()
        wait_until(lambda: site.post("start")["run"])
        found = [span[1:] for span in spans(cases_in(site.root))]
        assert found == [("act", 0, 19), ("pi0", 19, 40), ("act", 40, 60)]
