"""What a fitted judge adds: groups of failures, its own stages, and where an ending looks wrong."""

import io
import shutil

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import prm_judge
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from prm_judge_report_html._clusters import clusters
from tests.report.helpers import file_url, serving
from tests.support import (
    encode_video,
    frame_number,
    numbered_frames,
    read_jsonl,
    warning_codes,
    write_jsonl,
)

HOSTILE = "<img src=x> slipped"
STAGES = ["reach", "lift", "place"]
# By the start of a case's id: the stages done at each point, and the ending.
WAYS = {
    "done": ([0, 1, 2, 3, 3], [0, 0]),
    "drop": ([0, 1, 2, 2, 2], [5, 0]),
    "tilt": ([0, 1, 2, 2, 2], [0, 5]),
    "miss": ([0, 1, 1, 1, 1], [5, 0]),
}
LABELS = {
    "drop_0": {"stage_times": {"reach": 1.0, "lift": 3.0}, "label_drawn": "random"},
    "drop_1": {"stage": "lift", "reason": "too fast"},
    "drop_2": {"label": "failure"},
    "tilt_0": {"stage": "reach"},
    "done_0": {"label": "success", "label_drawn": "random"},
}


class Staged(BasePRMAdapter):
    def predict(self, case, output_dir):
        reached, ending = WAYS[case.case_id[:4]]
        return ProgressTrace(
            case.case_id,
            [done / 3 for done in reached],
            timestamps=[0, 2, 4, 6, 9.9],
            success_probs=[float(done == 3) for done in reached],
            stages=STAGES,
            stages_reached=reached,
            ending=[value + case.trial / 100 for value in ending],
            evidence=[[float(row == 0 and cell == 3) for cell in range(4)] for row in range(4)],
        )


def judged(folder, rows, pictures):
    encode_video(folder / "clip.mp4", pictures)
    rows = [{"task": "stack", "video": "clip.mp4"} | row for row in rows]
    manifest = write_jsonl(folder / "cases.jsonl", rows)
    run = prm_judge.run(manifest, prm=Staged(), run_root=folder / "run", stages=",".join(STAGES))
    assert "plugin_failed" not in warning_codes(run)
    return run


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    sizes = {"done": 4, "drop": 6, "tilt": 4, "miss": 2}
    ids = [f"{way}_{n}" for way, size in sizes.items() for n in range(size)]
    rows = [
        {"case_id": name, "model": "ab"[n % 2], "trial": n // 2} | LABELS.get(name, {})
        for n, name in enumerate(ids)
    ]
    return judged(tmp_path_factory.mktemp("fitted"), rows, numbered_frames(range(100)))


def figures(root):
    run = prm_judge.open_run(root)
    said = [
        (r.label, r.outcome.stage, r.outcome.credit, r.outcome.stage_times) for r in run.results
    ]
    draws = [(label.drawn, label.reviewer) for r in run.results if (label := r.outcome.label)]
    return run.verdicts, run.outcomes, warning_codes(run), said, draws


def reasons(root):
    tables = [table for table in prm_judge.open_run(root).tables if table.name == "reasons"]
    rows = [row for table in tables for row in table.rows]
    return {key.rpartition("/")[2]: row["reason"] for row in rows for key in row["cases"]}


def test_groups_are_few_and_follow_the_kinds_and_the_distances():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=10_000)
    points = 10 * np.eye(32)[truth] + random.normal(size=(10_000, 32))
    assert [len(set(truth[rows])) for rows in clusters(points, [None] * 10_000)] == [1, 1, 1]
    assert clusters(np.zeros((9, 2)), "aaaaaaabb") == [[*range(7)], [7, 8]]


