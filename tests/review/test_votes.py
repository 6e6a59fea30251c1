import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

import prm_judge
from prm_judge import frames
from tests.review.site import TASK, assert_blind, greys_on_screen, make_run, ready, record_traffic
from tests.support import encode_video, frame_number, numbered_frames, prmjudge

pytestmark = pytest.mark.slow

VOTES = "preferences.jsonl"


def vote(site, reviewer="one"):
    offer = site.post("vote/next", reviewer=reviewer)
    assert site.post("vote", id=offer["id"], winner="a", reason="why") == {"saved": True}
    return offer


def pairs(site):
    return [frozenset((line["key_a"], line["key_b"])) for line in site.lines(VOTES)]


def ranking(site):
    models = json.loads(prmjudge("rank", site.root / VOTES, "--json").stdout)["models"]
    return [row["model"] for row in sorted(models, key=lambda row: -row["log_ability"])]


def test_votes_by_keyboard_change_the_ranking_and_stay_blind(site, page):
    def vote_for(choose, times):
        for _ in range(times):
            ready(page)
            greys = greys_on_screen(page)
            page.keyboard.press("ab"[greys.index(choose(greys))])
            page.keyboard.type("a better start")
            page.keyboard.press("Enter")
        ready(page)

    replies = record_traffic(page)
    page.goto(f"{site.url}/vote")
    ready(page)
    assert page.inner_text("#task") == TASK
    vote_for(max, 6)
    assert page.inner_text("#tally") == "6 votes · 6 of 6 pairs compared"
    assert ranking(site) == ["secret_light", "secret_mid", "secret_dark"]
    assert page.inner_text("#done") == "You have voted on every pair."
    page.fill("#name", "first")
    page.keyboard.press("Enter")
    page.reload()
    expect(page.locator("#done")).to_have_text("You have voted on every pair.")
    for name in ("second", "third"):
        page.fill("#name", name)
        page.keyboard.press("Enter")
        page.reload()
        replies.clear()
        vote_for(min, 6)
    assert ranking(site) == ["secret_dark", "secret_mid", "secret_light"]
    assert {line["reason"] for line in site.lines(VOTES)} == {"a better start"}
    assert any(table.section == "Votes" for table in prm_judge.open_run(site.root).tables)
    assert_blind(site, page, replies)


def test_a_tie_by_mouse_and_the_shared_clock(site, page):
    page.goto(f"{site.url}/vote")
    ready(page)
    page.keyboard.press("e")
    page.wait_for_selector("#clock:text('2.0 / 2.0 s')")
    assert page.eval_on_selector_all("video", "all => all.map(v => v.currentTime)") == [2, 2]
    page.click("label:has-text('Tie')")
    page.click("[type=submit]")
    assert site.lines(VOTES) == []
    page.fill("#reason", "=同じ")
    page.dblclick("[type=submit]")
    ready(page)
    [line] = site.lines(VOTES)
    assert (line["winner"], line["reason"]) == ("tie", "=同じ")
    assert set(line) == {
        *("id", "model_a", "model_b", "winner", "case_a", "case_b", "key_a", "key_b"),
        *("benchmark", "task", "trial", "reason", "time"),
        *("reviewer", "video_digest_a", "video_digest_b"),
    }


