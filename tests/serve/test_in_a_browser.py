"""From one command to the verdict, by keyboard alone and across a kill."""

import shlex
import zipfile

import pytest
from playwright.sync_api import expect

import prm_judge
from prm_judge.reviews import LABELS
from tests.review.site import READY, press, ready
from tests.review.test_reviewing import firefox as firefox
from tests.serve.served import ENCODER, NO_LEARNER, TRIALS, Served
from tests.support import read_jsonl, wait_until

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)
OFFER = "return document.querySelector('#rollouts video').src.split('/').at(-3)"


def assert_fits(page, *selectors):
    """Nothing is wider than a phone, and these show on a small laptop without scrolling."""
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.set_viewport_size({"width": 1366, "height": 657})
    for selector in selectors:
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)


def tab_to(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("(one) => document.activeElement.matches(one)", selector):
            return
    raise AssertionError(f"Tab does not reach {selector}")


def label_on_screen(site, page):
    ready(page)
    page.keyboard.press(site.truth(page.evaluate(f"() => {{ {OFFER} }}"))[0])


def has_enough(site, labels):
    """Once that many labels have arrived."""
    wait_until(lambda: site.post("progress")["labelled"] == labels)
    return site.post("progress")["is_enough"]


def test_in_chromium_with_a_judge(project, page):
    with Served(project, "eval", "--encoder", ENCODER) as site:
        wait_until(lambda: (project / "opened").exists())
        page.goto(site.url)
        expect(page.locator("#asked")).to_have_text("Are clumsy and steady tasks or policies?")
        assert_fits(page, "#reading-2")
        press(page, "2")
        expect(page.locator("h2")).to_have_text(["2 policies", "1 task", "1 camera"])
        shown = "[...document.images].filter((one) => one.naturalWidth).length"
        wait_until(lambda: page.evaluate(shown) == 4)
        expect(page.locator("#warnings")).to_be_hidden()
        assert_fits(page, "#begin")
        tab_to(page, "#instruction")
        page.keyboard.type("push <b>it</b>\n")
        expect(page.locator("#progress")).to_contain_text(
            f"At most {2 * TRIALS} more labels, about"
        )
        expect(page.locator("#task")).to_have_text("push <b>it</b>")
        assert_fits(page, "#progress", "#success")
        for labels in range(1, 6):
            label_on_screen(site, page)
            assert not has_enough(site, labels)
        expect(page.locator("#progress")).to_contain_text(f"At most {2 * TRIALS - 5} more")
        assert "steady" not in page.content() + str(site.post("progress"))
        page.goto("about:blank")

    with site:
        page.goto(site.url)
        expect(page.locator("#progress")).to_contain_text(f"At most {2 * TRIALS - 5} more")
        while True:
            if labels == 8:
                site.wait_for("judge", "done")
            label_on_screen(site, page)
            if has_enough(site, labels := labels + 1):
                break
        expect(page.locator(".guide-sentence")).to_contain_text("steady")
        assert labels == len(read_jsonl(site.root / LABELS)) < 2 * TRIALS
        expect(page.locator("#jobs")).to_contain_text("it is right")
        expect(page.locator("#save")).to_be_enabled()
        assert_fits(page, "#save", "#tables")

        tab_to(page, "#tables")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        results = zipfile.ZipFile(download.value.path()).read("paper/results.md").decode()
        assert "steady" in results
        verdict = site.verdict_on_disk()
        expect(page.locator(".guide-sentence")).to_have_text(verdict["sentence"])
        assert verdict["leader"] == "steady"

        ready(page)
        tab_to(page, "#save")
        page.keyboard.press("Space")
        expect(page.locator("#result")).to_contain_text("The judge is saved")
        command = shlex.split(page.inner_text("#result code"))
        page.goto("about:blank")

    flags = {"path_pattern": "{model}", "instruction": "push <b>it</b>"}
    prm_judge.fit(run_root=site.root, out=project / "scripted", encoder=ENCODER)
    scripted = prm_judge.run(
        project / "eval",
        prm="fitted",
        prm_path=project / "scripted",
        labels=site.root / LABELS,
        run_root=project / "by_script",
        **flags,
    )
    assert scripted.verdicts[0].policies == prm_judge.open_run(site.root).verdicts[0].policies

    (project / "eval/steady").rename(project / "steady")
    with Served(project, "steady", *command[3:], "--encoder", ENCODER) as next_week:
        next_week.post("start/confirm")
        next_week.wait_for("judge", "done")
        [shown] = next_week.post("verdict")["verdicts"]
        assert shown["table"][1][1].startswith("100%") and shown["table"][1][-1].endswith(
            "unchecked"
        )


def test_in_firefox_without_a_judge(project, firefox):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def key(one):
        find(READY)
        firefox.actions.sequence("key", "keyboard").send_keys(one).perform()

    def label(site, labels):
        find(f"{READY} #rollouts video")
        key(site.truth(firefox.execute_script(OFFER))[0])
        return has_enough(site, labels)

    with Served(project, "eval/steady", "eval/clumsy", *NO_LEARNER) as site:
        firefox.navigate(site.url)
        find("#go:not([hidden])")
        key("\ue007")
        assert not label(site, 1)
        assert "prm_embedding" in find("#background:not([hidden])").text
    with site:  # the page stays open
        labels = next(n for n in range(2, 2 * TRIALS) if label(site, n))
        assert "steady" in find(".guide-sentence").text
        assert "pip install" in find("#jobs").text and not find("#save").is_displayed()
        assert labels == len(read_jsonl(site.root / LABELS))
