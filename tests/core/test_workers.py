import os
import signal

import pytest

from prm_judge._app.context import Context
from prm_judge.sessions import Session
from tests.core.jobs import JUDGE_FILE
from tests.support import CORE_ONLY, records, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def four_gpus(tmp_path, monkeypatch):
    """A stand-in nvidia-smi, on which GPUs 0 and 2 are busy."""
    tool = tmp_path / "bin" / "nvidia-smi"
    tool.parent.mkdir()
    listing = "0, 40000, GPU-a\\n1, 3, GPU-b7e2\\n2, 1024, GPU-c\\n3, 1023, GPU-d\\n"
    tool.write_text(f"#!/bin/sh\nprintf '{listing}'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}{os.pathsep}{os.environ['PATH']}")


def test_results_are_in_manifest_order_for_any_number_of_workers(job):
    job.write([{"sleep": 0.02 * (i % 3), "cost": 1 + i % 4} for i in range(12)])
    job.run("--no-cache")
    alone = job.results()
    assert job.judged()[:3] == ["c3", "c7", "c11"], "the longest go first"
    job.run("--no-cache", "--workers", 3, "--run-root", job.folder / "three")
    assert job.results(job.folder / "three") == alone
    assert [row[0] for row in alone] == [f"c{i}" for i in range(12)]


@pytest.mark.parametrize(
    ("flags", "inherited", "expected"),
    [
        ([], None, {"0"}),
        (["--gpus", "0,2"], None, {"0", "2"}),
        (["--gpus", "auto"], None, {"1", "3"}),
        (["--gpus", "0,1,2,3", "--tensor-parallel-size", 2], None, {"0,1", "2,3"}),
        (["--gpus", "0,1"], "2,3", {"2", "3"}),
        (["--gpus", "auto"], "GPU-a,GPU-c", {"GPU-a"}),
        (["--gpus", "auto"], "MIG-1f,MIG-2e,-1,MIG-3d", {"MIG-1f", "MIG-2e"}),
        (["--gpus", "MIG-1f,GPU-b"], None, {"MIG-1f", "GPU-b"}),
    ],
)
def test_each_worker_gets_its_own_devices(job, four_gpus, flags, inherited, expected):
    process = job.write([{"do": "hang"}] * 4).start(
        *flags, env={**os.environ, "CUDA_VISIBLE_DEVICES": inherited} if inherited else None
    )
    wait_until(lambda: len(job.judged()) == len(expected))
    process.terminate()
    process.communicate()
    assert sorted(row["devices"] for row in job.events("load")) == sorted(expected)


def test_a_gpu_outside_the_allocation_is_refused(job, four_gpus):
    done = job.write(1).run("--gpus", "5", env={"CUDA_VISIBLE_DEVICES": "2,3"}, status=2)
    assert "CUDA_VISIBLE_DEVICES allows only 2,3" in done.stderr


def test_without_a_gpu_the_run_says_so(job):
    assert "CPU" in job.write(1).run(env={"CUDA_VISIBLE_DEVICES": ""}).stderr


def test_a_dead_or_hung_worker_is_replaced_and_its_case_tried_once_more(job):
    job.write([{"do": "die_once"}, {"do": "die"}, {}, {"do": "hang"}, {"do": "raise"}, {}])
    job.run("--workers", 2, "--case-timeout", 2, "--on-load", "spawn", status=1)
    errors = {name: row.get("error") for name, row in records(job.root).items()}
    assert [name for name, error in errors.items() if error is None] == ["c0", "c2", "c5"]
    assert "died" in errors["c1"] and "--case-timeout" in errors["c3"]
    assert errors["c4"] == "RuntimeError: scripted fault"
    assert [job.judged().count(f"c{i}") for i in (0, 1, 2, 3, 5)] == [2, 2, 1, 2, 1]
    wait_until(lambda: not job.survivors(), 10)


@pytest.mark.parametrize(("gpus", "broken"), [("0,1", ["0"]), ("0,1,2", ["0", "2"])])
def test_a_gpu_that_fails_every_case_is_retired_and_loses_none(job, four_gpus, gpus, broken):
    job.write([{"sleep": 0.03, "do": "raise" if i == 20 else None} for i in range(30)])
    done = job.run("--gpus", gpus, "--broken-gpus", *broken, status=1)
    assert [name for name, row in records(job.root).items() if row.get("error")] == ["c20"]
    assert len(job.judged()) <= 30 + 6 * len(broken)
    for gpu in broken:
        assert f"(GPU {gpu}) failed 3 rollouts in a row" in done.stderr
    assert "(GPU 1)" not in done.stderr and not job.survivors()


