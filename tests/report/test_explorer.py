"""The explorer in a real browser, from disk and through `serve`."""

import re

import pytest
from playwright.sync_api import expect

from tests.report.helpers import file_url, make_run

DROPPED = "#view=explorer&case=manifest/clumsy/stack/dropped"


@pytest.fixture(params=["disk", "server"])
def url(request, study):
    if request.param == "disk":
        return file_url(study)
    return request.getfixturevalue("study_origin") + "/report.html"


def click_curve(page, share):
    plot = page.locator(".lane .role-axis-grid").first
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.click(box["x"] + share * box["width"], box["y"] + box["height"] / 2)


def test_a_cell_leads_to_its_moment_and_a_link_restores_it(report, url):
    page = report.open(url)
    expect(page.locator("#case-count")).to_have_text("14 rollouts")
    report.click_mark("heat-map", "clumsy on stack")
    expect(report.listed()).to_have_text(["dropped"])
    expect(page.locator("#player")).to_be_in_viewport()
    # The drop is 3 s into the episode, which is 23 s into one file and 8 s into the other.
    expect(page.locator("#clock")).to_have_text("3.00 / 9.90 s")
    expect(page.locator(".events")).to_contain_text("drop at 3.00 s")
    assert report.frames() == [230, 80]

    click_curve(page, 1.95 / 9.9)
    expect(report.fact("Progress")).to_have_text(re.compile(r"^6[45]\.\d%"))
    expect(report.fact("Sample")).to_have_text("3/7")
    expect(page.locator(".chip.reached")).to_have_text(["25%", "50%"])
    assert report.frames() == [219, 69]

    page.get_by_label("Speed").select_option("2")
    page.get_by_label("Compare with another policy").select_option(label="steady: Succeeded")
    expect(page).to_have_url(re.compile("vs="))
    shown = page.locator("#player").inner_text().split("\n")[:4]
    page = report.open(page.url)
    expect(report.listed()).to_have_text(["dropped"])
    expect(page.locator(".lane h3")).to_have_text(["dropped", "good_0"])
    expect(page.get_by_label("Speed")).to_have_value("2")
    expect(page.locator("#player")).to_be_in_viewport()
    assert report.frames() == [219, 69, 19]
    assert page.locator("#player").inner_text().split("\n")[:4] == shown


def test_playing_keeps_the_views_in_step_and_stops_inside_the_episode(report, url):
    page = report.open(f"{url}{DROPPED}&t=8.5")
    assert report.frames() == [285, 135]
    page.evaluate(
        """() => {
            window.shown = [];
            const video = document.querySelector("video");
            const note = (_, frame) => {
                shown.push(frame.mediaTime);
                video.requestVideoFrameCallback(note);
            };
            video.requestVideoFrameCallback(note);
        }"""
    )
    page.click("#play")
    expect(page.locator("#clock")).to_have_text("9.90 / 9.90 s")
    expect(page.locator("#play")).to_have_text("Play")
    assert report.frames() == [299, 149]
    shown = page.evaluate("shown")
    assert len(shown) > 1
    assert max(shown) == pytest.approx(29.9)
    expect(report.fact("Progress")).to_have_text("10.0%")
    expect(report.fact("Best so far")).to_have_text("80.0%")


def test_keys_move_through_samples_frames_events_and_cases(report, study):
    page = report.open(file_url(study) + DROPPED)
    report.frames()
    for key, clock in [("ArrowRight", 0.5), (".", 0.6), ("e", 3), ("ArrowLeft", 2.9), (",", 2.8)]:
        page.keyboard.press(key)
        expect(page.locator("#clock")).to_contain_text(f"{clock:.2f} /")
    assert report.frames() == [228, 78]
    expect(report.fact("Trend")).to_have_text("Progress")
    page.keyboard.press("+")
    expect(page.get_by_label("Speed")).to_have_value("1.5")

    # With no video, the curve still plays, a second to a sample.
    page.keyboard.press("j")
    expect(page.locator(".lane h3").first).to_have_text("unseen")
    page.keyboard.press(" ")
    expect(report.fact("Progress")).to_have_text("100.0%")
    page.keyboard.press("j")
    expect(page.locator(".lane .problem")).to_contain_text("no recorded curve")

    # With no timestamps, the samples are spread over the video, which leads if it is moved.
    report.follow("case=manifest/steady/stack/good_1")
    expect(page.locator(".sampling")).to_contain_text("spread over the video")
    report.frames()  # the first frame's arrival seeks once more
    page.evaluate("document.querySelector('video').currentTime = 7.5")
    expect(report.fact("Progress")).to_have_text("75.0%")


