"""The client against a stand-in for RoboMeter's server, and the judge's sampling and files."""

import time

import numpy as np
import pytest

from tests.robometer.fake_server import FakeServer
from tests.robometer.helpers import TASK, array_manifest, judge, refusal, run_arguments, values
from tests.support import encode_video, free_ports, prmjudge, read_json, write_jsonl

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    with FakeServer() as running:
        running.flags = ("--robometer-server-url", running.url)
        yield running


def greys(levels, side=16):
    return np.broadcast_to(np.uint8(levels)[:, None, None, None], (len(levels), side, side, 3))


@pytest.fixture
def manifest(tmp_path):
    return array_manifest(tmp_path, {"clip": greys([0, 51, 102])})


def test_a_run_waits_for_health_imports_no_torch_and_writes_the_files(tmp_path, server, manifest):
    server.unready_polls = 3
    arguments = run_arguments(manifest, tmp_path / "run", *server.flags, "--success-source=judge")
    done = prmjudge(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "prm_judge._runner.worker" in imported
    assert not imported & {"torch", "transformers", "huggingface_hub"}
    assert done.stderr.count("Waiting for the server") == 1
    (folder,) = (file.parent for file in tmp_path.glob("run/**/result_summary.json"))
    response = read_json(folder / "robometer_response.json")
    assert response["outputs_progress"] == {"progress_pred": [[0, 0.2, 0.4]]}
    assert read_json(folder / "robometer_progress.json")["frame_indices"] == [0, 1, 2]
    np.testing.assert_allclose(np.load(folder / "robometer_rewards.npy"), [0, 0.2, 0.4])
    np.testing.assert_allclose(np.load(folder / "robometer_success_probs.npy"), [1, 0.8, 0.6])
    # The curve ends at 0.4, so only the judge's own 0.6 can have made it a success.
    assert read_json(tmp_path / "run/run_summary.json")["metrics"]["leaderboard"][0]["SR"] == 1


def test_a_brief_drop_shows_and_the_sampling_is_recorded(tmp_path, server):
    levels = np.full(300, 204)
    levels[160:175] = 0
    encode_video(tmp_path / "clip.mp4", greys(levels), fps=30)
    manifest = write_jsonl(tmp_path / "m.jsonl", [{"id": "c", "task": TASK, "video": "clip.mp4"}])
    flags = (*server.flags, "--robometer-fps", 2.5, "--robometer-window", 8)
    trace = judge(manifest, tmp_path / "run", *flags)["c"]["trace"]
    assert trace["frame_indices"] == [299 * step // 24 for step in range(25)]
    np.testing.assert_allclose(
        trace["timestamps"], np.divide(trace["frame_indices"], 30), atol=1e-3
    )
    np.testing.assert_allclose(trace["progress"], levels[trace["frame_indices"]] / 255, atol=0.02)
    assert min(trace["progress"]) < 0.02
    assert trace["metadata"]["sample_spacing_s"] == pytest.approx(299 / 30 / 24, abs=1e-3)
    assert {shape[0] for _, shapes in server.requests for shape in shapes} == {8}
    changed = refusal(manifest, tmp_path / "run", *server.flags, "--no-robometer-use-frame-steps")
    assert "--robometer-fps was 2.5 and is now 1.0" in changed
    assert "--robometer-window was 8 and is now 4" in changed
    assert "--robometer-use-frame-steps was true and is now false" in changed


def test_a_view_that_a_case_lacks_is_that_cases_error(tmp_path, server, manifest):
    np.save(tmp_path / "wrist.npy", greys([255]))
    wrists = {"left_wrist_video": "wrist.npy", "right_wrist_video": "clip.npy"}
    lacking = {"case_id": "lacks", "task": TASK, "video": "clip.npy"}
    write_jsonl(manifest, [lacking, lacking | {"case_id": "has", **wrists}])
    root = tmp_path / "run"
    found = judge(manifest, root, *server.flags, "--robometer-view", "cam_left_wrist", status=1)
    assert found["has"]["trace"]["progress"] == [1]
    assert "has no left_wrist_video" in found["lacks"]["error"]
    assert read_json(root / "run_params.json")["robometer_view"] == "left_wrist_video"


def test_requests_are_bounded_and_whole_mode_is_one_sample(tmp_path, server):
    manifest = array_manifest(tmp_path, {"clip": greys(range(5), side=800)})
    flags = (*server.flags, "--no-check-recordings")  # its frames are nearly black
    stepped = judge(manifest, tmp_path / "steps", *flags)["clip"]
    assert [len(shapes) for _, shapes in server.requests] == [4, 1]
    assert max(size for size, _ in server.requests) < 32 * 2**20
    whole = judge(manifest, tmp_path / "whole", *flags, "--no-robometer-use-frame-steps")
    assert server.requests[-1][1] == [(5, 800, 800, 3)]
    np.testing.assert_array_equal(values(stepped), values(whole["clip"]))


def progress(rows):
    return {"outputs_progress": {"progress_pred": rows}}


def test_each_fault_is_a_case_error_after_bounded_retries(tmp_path, server):
    faults = {
        "failed 3 times: HTTP 500, Internal Server Error": (500, b"Internal Server Error"),
        "refused the rollout: HTTP 413, Too Large": (413, b"Too Large"),
        "no connection": None,
        "no reply within 2 s": "late",
        "not a JSON object": b"<html>",
        "no lists under outputs_progress.progress_pred": {"outputs_progress": None},
        "holds null": progress([[0.1, None, None, None]]),
        "holds NaN": progress([[0.1, 0.1, 0.1, float("nan")]]),
        "holds 1.01": progress([[0.1, 0.1, 0.1, 1.01]]),
        "has 5 values for 4 frames": progress([[0.1] * 5]),
        "has 2 lists for 1 samples": progress([[0.1] * 4] * 2),
    }
    causes, attempts = list(faults), []

    def tamper(reply):
        cause = causes[round(255 * reply["outputs_progress"]["progress_pred"][0][0])]
        attempts.append(cause)
        return time.sleep(2.5) if faults[cause] == "late" else faults[cause]

    server.tamper = tamper
    manifest = array_manifest(tmp_path, {str(n): greys([n]) for n in range(len(causes))})
    flags = (*server.flags, "--robometer-timeout-s", 2, "--no-check-recordings")
    found = judge(manifest, tmp_path / "run", *flags, status=1)
    for number, cause in enumerate(causes):
        assert cause in found[str(number)]["error"]
        assert attempts.count(cause) == (1 if "refused" in cause else 3)


def test_passing_faults_are_overcome(tmp_path, server, manifest):
    oddities = [(503, b"busy"), (500, b"CUDA out of memory"), progress([[0, 0, 0, 1.00005]])]
    server.tamper = lambda reply: oddities.pop(0) if oddities else reply
    trace = judge(manifest, tmp_path / "run", *server.flags)["clip"]["trace"]
    assert trace["progress"] == [1, 0.2, 0.4]
    assert "success_probs" not in trace
    assert [len(shapes) for _, shapes in server.requests] == [3, 3, 1, 1, 1]


def test_a_bare_500_halves_the_batch(tmp_path, server):
    def fits_two(reply):
        is_too_large = len(reply["outputs_progress"]["progress_pred"]) > 2
        return (500, b"Internal Server Error") if is_too_large else reply

    server.tamper = fits_two
    manifest = array_manifest(tmp_path, {"clip": greys([51] * 8)})
    assert (
        judge(manifest, tmp_path / "run", *server.flags)["clip"]["trace"]["progress"] == [0.2] * 8
    )
    assert [len(shapes) for _, shapes in server.requests] == [8, 4, 2, 2, 2, 2]


def test_a_server_that_comes_back_with_another_model_scores_nothing(tmp_path, server, manifest):
    def restart(_):
        server.model_path, server.tamper = "lab/other", lambda reply: reply

    server.tamper = restart
    found = judge(manifest, tmp_path / "run", *server.flags, status=1)
    assert "runs lab/other" in found["clip"]["error"]


def test_a_name_is_checked_and_recorded_but_keys_no_cache(tmp_path, server, manifest):
    server.model_path = "./models/tuned"
    message = refusal(manifest, tmp_path / "a", *server.flags)
    assert "runs ./models/tuned, but --prm-path is robometer/Robometer-4B" in message
    for root in "ab":
        judge(manifest, tmp_path / root, *server.flags, "--prm-path", "models/tuned/")
    assert len(server.requests) == 2
    server.model_path = "robometer/Robometer-4B"
    assert 'server_model was "./models/tuned"' in refusal(manifest, tmp_path / "a", *server.flags)


def test_a_server_that_never_comes_up_stops_the_run_and_shows_no_password(tmp_path, manifest):
    address = f"127.0.0.1:{free_ports()}"
    flags = ("--robometer-server-url", f"http://me:hunter2@{address}")
    message = refusal(manifest, tmp_path / "run", *flags, "--robometer-startup-timeout-s", 0.5)
    assert f"http://{address} was not ready after 0.5 s: no connection" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--robometer-prompt", "builtin", "can't reach this server"),
        ("--robometer-server-url", "localhost:8000", "such as http://localhost:8000"),
        ("--robometer-fps", "0", "must be above 0"),
        ("--robometer-view", "side", "is not a view"),
    ],
)
def test_a_wrong_flag_is_named(tmp_path, server, manifest, flag, value, cause):
    message = refusal(manifest, tmp_path / "run", *server.flags, flag, value)
    assert flag in message and cause in message
