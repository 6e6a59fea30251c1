"""The review pages' player, when its videos can't be fetched."""

from playwright.sync_api import expect

from tests.review.site import GREYS, greys_on_screen, ready


def test_a_rollout_waits_for_its_server_and_takes_no_label_meanwhile(site, page):
    # The connection fails after the offer has come, and before its videos have.
    page.route("**/media/**", lambda route: route.abort("connectionrefused"))
    page.goto(f"{site.url}/label")
    expect(page.locator(".camera").first).to_contain_text("does not answer", timeout=60_000)
    page.keyboard.press("s")
    page.unroute("**/media/**")
    ready(page)
    expect(page.locator("#problem")).to_be_hidden()
    assert min(abs(greys_on_screen(page)[0] - grey) for grey in GREYS.values()) < 8
    assert site.lines("labels.jsonl") == []
