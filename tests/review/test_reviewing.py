"""Reviewing loses nothing, keeps reviewers apart, and works wherever it is served."""

import os
import socket
import subprocess
import time

import openpyxl
import pytest
from playwright.sync_api import expect

import prm_judge
from tests.review.site import READY, make_run, press, ready
from tests.support import program, read_jsonl, wait_until, warning_codes

pytestmark = pytest.mark.slow
LABELS, VOTES = "labels.jsonl", "preferences.jsonl"


def give(site, label, reviewer, queue="sample", **more):
    offer = site.post("label/next", reviewer=reviewer, queue=queue)
    site.post("label", id=offer["id"], label=label, reviewer=reviewer, **more)
    return offer


def test_a_typed_vote_outlasts_a_scrub_a_reload_and_a_restart_and_can_be_changed(site, page):
    page.set_viewport_size({"width": 1366, "height": 657})
    page.goto(f"{site.url}/vote")
    press(page, "a")
    page.click("#seek")
    page.keyboard.type("but then b")
    page.reload()
    ready(page)
    place = page.locator("[type=submit]").bounding_box()
    site.stop()
    page.click("[type=submit]")
    expect(page.locator("#problem")).to_contain_text("did not answer")
    expect(page.locator("#offline")).to_be_in_viewport(ratio=1)
    assert page.locator("[type=submit]").bounding_box() == place
    with site:
        ready(page)
        page.click("[type=submit]")
        ready(page)
        assert [(v["winner"], v["reason"]) for v in site.lines(VOTES)] == [("a", "but then b")]
        press(page, ["u", "t", "Enter"])
        expect(page.locator("#offline")).to_be_hidden()
        assert page.inner_text("#tally").startswith("1 vote ·")
    assert [vote.winner for vote in prm_judge.reviews.read_votes(site.root / VOTES)] == ["tie"]


def test_the_ending_is_shown_the_next_is_loaded_and_undo_goes_far(site, page):
    fetched = set()
    page.on("request", lambda request: "/media/" in request.url and fetched.add(request.url))
    page.goto(f"{site.url}/label")
    ready(page)
    assert page.eval_on_selector("video.ending", "video => video.currentTime") == 2
    while len(fetched) < 2:  # this rollout's video, and the next one's
        page.wait_for_event("request")
    before = set(fetched)
    press(page, "+s")
    assert page.eval_on_selector("video", "video => video.src") in before
    press(page, "ss")
    page.reload()
    press(page, "uuuf")
    first, *_, last = site.lines(LABELS)
    assert (last["model"], last["case_id"]) == (first["model"], first["case_id"])
    assert (last["label"], page.input_value("#speed")) == ("failure", "2")


def test_an_unfair_trial_is_left_out_counted_and_can_come_back(site, page):
    page.goto(f"{site.url}/label")
    press(page, "x")
    page.keyboard.type("someone's arm is in the scene")
    press(page, ["Enter", "s"])
    assert page.inner_text("#tally") == "2 of 6 rollouts in the random sample"
    run = prm_judge.report(site.root)
    assert (len(run.results), sum(row["num_cases"] for row in run.leaderboard)) == (5, 5)
    assert run.summary["unfair"][0]["reason"] == "someone's arm is in the scene"
    assert "A further 1 were left out" in run.summary["methods"] and not run.failed
    for name in ("report.md", "leaderboard.tex", "run_summary.json"):
        assert "no fair trial: 1 rollout" in (site.root / name).read_text()
    cells = (
        row for sheet in openpyxl.load_workbook(site.root / "metrics.xlsx") for row in sheet.values
    )
    assert any("unfair_trials" in row for row in cells)
    assert read_jsonl(site.root / "per_case.jsonl")[-1]["review"]["label"] == "unfair"
    site.post("label", 400, id=site.post("label/next")["id"], label="unfair")
    page.goto(f"{site.url}/label?unfair")
    press(page, "f")
    assert len(prm_judge.report(site.root).scored) == 6


def test_reviewers_are_kept_apart_and_a_disagreement_is_settled(site):
    for label in ("success", "success"):
        give(site, label, "one")
    assert site.post("label/next", reviewer="one", queue="again")["id"] is None
    for label in ("success", "failure"):
        assert "opinions" not in give(site, label, "two", "again")
    run = prm_judge.open_run(site.root)
    assert run.summary["reviewers"]["agreement"] == 0.5
    assert "reviewers_disagree" in warning_codes(run)
    assert give(site, "success", "one", "disputed")["opinions"] == {
        "one": "success",
        "two": "failure",
    }
    run = prm_judge.open_run(site.root)
    assert run.summary["reviewers"]["agreement"] == 0.5
    assert "reviewers_disagree" not in warning_codes(run)
    assert [r.details["review"]["drawn"] for r in run.results if r.label == "success"] == [
        "random"
    ] * 2