def test_a_group_opens_its_rollouts_and_a_run_without_endings_has_none(report, fitted, study):
    page = report.open(file_url(fitted))
    groups = page.locator("#alike li")
    expect(groups.locator("h3 a")).to_have_text([f"watch {n} failures" for n in (6, 3, 3)])
    expect(groups.first).to_contain_text("Ended at lift (5 of them), 3 by the judge")
    expect(groups.first).to_contain_text("“too fast” 1")
    expect(groups.first.locator("img")).to_have_count(5)
    expect(page.locator("#alike")).to_contain_text("prmjudge serve")
    expect(page.locator("#strips")).to_contain_text("of 8 rollouts, 2 of them by the judge")
    assert page.locator("#alike input").count() == 0
    groups.first.get_by_text("watch").click()
    expect(report.listed()).to_have_text([f"drop_{n}" for n in range(6)])
    assert report.open(file_url(study)).locator("#alike, .evidence button").count() == 0


def test_naming_a_group_labels_nothing_and_replaces_no_reason_unasked(report, fitted, tmp_path):
    root = shutil.copytree(fitted.root, tmp_path / "run")
    before, own = figures(root), {"drop_1": "too fast"}
    with serving(root) as server:
        page = report.open(f"{server.origin}/report.html")
        group = page.locator("#alike li").first
        expect(page.locator("#used-reasons option")).to_have_attribute("value", "too fast")
        group.get_by_label("Reason for the group").press_sequentially(HOSTILE)
        group.get_by_role("button", name="Name the other 5").click()
        expect(group.locator(".given")).to_contain_text(f"“{HOSTILE}” 5")
        assert reasons(root) == {f"drop_{n}": HOSTILE for n in range(6)} | own
        assert not any("label" in line for line in read_jsonl(root / "labels.jsonl"))
        assert figures(root) == before

        with httpx.Client(base_url=server.origin, trust_env=False, timeout=60) as http:
            keys = {result.case.case_id: result.key for result in fitted.results}

            def status(case_id, seen="", reason="late", **more):
                message = {"cases": {keys.get(case_id, case_id): seen}, "reason": reason}
                return http.post("/review/group", json=message, **more).status_code

            assert [status(name) for name in ("drop_1", "drop_4", "done_0")] == [400] * 3
            assert (status("nobody"), status("miss_0", reason=" ")) == (404, 400)
            assert status("miss_0", headers={"Origin": "null"}) == 403

        group.get_by_label("Reason for the group").fill("dropped")
        group.get_by_role("button", name="Replace all 6 reasons").click()
        expect(group.locator(".given")).to_have_text("“dropped” 6")
        assert figures(root) == before
        group.get_by_role("button", name="Undo the naming").click()
        expect(group.locator(".given")).to_have_text("“too fast” 1")
    assert reasons(root) == own


def test_a_groups_reason_yields_to_a_later_label_and_belongs_to_its_video(fitted, tmp_path):
    root = shutil.copytree(fitted.root, tmp_path / "run")
    lines = [{"case_id": f"drop_{n}", "group_reason": "dropped"} for n in (2, 3, 4, 5)]
    lines += [
        {"case_id": "drop_3", "label": "failure"},
        {"case_id": "drop_4", "label": "failure", "reason": "knocked over"},
        {"case_id": "drop_5", "label": "success"},
        {"case_id": "miss_0", "group_reason": "missed", "video_digest": "another"},
    ]
    write_jsonl(root / "labels.jsonl", lines)
    named = {"drop_1": "too fast", "drop_2": "dropped", "drop_3": "dropped"}
    assert reasons(root) == named | {"drop_4": "knocked over"}


def test_the_judges_stages_are_marked_as_its_own_and_only_as_far_as_a_label_allows(report, fitted):
    page = report.open(file_url(fitted))
    by_judge = ["reach 2.00 s, by the judge", "lift 4.00 s, by the judge"]
    for name, moments, fact in [
        ("drop_4", by_judge, "Furthest stage, by the judge"),
        ("drop_0", ["reach 1.00 s", "lift 3.00 s"], "Furthest stage"),
        ("tilt_0", by_judge[:1], "Credit"),
    ]:
        page.locator("#case-list .open", has_text=name).click()
        expect(page.locator(".track button")).to_have_text(moments)
        expect(report.fact(fact)).to_be_visible()
    page.locator("#case-list .open", has_text="drop_2").click()
    expect(page.locator(".track button")).to_have_count(0)


