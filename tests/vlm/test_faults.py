import email.utils
import json
import socket
import threading
import time

import pytest

import prm_judge
from prm_judge_chat.hosts import is_this_machine
from tests.support import prmjudge, read_jsonl, warning_codes
from tests.vlm.conftest import SCORED, by_id
from tests.vlm.server import ChatServer, honest, says

pytestmark = pytest.mark.slow

KEY = "made-up-key-0123456789"
PROSE = "The robot seems to be about 40 percent done."


def at_frame_36(script):
    return lambda seen: script(seen) if seen.asked == [36] else honest(seen)


def scoring(score):
    return lambda seen: says([{"id": 36, "reason": "", "score": score}])


UNUSABLE = {
    "refusal": (lambda seen: says(None, refusal="I can't help."), "refused"),
    "filtered": (lambda seen: says(None, "content_filter"), "refused"),
    "cut_off": (lambda seen: says(seen.entries(), "length"), "cut off"),
    "empty": (lambda seen: says(""), "not the JSON"),
    "half": (lambda seen: says('{"frames": [{"id": 36, "score": 4'), "not the JSON"),
    "deep": (lambda seen: says('{"frames":' * 100_000), "not the JSON"),
    "echo": (lambda seen: says(seen.text.splitlines()[-1]), "not the JSON"),
    "missing": (lambda seen: says([]), "leaves out"),
    "renumbered": (lambda seen: says([{"id": 1, "score": 50}]), "leaves out"),
    "twice": (lambda seen: says([{"id": 36, "score": s} for s in (10, 90)]), "different scores"),
    **{
        f"score_{score}": (scoring(score), "from 0 to 100")
        for score in (101, -5, 0.8, None, True, "high", float("nan"))
    },
}
UNTIDY = {
    "fenced": lambda seen: says(f"Sure:\n```json\n{json.dumps({'frames': seen.entries()})}\n```"),
    "thinking": lambda seen: says('<think>{"frames": []}</think>' + json.dumps(seen.entries())),
    "quoted": lambda seen: says([{"id": "36", "score": "36%", "reason": "\ud83d"}]),
    "extra": lambda seen: says([{"id": 0, "score": 0}, "note", *seen.entries()]),
    "second_try": lambda seen: honest(seen) if "could not be used" in seen.text else says(PROSE),
}


def test_an_unusable_reply_is_a_counted_gap_and_an_untidy_one_is_read(server, judge):
    scripts = {name: script for name, (script, _) in UNUSABLE.items()} | UNTIDY
    server.scripts = {name: at_frame_36(script) for name, script in scripts.items()}
    results = by_id(judge(list(scripts), vlm_max_images=2))
    for name, (_, cause) in UNUSABLE.items():
        trace = results[name].trace
        assert trace.progress == trace.frame_indices == [12, 24, 48, 60], name
        [gap] = trace.gaps
        assert (gap.frame_index, gap.timestamp, gap.retryable) == (36, 3.6, False)
        assert cause in gap.reason, name
    for name in UNTIDY:
        assert results[name].trace.progress == SCORED, name


def test_prose_is_kept_asked_again_and_counted_but_never_a_stall(server, judge):
    server.scripts = {
        "some": lambda seen: says(PROSE) if seen.asked[0] in (24, 60) else honest(seen),
        "all": lambda seen: says(PROSE),
    }
    run = judge(["some", "all"], vlm_max_images=2)
    some, every = by_id(run)["some"], by_id(run)["all"]
    assert some.trace.progress == [12, 36, 48]
    assert some.metrics["STR"] == 0
    assert some.trace.usage["requests"] == len(server.about("some")) == 7
    kept = read_jsonl(run.root / some.folder / "vlm_replies.jsonl")
    prose = [(*row["frames"].values(), row["attempt"]) for row in kept if row["reply"] == PROSE]
    assert prose == [(24, 1), (24, 2), (60, 1), (60, 2)]
    assert any("no score for 2 samples" in warning.message for warning in run.warnings)
    assert "tail_gaps" in warning_codes(run)
    assert "No frame got a score" in every.error and not every.metrics
    assert len(read_jsonl(run.root / every.folder / "vlm_replies.jsonl")) == 10


def test_passing_faults_are_retried_after_the_time_that_the_server_asks(server, judge):
    def once(fault):
        return lambda seen: fault() if seen.attempt == 1 else honest(seen)

    server.scripts = {
        "seconds": once(lambda: (429, {"Retry-After": "2"}, "{}")),
        "date": once(lambda: (503, {"Retry-After": email.utils.formatdate(time.time() + 3)}, "")),
        "array": once(lambda: (500, {}, '[{"error": {"message": "internal"}}]')),
        "dropped": once(lambda: None),
    }
    run = judge(list(server.scripts))
    assert [result.trace.progress for result in run.results] == [SCORED] * 4
    for name in ("seconds", "date"):
        first, second = server.about(name)
        assert second.time - first.time >= 1.9