def test_a_closed_tab_holds_no_case(site, page):
    page.goto(f"{site.url}/label")
    ready(page)
    held = page.get_attribute("video", "src").split("/")[2]
    give(site, "success", "other")
    assert site.post("label/next", reviewer="other")["tally"]["waiting"] == 1
    with page.expect_event("framenavigated"):
        page.goto("about:blank")
    wait_until(lambda: site.post("label/next", reviewer="other")["id"] == held, 30)
    give(site, "success", "other")
    assert site.post("label/next", reviewer="other")["tally"]["random"] == 2


def test_the_labelling_page_follows_the_run(site, tmp_path):
    assert site.post("label/next")["tally"]["cases"] == 6
    make_run(tmp_path, trials=range(3))
    assert site.post("label/next")["tally"]["cases"] == 9


def correct_and_undo(page, address):
    page.goto(f"{address}/report.html#view=explorer&policy=secret_dark")
    label = page.locator(".lane .chip", has_text="label: success")
    page.get_by_role("button", name="It is a success").click()
    expect(label).to_be_visible()
    expect(page.locator("#leaderboard-table tr", has_text="secret_dark")).to_contain_text("50.0%")
    page.get_by_role("button", name="Undo the correction").click()
    expect(page.get_by_role("button", name="It is a success")).to_be_visible()
    expect(label).to_have_count(0)


def test_one_click_corrects_a_rollout_and_one_takes_it_back(site, page):
    correct_and_undo(page, site.url)
    assert not any(result.label for result in prm_judge.open_run(site.root).results)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def proxied(site, tmp_path):
    """nginx as it comes, which does not pass on the browser's Host."""
    port = free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {" ".join(f"{kind}_temp_path .;" for kind in kinds)}
          server {{ listen 127.0.0.1:{port};
            location /user/a/ {{ proxy_pass {site.url}/; }} }} }}"""
    )
    command = [program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        while nginx.poll() is None and not (tmp_path / "nginx.pid").exists():
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}/user/a"
        nginx.terminate()


def assert_reviewed(site):
    assert [line["label"] for line in site.lines(LABELS)[-2:]] == ["success", "failure"]
    assert [(line["winner"], line["reason"]) for line in site.lines(VOTES)] == [("b", "y n")]


def test_every_page_works_behind_a_proxy(site, proxied, page):
    correct_and_undo(page, proxied)
    page.goto(f"{proxied}/label")
    press(page, "sf")
    page.goto(f"{proxied}/vote")
    press(page, ["b", "y", "Space", "n", "Enter"])
    assert_reviewed(site)


@pytest.fixture
def firefox(tmp_path):
    """Through Mozilla's own driver, since Playwright can't drive a stock Firefox ESR."""
    from marionette_driver.marionette import Marionette

    profile, port = tmp_path / "profile", free_port()
    profile.mkdir()
    (profile / "user.js").write_text(
        f'user_pref("marionette.port", {port});\nuser_pref("network.dns.disabled", true);\n'
    )
    command = [program("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(profile)}) as process:
        try:
            driver = Marionette(port=port)
            driver.start_session(timeout=120)
            driver.timeout.implicit = 60
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def test_every_page_works_in_firefox_behind_a_proxy(site, proxied, firefox):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def press(keys):
        for key in keys:
            find(f"{READY}:has(#problem[hidden])")
            firefox.actions.sequence("key", "keyboard").send_keys(key).perform()
        find("body[aria-busy=false]")

    firefox.navigate(f"{proxied}/report.html#view=explorer&policy=secret_dark")
    find("body[data-state=drawn] #success svg")
    firefox.find_element("xpath", "//button[. = 'It is a success']").click()
    firefox.find_element("xpath", "//button[. = 'Undo the correction']")
    firefox.execute_async_script(
        """const [done] = arguments, video = document.querySelector("video");
        video.readyState >= 2 ? done() : video.addEventListener("loadeddata", () => done());"""
    )
    firefox.navigate(f"{proxied}/label")
    press("sf")
    firefox.navigate(f"{proxied}/vote")
    press("by n\ue007")
    assert_reviewed(site)
