"""What the page says, for ordinary runs and odd ones."""

import json
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import prm_judge
from tests.report.helpers import RICH_PLUGIN, file_url, make_run
from tests.support import encode_video, numbered_frames, outside_data, write_jsonl

HOSTILE = "</script><img src=x onerror=alert(1)><!--data--> =1+1 50%_a&b 抓取 {{7*7}} '\""


def test_the_first_screen_has_the_problems_then_figures_with_their_counts(report, study):
    page = report.open(file_url(study))
    expect(page.locator("#summary")).to_contain_text("13 of 14")
    expect(page.locator("#notices .error")).to_contain_text("no_curve (steady, stack): The rollout")
    expect(page.locator("#success")).to_be_in_viewport()
    headers = page.locator("#leaderboard-table thead button").all_inner_texts()
    assert [h.split("\n")[0] for h in headers[:5]] == [
        "Policy",
        "Success ↑",
        "Rollouts",
        "SR ↑",
        "MP ↑",
    ]
    assert "CRA ↓\nCumulative regret" in headers
    best = page.locator("#leaderboard-table tbody tr").first.locator("td")
    expect(best.first).to_have_text("steady")
    for column, text in (
        (1, "50.0%"),  # 10 of 10 on one task, and 0 of 1 on the other
        (1, "rank 1–2"),
        (3, "81.8%"),
        (3, "9/11"),
        (3, "51.6–100.0%"),
    ):
        expect(best.nth(column)).to_contain_text(text)
    expect(best.nth(1).locator("sup")).to_have_text("a")

    cell = report.mark("heat-map", "steady on stack")
    cell.hover(force=True)
    expect(page.locator("#tooltip")).to_contain_text(
        "100.0% (10/10, labels and judge, unchecked) 95% interval: 0.0–100.0%"
    )
    page.get_by_text("Every figure for each policy and task").click()
    row = page.locator("#task-table tr", has_text="9/10")
    expect(row).to_contain_text("59.0–100.0%")
    headers = page.locator("#task-table thead th").all_inner_texts()
    recovery = row.locator("td").nth(headers.index("DRR ↑\nDrawdown recovery"))
    expect(recovery).to_have_text("–n = 0")  # nothing dropped

    # The judge fails `unfinished` too, but its label says that it succeeded.
    expect(report.fact("Failures", "#histogram")).to_have_text("2")
    expect(report.fact("Mean max progress", "#histogram")).to_have_text("40.0%")
    expect(report.fact("With a drawdown", "#histogram")).to_have_text("1/2")
    page.locator("#failures").get_by_label("Policy", exact=True).select_option("clumsy")
    expect(report.fact("Mean max progress", "#histogram")).to_have_text("80.0%")
    page.locator("#leaderboard-table").get_by_role("button", name="MP ↑").click()
    expect(best.first).to_have_text("clumsy")
    page.get_by_label("Average", exact=True).select_option(label="Medians")
    expect(best.first).to_have_text("steady")  # still by MP, whose median is higher
    expect(best.nth(3)).to_contain_text("100.0%")


def test_charts_export_light_from_a_dark_page_that_fits_a_phone(report, study, tmp_path):
    report.page.emulate_media(color_scheme="dark")
    report.page.set_viewport_size({"width": 380, "height": 800})
    page = report.open(file_url(study))
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.locator(".canvas svg").count() == 11
    for place, kind in [("#heat-map", "SVG"), (".lane", "SVG"), ("#mean-curves", "PNG")]:
        with page.expect_download() as download:
            page.locator(place).first.get_by_role("button", name=kind).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    texts = {n.text: n.get("fill") for n in ElementTree.parse(tmp_path / "policy-task.svg").iter()}
    assert texts["steady"] == "#1b1f24"
    assert "processed" in (tmp_path / "good-0.svg").read_text()
    picture = Image.open(tmp_path / "mean-progress.png").convert("RGBA")
    assert picture.width > 1500
    assert picture.getpixel((0, 0)) == (255, 255, 255, 255)
    assert (np.asarray(picture) == (0x00, 0x72, 0xB2, 255)).all(axis=2).sum() > 1000


def test_a_plugins_output_and_a_judges_extras_show_and_text_stays_text(report, tmp_path):
    encode_video(tmp_path / "a.mp4", numbered_frames(range(300)), fps=30)
    names = dict.fromkeys(("case_id", "task", "model", "benchmark"), HOSTILE)
    rows = [{"case_id": "__proto__", "model": "constructor", "task": "toString"}, names]
    plugins = [str(RICH_PLUGIN), "metrics_default"]
    run = make_run(tmp_path, [row | {"video": "a.mp4"} for row in rows], prm=None, plugins=plugins)
    page = report.open(file_url(run))
    expect(page.locator("#leaderboard-table")).to_contain_text("WORK ↓")
    expect(page.locator("#leaderboard-table")).to_contain_text("12.5 J")
    expect(page.locator("#glossary")).to_contain_text("Joules spent. Lower is better.")
    expect(page.locator("#findings")).to_contain_text(f"Found: {HOSTILE}")
    expect(page.locator("#notices")).to_contain_text(f"Odd: {HOSTILE}")
    page.locator("#heat-map").get_by_label("Metric").select_option("WORK")
    report.mark("heat-map", "onerror", "Work done").hover(force=True)
    expect(page.locator("#tooltip")).to_contain_text(HOSTILE)

    page.locator("nav").get_by_text("Energy").click()
    expect(page.locator("#about-energy td")).to_have_text(["Watch", HOSTILE, "−12.5 pts", "–"])
    page.locator("#about-energy").get_by_text("Watch").click()
    expect(page.locator(".lane h3").first).to_have_text(HOSTILE)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".reason").first).to_contain_text(f"{HOSTILE} at frame 15")
    expect(page.locator(".sampling")).to_contain_text("19 samples, 0.50 s apart (15 frames)")
    expect(page.locator(".caution").first).to_have_text(f"No score at 5.00 s: refused: {HOSTILE}")
    legend = ["processed", "raw", "backward", "success probability", "threshold"]
    expect(page.locator(".lane .role-legend-label text")).to_have_text(legend)
    assert report.frames() == [15]
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("rows", "plugins", "said"),
    [
        ([{"case_id": n, "video": "gone.mp4"} for n in range(10)], [], "Show all 10"),
        ([{"case_id": "a", "progress": [0.5]}], ["no:metrics_default"], "1 sample."),
        (
            [{"case_id": "a", "video": "gone.mp4", "progress": [0, 1]}],
            ["no:metrics_default", "no:metrics_arena", "no:metrics_stats"],
            "gone.mp4 does not exist",
        ),
    ],
    ids=["every case failed", "one point", "no metrics"],
)
def test_a_run_with_little_in_it_still_has_a_report(report, tmp_path, rows, plugins, said):
    page = report.open(file_url(make_run(tmp_path, rows, plugins=plugins)))
    expect(page.locator("main")).to_contain_text(said)
    for word in ("NaN", "undefined", "null"):
        expect(page.locator("main")).not_to_contain_text(word)


