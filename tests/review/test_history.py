"""The pages and the report have one account of who said what."""

import pytest
from playwright.sync_api import expect

import prm_judge
from prm_judge.reviews import read_votes
from prm_judge_recorded._judge import RecordedJudge, RecordedOptions
from prm_judge_review._doubts import doubted
from tests.review.site import make_run, press, ready
from tests.support import warning_codes, write_jsonl

pytestmark = pytest.mark.slow
LABELS, VOTES = "labels.jsonl", "preferences.jsonl"


def give(site, label, reviewer, queue="sample"):
    offer = site.post("label/next", reviewer=reviewer, queue=queue)
    site.post("label", id=offer["id"], label=label, reviewer=reviewer)
    return offer["id"]


def only_labelled(site):
    run = prm_judge.open_run(site.root)
    [result] = [result for result in run.results if result.label]
    return run, result


def test_a_settlement_is_not_undone_overruled_or_reopened_in_silence(site):
    give(site, "success", "ann")
    give(site, "failure", "bob", "again")
    run, result = only_labelled(site)
    assert result.label == "failure" and "reviewers_disagree" in warning_codes(run)
    disputed = site.post("label/next", queue="disputed")["id"]
    site.post("label", id=disputed, label="success", reviewer="ann")
    assert "is ann's" in site.post("label", 400, id=disputed, label="withdrawn", reviewer="bob")

    overruling = {"id": disputed, "label": "failure", "reviewer": "bob"}
    assert "ann has settled this as success" in site.post("label", 409, **overruling)
    assert only_labelled(site)[1].label == "success"
    site.post("label", **overruling)
    [row] = only_labelled(site)[0].summary["reviewers"]["differing"]
    assert (row["label"], row["corrections"]) == ("failure", "ann: success; bob: failure")

    site.post("label", id=disputed, label="withdrawn", reviewer="bob")
    for reviewer, label, is_open in (("cy", "success", False), ("di", "failure", True)):
        assert site.post("label/next", queue="disputed")["id"] is None
        give(site, label, reviewer, "again")
        assert ("reviewers_disagree" in warning_codes(only_labelled(site)[0])) == is_open
    assert site.post("label/next", queue="disputed")["id"] == disputed


def test_a_stored_withdrawal_still_takes_back_everyones_corrections(tmp_path):
    case = {"model": "secret_mid", "case_id": "secret_0", "settles": True}
    said = (("ann", "success"), ("bob", "failure"), ("bob", "withdrawn"))
    root = make_run(tmp_path)
    write_jsonl(root / LABELS, [case | {"reviewer": who, "label": label} for who, label in said])
    assert not any(result.label for result in prm_judge.open_run(root).results)


def test_a_page_left_open_holds_labels_back_only_briefly_and_the_report_says_so(serve, tmp_path):
    site = serve(make_run(tmp_path, range(4)))
    held = site.post("label/next", reviewer="away")["id"]
    for _ in range(5):
        site.post("presence", reviewer="away")
        assert give(site, "success", "busy") != held
    [warning] = [w for w in prm_judge.open_run(site.root).warnings if w.code == "labels_waiting"]
    assert warning.message.startswith("5 labels wait")
    site.post("presence", reviewer="away")
    assert give(site, "success", "busy") == held
    assert "labels_waiting" not in warning_codes(prm_judge.open_run(site.root))


def test_typing_a_name_makes_no_second_reviewer(site, page):
    page.goto(f"{site.url}/label")
    press(page, "ss")
    page.fill("#name", "Ann")
    press(page, ["Enter", "u", "f"])
    run = prm_judge.open_run(site.root)
    assert site.lines(LABELS)[-1].items() >= {"reviewer": "Ann", "label": "failure"}.items()
    assert "reviewers" not in run.summary and "reviewers_disagree" not in warning_codes(run)
    page.goto(f"{site.url}/label?again")
    expect(page.locator("#done")).to_be_visible()
    give(site, "success", "bob")
    page.reload()
    expect(page.locator("#queue")).to_contain_text("Where you differ, yours counts")


def test_a_reviewers_vote_on_a_pair_counts_once(site):
    tabs = [site.post("vote/next", reviewer="made up")["id"] for _ in range(3)]
    assert len({frozenset(tab.split(".")[2:]) for tab in tabs}) == 1
    site.post("vote", id=tabs[0], winner="a", reason="one tab", reviewer="made up")
    site.post(
        "vote", id=tabs[1], winner="tie", reason="another", reviewer="ann", formerly="made up"
    )
    site.post("vote", id=tabs[2], winner="b", reason="his own", reviewer="bob")
    assert [vote.reason for vote in read_votes(site.root / VOTES)] == ["another", "his own"]
    assert site.post("vote/next")["tally"]["votes"] == 2


def test_no_vote_is_taken_on_a_pair_that_failed_to_load(site, page):
    page.route("**/media/*/1/0", lambda route: route.fulfill(body="no video"))
    page.goto(f"{site.url}/vote")
    press(page, ["a", "x", "Enter"])
    expect(page.locator("#problem")).to_contain_text("Not saved")

    offer = site.post("vote/next")
    for video in site.root.parent.glob("*.mp4"):
        video.write_bytes(b"no video")
    assert site.http.get(offer["rollouts"][0][0]).status_code == 404
    site.post("vote", 409, id=offer["id"], winner="a", reason="why")
    assert site.lines(VOTES) == []


class Chances(RecordedJudge):
    """It takes a curve for the probability of success."""

    def predict(self, case, output_dir):
        trace = super().predict(case, output_dir)
        trace.success_probs = case.progress
        return trace


def test_doubted_labels_are_confirmed_or_changed_most_doubted_first(serve, tmp_path, page):
    def edit(rows):
        said = ("failure", 0.8), ("success", 0.05), ("failure", 0.79), ("success", 0.9)
        for row, (label, chance) in zip(rows, (*said, (None, 0.99), (None, 0)), strict=True):
            row |= {"label": label, "progress": [chance] * 3}

    judge = Chances(RecordedOptions())
    site = serve(make_run(tmp_path, edit=edit, prm=judge, success_source="judge"))
    run = prm_judge.open_run(site.root)
    assert doubted(run) == [run.results[1].key, run.results[0].key]
    page.goto(f"{site.url}/label?doubted")
    for present in ("success", "failure"):
        ready(page)
        expect(page.locator("#outcomes [aria-pressed=true]")).to_have_id(present)
        press(page, "s")
    expect(page.locator("#onward:visible")).to_have_attribute("href", "verdict")
    run = prm_judge.open_run(site.root)
    assert doubted(run) == [] and [one.label for one in run.results[:2]] == ["success"] * 2


def test_the_report_confirms_a_label_and_says_why_a_correction_moves_nothing(serve, tmp_path, page):
    def edit(rows):
        for row in rows:
            row["label"] = ("success", "failure")[row["trial"] % 2] if row["trial"] < 8 else None
            row["label_drawn"] = "random"

    site = serve(make_run(tmp_path, range(20), edit))
    for case, button, why in (
        ("secret_0", "Confirm the label", "already counted as that"),
        ("secret_19", "It is a success", "rests on the random sample"),
    ):
        page.goto(
            f"{site.url}/report.html#view=explorer&case=secret_bench/secret_dark/secret_task/{case}"
        )
        expect(page.locator(".lane h3")).to_have_text(case)
        page.get_by_role("button", name=button).click()
        expect(page.get_by_role("button", name="Undo the correction")).to_be_visible()
        expect(page.locator(".lane").first).to_contain_text(why)
