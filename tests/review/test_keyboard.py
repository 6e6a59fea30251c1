"""Who owns the keyboard, on the labelling and voting pages."""

import pytest
from playwright.sync_api import expect

from tests.review.site import press, ready

pytestmark = pytest.mark.slow
LABELS, VOTES = "labels.jsonl", "preferences.jsonl"
# The moment that the next rollout is on screen, as the second of two quick presses would.
PRESS_S_AS_IT_SHOWS = """() => new MutationObserver((_, observer) => {
    if (document.body.ariaBusy !== "false") return;
    observer.disconnect();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "s", bubbles: true }));
}).observe(document.body, { attributeFilter: ["aria-busy"] })"""


def test_typing_on_in_a_restored_reason_fires_no_shortcut(site, page):
    page.goto(f"{site.url}/label")
    for key, box in (("y", "#failure-reason"), ("x", "#reason")):
        press(page, ["Escape", key])
        page.keyboard.type("it")
        page.reload()
        ready(page)
        page.keyboard.type(" falls off")
        assert page.input_value(box) == "it falls off"
    assert site.lines(LABELS) == []

    page.goto(f"{site.url}/vote")
    press(page, "a")
    page.keyboard.type("first")
    press(page, ["Enter", "b"])
    page.keyboard.type("half")
    page.reload()
    ready(page)
    page.keyboard.type(" a tune")
    videos = page.eval_on_selector_all("video", "all => all.map((video) => video.src)")
    press(page, ["Escape", "u"])
    assert page.input_value("#reason") == "first"
    press(page, ["t", "Enter"])
    assert page.eval_on_selector_all("video", "all => all.map((video) => video.src)") == videos
    page.keyboard.type(" at last")
    press(page, ["Enter"])
    assert [(vote["winner"], vote["reason"]) for vote in site.lines(VOTES)] == [
        ("a", "first"),
        ("tie", "first"),
        ("b", "half a tune at last"),
    ]


def test_a_key_is_a_shortcut_only_if_it_can_be_meant_as_one(site, page):
    page.goto(f"{site.url}/label")
    ready(page)
    page.evaluate(PRESS_S_AS_IT_SHOWS)
    page.keyboard.press("s")
    page.wait_for_selector("body[aria-busy=false]")
    page.wait_for_timeout(500)
    page.keyboard.press("f")
    ready(page)
    assert [line["label"] for line in site.lines(LABELS)] == ["success", "failure"]

    page.click("#rubric-title")
    expect(page.locator("#rubric")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("fs")
    ready(page)
    assert (page.input_value("#scope"), len(site.lines(LABELS))) == ("task", 2)

    page.focus("#success")
    press(page, ["Tab", "Space"])
    assert [line["label"] for line in site.lines(LABELS)[2:]] == ["failure"]

    # On a button that was merely clicked, Space is still the player's.
    page.click("#extras summary")
    press(page, "e")
    expect(page.locator("#play")).to_have_text("Play")
    press(page, ["Space"])
    expect(page.locator("#play")).to_have_text("Pause")
    expect(page.locator("#numbers")).to_be_visible()


def test_an_early_x_still_takes_its_reason(site, page):
    page.goto(f"{site.url}/label")
    ready(page)
    page.evaluate(PRESS_S_AS_IT_SHOWS.replace('"s"', '"x"'))
    press(page, "f")
    page.keyboard.type("person in scene")
    expect(page.locator("#reason")).to_have_value("person in scene")
    assert [line["label"] for line in site.lines(LABELS)] == ["failure"]


def test_an_early_choice_still_takes_its_reason(site, page):
    page.goto(f"{site.url}/vote")
    ready(page)
    press(page, "a")
    page.keyboard.type("first")
    page.evaluate(PRESS_S_AS_IT_SHOWS.replace('"s"', '"b"'))
    press(page, ["Enter"])
    page.keyboard.type("a neater grasp")
    press(page, ["Enter"])
    votes = [(line["winner"], line["reason"]) for line in site.lines(VOTES)]
    assert votes == [("a", "first"), ("b", "a neater grasp")]