def test_every_curve_and_clock_reaches_the_page_unchanged(report, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        {
            "case_id": f"case/{number}%",
            "progress": rng.random(length).tolist(),
            "timestamps": rng.uniform(0.001, 300, length).cumsum().tolist(),
        }
        for number, length in enumerate(rng.integers(1, 12, 600))
    ]
    run = make_run(tmp_path, rows, smoothing="weighted_window", plugins=["metrics_default"])
    shown = report.open(file_url(run)).evaluate(
        """async () => JSON.stringify((await import("report/data.js")).cases
            .map(one => [one.key, [...one.curve], [...one.raw], [...one.clock]]))"""
    )
    for result, (key, *series) in zip(run.results, json.loads(shown), strict=True):
        assert key == result.key
        stored = [result.curve, result.unsmoothed, result.trace.timestamps]
        np.testing.assert_allclose(series, stored, atol=1e-4, rtol=0)


def test_published_rollouts_open_on_the_missed_successes(report, tmp_path):
    manifest = outside_data("data/rollouts/cases.jsonl")
    page = report.open(
        file_url(prm_judge.run(manifest, prm="recorded", run_root=tmp_path, success_threshold=0.99))
    )
    warning = page.locator("#notices li", has_text="the judge misses")
    expect(warning).to_contain_text("labelled successes")
    expect(warning).to_be_in_viewport(ratio=1)
    page.locator("nav").get_by_label("Benchmark").select_option("RoboTwin")
    expect(page.locator("#leaderboard-table tr.section")).to_have_text(["RoboTwin"])
    warning.get_by_role("link").click()
    expect(page.locator("#case-count")).to_have_text("6 rollouts")
    expect(page.locator("nav").get_by_label("Benchmark")).to_have_value("RoboTwin")
    expect(page.locator(".sampling")).to_contain_text("spread over the video")


def test_a_run_of_the_older_tool_gets_the_same_report(report, tmp_path):
    old = outside_data("data/rollouts/run_1.5")
    run = prm_judge.report(old, visualize_output_dir=tmp_path)
    page = report.open(file_url(run))
    expect(page.locator("#case-count")).to_have_text(f"{len(run.results)} rollouts")
    expect(page.locator(".sampling")).to_contain_text("spread over the video")


def test_the_page_opens_with_the_verdict_and_orders_by_it(report, tmp_path):
    rows = [
        {"case_id": n, "model": model, "progress": [level] * 8, "label": label}
        for model, level, label in (("fooling", 1, False), ("<b>true", 0.5, True))
        for n in range(12)
    ]
    for judge in ("recorded", "none"):
        run = prm_judge.run(
            write_jsonl(tmp_path / "cases.jsonl", [row | {"task": "t"} for row in rows]),
            prm=judge,
            run_root=tmp_path / judge,
        )
        page = report.open(file_url(run))
        assert page.inner_text(".answer").startswith("<b>true leads fooling")
        first = page.locator("#leaderboard-table tbody tr").first.locator("td").all_inner_texts()
        assert first[0] == "<b>true" and "100.0%" in first[1] and "by the labels" in first[1]
        assert page.inner_text("#methods p") == run.summary["methods"]


def test_conditions_and_checkpoints_are_drawn_and_lead_to_their_rollouts(report, tmp_path):
    rows = [
        {"case_id": f"{light}-{step}-{n}", "task": "t", "light": light, "step": step}
        | {"progress": [1 if light == "nominal" and step > 1 else 0.2] * 8}
        for light in ("nominal", "<dim>")
        for step in (1, 2, 10)
        for n in range(10)
    ]
    manifest = write_jsonl(tmp_path / "cases.jsonl", rows)
    run = prm_judge.run(
        manifest,
        prm="recorded",
        run_root=tmp_path / "run",
        by="light",
        over="step",
        success_threshold=0.99,
    )
    page = report.open(file_url(run))
    assert "<dim> costs default 67 points" in page.inner_text("#about-conditions .answer")
    for section, words, rollouts in (
        ("conditions", "light <dim>", 30),
        ("checkpoints", "step 10", 20),
    ):
        page.locator(f'#about-{section} path[aria-label*="{words}"]').last.click(force=True)
        expect(report.listed().first).to_contain_text(words.split()[1])
        expect(page.locator("#explorer")).to_contain_text(f"{rollouts} ")
