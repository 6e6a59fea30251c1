"""The page says what is true, goes into a paper whole, and works by keyboard."""

import csv
import re
import resource
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

import prm_judge
from prm_judge.files import append_jsonl
from prm_judge_report_html import _assets
from tests.report.helpers import file_url, make_run, serving
from tests.support import AWKWARD_VIDEOS, prmjudge, warning_codes

LONG = "a task whose name is far too long for the edge of any chart, " * 2 + "to its very end"


def flat(model, level, number=0, **fields):
    return {
        "case_id": f"{model}-{level}-{number}",
        "model": model,
        "progress": [level] * 8,
    } | fields


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text("utf-8-sig")


def test_the_first_screen_shows_a_failure_that_opens(report, study):
    page = report.open(file_url(study))
    for part in (".answer", "#success svg", "#strips img"):
        expect(page.locator(part).first).to_be_in_viewport()
    assert page.locator("#strips img").first.evaluate("image => image.naturalWidth") > 0
    page.get_by_role("link", name="clumsy: ").click()
    expect(page.locator(".lane h3").first).to_have_text("dropped")


def test_odd_policies_are_told_truly_and_can_be_chosen(report, tmp_path):
    rows = [flat(f"p{n}", 1 - n / 10) for n in range(9)] + [
        flat("__proto__", 1, task="constructor")
    ]
    page = report.open(file_url(make_run(tmp_path, [*rows, flat("lost", "x")])))
    expect(page.locator("#leaderboard-table tbody tr").last).to_contain_text("Not judged")
    page.locator("#failures").get_by_label("Policy", exact=True).select_option("lost")
    expect(report.fact("Not judged", "#histogram")).to_have_text("1")
    expect(report.mark("success", "p8")).to_have_count(0)
    page.get_by_text("The charts show 8 of 11 policies").click()
    page.get_by_role("checkbox", name="p8").check()
    expect(report.mark("success", "p8")).to_have_count(1)


def test_every_figure_follows_the_task_weighting(report, tmp_path):
    rows = [flat("a", 0.2, n) for n in range(9)] + [flat("a", 0.8, task="rare")]
    page = report.open(file_url(make_run(tmp_path, rows, task_weighting="tasks")))
    expect(report.mark("failure-profile", "Max progress: 50.0%")).to_have_count(1)
    expect(report.fact("Mean max progress", "#histogram")).to_have_text("50.0%")
    report.mark("milestones", "Reached 75%").focus()
    page.keyboard.press("Enter")
    expect(report.listed()).to_have_text(["a-0.8-0"])


def test_charts_and_tables_are_saved_whole(report, tmp_path):
    rows = [flat("=pi", n / 40, task=f"task {n}") for n in range(40)] + [flat("=pi", 1, task=LONG)]
    page = report.open(file_url(make_run(tmp_path, rows)))
    svg = saved(page, page.locator("#heat-map").get_by_role("button", name="SVG"))
    assert LONG.replace(" ", "") in re.sub("<[^>]*>| ", "", svg)
    assert all(
        f">{text}" in svg
        for text in (
            "task 0<",
            "task 39<",
            "Policy × task",
            "Success, judge alone, unchecked",
        )
    )
    [row] = csv.DictReader(saved(page, page.get_by_label("Save Leaderboard as CSV")).splitlines())
    assert (row["Policy"], row["Success from"]) == ("'=pi", "judge")
    assert float(row["Success low"]) < float(row["Success"]) == pytest.approx(1 / 41)


def test_focus_stays_and_a_control_keeps_only_its_own_keys(report, study):
    page = report.open(f"{file_url(study)}#view=explorer")
    menu = page.locator("#filters").get_by_label("Policy")
    menu.focus()
    menu.select_option("steady")
    expect(menu).to_be_focused()
    page.keyboard.press("j")
    page.locator("#play").focus()
    page.keyboard.press("j")
    expect(page.locator(".lane h3").first).to_have_text("good_1")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Pause")
    expect(menu).to_have_value("steady")
    page.wait_for_url(lambda url: "t=" in url and "t=0.000" not in url)