def test_a_lasting_fault_is_a_gap_that_a_resume_fills(server, judge):
    released = threading.Event()
    faults = {
        "busy": (lambda seen: (503, {}, "overloaded"), "503: overloaded"),
        "too_many": (lambda seen: (400, {}, '{"error": "At most 1 image"}'), "--vlm-max-images"),
        "page": (lambda seen: (200, {}, "<html>Sign in</html>"), "not a chat completion"),
        "no_choice": (lambda seen: (200, {}, '{"choices": []}'), "not a chat completion"),
        "dropped": (lambda seen: None, "Can't reach"),
        "slow": (lambda seen: released.wait(60) and None, "--vlm-timeout"),
    }
    server.scripts = {name: at_frame_36(script) for name, (script, _) in faults.items()}
    options = {"vlm_max_images": 2, "vlm_retries": 0, "vlm_concurrency": 1}
    results = by_id(judge(list(faults), vlm_timeout=3, **options))
    released.set()
    for name, (_, cause) in faults.items():
        [gap] = results[name].trace.gaps
        assert gap.retryable and cause in gap.reason, name
    server.scripts = {}
    run = judge(list(faults), **options)
    assert [result.trace.progress for result in run.results] == [SCORED] * len(faults)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {}, ""), "wants a key. Put its key in PRMJUDGE_VLM_API_KEY"),
        ((400, {}, '{"error": {"message": "API key not valid."}}'), "wants a key"),
        ((403, {}, "not in your region"), "not in your region. Check that the key's account"),
        ((429, {}, '{"error": {"code": "insufficient_quota"}}'), "Add credit"),
        ((404, {}, "no such model"), "no such model. Check --vlm-model"),
        ((429, {"Retry-After": "3600"}, "daily quota"), "a wait of 3600 s"),
    ],
)
def test_a_fault_that_every_request_would_meet_stops_the_run(server, judge, answer, message):
    server.default = lambda seen: answer
    with pytest.raises(prm_judge.PrmJudgeError, match=message):
        judge(["a", "b", "c"], vlm_concurrency=1)
    assert len(server.seen) == 1


def test_a_run_that_a_revoked_key_stopped_resumes(server, judge):
    server.scripts = {"b": lambda seen: (401, {}, "")}
    judge(["a"])
    with pytest.raises(prm_judge.PrmJudgeError, match="401"):
        judge(["a", "b"])
    server.scripts = {}
    assert len(judge(["a", "b"]).scored) == 2
    assert len(server.about("a")) == 1


def test_a_rate_limit_is_waited_out_whatever_the_retries(server, judge, capfd):
    def limited(seen):
        return (429, {}, "slow down") if seen.time < server.seen[0].time + 3 else honest(seen)

    server.default = limited
    run = judge(["a", "b", "c"], vlm_retries=0)
    assert [result.trace.progress for result in run.results] == [SCORED] * 3
    assert len(server.seen) <= 12
    assert "limits the rate of requests. Waiting 1 s." in capfd.readouterr().err


def test_the_reply_is_capped_under_the_name_that_the_server_reads(server, judge):
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.default = lambda seen: (400, {}, refusal) if "max_tokens" in seen.body else honest(seen)
    assert len(judge(["a", "b"], vlm_max_tokens=50, vlm_concurrency=1).scored) == 2
    caps = [{k: v for k, v in seen.body.items() if k.startswith("max")} for seen in server.seen]
    assert caps == [{"max_tokens": 50}, *[{"max_completion_tokens": 50}] * 2]


def test_loopback_is_reached_directly_whatever_the_proxy(server, judge, monkeypatch):
    with ChatServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        judge(["near"])
    assert len(server.seen) == 1 and not proxy.seen


def test_only_this_machine_bypasses_a_proxy():
    near = ["localhost:8000", "LOCALHOST.", "127.0.1.1", "[::1]:1", "0.0.0.0", "[::ffff:127.0.0.1]"]
    far = ["model.invalid", "localhost.invalid", "127.0.0.1.invalid", "192.0.2.1"]
    assert [host for host in near + far if is_this_machine(f"http://{host}/v1")] == near


def test_a_server_that_is_down_stops_the_run(judge):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}/v1"
        with pytest.raises(prm_judge.PrmJudgeError, match=f"Can't reach {url}"):
            judge(["a", "b"], vlm_url=url, vlm_retries=0)


def test_the_key_is_sent_and_is_in_no_file_or_output(tmp_path, server, manifest):
    server.scripts = {
        "error": lambda seen: (400, {}, f"bad request with {seen.headers['Authorization']}"),
        "reason": lambda seen: says([entry | {"reason": KEY} for entry in seen.entries()]),
    }
    done = prmjudge(
        *("run", "--manifest", manifest(["error", "reason"]), "--run-root", tmp_path / "run"),
        *("--prm", "vlm", "--vlm-url", server.url + "/chat/completions/", "--vlm-model", "m"),
        env={"PRMJUDGE_VLM_API_KEY": f" {KEY}\r\n", "PRMJUDGE_DEBUG": "1", "OPENAI_LOG": "debug"},
        status=1,
    )
    sent = {(seen.path, seen.headers["Authorization"]) for seen in server.seen}
    assert sent == {("/v1/chat/completions", f"Bearer {KEY}")}
    assert "Bearer [key]" in done.stdout
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert KEY.encode() not in b"".join([*written, done.stdout.encode(), done.stderr.encode()])


def test_a_providers_key_goes_nowhere_unless_it_is_named(server, judge, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    with ChatServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        judge(["unnamed"])
        server.default = lambda seen: (307, {"Location": f"{other.url}/chat/completions"}, "")
        with pytest.raises(prm_judge.PrmJudgeError, match="redirect"):
            judge(["named"], vlm_key_env="OPENAI_API_KEY")
    unnamed, named = server.seen
    assert KEY not in str(unnamed.headers) and "Authorization" not in unnamed.headers
    assert named.headers["Authorization"] == f"Bearer {KEY}"
    assert not other.seen


def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(server, judge):
    mistakes = [
        {"vlm_url": server.url.replace("//", f"//user:{KEY}@")},
        {"vlm_url": f"{server.url}?key={KEY}"},
        {"vlm_url": KEY},
        {"vlm_key_env": KEY},
    ]
    for options in mistakes:
        with pytest.raises(prm_judge.PrmJudgeError, match=r"--vlm-(url|key-env)") as refusal:
            judge(["a"], **options)
        assert KEY not in str(refusal.value)
    assert not server.seen
