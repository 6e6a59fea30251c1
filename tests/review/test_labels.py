import random
import shutil
from urllib.parse import quote

import pytest

import prm_judge
from tests.review.site import Site, assert_blind, greys_on_screen, make_run, ready, record_traffic
from tests.support import write_jsonl

LABELS = "labels.jsonl"
KEY = "secret_bench/secret_mid/secret_task/secret_1"


def name(line):
    return line["model"], line["case_id"]


def sample(site):
    return [name(line) for line in site.lines(LABELS) if line["drawn"] == "random"]


def label_next(site, **request):
    offer = site.post("label/next", **request)
    assert site.post("label", id=offer["id"], label="success") == {"saved": True}
    return offer


def sample_as_analysed(site):
    results = prm_judge.open_run(site.root).results
    return sum(result.details.get("review", {}).get("drawn") == "random" for result in results)


def test_labelling_by_keyboard_is_blind_and_leaves_the_manifest_alone(serve, tmp_path, page):
    site = serve(make_run(tmp_path))
    manifest = (tmp_path / "cases.jsonl").read_bytes()
    assert "--vote" in site.http.get("/vote").text
    site.post("vote/next", 404)
    replies = record_traffic(page)
    page.goto(f"{site.url}/label")
    for _ in range(6):
        ready(page)
        page.keyboard.press("s" if greys_on_screen(page)[0] < 80 else "f")
    ready(page)
    assert page.inner_text("#done") == "No rollout is left to label."
    assert page.inner_text("#tally") == "6 of 6 rollouts in the random sample"
    labels = {r.key: (r.case.model, r.label) for r in prm_judge.open_run(site.root).results}
    assert set(labels.values()) == {
        ("secret_dark", "success"),
        ("secret_mid", "failure"),
        ("secret_light", "failure"),
    }
    assert (tmp_path / "cases.jsonl").read_bytes() == manifest
    assert_blind(site, page, replies)

    last = site.lines(LABELS)[-1]
    assert set(last) == {
        *("benchmark", "model", "task_name", "case_id", "label", "drawn", "time"),
        *("reviewer", "video_digest"),
    }
    page.keyboard.press("u")
    ready(page)
    page.click(".review-choices [aria-pressed=false] >> nth=0")
    ready(page)
    changed = site.lines(LABELS)[-1]
    assert (name(changed), changed["drawn"]) == (name(last), "random")
    assert changed["label"] != last["label"]


def test_labels_after_a_skip_join_the_sample_only_once_it_is_labelled(site, page):
    page.goto(f"{site.url}/label")
    for key in "snff":
        ready(page)
        page.keyboard.press(key)
    ready(page)
    assert page.inner_text("#tally") == "1 of 6 rollouts in the random sample · 2 waiting"
    assert "You skipped 1 rollout" in page.inner_text("#note")
    assert [line["drawn"] for line in site.lines(LABELS)] == ["random", "chosen", "chosen"]
    assert sample_as_analysed(site) == 1
    for key in "ks":
        page.keyboard.press(key)
        ready(page)
    assert page.inner_text("#tally") == "4 of 6 rollouts in the random sample"
    assert [line["label"] for line in site.lines(LABELS)[3:]] == ["success", "failure", "failure"]
    assert sample_as_analysed(site) == 4


def test_a_chosen_case_is_corrected_and_still_drawn_in_its_turn(site, page):
    page.goto(f"{site.url}/label?case={quote(KEY, safe='')}")
    ready(page)
    assert abs(greys_on_screen(page)[0] - 130) < 10
    page.dblclick("#failure")
    ready(page)
    assert page.inner_text("#tally") == "Saved as failure"
    assert "secret" not in page.content()
    [line] = site.lines(LABELS)
    assert (name(line), line["drawn"]) == (("secret_mid", "secret_1"), "chosen")
    assert site.post("label/case", key=KEY)["label"] == "failure"
    site.post("label/case", 404, key="secret")

    for _ in range(6):
        label_next(site)
    site.post("label", id=site.post("label/case", key=KEY)["id"], label="failure")
    assert site.post("label/next")["id"] is None
    assert sample_as_analysed(site) == 6