def test_pairs_match_and_the_least_compared_come_first_over_a_restart(site, serve):
    for _ in range(3):
        vote(site)
    assert len({frozenset((v["model_a"], v["model_b"])) for v in site.lines(VOTES)}) == 3
    last = site.lines(VOTES)[-1]
    site.stop()
    site = serve(site.root, "--vote")
    assert site.post("vote", id=last["id"], winner="a", reason="why") == {"saved": False}
    for number in range(4, 49):
        vote(site)
        if number % 6 == 0:
            assert list(Counter(pairs(site)).values()) == [number // 6] * 6
    lines = site.lines(VOTES)
    assert all(v["case_a"] == v["case_b"] == f"secret_{v['trial']}" for v in lines)
    assert all(v["model_a"] != v["model_b"] for v in lines)
    assert {v["model_a"] < v["model_b"] for v in lines} == {True, False}


def test_reviewers_at_once_get_different_pairs_and_a_double_submit_counts_once(site):
    offers = [site.post("vote/next", reviewer=str(number)) for number in range(6)]
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(
            lambda offer: site.post("vote", id=offer["id"], winner="b", reason="why"), offers * 3
        )
        assert sum(reply["saved"] for reply in replies) == 6
    assert len(pairs(site)) == len(set(pairs(site))) == 6


def test_a_skipped_pair_waits_for_the_next_round(site):
    offer = site.post("vote/next")
    for _ in range(5):
        offer = site.post("vote/next", skip=offer["id"])
    site.post("vote", id=offer["id"], winner="a", reason="the one pair not skipped")
    assert site.post("vote/next")["tally"]["compared"] == len(site.lines(VOTES)) == 1


def test_wrong_requests_are_refused_and_write_nothing(site):
    good = {"id": site.post("vote/next")["id"], "winner": "a", "reason": "why"}
    for origin in ("http://elsewhere.invalid", "http://127.0.0.1:1", "null"):
        for path in ("vote", "vote/next", "label", "label/next", "label/case"):
            reply = site.http.post(f"/review/{path}", json=good, headers={"Origin": origin})
            assert reply.status_code == 403
    assert site.http.post("/review/vote", data=good).status_code == 415
    as_json = {"Content-Type": "application/json"}
    for body in (b"{", b"[]", b"\xff", b"[" * 50_000):
        assert site.http.post("/review/vote", content=body, headers=as_json).status_code == 400
    for wrong in ({"winner": "c"}, {"reason": " "}, {"reason": "x" * 2001}, {"reason": 1}):
        site.post("vote", 400, **good | wrong)
    site.post("vote", 413, **good | {"reason": "x" * 70_000})
    site.post("vote", 409, **good | {"id": "unknown"})
    site.post("vote", 409, **good | {"id": site.post("label/next")["id"]})
    for path in ("unknown/0/0", f"{good['id']}/2/0", f"{good['id']}/0/1"):
        assert site.http.get(f"/review/media/{path}").status_code == 404
    assert site.lines(VOTES) == site.lines("labels.jsonl") == []

    (site.root / VOTES).mkdir()
    assert "try again" in site.post("vote", 500, **good)
    (site.root / VOTES).rmdir()
    assert site.post("vote", **good) == {"saved": True}


def test_only_shared_views_and_the_episodes_own_frames_are_shown(serve, tmp_path):
    long_video = str(encode_video(tmp_path / "long.mp4", numbered_frames(range(30))))
    np.save(tmp_path / "array.npy", numbered_frames(range(10, 15)))

    def edit(rows):
        rows[0] |= {"video": {"path": long_video, "start_frame": 10, "end_frame": 15}}
        rows[0] |= {"wrist_video": long_video}
        rows[1]["video"] = str(tmp_path / "array.npy")
        rows[2]["video"] = str(tmp_path / "secret_missing.mp4")

    site = serve(make_run(tmp_path, trials=[None], edit=edit), "--vote")
    vote(site)
    offer = vote(site)
    assert not offer["same_start"]
    assert offer["tally"] == {"votes": 1, "pairs": 1, "compared": 1, "unplayable": 1}
    for [url] in offer["rollouts"]:
        copy = tmp_path / f"{url[-3]}.mp4"
        copy.write_bytes(site.http.get(url).content)
        shown = frames.read_frames(copy, range(frames.probe(copy).frame_count))
        assert list(map(frame_number, shown)) == [10, 11, 12, 13, 14]


def test_the_page_says_when_nothing_can_be_compared(serve, tmp_path, page):
    def edit(rows):
        for number, row in enumerate(rows):
            row["trial"] = number

    page.goto(serve(make_run(tmp_path, edit=edit), "--vote").url + "/vote")
    ready(page)
    assert "Nothing to compare" in page.inner_text("#done")
