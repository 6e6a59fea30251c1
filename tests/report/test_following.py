"""A served report follows its run in place, and outlasts its server."""

import re
import shutil

from playwright.sync_api import expect

import prm_judge
from prm_judge.files import append_jsonl
from tests.report.helpers import make_run, serving
from tests.report.test_alike import fitted  # noqa: F401
from tests.support import encode_video, numbered_frames


def catch_up(page):
    page.evaluate("import('report/follow.js').then(({ refresh }) => refresh())")
    page.evaluate("import('report/chart.js').then(({ drawn }) => drawn())")


def test_new_labels_cost_the_reader_nothing(report, fitted, tmp_path):  # noqa: F811
    root = shutil.copytree(fitted.root, tmp_path / "run")

    def label(case_id):
        append_jsonl(root / "labels.jsonl", {"case_id": case_id, "label": "success"})

    with serving(root) as server:
        page = report.open(f"{server.origin}/report.html#view=explorer&speed=0.25")
        search, title = page.get_by_label("Search rollouts"), page.locator(".lane .title").first
        page.locator("#filters").get_by_label("Outcome").select_option("failure")
        search.fill("drop")
        assert report.frames() == [30]
        page.click("#play")
        search.focus()
        video, before = page.query_selector("video"), page.locator("#player").bounding_box()["y"]

        # It comes by itself, and takes the open case off the list.
        label("drop_0")
        expect(page.locator("#case-count")).to_have_text("5 rollouts")
        expect(title).to_contain_text(re.compile("^drop_0.*label: success"))
        assert video.evaluate("video => video.isConnected && !video.paused")
        assert abs(page.locator("#player").bounding_box()["y"] - before) < 1
        expect(search).to_be_focused()
        page.click("#play")

        field = page.locator("#alike li").nth(1).get_by_label("Reason for the group")
        field.press_sequentially("let o")
        page.keyboard.press("ArrowLeft")
        for number in (1, 2, 3):
            label(f"drop_{number}")
        catch_up(page)
        page.keyboard.type("g")
        typed_in = page.locator("#alike li:has(:focus)")
        expect(typed_in.get_by_label("Reason for the group")).to_have_value("let go")
        expect(typed_in).to_be_in_viewport()

        # The address still names the explorer.
        page.evaluate("scrollTo(0, 0)")
        label("tilt_1")
        catch_up(page)
        assert page.evaluate("scrollY") == 0


def test_a_page_that_followed_its_run_reads_and_plays_as_a_new_one(report, tmp_path):
    encode_video(tmp_path / "a.mp4", numbered_frames(range(20)))
    first = [{"case_id": "a", "benchmark": "one", "video": "a.mp4", "progress": [0, 1]}]
    more = [
        {"case_id": n, "benchmark": name, "model": "xy"[n % 2], "progress": [0, 0.8, n / 3]}
        for name in ("one", "two")
        for n in range(4)
    ]
    run = make_run(tmp_path, first)
    with serving(run.root) as server:
        url = f"{server.origin}/report.html#case=one/default/stack/a"
        page = report.open(url)
        assert report.frames() == [0]
        encode_video(tmp_path / "a.mp4", numbered_frames(range(50, 70)))
        make_run(tmp_path, first + more)
        prm_judge.report(run.root, success_threshold=0.5)
        catch_up(page)
        expect(page.locator(".verdict")).to_have_count(2)
        assert report.frames() == [50]
        expect(page.locator("nav").get_by_text("Verdict")).to_have_attribute("href", "verdict")
        followed = page.locator("body").inner_text()
        report.open(url)
        report.frames()
        catch_up(page)
        assert followed == page.locator("body").inner_text()


def test_a_video_waits_for_its_server_and_only_a_damaged_one_is_called_so(report, tmp_path):
    for name, start in {"a": 0, "b": 100, "c": 200}.items():
        encode_video(tmp_path / f"{name}.mp4", numbered_frames(range(start, start + 20)))
    whole = (tmp_path / "c.mp4").read_bytes()
    start = whole.index(b"mdat") + 4
    size = int.from_bytes(whole[start - 8 : start - 4], "big") - 8
    (tmp_path / "c.mp4").write_bytes(whole[:start] + b"\xff" * size + whole[start + size :])
    run = make_run(
        tmp_path, [{"case_id": n, "video": f"{n}.mp4", "progress": [0, 1]} for n in "abc"]
    )
    with serving(run.root) as server:
        page = report.open(f"{server.origin}/report.html#view=explorer")
        report.listed().last.click()
        expect(page.locator(".camera")).to_contain_text("damaged")
    report.listed().nth(1).click()
    expect(page.locator(".camera")).to_contain_text("The server does not answer")
    expect(page.locator("#offline")).to_be_in_viewport(ratio=1)

    with serving(run.root, "--port", server.origin.rpartition(":")[2]):
        assert report.frames() == [100]
        expect(page.locator("#offline")).to_be_hidden()
    report.faults[:] = [fault for fault in report.faults if "net::ERR_" not in fault]
