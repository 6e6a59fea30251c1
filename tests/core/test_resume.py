import contextlib
import json
import os
import random
import resource
import shutil
import signal
import time

import pytest

import prm_judge
from tests.support import (
    AWKWARD_VIDEOS,
    CORE_ONLY,
    prmjudge,
    read_json,
    records,
    wait_until,
    warning_codes,
)

pytestmark = pytest.mark.slow


def finished_on_disk(root):
    with contextlib.suppress(prm_judge.PrmJudgeError):
        return {r.case.case_id for r in prm_judge.open_run(root, plugins=CORE_ONLY).scored}
    return set()


def test_twenty_random_kills_lose_nothing_and_repeat_only_cases_in_flight(job):
    rng, workers = random.Random(0), 2
    job.write([{"sleep": 0.03}] * 160)
    flags = ("--no-cache", "--workers", workers)
    job.run(*flags, "--run-root", job.folder / "calm")
    job.forget()
    in_flight = 0
    for _ in range(20):
        finished, before = finished_on_disk(job.root), len(job.judged())
        process = job.start(*flags)
        wait_until(lambda before=before: len(job.judged()) > before)
        time.sleep(rng.uniform(0, 0.05))
        if rng.random() < 0.5:
            seen = len(job.judged())
            os.kill(job.events("judge")[-1]["pid"], signal.SIGKILL)
            wait_until(lambda seen=seen: len(job.judged()) > seen)
            in_flight += 1
        process.kill()
        process.communicate()
        in_flight += workers
        assert not finished & set(job.judged()[before:])
        assert finished <= finished_on_disk(job.root)
    assert 0 < len(finished_on_disk(job.root)) < 160
    job.run(*flags)
    assert job.results() == job.results(job.folder / "calm")
    assert len(job.judged()) - 160 <= in_flight
    assert not job.survivors()


def test_running_again_does_only_what_is_missing_failed_or_changed(job):
    job.write([{}, {"do": "raise"}, {}]).run("--no-cache", status=1)
    job.forget()
    job.write([{}, {"do": "raise"}, {"task": "new wording"}, {}])
    job.run("--no-cache", env={"JUDGE_MENDED": "1"})
    assert job.judged() == ["c1", "c2", "c3"]
    assert read_json(job.root / "run_summary.json")["processed_ok"] == 4


def test_a_replaced_video_is_judged_again_but_a_touched_one_is_not(job):
    for name in "ab":
        shutil.copy(AWKWARD_VIDEOS / "plain.mp4", job.folder / f"{name}.mp4")
    job.write([{"video": "a.mp4"}, {"video": "b.mp4"}]).run("--no-cache")
    job.forget()
    (job.folder / "a.mp4").touch()
    shutil.copy(AWKWARD_VIDEOS / "vfr.mp4", job.folder / "b.mp4")
    job.run("--no-cache")
    assert job.judged() == ["c1"]


def test_changed_labels_and_curve_flags_apply_to_the_stored_traces(job):
    job.write(2).run("--no-cache")
    job.forget()
    job.write([{"label": "success"}, {}]).run("--no-cache", "--smoothing", "none")
    row = records(job.root)["c0"]
    assert not job.events("load")
    assert row["progress_processed"] == row["progress_raw"] and row["label"] == "success"


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--gain", 0.5], "--gain was 1.0 and is now 0.5"),
        (["--weights", "v2"], 'weights was "v1" and is now "v2"'),
        (["--prm", "staged"], '--prm was "scripted"'),
    ],
)
def test_changed_judge_settings_are_refused_by_name(job, flags, named):
    job.write(1).run()
    before = (job.root / "run_params.json").read_bytes()
    assert named in job.run(*flags, status=2).stderr
    assert (job.root / "run_params.json").read_bytes() == before


def test_a_narrower_run_keeps_the_cases_that_it_leaves_out(job):
    job.write(4).run("--no-cache")
    whole = job.results()
    job.run("--no-cache", "--limit", 1)
    assert list(records(job.root)) == ["c0"]
    job.run("--dry-run")
    job.run("--no-cache")
    assert job.results() == whole and len(job.judged()) == 4


def test_skip_existing_finds_the_latest_run_of_the_manifest(job):
    arguments = [*job.write(2).arguments()[:-2], "--no-cache"]
    prmjudge(*arguments, cwd=job.folder)
    prmjudge(*arguments, "--skip-existing", cwd=job.folder)
    assert len(list((job.folder / "eval/results").glob("run_*"))) == 1
    assert len(job.judged()) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_usable_partial_run(job, number):
    job.write([{}, {}, {"do": "hang"}])
    process = job.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: len(finished_on_disk(job.root)) == 2)
    assert "Another run is writing" in job.run(status=2).stderr
    process.send_signal(number)
    output = process.communicate()[0]
    assert process.returncode == 128 + number
    assert f"--run-root {job.root}" in output and "Traceback" not in output
    assert list(records(job.root)) == ["c0", "c1"]
    assert "run_incomplete" in warning_codes(prm_judge.open_run(job.root))
    assert not job.survivors()


def test_a_full_disk_is_a_clear_error_that_damages_nothing(job):
    """A limit on file size fails a write part-way, as a full disk does."""
    job.write(40)
    process = job.start(
        "--no-cache", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)
    )
    output = process.communicate()[0]
    assert process.returncode == 2 and "The disk is full" in output and "Traceback" not in output
    finished = finished_on_disk(job.root)
    assert 0 < len(finished) < 40
    for file in job.root.rglob("*.json"):
        json.loads(file.read_text())
    job.forget()
    job.run("--no-cache")
    assert len(records(job.root)) == 40 and not finished & set(job.judged())


def test_a_secret_is_never_recorded(job):
    done = job.write(1).run(env={"PRMJUDGE_API_TOKEN": "hunter2"})
    stored = b"".join(file.read_bytes() for file in job.root.rglob("*") if file.is_file())
    assert b"hunter2" not in stored and "hunter2" not in done.stdout + done.stderr
    assert read_json(job.root / "run_params.json")["judge"]["settings"] == {"gain": 1.0}
