"""Stages, time and reasons: on the page, as figures for a paper, and in a notebook."""

import shutil
from xml.etree import ElementTree

import altair as alt
import pytest
import vl_convert
from playwright.sync_api import expect

import prm_judge
from tests.report.helpers import file_url, make_run
from tests.support import encode_video, numbered_frames, warning_codes

HOSTILE = "<img src=x>"
REACH, LIFT = {"reach": 1.0}, {"reach": 1.0, "lift": 3.0}


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Labels and videos, but no judge."""
    folder = tmp_path_factory.mktemp("staged")
    encode_video(folder / "clip.mp4", numbered_frames(range(100)))
    rollouts = {
        "quick": {"stage_times": LIFT | {"place": 4.0}},
        "slow": {"stage_times": LIFT | {"place": 8.0}},
        "dropped": {"stage_times": LIFT, "reason": "dropped it"},
        "slipped": {"stage_times": {"reach": 2.0, "lift": 6.0}, "reason": "Dropped it."},
        "fell": {"stage_times": LIFT, "reason": "dropped it"},
        "helped": {"stage_times": LIFT | {"place": 7.0}, "interventions": 2},
    }
    rows = [{"case_id": name, "model": "careful"} | marks for name, marks in rollouts.items()]
    rows += [
        {"case_id": f"miss_{n}", "model": HOSTILE, "stage_times": REACH, "reason": f"note {n}"}
        for n in range(10)
    ]
    rows = [row | {"video": "clip.mp4"} for row in rows]
    return make_run(folder, rows, prm="none", stages="reach,lift,place")


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    """No judge and no videos. Time decides, and everything takes 2 s longer on the robot."""
    folder = tmp_path_factory.mktemp("sheet")
    lines = [
        f"{policy},stack,{trial},1,{seconds + 2 * (world == 'robot')},{world}"
        for policy, seconds in {"a": 3, "b": 5, "c": 7, "d": 9}.items()
        for world in ("sim", "robot")
        for trial in range(3)
    ]
    (folder / "sheet.csv").write_text(
        "\n".join(["policy,task,trial,success,seconds,world", *lines])
    )
    options = {"measure": "time", "by": "world", "baseline": "sim"}
    return prm_judge.run(folder / "sheet.csv", run_root=folder / "run", **options)


def figures(run):
    return {path.name for path in (run.root / "paper").glob("*.pdf")}


def test_each_mark_opens_its_rollouts_at_the_moment_that_matters(report, staged):
    page, section = report.open(file_url(staged)), "about-where-they-differ"
    assert page.locator("section").first.get_attribute("id") == section
    expect(report.mark("success", "careful", "Credit: 77.8%")).to_be_attached()
    expect(report.mark("heat-map", "careful on stack", "Credit: 77.8%")).to_be_attached()
    expect(page.locator("#strips")).to_contain_text("careful: “dropped it” in 3 of 6")
    expect(page.locator("#leaderboard-table tr", has_text="careful")).to_contain_text("3/6")
    expect(page.locator("#references")).to_contain_text("Agresti")

    def click(*words):
        label = "".join(f'[aria-label*="{word}"]' for word in words)
        page.locator(f"#{section} path{label}").last.click(force=True)

    click("careful, lift: 100%")
    expect(report.listed()).to_have_text(["dropped", "slipped", "fell", "helped"])
    assert report.frames() == [30]
    page.keyboard.press("j")
    expect(page.locator("#clock")).to_contain_text("6.00 /")
    assert report.frames() == [60]
    page.locator(".track").get_by_text("reach").click()
    assert report.frames() == [20]

    click("careful: 33% by 8 s")
    expect(report.listed()).to_have_text(["slow"])
    assert report.frames() == [80]
    expect(report.fact("Time to success")).to_have_text("8.00 s")

    expect(page.locator('[data-table="reasons"]')).to_contain_text("8 commonest of 12 reasons")
    click("careful: dropped it", "3 of 4 failures")
    expect(report.listed()).to_have_text(["dropped", "slipped", "fell"])

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Reason", exact=True).select_option("dropped it")
    expect(report.listed()).to_have_text(["dropped", "slipped", "fell"])
    report.click_mark("mix-by-policy", "img", "Ended at reach")
    expect(page.locator("#case-count")).to_have_text("10 rollouts")
    report.click_mark("mix-by-policy", "careful", "Done only with help")
    expect(report.listed()).to_have_text(["helped"])
    expect(report.fact("Interventions")).to_have_text("2")
    expect(page.locator(".lane .caution")).to_contain_text("counts as a failure")


def test_time_decides_in_seconds_with_no_judge_and_no_videos(report, sheet):
    page = report.open(file_url(sheet))
    expect(page.locator("#success .chart")).to_contain_text("10 s")
    expect(report.mark("heat-map", "b on stack", "Time to success: 6.0 s")).to_be_attached()
    expect(page.locator('[data-table="conditions"] svg')).to_contain_text("7.0 s (+2.0")
    assert page.locator(".empty:visible, #strips:visible, #progress, #play:visible").count() == 0
    point = page.locator('[data-table="agreement"] path[aria-label*="under sim: 5.0 s"]').last
    point.click(force=True)
    expect(page.locator("#case-list li").first).to_contain_text("b · stack")
    assert figures(sheet) == {"time.pdf", "time_to_success.pdf", "conditions.pdf", "agreement.pdf"}


def test_a_report_renews_its_own_figures_and_keeps_every_other_file(staged, tmp_path):
    assert figures(staged) == {"credit.pdf", "stages.pdf", "time_to_success.pdf", "reasons.pdf"}
    paper = shutil.copytree(staged.root, tmp_path / "run") / "paper"
    shutil.copy(paper / "credit.pdf", paper / "figure-1.pdf")
    (paper / "reasons.pdf").write_bytes(b"%PDF mine")
    (paper / "stages.pdf").unlink()
    run = prm_judge.report(tmp_path / "run", measure="time")
    assert "plugin_failed" not in warning_codes(run)
    kept = {"figure-1.pdf", "reasons.pdf"}
    assert figures(run) == kept | {"time.pdf", "stages.pdf", "time_to_success.pdf"}
    assert (paper / "reasons.pdf").read_bytes() == b"%PDF mine"
    drawn = (paper / "time.pdf").read_bytes()
    assert drawn.startswith(b"%PDF") and b"/FontFile" in drawn and b"/Subtype /Image" not in drawn


def test_a_figure_by_the_judge_alone_says_so_and_keeps_names_as_text(tmp_path):
    rows = [
        {"case_id": f"{step}-{n}", "model": HOSTILE, "step": step, "progress": [0, n % 2]}
        for step in (1, 2)
        for n in range(4)
    ]
    run = make_run(tmp_path, rows, over="step")
    words = " ".join(ElementTree.parse(run.report_dir / "trends.svg").getroot().itertext())
    assert "unchecked" in words and HOSTILE in words
    assert figures(run) == {"success.pdf", "trends.pdf"}
    assert "unchecked" in run.charts()["success"].to_dict()["title"]["subtitle"]


@pytest.mark.slow
def test_in_a_notebook_a_run_shows_itself_and_gives_its_charts(staged):
    shown = staged._repr_html_()
    assert "77.8%" in shown and "Next:" in shown
    assert "&lt;img src=x&gt;" in shown and HOSTILE not in shown
    charts = staged.charts()
    assert {f"{name}.pdf" for name in charts} == figures(staged)
    assert isinstance(charts["stages"], alt.LayerChart)
    drawn = vl_convert.vegalite_to_svg(charts["stages"].properties(width=300).to_dict())
    assert "careful, place: 33%" in drawn


def test_a_card_with_nothing_to_show_is_left_out(report, tmp_path):
    rows = [{"case_id": n, "progress": [0, 0.25, 0.5, 0.75, 1]} for n in range(3)]
    page = report.open(file_url(make_run(tmp_path, rows)))
    assert page.locator("#success-profile").count() == 1
    assert page.locator("#events, #histogram, #failure-profile, .chart .empty").count() == 0
