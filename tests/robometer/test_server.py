"""`prmjudge robometer-server`, as other clients use it."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from prm_judge_robometer._sampling import windows_of
from tests.robometer.helpers import TASK, array_manifest, judge, noise, own_server, run_arguments
from tests.robometer.plain import plain_scores
from tests.support import prmjudge, read_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def http(checkpoint):
    with (
        own_server(checkpoint, "--max-request-mb", "1") as url,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as client,
    ):
        yield client


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def sample(number=0, kind="progress", **changes):
    trajectory = {"frames": {"__numpy_file__": f"sample_{number}_trajectory_frames"}, "task": TASK}
    return json.dumps({"sample_type": kind, "trajectory": trajectory | changes})


def post(http, clips, **fields):
    files = {
        f"sample_{n}_trajectory_frames": ("frames.npy", c if isinstance(c, bytes) else npy(c))
        for n, c in enumerate(clips)
    }
    data = {f"sample_{n}": sample(n) for n in range(len(clips))} | fields
    return http.post("/evaluate_batch_npy", data=data, files=files)


def readings(reply):
    body = reply.raise_for_status().json()
    assert body["outputs_preference"] is None
    lists = body["outputs_progress"]["progress_pred"], body["outputs_success"]["success_probs"]
    return [np.array(pair).T for pair in zip(*lists, strict=True)]


def test_the_status_routes(http, checkpoint):
    assert http.get("/health").json() == {"status": "healthy", "available_gpus": 1, "total_gpus": 1}
    assert http.get("/gpu_status").json()["pool_size"] == 1
    info = http.get("/model_info").json()
    assert info["model_path"] == str(checkpoint)
    assert info["experiment_config"]["loss"]["progress_discrete_bins"] == 10


def test_frame_steps_as_older_clients_ask_from_several_at_once(http, engine):
    clips = [noise(9), noise(1), noise(5, 96, 64), noise(3)[[0, 1, 1, 0, 2, 0, 1]]]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda clip: post(http, [clip], use_frame_steps="True"), clips))
    for clip, reply in zip(clips, replies, strict=True):
        plain = plain_scores(engine.model, TASK, clip, windows_of(len(clip), 4))
        np.testing.assert_allclose(readings(reply)[0], plain[:, -1], atol=2e-5)


def test_samples_that_share_frames_keep_their_own_tasks_and_order(http, engine):
    picks = [[0, 1, 2], [3, 3], [0, 1, 3], [0, 1, 2], [2, 1, 0], [0, 1, 2]]
    tasks, frames = [TASK] * 5 + ["open the door"], noise(4)
    reply = post(http, [frames[pick] for pick in picks], sample_5=sample(5, task=tasks[5]))
    for pick, task, found in zip(picks, tasks, readings(reply), strict=True):
        np.testing.assert_allclose(
            found, plain_scores(engine.model, task, frames, [pick])[0], atol=2e-5
        )


def test_bad_input_gets_a_4xx_that_names_the_cause(http):
    good = noise(2)
    huge = npy(good).replace(b"(2, 64, 64, 3), }" + b" " * 9, b"(9999999999, 64, 64, 3), }")
    replies = [
        ("float32. Send uint8", post(http, [good.astype(np.float32) / 255])),
        ("shape (2, 3, 64, 64)", post(http, [good.transpose(0, 3, 1, 2)])),
        ("shape (2, 64, 64, 1)", post(http, [good[..., :1]])),
        ("shape (0, 64, 64, 3)", post(http, [good[:0]], use_frame_steps="true")),
        ("sample_1: The frames are not a whole .npy", post(http, [good, npy(good)[:-9]])),
        ("not a whole .npy", post(http, [b"frames"])),
        ("not a whole .npy", post(http, [huge])),
        ("allow_pickle", post(http, [np.array([{}])])),
        ("aspect ratio", post(http, [noise(1, 2, 500)])),
        ("over 50,000 frames", post(http, [noise(50_001, 1, 1)])),
        ("tokens, over the model's", post(http, [np.zeros((20_000, 1, 1, 3), np.uint8)])),
        ("not valid JSON", post(http, [good], sample_0="{")),
        ("not valid JSON", post(http, [good], sample_0="[" * 100_000)),
        ("needs sample_type", post(http, [good], sample_0="[]")),
        ("needs sample_type", post(http, [good], sample_0=sample(frames=[[0]]))),
        ("Only the sample_type", post(http, [good], sample_0=sample(kind="preference"))),
        ("task must be text", post(http, [good], sample_0=sample(task=None))),
        ("task must be text", post(http, [good], sample_0=sample(task="\ud800"))),
        ("limit of 10,000", post(http, [good], sample_0=sample(task="x" * 10_001))),
        ("no file part named 'sample_4_", post(http, [good], sample_0=sample(4))),
        ("no text part sample_1", post(http, [good], sample_2=sample())),
        ("no text part sample_0", http.post("/evaluate_batch_npy", json={})),
        ("to /evaluate_batch_npy", http.post("/evaluate_batch", json={})),
    ]
    for cause, reply in replies:
        assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    too_large = post(http, [noise(90)])
    assert (too_large.status_code, too_large.text) == (413, "Content Too Large")
    assert len(readings(post(http, [good]))[0]) == 2


def test_our_server_tells_its_weights_so_its_scores_are_cached(tmp_path, http, checkpoint):
    manifest = array_manifest(tmp_path, {"clip": noise(3)})
    flags = ("--prm-path", checkpoint)
    served = judge(manifest, tmp_path / "a", *flags, "--robometer-server-url", http.base_url)
    fingerprint = read_json(tmp_path / "a/run_params.json")["judge"]["fingerprint"]
    assert fingerprint["weights"].startswith("sha256:")
    assert fingerprint["prompt_source"] == "checkpoint"
    # The same model in process is the same judge.
    arguments = run_arguments(manifest, tmp_path / "b", *flags)
    done = prmjudge(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "1 cached" in done.stderr and " torch" not in done.stderr
    (restored,) = tmp_path.glob("b/**/robometer_rewards.npy")
    np.testing.assert_allclose(np.load(restored), served["clip"]["trace"]["progress"], atol=1e-6)


def test_a_port_in_use_is_named_before_the_model_loads(http, checkpoint):
    port = http.base_url.port
    message = prmjudge(
        "robometer-server", "--prm-path", checkpoint, "--port", port, status=2
    ).stderr
    assert f"port {port}: Address already in use" in message and "Loading" not in message
