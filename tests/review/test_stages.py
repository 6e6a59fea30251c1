"""Stages, moments and reasons on the labelling page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import prm_judge
from prm_judge.reviews import Label, add_label
from prm_judge.sessions import OPERATOR
from tests.review.site import assert_blind, make_run, press, ready, record_traffic
from tests.support import warning_codes

pytestmark = pytest.mark.slow
LABELS, STAGES = "labels.jsonl", "reach,lift,place"


def slowly(rows):
    """Ten frames from the middle of each file, 20 s apart, so that no key can come a frame late."""
    for row in rows:
        row["video"] = {"path": row["video"], "start_frame": 5, "end_frame": 15, "fps": 0.05}


def at(page, second, keys):
    ready(page)
    page.locator("#seek").evaluate(
        "(bar, second) => { bar.value = second; bar.dispatchEvent(new Event('input')); }", second
    )
    press(page, keys)


def in_turn(site):
    """The outcomes that the report has, in the order in which they were first labelled."""
    found = {
        (r.case.model, r.case.case_id): r.outcome for r in prm_judge.open_run(site.root).results
    }
    names = dict.fromkeys((line["model"], line["case_id"]) for line in site.lines(LABELS))
    return [found[name] for name in names]


def test_a_digit_is_an_answer_unless_it_counts_along_with_the_video(serve, tmp_path, page):
    site = serve(make_run(tmp_path, range(3), slowly, stages=STAGES))
    replies = record_traffic(page)
    page.goto(f"{site.url}/label")
    at(page, 41, "3")
    at(page, 21, " 1")
    at(page, 21, "11")
    at(page, 21, "1")
    at(page, 61, "3")

    at(page, 21, "+1")
    at(page, 41, ["2", "Backspace"])
    at(page, 61, "2")
    at(page, 121, "3")

    at(page, 41, "1")
    at(page, 81, "2")
    at(page, 21, "3")  # before the last moment, after a replay

    at(page, 21, "1")
    at(page, 41, "2y")
    page.keyboard.type("fell 3 <b>times")
    page.reload()
    press(page, ["Enter", "Enter"])
    press(page, "q0")

    assert page.inner_text("#tally") == "8 of 9 rollouts in the random sample"
    assert [(o.stage, o.stage_times, o.time_to_success, o.reason) for o in in_turn(site)] == [
        ("place", {}, None, None),
        ("reach", {}, None, None),
        ("reach", {}, None, None),
        ("place", {}, None, None),
        ("place", {"reach": 20, "lift": 60, "place": 120}, 120, None),
        ("place", {"reach": 40, "lift": 80}, None, None),
        ("lift", {"reach": 20, "lift": 40}, None, "fell 3 <b>times"),
        ("none", {}, None, "fell 3 <b>times"),
    ]

    # Going back, the reason and the moments are taken back, and a digit only corrects the stage.
    press(page, ["u", "u", "q", "Backspace", "Backspace", "2", *"uuu"])
    at(page, 161, "2")
    outcomes = in_turn(site)
    assert (outcomes[6].stage, outcomes[6].stage_times, outcomes[6].reason) == ("lift", {}, None)
    assert {outcome.label.drawn for outcome in outcomes} == {"random"}
    assert outcomes[5].stage_times == {"reach": 40, "lift": 80} and outcomes[5].stage == "lift"
    page.reload(wait_until="commit")
    replies.clear()
    ready(page)
    assert_blind(site, page, replies)


def test_untimed_successes_come_first_and_get_their_time(serve, tmp_path, page):
    (folder := tmp_path / "secret_frames").mkdir()
    np.save(folder / "clockless.npy", np.zeros((4, 48, 64, 3), np.uint8))

    def edit(rows):
        slowly(rows[:5])
        for row, label in zip(rows, "ssfffs", strict=True):
            row["label"] = {"s": "success", "f": "failure"}[label]
        rows[5]["video"] = str(folder / "clockless.npy")

    site = serve(make_run(tmp_path, edit=edit, measure="time"))
    assert prm_judge.open_run(site.root).verdicts[0].next_step.count == 3
    page.goto(f"{site.url}/label")
    for left in ("3 rollouts", "2 rollouts", "1 rollout"):
        ready(page)
        assert page.inner_text("#tally") == f"{left} left"
        if page.is_visible("#success-now"):
            at(page, 101, " t")
        else:
            page.fill("#time_to_success", "1:05")
            press(page, ["Enter", "s"])
    assert page.inner_text("#tally") == "0 of 6 rollouts in the random sample"
    assert sorted(outcome.time_to_success for outcome in in_turn(site)) == [65, 100, 100]

    press(page, "ic")
    page.keyboard.type("40%")
    press(page, ["Enter"])
    assert site.lines(LABELS)[-1].items() >= {"credit": 0.4, "interventions": 1}.items()


def test_a_rubric_is_typed_and_the_plain_failures_are_then_completed(serve, tmp_path, page):
    def edit(rows):
        for row in rows:
            row["label"] = "failure"
        rows[0]["reason"], rows[1]["reason"] = "secret_dark froze", "froze"
        rows[5] |= {"label": "success", "task_name": "secret_other"}

    site = serve(make_run(tmp_path, edit=edit))
    page.goto(f"{site.url}/label?sample")
    ready(page)
    page.click("#rubric-title")
    page.fill("#rubric", "reach, lift, place")
    press(page, ["Enter"])
    expect(page.locator("#stages button")).to_have_text(["none 0", "reach 1", "lift 2", "place 3"])

    offer = site.post("label/next", queue="incomplete")
    assert offer["tally"]["left"] == prm_judge.open_run(site.root).verdicts[0].next_step.count == 5
    while offer["id"]:  # `post` fails on a reply that names a policy
        site.post("label", id=offer["id"], stage="lift")
        last, offer = offer["id"], site.post("label/next", queue="incomplete")
    assert site.post("label", id=last, stage="lift") == {"saved": False}
    assert site.post("label", id=last, stage="reach") == {"saved": True}
    assert site.post("label", id=last, stage="reach", reason="slid") == {"saved": True}
    assert sorted(outcome.stage for outcome in in_turn(site)) == ["lift"] * 4 + ["reach"]

    lines = site.lines(LABELS)
    for said, fields in {
        "not in the rubric": {"stage": "lfit"},
        "contradicts the label": {"stage": "lift", "label": "success"},
        "out of order": {"stage": "lift", "moments": {"reach": 1.5, "lift": 0.5}},
        "not a credit": {"credit": 7},
        "give a label": {},
    }.items():
        assert said in site.post("label", 400, id=last, **fields)
    for stages, said in (("a,a", "a name of its own"), ("reach,place", "'lift' is not in")):
        assert said in site.post("label/stages", 400, id=last, stages=stages, scope="all")
    assert site.lines(LABELS) == lines
    site.post("label/stages", id=last, stages="reach,lift,carry,place", scope="task")
    rubrics = prm_judge.open_run(site.root).rubrics
    assert [len(rubrics.of_task(task).stages) for task in ("secret_task", "secret_other")] == [4, 3]


def test_reviewers_who_give_different_stages_disagree(serve, tmp_path):
    site = serve(make_run(tmp_path, stages=STAGES))
    for reviewer, queue, answers in (
        ("one", "sample", [{"stage": "lift"}, {"stage": "lift"}, {"stage": "place"}]),
        ("two", "again", [{"stage": "reach"}, {"label": "failure"}, {"label": "success"}]),
    ):
        for answer in answers:
            offer = site.post("label/next", reviewer=reviewer, queue=queue)
            assert "stage" not in offer
            site.post("label", id=offer["id"], reviewer=reviewer, **answer)
    run = prm_judge.open_run(site.root)
    assert run.summary["reviewers"]["agreement"] == pytest.approx(2 / 3)
    assert "reviewers_disagree" in warning_codes(run)
    disputed = site.post("label/next", queue="disputed")
    assert disputed["opinions"] == {"one": "failure (lift)", "two": "failure (reach)"}

    # The page's rubric replaces that of --stages.
    form = site.post("label/stages", id=disputed["id"], stages="see," + STAGES, scope="all")
    assert form["stages"] == ["see", "reach", "lift", "place"]


def test_a_sheets_notes_stay_off_the_page_and_its_seconds_are_kept(serve, tmp_path, page):
    def edit(rows):
        slowly(rows)
        for row in rows:
            row |= {"label": "failure", "reason": "the new one froze", "time_to_success": 170}

    site = serve(make_run(tmp_path, [0], edit, stages=STAGES))
    case = prm_judge.open_run(site.root).results[0].case
    add_label(site.root, case, Label("failure", reviewer=OPERATOR, reason="the old one froze"))
    page.goto(f"{site.url}/label?incomplete")
    ready(page)
    expect(page.locator("#failure-reason")).to_have_value("")
    expect(page.locator("#reasons button")).to_have_count(0)
    for reason in ("Slid.", "slid"):
        press(page, "y")
        page.keyboard.type(reason)
        press(page, ["Enter", "2"])
    press(page, "0")
    # Taking a mark back writes the line anew, with all that it had inherited.
    press(page, "ui0u")
    page.fill("#interventions", "")
    press(page, ["Enter", "0"])
    assert site.lines(LABELS)[-1]["replaces"] and "froze" in site.lines(LABELS)[-1]["reason"]
    page.goto(f"{site.url}/label?sample")
    for _ in range(3):
        ready(page)
        expect(page.locator("#reasons button")).to_have_text([re.compile("lid.? Q")])
        press(page, "0")
    labels = [outcome.label for outcome in in_turn(site)]
    assert [label.time_to_success for label in labels] == [170] * 3
    assert sum("froze" in label.reason for label in labels) == 1
    for result in prm_judge.open_run(site.root).results:
        assert "froze" not in str(site.post("label/case", key=result.key))
