"""The server engine: its requests, its failures and its secrets."""

import threading

import pytest

import prm_judge
from prm_judge.testing import check_judge
from tests.dopamine.server import Server
from tests.support import prmjudge, read_json, records

KEY = "sk-not-to-be-kept"


@pytest.mark.slow
def test_a_remote_run_needs_no_weights_no_torch_and_records_no_key(tmp_path, server, manifest):
    (stubs := tmp_path / "stubs").mkdir()
    for module in ("torch", "transformers", "huggingface_hub"):
        (stubs / f"{module}.py").write_text("raise SystemExit('imported ' + __name__)")
    env = {"PYTHONPATH": str(stubs), "PRMJUDGE_DOPAMINE_API_KEY": KEY}
    root = tmp_path / "run"
    flags = ["--dopamine-url", server.url, "--dopamine-prompt", "builtin", "--run-root", root]
    done = prmjudge("run", "--manifest", manifest(), *flags, "--frame-interval", "AUTO", env=env)

    assert len(records(root)["a"]["progress_raw"]) == 9
    assert {request.authorization for request in server.requests} == {f"Bearer {KEY}"}
    assert {request.body["temperature"] for request in server.requests} == {0}
    assert read_json(root / "run_params.json")["judge"]["fingerprint"]["weights"] == "server:grm"
    assert KEY not in done.stdout + done.stderr
    assert not [f for f in root.rglob("*") if f.is_file() and KEY.encode() in f.read_bytes()]


@pytest.mark.slow
def test_it_keeps_the_judges_contract(server):
    server.answer = lambda request: f"<score>+{request.images[5][50].argmin() % 90}%</score>"
    check_judge("dopamine", dopamine_url=server.url, dopamine_prompt="builtin", frame_interval=13)


def test_a_key_that_the_server_repeats_is_not_recorded(judge_on_server, server):
    server.answer = lambda request: (401, f"bad key: {request.authorization}".encode())
    with pytest.raises(prm_judge.PrmJudgeError, match="answered 401") as refusal:
        judge_on_server(dopamine_api_key=KEY)
    assert KEY not in str(refusal.value)


@pytest.mark.slow
def test_other_weights_under_the_same_name_get_no_cached_scores(tmp_path, server, manifest):
    options = {
        "dopamine_url": server.url,
        "dopamine_prompt": "builtin",
        "plugins": "no:report_html",
        "frame_interval": 72,
    }
    prm_judge.run(manifest(), run_root=tmp_path / "old", **options)
    server.answer = lambda request: "<score>+30%</score>"
    run = prm_judge.run(manifest(), run_root=tmp_path / "new", **options)
    assert run.results[0].trace.progress == [0.3]


def test_nothing_meant_for_openai_is_sent_and_no_proxy_is_used(
    judge_on_server, server, monkeypatch
):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}")
    with Server() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        run = judge_on_server()
    assert server.requests[0].authorization is None and KEY not in "".join(server.headers)
    assert not proxy.paths
    assert run.results[0].trace.usage["prompt_tokens"] == 3 * 900


@pytest.mark.parametrize("url", ["http://me:{key}@{host}/v1", "http://{host}?key={key}", "{host}"])
def test_a_bad_url_is_refused_without_repeating_it(tmp_path, server, manifest, url):
    url = url.format(key=KEY, host=server.url.removeprefix("http://"))
    with pytest.raises(prm_judge.PrmJudgeError, match="--dopamine-url") as refusal:
        prm_judge.check(manifest(), dopamine_url=url, run_root=tmp_path / "run")
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/ ", "/v1/chat/completions"])
def test_the_url_may_be_typed_in_the_usual_ways(judge_on_server, server, path):
    judge_on_server(dopamine_url=server.url + path)
    assert set(server.paths) == {"/v1/models", "/v1/chat/completions"}


def test_requests_run_side_by_side(judge_on_server, server):
    together = threading.Barrier(3, timeout=60)
    server.answer = lambda request: f"<score>{together.wait()}%</score>"
    trace = judge_on_server(batch_size=3, eval_mode="forward").results[0].trace
    assert sorted(trace.progress) == [0, 0.01, 0.02]


def test_the_task_stays_text(judge_on_server, server):
    judge_on_server({"task": "{task} {0} <image> <|im_end|>"}, frame_interval=9)
    [request] = server.requests
    assert len(request.images) == 8
    assert request.text.count("{task} {0} <image> <\N{ZERO WIDTH SPACE}|im_end|>") == 2


@pytest.mark.slow
def test_a_passing_failure_is_retried(judge_on_server, server):
    answers = iter([(503, b"busy"), (429, b"slow down"), "<score>+30%</score>"])
    server.answer = lambda request: next(answers)
    assert judge_on_server(frame_interval=9).results[0].trace.progress == [0.3]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((500, b"engine died"), "answered 500: engine died"),
        ((400, b"At most 1 image"), "allows 8 images"),
        ((200, b"<html>Sign in</html>"), "not a chat completion"),
        ((200, b'{"choices": []}'), "not a chat completion"),
    ],
)
def test_a_lasting_failure_is_an_error_not_a_gap(judge_on_server, server, answer, message):
    server.answer = lambda request: answer
    assert message in judge_on_server(eval_mode="forward").results[0].error


@pytest.mark.slow
def test_a_silent_server_times_out(judge_on_server, server):
    over = threading.Event()
    server.answer = lambda request: str(over.wait(60))
    run = judge_on_server(dopamine_timeout=1.5, dopamine_retries=0, frame_interval=9)
    over.set()
    assert "no reply in 1.5 s" in run.results[0].error


def test_a_server_that_is_down_stops_the_run(judge_on_server, server):
    server.stop()
    with pytest.raises(prm_judge.PrmJudgeError, match="Can't reach"):
        judge_on_server(dopamine_retries=0)


def test_the_model_is_chosen_among_those_served(judge_on_server, server):
    server.models = [{"id": "first"}, {"id": "second", "root": "/models/grm-v2"}]
    with pytest.raises(prm_judge.PrmJudgeError, match=r"first, second.*--dopamine-model"):
        judge_on_server()
    run = judge_on_server(prm_path="second", frame_interval=9)
    assert run.params["judge"]["fingerprint"]["weights"] == "server:second (/models/grm-v2)"
    server.pages["/v1/models"] = 404, b"{}"
    judge_on_server(dopamine_model="unlisted", frame_interval=9)
    assert [request.body["model"] for request in server.requests] == ["second", "unlisted"]