def test_every_summary_leads_to_its_cases_and_back(report, study):
    page = report.open(file_url(study))

    def leads_to(*names):
        expect(report.listed()).to_have_text(list(names))
        expect(page.locator(".lane h3").first).to_have_text(names[0])
        page.go_back()
        expect(page.locator("#case-count")).to_have_text("14 rollouts")

    report.click_mark("mix-by-policy", "steady", "Curve never rose")
    leads_to("idle")
    expect(page.locator("#mix-by-policy")).to_be_in_viewport()
    report.click_mark("mix-by-task", "stack", "Curve fell back")
    leads_to("dropped")
    report.click_mark("histogram", "0–20%")
    leads_to("idle")
    report.click_mark("failure-profile", "clumsy", "Max progress")
    leads_to("dropped")
    page.locator("#leaderboard-table").get_by_text("+1 not judged").click()
    leads_to("no_curve")
    page.locator("#notices .note a").click()
    leads_to("unseen")
    page.locator("#events tr", has_text="drop").first.get_by_role("link").click()
    expect(page.locator("#clock")).to_contain_text("3.00 /")
    leads_to("dropped")
    page.locator("#about-judge-audit tr", has_text="unfinished").get_by_text("Watch").click()
    expect(page.locator(".lane .title").first).to_contain_text("label: success")
    leads_to("unfinished")


def test_filters_search_and_order(report, study):
    page = report.open(file_url(study) + "#view=explorer")
    filters = page.locator("#filters")
    filters.get_by_label("Search rollouts").press_sequentially(" POUR ")
    expect(report.listed()).to_have_text(["idle", "unseen"])
    filters.get_by_label("Order").select_option(label="Highest MP")
    expect(report.listed()).to_have_text(["unseen", "idle"])
    filters.get_by_label("Outcome").select_option(label="Judge and label disagree")
    expect(page.locator("#case-count")).to_have_text("0 rollouts")
    expect(page.locator("#player")).to_be_hidden()
    filters.get_by_label("Search rollouts").fill("")
    expect(report.listed()).to_have_text(["unfinished"])
    filters.get_by_text("Clear").click()
    filters.get_by_label("Order").select_option(label="Lowest MP")
    expect(report.listed().first).to_have_text("idle")
    expect(report.listed().last).to_have_text("no_curve")

    report.follow("vs=gone&t=soon&point=-4&speed=9&sort=-&metric=x&view=z")
    expect(page.locator(".lane h3").first).to_have_text("good_0")
    expect(page.locator("#clock")).to_contain_text("0.00 /")


def test_a_control_keeps_the_keys_that_it_has_a_use_for(report, study):
    page = report.open(f"{file_url(study)}#view=explorer&policy=steady")
    title, play = page.locator(".lane h3").first, page.locator("#play")
    page.get_by_label("Order").press("j")
    page.get_by_role("button", name="Clear").press("Space")
    expect(page.locator("#case-count")).to_have_text("14 rollouts")
    expect(play).to_have_text("Play")
    expect(title).to_have_text("good_0")

    play.press("j")
    expect(title).to_have_text("good_1")
    report.listed().nth(3).click()
    page.keyboard.press("Space")
    expect(play).to_have_text("Pause")


def test_back_returns_the_focus_and_playback_never_writes_over_it(report, study):
    page = report.open(file_url(study))
    link = page.locator("#leaderboard-table").get_by_role("link", name="clumsy")
    link.press("Enter")
    expect(page.locator("#explorer")).to_be_focused()
    report.frames()
    page.keyboard.press("Space")
    page.wait_for_url(re.compile("t="))
    address = page.url
    page.wait_for_function("document.querySelector('#seek').value > 4.2")
    assert page.url == address

    # A seek is written a moment later, which here is after Back.
    page.evaluate(
        """() => {
            document.querySelector("#seek").dispatchEvent(new Event("input"));
            history.back();
            return new Promise((done) => setTimeout(done, 500));
        }"""
    )
    expect(link).to_be_focused()
    expect(page.locator("#play")).to_have_text("Play")
    assert page.url == file_url(study)
    mark = report.mark("heat-map", "clumsy on stack")
    mark.press("Enter")
    page.go_back()
    expect(mark).to_be_focused()


def test_the_second_lane_follows_a_filter_or_closes(report, tmp_path):
    rows = [
        {"case_id": f"{model}_{task}", "model": model, "task": task, "trial": 0, "progress": [0, 1]}
        for model in "ab"
        for task in ("stack", "pour")
    ]
    page = report.open(f"{file_url(make_run(tmp_path, rows))}#view=explorer")
    titles, filters = page.locator(".lane:visible h3"), page.locator("#filters")
    page.get_by_label("Compare with b_stack").click()
    filters.get_by_label("Task").select_option("pour")
    expect(titles).to_have_text(["a_pour", "b_pour"])
    filters.get_by_text("Clear").click()
    expect(titles).to_have_text(["a_stack", "b_stack"])
    filters.get_by_label("Policy").select_option("b")
    expect(titles).to_have_text(["b_stack"])


def test_a_link_to_an_unknown_choice_names_it(report, study):
    page = report.open(f"{file_url(study)}#view=explorer")
    for key, menu in {"policy": "Policy", "reason": "Reason", "scope": "Benchmark"}.items():
        report.follow(f"view=explorer&{key}=gone")
        chosen = page.locator("nav, #filters").get_by_label(menu, exact=True)
        expect(chosen.locator(":checked")).to_have_text("gone (not found)")
        expect(page.locator("#case-count")).to_have_text("0 rollouts")
        chosen.select_option("")
        expect(page.locator("#case-count")).to_have_text("14 rollouts")
