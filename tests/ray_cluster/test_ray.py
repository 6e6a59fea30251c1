import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ray_cluster.cluster import LOOPBACK, quiet_environment, running_cluster
from tests.support import PRMJUDGE, is_alive, prmjudge, read_jsonl, records, wait_until, write_jsonl

pytestmark = pytest.mark.slow

JUDGE = Path(__file__).with_name("witness_judge.py")
PLUGINS = ["--plugins", JUDGE, "metrics_default", "no:report_html", "no:report_tables"]


@pytest.fixture(scope="module")
def cluster():
    """Two nodes, each with 2 CPUs and 2 GPUs."""
    with running_cluster() as cluster:
        cluster.add_node("second")
        yield cluster


class Job:
    def __init__(self, folder, metadata, environment, address):
        self.folder, self.root, self.environment = folder, folder / "run", environment
        self.curves = {f"c{i}": [0, i / 100, 0.5, 1] for i in range(len(metadata))}
        rows = [
            {"case_id": case_id, "task": "stack", "progress": curve, "metadata": extra}
            for (case_id, curve), extra in zip(self.curves.items(), metadata, strict=True)
        ]
        manifest = write_jsonl(folder / "cases.jsonl", rows)
        self.arguments = ["run", "--manifest", manifest, "--run-root", self.root, *PLUGINS]
        self.arguments += ["--executor", "ray", *(["--ray-address", address] if address else [])]

    def run(self, *flags, status=0):
        return prmjudge(*self.arguments, *flags, status=status, env=self.environment)

    @contextlib.contextmanager
    def running(self, *flags):
        command = [PRMJUDGE, *map(str, [*self.arguments, *flags])]
        environment = {**os.environ, **self.environment}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as run:
            try:
                yield run
            finally:
                run.kill()

    def log(self, name):
        path = self.folder / f"{name}.jsonl"
        return read_jsonl(path) if path.exists() else []

    def wait_until_started(self, count, run):
        wait_until(lambda: run.poll() is not None or len(self.log("started")) >= count)
        assert run.poll() is None, run.stderr.read()

    def release(self):
        (self.folder / "release").touch()

    def processes_left(self):
        return [pid for worker in self.log("workers") for pid in worker["pids"] if is_alive(pid)]

    def judged_curves(self):
        return {key: row["trace"]["progress"] for key, row in records(self.root).items()}


@pytest.fixture
def job(cluster, tmp_path):
    return lambda metadata: Job(tmp_path, metadata, cluster.environment, cluster.address)


def finish(run, status=0):
    errors = run.communicate(timeout=300)[1]
    assert run.returncode == status, errors
    assert "Traceback" not in errors, errors
    return errors


def test_every_gpu_of_both_nodes_gets_a_worker(job):
    job = job([{"held": True}] * 12)
    with job.running() as run:
        job.wait_until_started(4, run)
        job.release()
        finish(run)
    workers = job.log("workers")
    placed = sorted((worker["node"], worker["visible"]) for worker in workers)
    assert placed == [("head", "0"), ("head", "1"), ("second", "0"), ("second", "1")]
    assert all(worker["gpus"] == [worker["visible"]] for worker in workers)
    assert list(job.judged_curves().items()) == list(job.curves.items())
    assert len(job.log("started")) == 12
    assert not job.processes_left()


def test_a_lost_node_costs_only_its_case_though_no_replacement_fits(cluster, job):
    job = job([{"held": True}] * 6)
    with job.running("--tensor-parallel-size", 2) as run:
        job.wait_until_started(2, run)
        cluster.kill_node("second")
        try:
            wait_until(lambda: len(job.processes_left()) == 2)  # the head's worker and its child
            job.release()
            errors = finish(run)
        finally:
            cluster.add_node("second")
    assert "trying it once more" in errors
    assert f"it on the machine {socket.gethostname()}" in errors
    assert [sorted(worker["gpus"]) for worker in job.log("workers")] == [["0", "1"]] * 2
    assert job.judged_curves() == job.curves
    assert len(job.log("started")) == 7
    assert not job.processes_left()