def test_the_map_covers_the_picture_and_not_its_bars_and_only_at_the_end(report, tmp_path):
    rows = [{"case_id": name, "trial": 0} for name in ("drop", "done")]
    page = report.open(file_url(judged(tmp_path, rows, np.full((100, 128, 64, 3), 128))))
    shown = page.locator(".camera canvas")
    expect(shown).to_be_hidden()
    page.get_by_role("button", name="Show what looks wrong").click()
    expect(page.locator("#clock")).to_contain_text("10.00 /")
    picture = np.asarray(Image.open(io.BytesIO(shown.screenshot())).convert("RGB"), int)
    height, width, _ = picture.shape
    ys, xs = np.nonzero(picture[..., 0] - picture[..., 1] > 80)
    # The picture is half as wide as high, and its top right sixteenth is marked.
    box = [xs.min() - width / 2, xs.max() - width / 2, ys.min(), ys.max()]
    assert np.divide(box, height) == pytest.approx([1 / 8, 1 / 4, 0, 1 / 4], abs=0.02)
    page.get_by_role("button", name="Hide the map").click()
    expect(shown).to_be_hidden()
    page.get_by_role("button", name="Show what looks wrong").click()
    page.keyboard.press(",")
    page.keyboard.press(",")
    expect(shown).to_be_hidden()
    page.locator("#case-list .open", has_text="done").click()
    expect(page.locator(".evidence button")).to_have_count(0)


def test_past_a_dozen_groups_the_frames_come_from_the_videos(report, tmp_path):
    rows = [
        {"case_id": f"drop_{n}", "task": f"task {task}", "trial": n}
        for task in range(14)
        for n in range(2)
    ]
    page = report.open(file_url(judged(tmp_path, rows, numbered_frames(range(100)))))
    stored = "JSON.parse(document.getElementById('run-data').text).alike.filter(g => g.pictures)"
    assert len(page.evaluate(stored)) == 12
    page.get_by_label("Task of the groups").select_option(index=13)
    frames = page.locator("#alike canvas")
    expect(frames).to_have_count(6)
    shots = (Image.open(io.BytesIO(frame.screenshot())).convert("RGB") for frame in frames.all())
    assert [frame_number(shot.resize((160, 96))) for shot in shots] == [0, 20, 40, 60, 80, 99]


def test_choosing_a_benchmark_leaves_nothing_of_the_others(report, tmp_path):
    rows = [
        {"case_id": f"drop_{benchmark}_{n}", "benchmark": benchmark, "trial": n}
        for benchmark in ("kitchen", "garage")
        for n in range(2)
    ]
    rows += [{"case_id": "lost", "benchmark": "kitchen", "video": "gone.mp4", "label": "failure"}]
    page = report.open(file_url(judged(tmp_path, rows, numbered_frames(range(100)))))
    expect(page.locator("#notices")).to_contain_text("not be judged. It counts only by its label")
    expect(page.locator("#strips figure")).to_have_count(2)
    page.get_by_label("Task of the groups").select_option("stack · kitchen")
    report.listed().first.click()
    page.locator("nav").get_by_label("Benchmark").select_option("garage")
    expect(report.listed()).to_have_text(["drop_garage_0", "drop_garage_1"])
    for part in ("#strips", "#alike", "#explorer"):
        expect(page.locator(part)).to_contain_text("garage")
        expect(page.locator(part)).not_to_contain_text("kitchen")
    expect(page.locator("#notices")).not_to_contain_text("not be judged")


def test_a_rollouts_stages_are_above_the_fold_of_a_small_laptop(report, fitted):
    report.page.set_viewport_size({"width": 1366, "height": 657})
    page = report.open(f"{file_url(fitted)}#view=explorer")
    report.frames()
    expect(page.locator(".track button")).to_have_count(3)
    for part in [*page.locator(".track button").all(), page.locator("video")]:
        expect(part).to_be_in_viewport(ratio=1)
