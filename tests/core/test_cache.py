import os
import shutil
from pathlib import Path

import pytest

from tests.support import AWKWARD_VIDEOS, read_json, records

pytestmark = pytest.mark.slow


def run_anew(job, *flags):
    shutil.rmtree(job.root, ignore_errors=True)
    job.forget()
    job.run(*flags)
    return job.judged()


def test_only_new_cases_are_judged_and_a_cached_run_loads_no_model(job):
    run_anew(job.write(3))
    first = job.results()
    assert run_anew(job) == [] and not job.events("load")
    assert job.results() == first
    assert (Path(records(job.root)["c1"]["output_dir"]) / "reply.txt").read_text() == "t1"
    assert run_anew(job.write(5)) == ["c3", "c4"]


@pytest.mark.parametrize("flags", [["--gain", 0.5], ["--weights", "v2"], ["--no-cache"]])
def test_what_affects_results_misses_the_cache(job, flags):
    run_anew(job.write(1))
    assert run_anew(job, *flags) == ["c0"]


def test_the_key_is_the_content_not_the_path_or_the_id(job):
    shutil.copy(AWKWARD_VIDEOS / "plain.mp4", job.folder / "a.mp4")
    shutil.copy(AWKWARD_VIDEOS / "plain.mp4", job.folder / "moved.mp4")
    run_anew(job.write([{"video": "a.mp4"}]))
    assert run_anew(job.write([{"video": "moved.mp4", "case_id": "renamed"}])) == []
    assert records(job.root)["renamed"]["trace"]["case_id"] == "renamed"
    assert run_anew(job.write([{"video": {"path": "a.mp4", "start_frame": 5}}])) == ["c0"]
    shutil.copy(AWKWARD_VIDEOS / "vfr.mp4", job.folder / "a.mp4")
    assert run_anew(job.write([{"video": "a.mp4"}])) == ["c0"]


def test_a_judge_with_no_fingerprint_is_not_cached(job):
    run_anew(job.write(1), "--weights", "")
    assert run_anew(job, "--weights", "") == ["c0"]


def test_a_gap_that_may_pass_is_counted_and_not_cached(job):
    run_anew(job.write([{"gap": True}]))
    (warning,) = read_json(job.root / "run_summary.json")["warnings"]
    assert (warning["code"], warning["cases"]) == ("judge_gaps", ["c0"])
    assert run_anew(job) == ["c0"]


def test_a_damaged_entry_is_a_miss(job):
    run_anew(job.write(3))
    first = job.results()
    entries = sorted(Path(os.environ["PRMJUDGE_CACHE_DIR"]).rglob("*.zip"))
    entries[0].write_bytes(b"")
    content = bytearray(entries[1].read_bytes())
    content[60] ^= 0xFF
    entries[1].write_bytes(content)
    assert len(run_anew(job)) == 2
    assert job.results() == first