@pytest.mark.slow
def test_whatever_reviewers_do_the_sample_is_the_start_of_one_shuffled_order(serve, tmp_path):
    root = make_run(tmp_path, trials=range(8))
    site = serve(root)
    for _ in range(24):
        label_next(site)
    order = sample(site)
    assert len(set(order)) == 24
    assert len({model for model, _ in order[:8]}) > 1
    (root / LABELS).unlink()
    site.stop()

    site, dice = serve(root), random.Random(0)
    offers = {reviewer: site.post("label/next", reviewer=reviewer) for reviewer in "abc"}
    while len(sample(site)) < 24:
        reviewer = dice.choice("abc")
        action, offer_id = dice.choice(["label", "label", "skip", "reload"]), offers[reviewer]["id"]
        if offer_id and action == "label":
            site.post("label", id=offer_id, label="failure")
        request = {"skip": offer_id} if offer_id and action == "skip" else {}
        offers[reviewer] = site.post(
            "label/next", reviewer=reviewer, revisit=dice.random() < 0.2, **request
        )
        assert sample(site) == order[: len(sample(site))]
    assert any(line.get("waiting") for line in site.lines(LABELS))


@pytest.mark.slow
def test_cases_without_a_playable_video_are_counted_and_leave_no_gap(serve, tmp_path):
    (tmp_path / "secret_broken.mp4").write_bytes(b"no video")

    def edit(rows):
        del rows[0]["video"]
        rows[2]["video"] = str(tmp_path / "secret_broken.mp4")
        rows[4]["video"] = "http://127.0.0.1:1/secret.mp4"

    site = serve(make_run(tmp_path, edit=edit))
    for _ in range(3):
        label_next(site)
    last = site.post("label/next")
    assert last["id"] is None
    counts = {"cases": 6, "random": 3, "waiting": 0, "skipped": 0, "unplayable": 3}
    assert last["tally"].items() >= counts.items()


@pytest.mark.slow
def test_a_file_saved_by_an_editor_is_read_and_added_to(serve, tmp_path, capfd):
    site = serve(make_run(tmp_path))
    label_next(site)
    path = site.root / LABELS
    line = path.read_text().strip().replace('"success"', '" Success"').replace('"model"', '"Model"')
    path.write_bytes(f"\ufeff{line}\r\n\r\nnot JSON".encode())
    assert label_next(site)["tally"]["random"] == 1
    assert site.post("label/next")["tally"]["random"] == 2
    assert capfd.readouterr().err.count("labels.jsonl:3: not valid JSON") == 1


@pytest.mark.slow
def test_the_page_reads_a_line_as_the_report_does(serve, tmp_path):
    site = serve(make_run(tmp_path, edit=lambda rows: rows[0].update(case_id="only")))
    (site.root / LABELS).write_text('{"case_id": "only", "label": "failure", "drawn": "random"}')
    assert site.post("label/next")["tally"]["random"] == sample_as_analysed(site) == 1


@pytest.mark.slow
def test_a_label_from_the_page_does_not_outlive_its_video(serve, tmp_path):
    site = serve(make_run(tmp_path))
    site.post("label", id=site.post("label/case", key=KEY)["id"], label="failure", reviewer="r")
    assert site.lines(LABELS)[0]["reviewer"] == "r"
    site.stop()
    shutil.copy(tmp_path / "secret_dark.mp4", tmp_path / "secret_mid.mp4")
    assert serve(site.root).post("label/case", key=KEY)["rollouts"] == []
    run = prm_judge.run(tmp_path / "cases.jsonl", prm="recorded", run_root=site.root)
    assert not any(result.label for result in run.results)
    assert [w.cases for w in run.warnings if w.code == "labels_outdated"] == [(KEY,)]
    assert serve(site.root).post("label/case", key=KEY)["label"] is None