def test_a_link_to_nothing_says_so(report, study):
    page = report.open(f"{file_url(study)}#view=explorer&case=gone")
    expect(page.locator("#lost")).to_contain_text("This run has no rollout gone")
    report.follow("#view=explorer&q=nothing+matches")
    for key in ("e", "Space", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#player")).to_be_hidden()


def test_a_narrow_screen_does_not_overflow(report, tmp_path):
    report.page.set_viewport_size({"width": 390, "height": 700})
    page = report.open(
        file_url(make_run(tmp_path, [flat("a", 0.5, n, task="x" * 90) for n in range(3)]))
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    report.listed().last.click()
    expect(page.locator("#play")).to_be_in_viewport()


@pytest.fixture
def filmed(tmp_path):
    (tmp_path / "real" / "deep").mkdir(parents=True)
    video = shutil.copyfile(AWKWARD_VIDEOS / "plain.mp4", tmp_path / "real" / "v.mp4")
    (tmp_path / "link").symlink_to(tmp_path / "real" / "deep")
    return make_run(
        tmp_path / "link", [flat("a", 0.5, video=str(video), timestamps=[*range(0, 8000, 1000)])]
    )


def test_a_folder_behind_a_link_has_its_videos_and_a_wrong_clock_is_named(report, filmed):
    for folder in (filmed.report_dir, filmed.report_dir.resolve()):
        page = report.open((folder / "report.html").as_uri())
        expect(page.locator(".caution").first).to_contain_text("past the video's end")
    report.faults.clear()  # through the link, the first address of the video is not found


@pytest.mark.slow
def test_a_bundle_holds_exactly_its_run_and_never_loses_footage(filmed, tmp_path):
    bundle = tmp_path / "bundle"
    make_run(
        tmp_path / "other", [flat("b", 1, video=str(AWKWARD_VIDEOS / "vp9.webm"))], bundle=bundle
    )
    prm_judge.report(filmed.root, bundle=bundle)
    assert [path.suffix for path in (bundle / "media").iterdir()] == [".mp4"]
    before = {path: path.read_bytes() for path in bundle.rglob("*.*")}
    (tmp_path / "real" / "v.mp4").unlink()
    assert (
        "was kept"
        in prmjudge("report", "--run-root", filmed.root, "--bundle", bundle, status=1).stdout
    )
    assert {path: path.read_bytes() for path in bundle.rglob("*.*")} == before
    assert "bundle_incomplete" in warning_codes(
        prm_judge.report(filmed.root, bundle=tmp_path / "new")
    )


def test_a_served_page_follows_the_run(report, filmed):
    with serving(filmed.root) as server:
        page = report.open(f"{server.origin}/report.html")
        expect(page.get_by_role("link", name="open the labelling page")).to_have_attribute(
            "href", "label"
        )
        append_jsonl(filmed.root / "labels.jsonl", {"case_id": "a-0.5-0", "label": "success"})
        expect(page.locator(".answer")).to_contain_text("a succeeds in 100%")
        prm_judge.report(filmed.root, success_threshold=0.4)
        expect(page.locator("#summary")).to_contain_text("≥ 0.4")
        page.wait_for_selector("body[data-state=drawn]")
        page.wait_for_function("document.querySelector('video').readyState === 4")
    expect(page.locator("#offline")).to_be_visible()


def test_a_limit_on_address_space_costs_only_the_charts(report, tmp_path, monkeypatch):
    def limited(*arguments, run=subprocess.run, **options):
        limit = (8 * 2**30,) * 2
        return run(
            *arguments, **options, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
        )

    monkeypatch.setattr(_assets.sys, "prefix", str(tmp_path))  # as in a new installation
    monkeypatch.setattr(subprocess, "run", limited)
    run = make_run(tmp_path, [flat("a", 0.5, light="dim")], by="light")
    monkeypatch.undo()
    page = report.open(file_url(run))
    assert "no_charts" in warning_codes(run)
    expect(page.locator("#success")).to_contain_text("The charts could not be built")
    expect(page.locator("#leaderboard-table")).to_contain_text("50.0%")
