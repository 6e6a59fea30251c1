"""A mark's count, tooltip, link and saved figure all tell of the same rollouts."""

import itertools
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from prm_judge.files import append_jsonl
from tests.report.helpers import file_url, make_run, serving
from tests.support import encode_video, numbered_frames, prmjudge, write_jsonl

RESNETS = ["diffusion_policy_resnet18", "diffusion_policy_resnet50"]
RANKS = [f"openvla_7b_finetuned_on_bridge_v2_with_lora_rank{n}_and_lr_5e-4_final" for n in (32, 64)]
POLICIES = [*RESNETS, *RANKS, *(f"p{n}" for n in range(8))]
STALL, FLAT, RISE = [0, 0.4, 0.5, *[0.5] * 5], [0] * 8, [0, 0.5, 1]


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Twelve policies, the best first. p6 was not judged at pouring, and p7 neither poured nor
    ran in dim light."""
    rows = [
        {"case_id": f"{light}{n}", "model": model, "task": task, "light": light}
        | {"progress": RISE if n >= place // 3 else STALL}
        | ({"progress": None, "video": "gone.mp4"} if (model, task) == ("p6", "pour") else {})
        for place, model in enumerate(POLICIES)
        for task, light, n in itertools.product(("stack", "pour"), ("nominal", "dim"), range(4))
        if model != "p7" or (task, light) == ("stack", "nominal")
    ]
    return make_run(tmp_path_factory.mktemp("crowd"), rows, by="light")


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    rows = [
        {"case_id": f"{step}-{n}", "benchmark": benchmark, "model": f"{benchmark}bot", "step": step}
        | {"progress": RISE if n < step // 10 else STALL}
        for benchmark, step, n in itertools.product(("real", "sim"), (10, 20, 30), range(4))
    ]
    return make_run(tmp_path_factory.mktemp("training"), rows, over="step")


def saved(page, figure):
    page.wait_for_timeout(150)  # Chromium drops a page's eleventh download within a second
    with page.expect_download() as download:
        page.locator(figure).get_by_role("button", name="SVG").click()
    return ElementTree.parse(download.value.path()).getroot()


def texts(svg):
    return ["".join(text.itertext()) for text in svg.findall(".//{*}text")]


def collisions(page, selector):
    """The texts of those that lie over one another."""
    boxes = page.locator(selector).evaluate_all(
        "all => all.map(one => [one.textContent, one.getBoundingClientRect().toJSON()])"
    )
    assert len(boxes) > 1
    return [
        (first, second)
        for (first, a), (second, b) in itertools.combinations(boxes, 2)
        if min(a["right"], b["right"]) - max(a["left"], b["left"]) > 1
        and min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]) > 1
    ]


def test_a_phone_shows_every_name_and_figure_apart(report, crowd):
    report.page.set_viewport_size({"width": 390, "height": 700})
    page = report.open(file_url(crowd))
    for figure in ("#success", "#heat-map", "#milestones", "#mix-by-policy", "#about-conditions"):
        names = page.locator(f"{figure} svg").first.locator("text").all_text_contents()
        assert set(RESNETS) <= set(names)
        assert len({name for name in names if name.startswith("openvla")}) == 2
    for figure in ("#heat-map", '[data-table="conditions"]', ".lane .chart"):
        assert collisions(page, f"{figure} :is(text, .export:has(> [title]), h3, p)") == []
    assert page.evaluate(
        "[...document.querySelectorAll('html, .canvas')].every(n => n.scrollWidth <= n.clientWidth)"
    )


def test_a_cell_without_a_figure_says_why(report, crowd):
    page = report.open(file_url(crowd))
    expect(report.mark("heat-map", "p7 on pour: not run")).to_be_attached()
    expect(report.mark("about-conditions", "p7, light dim: not run")).to_be_attached()
    assert "not run" in texts(ElementTree.parse(crowd.report_dir / "conditions.svg"))
    report.click_mark("heat-map", "p6 on pour: not judged")
    expect(page.locator("#case-count")).to_have_text("8 rollouts")


def test_a_saved_figure_says_what_it_holds(report, crowd):
    page = report.open(file_url(crowd))
    assert "8 of 12 policies." in "".join(texts(saved(page, "#milestones")))
    assert {"16/16", *RANKS} <= set(texts(saved(page, "#success")))
    assert "12 + 4" in texts(saved(page, "#mix-by-policy"))
    assert "100%(8/8)" in [text.replace(" ", "") for text in texts(saved(page, "#heat-map"))]

    report.follow("#charted=p3,p6")
    expect(report.mark("milestones", "p0")).to_have_count(0)
    for figure in (
        "#success",
        "#ranking",
        "#heat-map",
        "#mix-by-policy",
        '[data-table="conditions"]',
    ):
        words = texts(saved(page, figure))
        assert "2 of 12 policies." in "".join(words) and "p0" not in words
    lines = saved(page, "#milestones").findall(".//*[@aria-roledescription='line mark']")
    assert len({line.get("stroke") for line in lines}) == 2

    page.locator("#failures").get_by_label("Policy", exact=True).select_option("p3")
    page.locator("#failures").get_by_label("Task", exact=True).select_option("pour")
    assert "Failure progress and recovery: p3 · pour" in texts(saved(page, "#histogram"))


def test_a_figure_for_a_paper_tells_long_names_apart(crowd):
    words = "".join(texts(ElementTree.parse(crowd.report_dir / "conditions.svg")))
    assert "rank32" in words and "rank64" in words


def test_a_benchmarks_line_or_band_opens_the_checkpoint_that_its_tooltip_names(report, training):
    page = report.open(file_url(training))
    others = page.locator("main :is(td, text)", has_text="realbot")
    assert others.count() > 0
    page.locator("nav").get_by_label("Benchmark").select_option("sim")
    expect(others).to_have_count(0)
    expect(page.locator("#about-checkpoints .answer")).to_contain_text("For all benchmarks. ")
    assert "Success over step: simbot · sim" in texts(saved(page, '[data-table="trends"]'))

    for mark, along, below, step in (("line", 0.7, 0, 30), ("area", 0.3, 25, 20)):
        page.locator("#about-checkpoints svg").evaluate("n => n.scrollIntoView({block: 'center'})")
        dots = page.locator("#about-checkpoints .role-mark.mark-symbol path").all()
        a, b = (dot.bounding_box() for dot in dots[1:])
        x, y = (
            (1 - along) * (a[start] + a[size] / 2) + along * (b[start] + b[size] / 2)
            for start, size in (("x", "width"), ("y", "height"))
        )
        page.mouse.move(x, y + below)
        under = "([x, y]) => document.elementFromPoint(x, y).ariaRoleDescription"
        assert page.evaluate(under, [x, y + below]) == f"{mark} mark"
        expect(page.locator("#tooltip")).to_contain_text(f"simbot · sim, step {step}")
        page.mouse.click(x, y + below)
        expect(report.listed()).to_have_text([f"{step}-{n}" for n in range(4)])
        expect(page.locator("#filters .token")).to_contain_text(f"simbot · sim, step {step}")


TIES = {
    "kind": ([{"progress": STALL}, {"progress": FLAT}], {}, "never started", "curve never rose"),
    "stage": (
        [{"stage": "lift"}, {"stage": "reach"}],
        {"stages": "reach,lift,place", "prm": "none"},
        "reach",
        "ended at reach",
    ),
    "reason": (
        [{"label": False, "reason": "slipped"}, {"label": False, "reason": "missed"}],
        {"prm": "none"},
        "missed",
        "“missed”",
    ),
}


@pytest.mark.parametrize(("ways", "options", "in_terminal", "on_page"), TIES.values(), ids=TIES)
def test_a_tie_goes_one_way_everywhere(report, tmp_path, ways, options, in_terminal, on_page):
    encode_video(tmp_path / "v.mp4", numbered_frames(range(8)))
    rows = [way | {"model": "tied"} for way in ways * 2] + [ways[1] | {"model": "other"}]
    rows = [row | {"case_id": n, "video": "v.mp4"} for n, row in enumerate(rows)]
    run = make_run(tmp_path, rows, **options)
    assert re.search(
        f"^tied .* {in_terminal}", prmjudge("report", "--run-root", run.root).stdout, re.M
    )
    page = report.open(file_url(run))
    expect(page.locator("#strips")).to_contain_text(f"tied: {on_page} in 2 of 4")
    page.get_by_role("link", name=f"tied: {on_page}").click()
    expect(report.listed()).to_have_text(["1", "3"])


def test_a_bar_opens_as_many_rollouts_as_it_counts(report, tmp_path):
    rows = [
        {"case_id": "staged", "progress": STALL, "stage": "reach"},
        {"case_id": "stalled", "progress": STALL, "label": False},
        {"case_id": "unseen", "video": "gone.mp4", "label": False},
    ]
    page = report.open(file_url(make_run(tmp_path, rows, stages="reach,place")))
    for figure, words, listed in (
        ("failure-profile", "(n = 2)", ["staged", "stalled"]),
        ("mix-by-policy", "Ended at reach: 1", ["staged"]),
        ("mix-by-policy", "Curve stalled: 1", ["stalled"]),
        ("mix-by-policy", "Failed: 1", ["unseen"]),
    ):
        report.click_mark(figure, words)
        expect(report.listed()).to_have_text(listed)
    report.open(page.url)
    expect(report.listed()).to_have_text(["unseen"])


def test_new_labels_leave_tables_as_the_reader_set_them(report, tmp_path):
    rows = [
        {"case_id": f"{step}", "task": f"task {step}", "step": step % 2, "progress": STALL}
        for step in range(12)
    ]
    run = make_run(tmp_path, rows, over="step")
    with serving(run.root) as server:
        page = report.open(f"{server.origin}/report.html")
        count = "document.querySelectorAll('section, .canvas svg, .export').length"
        before = page.evaluate(count)
        page.locator("#about-checkpoints").get_by_text("The figures").click()
        page.get_by_text("Every figure for each policy and task").click()
        search = page.locator("#task-table").get_by_label("Search")
        search.fill("task 1")
        append_jsonl(run.root / "labels.jsonl", {"case_id": "11", "label": "success"})
        expect(report.mark("heat-map", "task 11", "100.0%")).to_be_attached()
        expect(search).to_be_focused()
        page.keyboard.type("1")
        expect(page.locator("#task-table td.name")).to_have_text(["task 11"])
        expect(page.locator("#about-checkpoints table").first).to_be_visible()
        assert page.evaluate(count) == before


@pytest.mark.slow
def test_the_terminal_names_what_a_bundle_lacks_and_keeps_names_apart(tmp_path):
    rows = [
        {"case_id": f"lost-{light}", "task": "t", "model": model, "light": light}
        | {"video": "gone.mp4", "progress": STALL}
        for model in RANKS
        for light in ("nominal", *(f"lamp {n}" for n in range(12)))
    ]
    # A failed case and a long answer leave no room for ordinary warnings.
    manifest = write_jsonl(tmp_path / "cases.jsonl", [*rows[1:], rows[0] | {"progress": None}])
    flags = ["--prm", "recorded", "--success-threshold", 0.9, "--by", "light"]
    flags += ["--run-root", tmp_path / "run", "--bundle", tmp_path / "bundle"]
    out = prmjudge("run", "--manifest", manifest, *flags, status=1).stdout
    assert re.search(
        r"bundle_incomplete\]: 26 rollouts lack .* Rollouts: lost-", " ".join(out.split())
    )
    assert re.search("^light .*rank32.*rank64", out, re.M)
