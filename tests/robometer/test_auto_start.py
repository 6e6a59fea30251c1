"""Servers that a run starts, and their end however the run ends."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from prm_judge.prm.base import WorkerContext
from prm_judge_robometer._sampling import windows_of
from tests.robometer import fake_server
from tests.robometer.helpers import (
    TASK,
    adapter,
    array_manifest,
    judge,
    noise,
    refusal,
    run_arguments,
    values,
)
from tests.robometer.plain import plain_scores
from tests.support import PRMJUDGE, free_ports, wait_until

pytestmark = pytest.mark.slow


class Checkout:
    """A folder that passes for RoboMeter's repository."""

    def __init__(self, folder):
        self.root, self.run, self.port = folder / "robometer", folder / "run", free_ports(2)
        self.script = self.root / "robometer/evals/eval_server.py"
        self.script.parent.mkdir(parents=True)
        shutil.copy(fake_server.__file__, self.script)
        self.flags = ["--robometer-auto-start", "--robometer-root", self.root]
        self.flags += ["--robometer-server-port", self.port]

    def log(self, worker=0):
        file = self.run / f"robometer_server_{self.port + worker}.log"
        return file.read_text() if file.exists() else ""

    def launch(self, worker=0):
        return json.loads(self.log(worker).splitlines()[0])


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.fixture
def manifest(tmp_path):
    return array_manifest(tmp_path, {"a": noise(5), "b": noise(3)})


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_our_own_server_starts_when_the_url_is_silent(tmp_path, manifest, checkpoint, engine):
    port, root = free_ports(), tmp_path / "run"
    (tmp_path / "random.py").write_text("raise SystemExit('shadowed')")
    flags = ["--robometer-auto-start", "--robometer-server-port", port, "--prm-path", checkpoint]
    flags += ["--robometer-server-url", f"http://127.0.0.1:{port}"]
    found = judge(manifest, root, *flags, cwd=tmp_path)
    plain = plain_scores(engine.model, TASK, noise(5), windows_of(5, 4))
    np.testing.assert_allclose(values(found["a"]), plain[:, -1], atol=2e-5)
    assert f"http://127.0.0.1:{port}" in (root / f"robometer_server_{port}.log").read_text()
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert not any(f"--port={port}" in command for command in commands)


def test_robometers_own_server_starts_with_every_old_flag(tmp_path, manifest, checkout):
    (tmp_path / "my model").mkdir()
    settings = {
        "python": sys.executable,
        "server-host": "127.0.0.1",
        "num-gpus": 2,
        "max-workers": 3,
        "frame-steps-micro-batch-size": 16,
        "startup-timeout-s": 720,
        "timeout-s": 1600,
        "fps": 1.0,
        "view": "video",
    }
    flags = [f"--robometer-{name}={value}" for name, value in settings.items()]
    flags += ["--robometer-use-frame-steps", "--prm-path", "my model"]
    flags += ["--frame-interval", 72, "--eval-mode", "incremental", "--batch-size", 10]
    judge(manifest, checkout.run, *checkout.flags, *flags, cwd=tmp_path)
    launch = checkout.launch()
    assert is_gone(launch.pop("pid"))
    assert launch == {
        "model_path": f"'{tmp_path / 'my model'}'",
        "server_url": "127.0.0.1",
        "server_port": str(checkout.port),
        "num_gpus": "2",
        "max_workers": "3",
    }


def test_a_url_that_answers_is_used_and_a_held_port_is_refused(manifest, checkout):
    with fake_server.FakeServer(port=checkout.port) as running:
        message = refusal(manifest, checkout.run, *checkout.flags)
        assert "already in use" in message and "--robometer-server-port" in message
        assert not running.requests
        judge(manifest, checkout.run, *checkout.flags, "--robometer-server-url", running.url)
    assert len(running.requests) == 2 and not checkout.log()


@pytest.mark.parametrize(
    ("script", "flags", "causes"),
    [
        ("exit('No module named unsloth')", [], ["ended with status 1", "No module named unsloth"]),
        ("import time; time.sleep(600)", ["--robometer-startup-timeout-s=0.5"], ["not ready"]),
        ("", ["--robometer-python=./no-python"], ["--robometer-python ./no-python"]),
        (None, [], ["has no robometer/evals/eval_server.py"]),
    ],
)
def test_a_server_that_cannot_start_stops_the_run(manifest, checkout, script, flags, causes):
    checkout.script.unlink()
    if script is not None:
        checkout.script.write_text(script)
    message = refusal(manifest, checkout.run, *checkout.flags, *flags)
    assert all(cause in message for cause in causes), message


def test_a_crash_shows_the_logs_end_and_the_next_case_gets_a_new_server(tmp_path, checkout):
    manifest = array_manifest(tmp_path, {"first": noise(5), "next": noise(2)}, {"first": "crash"})
    found = judge(manifest, checkout.run, *checkout.flags, status=1)
    assert "ended with status 3" in found["first"]["error"]
    assert found["first"]["error"].endswith("CUDA error: device-side assert")
    assert found["next"]["status"] == "ok"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_each_workers_server_ends_with_a_run_that_is_killed(tmp_path, checkout, signal_number):
    manifest = array_manifest(tmp_path, {"a": noise(2), "b": noise(3)}, dict.fromkeys("ab", "hang"))
    arguments = run_arguments(manifest, checkout.run, *checkout.flags, "--workers", 2)
    with subprocess.Popen([PRMJUDGE, *map(str, arguments)]) as run:
        try:
            wait_until(lambda: all("hanging" in checkout.log(worker) for worker in (0, 1)))
            pids = [checkout.launch(worker)["pid"] for worker in (0, 1)]
            assert not any(map(is_gone, pids))
        finally:
            run.send_signal(signal_number)
    wait_until(lambda: all(map(is_gone, pids)), seconds=30)


def test_closing_the_judge_stops_its_server(checkout):
    options = {"robometer_root": checkout.root, "robometer_server_port": checkout.port}
    started = adapter("lab/model", robometer_auto_start=True, **options)
    try:
        started.on_worker_start(WorkerContext(index=0, run_root=checkout.run))
        assert not is_gone(checkout.launch()["pid"])
    finally:
        started.close()
    assert is_gone(checkout.launch()["pid"])