def test_a_broken_gpu_loses_no_case_of_a_short_run(job, four_gpus):
    job.write(2).run("--gpus", "0,1", "--broken-gpus", "0")
    assert len(job.judged()) == 4


@pytest.mark.parametrize("good", [0, 8])
def test_bad_cases_in_a_row_retire_no_worker(job, good):
    job.write([{"do": "raise"}] * 10 + [{}] * good)
    done = job.run("--workers", 2, status=1)
    statuses = [row["status"] for row in records(job.root).values()]
    assert statuses == ["error"] * 10 + ["ok"] * good
    assert "in a row" not in done.stderr


def test_threads_are_sized_by_the_cores_granted(job, monkeypatch):
    (job.folder / "sitecustomize.py").write_text(
        "import os; os.cpu_count = lambda: 128; os.sched_getaffinity = lambda _: {4, 5, 6, 7}"
    )
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    job.write(2).run("--workers", 2, env={"PYTHONPATH": str(job.folder)})
    assert {row["threads"] for row in job.events("load")} == {"2"}


@pytest.mark.parametrize(("fault", "cause"), [("raise", "scripted fault"), ("die", "Killed")])
def test_a_judge_that_cannot_load_stops_the_run_with_one_message(job, fault, cause):
    done = job.write(6).run("--workers", 2, "--on-load", fault, status=2)
    assert done.stderr.count("can't load") == 1 and cause in done.stderr
    assert not job.judged() and not job.survivors()


def test_no_process_outlives_a_killed_run(job):
    process = job.write([{"do": "hang"}] * 2).start("--workers", 2, "--on-load", "spawn")
    wait_until(lambda: len(job.judged()) == 2)
    assert len(job.survivors()) == 4
    process.send_signal(signal.SIGKILL)
    process.communicate()
    wait_until(lambda: not job.survivors(), 10)


def test_a_worker_loads_once_and_closes_its_judge(job):
    job.write(5).run()
    (load,) = job.events("load")
    assert load["pid"] in [row["pid"] for row in job.events("close")]


def test_the_next_case_is_prepared_while_this_one_scores(job):
    job.write([{"sleep": 0.3}] * 2).run("--prm", "staged")
    order = [(row["event"], row.get("case")) for row in job.events()]
    assert order.index(("prepare", "c1")) < order.index(("done", "c0"))


def test_prefetching_is_bounded_in_bytes(job):
    job.write([{"sleep": 0.1, "nbytes": 2**31}] * 5).run("--prm", "staged")
    held = most = 0
    for row in job.events():
        held += (row["event"] == "prepare") - (row["event"] == "done")
        most = max(most, held)
    assert most == 2


def test_a_batch_that_runs_out_of_memory_is_halved(job):
    job.write([{"fits": 3}, {"fits": 0}]).run("--prm", "staged", status=1)
    rows = records(job.root)
    assert rows["c0"]["progress_raw"] == [i / 10 for i in range(10)]
    assert [row["size"] for row in job.events("score")] == [2] * 5
    assert "batch of one" in rows["c1"]["error"]


def test_a_crash_while_decoding_ahead_is_blamed_on_the_right_case(job):
    job.write([{"sleep": 0.3}, {"in_prepare": "die"}, {}]).run("--prm", "staged", status=1)
    assert [row["status"] for row in records(job.root).values()] == ["ok", "error", "ok"]


def test_cases_are_judged_as_they_arrive_by_the_same_workers(job):
    job.write([{"cost": 1}, {"cost": 1}, {"cost": 9}, {"do": "hang"}])
    plugins = [JUDGE_FILE, CORE_ONLY, "metrics_stats"]
    options = {"plugins": plugins, "prm": "scripted", "run_root": job.root}
    session = Session(Context.of({"manifest": job.manifest, **options}))
    first, second, third, stuck = session.cases()

    def feed(live):
        live.add([first])
        assert live.collect() == 1 and live.finished() == {first.key}
        live.add([second])
        live.add([third])
        assert live.collect() == 2 and job.judged() == ["c0", "c1", "c2"]
        live.add([stuck])
        assert live.collect(timeout=0.2) == 0 and live.is_busy
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        session.run_live(feed)
    assert len(job.events("load")) == 1 and not job.survivors()