def test_the_least_sure_cases_come_first_and_stay_out_of_the_sample(serve, tmp_path, page):
    def edit(rows):
        for row, peak in zip(rows, (0.1, 0.9, 0.5, 0.98, 0.7, 0.3), strict=True):
            row["progress"] = [peak] * 3
        rows[1]["label"] = "failure"

    site = serve(make_run(tmp_path, edit=edit))
    page.goto(f"{site.url}/label")
    ready(page)
    page.click("#to-unsure")
    page.wait_for_selector("#to-sample")
    ready(page)
    replies = record_traffic(page)
    for _ in range(3):
        ready(page)
        page.keyboard.press("s")
    ready(page)
    assert page.inner_text("#tally") == "2 rollouts left"
    cases = [(r.case.model, r.case.case_id) for r in prm_judge.open_run(site.root).results]
    assert [name(line) for line in site.lines(LABELS)] == [cases[3], cases[4], cases[2]]
    assert {(line["drawn"], line.get("waiting")) for line in site.lines(LABELS)} == {
        ("chosen", None)
    }
    assert sample_as_analysed(site) == 0
    assert_blind(site, page, replies)


@pytest.mark.slow
def test_the_unsure_queue_and_a_correction_see_labels_from_anywhere(tmp_path):
    def edit(rows):
        for row in rows:
            row["label"] = "success"
        rows[0]["progress"] = []

    root = make_run(tmp_path, edit=edit)
    case = prm_judge.open_run(root).results[1].case
    sheet = write_jsonl(tmp_path / "mine.jsonl", [case.as_dict() | {"label": "failure"}])
    prm_judge.report(root, labels=sheet, plugins="no:report_html")
    with Site(root) as site:
        assert site.post("label/next", queue="unsure")["id"] is None
        assert site.post("label/case", key=case.key)["label"] == "failure"


@pytest.mark.slow
def test_unlabelled_cases_come_first_when_the_verdict_asks_for_them_all(serve, tmp_path):
    def edit(rows):
        for row in rows[:4]:
            row["label"] = "failure"

    site = serve(make_run(tmp_path, edit=edit))
    for _ in range(2):
        label_next(site)
    assert all(result.label for result in prm_judge.open_run(site.root).results)


@pytest.mark.slow
def test_a_case_that_the_judge_failed_on_is_offered_and_needs_no_instruction(serve, tmp_path):
    def edit(rows):
        rows[0]["progress"] = []
        for row in rows:
            del row["task"], row["task_name"]
        rows[1]["task_name"] = rows[3]["task_name"] = "stack"

    site = serve(make_run(tmp_path, edit=edit))
    assert len(prm_judge.open_run(site.root).failed) == 1
    assert sorted(label_next(site)["tasks"] for _ in range(6)) == [[]] * 4 + [["stack"]] * 2
    assert sample_as_analysed(site) == 6


@pytest.mark.slow
def test_an_offer_outlasts_the_trimming_of_blank_frames(serve, tmp_path):
    def trim(rows):
        for row in rows:
            row["video"] = {"path": row["video"], "start_frame": 2, "end_frame": 20}
            row["frames_left_out"] = {"first": 2, "last": 0}

    site = serve(make_run(tmp_path))
    offer = site.post("label/next")
    make_run(tmp_path, edit=trim)
    assert all("+" in result.video_digest for result in prm_judge.open_run(site.root).results)
    site.post("label", id=offer["id"], label="success")
    assert sample_as_analysed(site) == 1


@pytest.mark.slow
def test_a_correction_counts_when_it_is_also_drawn(serve, tmp_path):
    site = serve(make_run(tmp_path))
    for result in prm_judge.open_run(site.root).results:
        site.post("label", id=site.post("label/case", key=result.key)["id"], label="failure")
    site.post("label", id=site.post("label/next")["id"], label="failure")
    assert {one.success for one in prm_judge.open_run(site.root).verdicts[0].policies} == {0}
