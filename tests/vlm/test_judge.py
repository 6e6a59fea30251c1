import itertools
import threading

import numpy as np
import pytest

import prm_judge
from prm_judge.testing import check_judge
from tests.support import numbered_frames, prmjudge, read_json, warning_codes
from tests.vlm.conftest import NO_REPORTS, SCORED, by_id
from tests.vlm.server import ChatServer, honest, says

pytestmark = pytest.mark.slow


def test_the_judge_keeps_the_contract(server):
    def by_redness(seen):
        columns = [np.asarray(image)[50, :, 1].argmin() for image in seen.images[1:]]
        pairs = zip(seen.ids, columns, strict=True)
        return says([{"id": i, "reason": "", "score": int(x) * 100 // 128} for i, x in pairs])

    server.default = by_redness
    run = check_judge(**server.options(), plugins=NO_REPORTS)
    assert np.diff(by_id(run)["plain"].unsmoothed).min() > 0
    assert server.about("{task} < image> 50% 抓取")


def test_the_dry_run_counts_what_the_run_sends(tmp_path, server, manifest):
    cases = manifest({"one": {"model": "policy-x", "label": "success"}, "two": {}})
    command = ["run", "--manifest", cases, "--prm", "vlm", "--vlm-max-images", 4, "--run-root"]
    printed = prmjudge(*command, tmp_path / "dry", "--dry-run").stdout
    assert "10 points, 4 requests, 14 images" in printed
    assert "There is no default host" in printed
    assert "There is no default host" in prmjudge(*command, tmp_path / "dry", status=2).stderr
    assert not server.seen

    prmjudge(*command, tmp_path / "run", "--vlm-url", server.url, "--vlm-model", "reader")
    assert sorted(seen.numbers for seen in server.about("one")) == [[0, 12, 24], [0, 36, 48, 60]]
    usage = {"requests": 4, "images": 14, "prompt_tokens": 400, "completion_tokens": 28}
    assert read_json(tmp_path / "run" / "run_summary.json")["usage"] == usage
    seen = server.about("one")[0]
    assert seen.path == "/v1/chat/completions"
    assert seen.body.keys() == {"model", "messages", "response_format"}
    assert seen.body["response_format"]["json_schema"]["strict"] is True
    assert "policy-x" not in seen.text and "success" not in seen.text
    run = prm_judge.open_run(tmp_path / "run", plugins=NO_REPORTS)
    trace = run.results[0].trace
    assert trace.progress == trace.frame_indices == SCORED
    assert trace.timestamps == pytest.approx([1.2, 2.4, 3.6, 4.8, 6.0])
    assert trace.reasons == [f"shows {index}" for index in SCORED]
    assert trace.metadata["states"] == "none"
    assert "vlm_no_states" in warning_codes(run)


def test_shuffled_frames_are_seeded_and_reveal_no_order(tmp_path, server, judge):
    def orders(name, seed):
        options = {"vlm_shuffle": True, "vlm_repeats": 2, "vlm_fps": 2, "vlm_concurrency": 1}
        run = judge([name], vlm_seed=seed, run_root=tmp_path / name, **options)
        trace = run.results[0].trace
        assert trace.progress == trace.frame_indices == [k * 60 // 11 for k in range(1, 12)]
        return [seen.numbers for seen in server.about(name)]

    first, second = orders("a", 0)
    assert first[0] == second[0] == 0
    assert sorted(first) != first != second
    assert orders("b", 0) == [first, second] != orders("c", 1)
    seen = server.seen[0]
    assert np.argsort(seen.ids).tolist() != np.argsort(seen.numbers[1:]).tolist()


def test_prefixes_show_only_the_past_and_settings_reach_the_server(tmp_path, server, judge):
    guide = tmp_path / "guide.txt"
    guide.write_bytes(b"\xef\xbb\xbfGrade {strictly}.\r\n")
    settings = {"vlm_temperature": 0, "vlm_max_tokens": 50, "vlm_schema": False}
    run = judge(["a"], vlm_prefixes=True, vlm_max_images=4, vlm_prompt=guide, **settings)
    assert run.results[0].trace.progress == SCORED
    shown = {seen.asked[0]: seen.numbers for seen in server.seen}
    assert (shown[12], shown[36], shown[60]) == ([0, 12], [0, 12, 24, 36], [0, 12, 36, 60])
    body = server.seen[0].body
    assert (body["temperature"], body["max_tokens"]) == (0, 50)
    assert "response_format" not in body
    assert server.seen[0].text.startswith("Grade {strictly}.\n\nTask")


def test_repeats_give_each_frames_median_and_its_reason(server, judge):
    scores = itertools.cycle([90, 10, 30])

    def varying(seen):
        score = next(scores)
        ids = seen.asked[:-1] if score == 90 else seen.asked
        return says([{"id": i, "reason": f"about {score}", "score": score} for i in ids])

    server.default = varying
    run = judge(["a"], vlm_repeats=3, vlm_reasks=0, vlm_concurrency=1, vlm_image_size=80)
    trace = run.results[0].trace
    assert trace.progress == [30, 30, 30, 30, 20]
    assert trace.reasons[0] == "about 30"
    assert trace.metadata["curves"]["repeat 1"] == [0.9, 0.9, 0.9, 0.9, None]
    assert "vlm_fewer_repeats" in warning_codes(run)
    assert server.seen[0].images[0].size == (80, 48)


def test_concurrency_is_reached_across_cases_and_never_passed(server, judge):
    together, slots = threading.Barrier(6, timeout=60), threading.BoundedSemaphore(6)

    def in_company(seen):
        if not slots.acquire(blocking=False):
            return 400, {}, "too many at once"
        together.wait()
        slots.release()
        return honest(seen)

    server.default = in_company
    run = judge([f"c{n}" for n in range(12)], vlm_concurrency=6, vlm_retries=0)
    assert [result.error for result in run.results] == [None] * 12


def test_another_server_is_another_judge_unless_it_is_named_the_same(tmp_path, server, judge):
    with ChatServer() as other:
        judge(["a"], vlm_identity="weights-1")
        judge(["a"], vlm_identity="weights-1", vlm_url=other.url, run_root=tmp_path / "cached")
        assert (len(server.seen), len(other.seen)) == (1, 0)
        judge(["a"], run_root=tmp_path / "by_url")
        with pytest.raises(prm_judge.PrmJudgeError, match="server"):
            judge(["a"], vlm_url=other.url, run_root=tmp_path / "by_url")


def test_frames_without_a_clock_need_a_rate_or_a_count(tmp_path, manifest):
    np.save(tmp_path / "frames.npy", numbered_frames(range(30)))
    timed = {"path": "frames.npy", "fps": 5}
    single = timed | {"end_frame": 1}
    cases = manifest(
        {"bare": {"video": "frames.npy"}, "timed": {"video": timed}, "single": {"video": single}}
    )

    def checked(**options):
        return prm_judge.check(cases, prm="vlm", run_root=tmp_path / "dry", **options).cases

    bare, timed, single = checked()
    assert "--vlm-frames" in bare.problems[0] and "one frame" in single.problems[0]
    assert timed.plan.points == 5
    assert [check.plan.points for check in checked(vlm_frames=15)] == [14, 14, None]
    assert [checked(vlm_fps=fps)[1].plan.points for fps in (0.01, 1e308)] == [1, 29]