def test_losing_the_last_usable_node_stops_the_run_and_it_resumes(cluster, job):
    cluster.add_node("spot", spot=1)
    job = job([{}, {}, {"held": True}])
    with job.running("--ray-resources", "spot=1", "--ray-timeout", 30) as run:
        try:
            job.wait_until_started(3, run)
        finally:
            cluster.kill_node("spot")
        errors = finish(run, status=2)
    assert "no free CPU=1, GPU=1, spot=1 for any worker" in errors
    job.release()
    job.run("--workers", 1)
    assert [row["case_id"] for row in job.log("started")] == ["c0", "c1", "c2", "c2"]
    assert job.judged_curves() == job.curves
    assert not job.processes_left()


def test_a_case_that_crashes_its_worker_twice_is_an_error_and_the_run_goes_on(job):
    job = job([{"crash": True}, {}])
    job.run("--workers", 1, status=1)
    crashed, other = records(job.root).values()
    assert "failed twice" in crashed["error"]
    assert "Killed" in crashed["error"]
    assert other["trace"]["progress"] == job.curves["c1"]
    assert not job.processes_left()


def test_sigterm_leaves_a_partial_run_and_no_process(job):
    job = job([{}, {"held": True}])
    with job.running("--workers", 1) as run:
        job.wait_until_started(2, run)
        run.terminate()
        errors = finish(run, status=128 + signal.SIGTERM)
    assert "SIGTERM received" not in errors
    assert records(job.root)["c0"]["trace"]["progress"] == job.curves["c0"]
    assert not job.processes_left()


def test_killing_the_run_outright_leaves_no_process(cluster, tmp_path):
    environment = {**cluster.environment, "RAY_ADDRESS": cluster.address}
    job = Job(tmp_path, [{"held": True}], environment, address=None)
    with job.running() as run:
        job.wait_until_started(1, run)
        assert len(job.processes_left()) == 2
    wait_until(lambda: not job.processes_left())


def test_a_notebook_can_run_twice_and_keeps_its_own_connection(cluster, job):
    arguments = [job([{}]).folder / "cases.jsonl", cluster.address, *PLUGINS[1:]]
    done = subprocess.run(
        [sys.executable, JUDGE.with_name("notebook.py"), *arguments],
        env={**os.environ, **cluster.environment},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "ours: 1 scored, connected: False" in done.stdout, done.stderr
    assert "theirs: 1 scored, connected: True" in done.stdout, done.stderr


def test_a_worker_that_fits_on_no_node_is_refused_at_once(job):
    done = job([{}]).run("--tensor-parallel-size", 4, status=2)
    assert "No node of the Ray cluster has CPU=1, GPU=4" in done.stderr


@pytest.mark.parametrize(("listens", "cause"), [(False, "refused"), (True, "no answer within")])
def test_an_address_with_no_cluster_is_an_error(tmp_path, listens, cause):
    environment = quiet_environment(tmp_path) | {"RAY_AUTH_MODE": "disabled"}
    with socket.socket() as port:
        port.bind((LOOPBACK, 0))
        if listens:
            port.listen()
        address = f"{LOOPBACK}:{port.getsockname()[1]}"
        done = Job(tmp_path, [{}], environment, address).run("--ray-timeout", 2, status=2)
    assert f"Can't join the Ray cluster at {address}" in done.stderr
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("flag", "value", "remedy"),
    [
        ("--ray-address", f"ray://{LOOPBACK}:1", "HOST:PORT"),
        ("--ray-address", "local", "HOST:PORT"),
        ("--ray-resources", "GPU", "NAME=AMOUNT"),
        ("--ray-resources", "GPU=1.5", "whole amounts"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_connection(tmp_path, flag, value, remedy):
    job = Job(tmp_path, [{}], quiet_environment(tmp_path), address=None)
    assert remedy in job.run("--dry-run", flag, value, status=2).stderr
