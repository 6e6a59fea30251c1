"""The time and memory of whole commands."""

import json
import subprocess
import sys
import time

import prm_judge
from benchmarks._measure import measure_python
from benchmarks.fitted._fits import manifest_rows, split, write_rows


def refit(data, scratch):
    seen, _ = split(data, scratch)
    command = ("-m", "prm_judge", "fit", seen, "--out", scratch / "j", "--cache-dir", scratch / "c")
    first, second = (measure_python(*command) for _ in range(2))
    print(f"First fit {first.cpu:.0f} CPU s, {first.peak_mib:.0f} MiB; refit {second.cpu:.1f} s")


def scale(data, scratch):
    """3,000 labelled rollouts of one task, from cached features: 300 videos, ten times each."""
    rows = [
        row | {"case_id": f"{row['case_id']}-{copy}", "task_name": "all", "reference_videos": []}
        for copy in range(10)
        for row in manifest_rows(data)
    ]
    many = write_rows(scratch / "many.jsonl", rows)
    cost = measure_python("-m", "prm_judge", "fit", many, "--out", scratch / "many")
    print(f"Fit on {len(rows)} rollouts: {cost.cpu:.0f} CPU s, {cost.peak_mib:.0f} MiB")
    flags = ("--prm", "fitted", "--prm-path", scratch / "many", "--run-root", scratch / "run")
    cost = measure_python("-m", "prm_judge", "run", many, *flags)
    print(f"Run: {cost.cpu:.0f} CPU s, {cost.peak_mib:.0f} MiB")


def first_verdict(data, scratch):
    """From the command to each verdict, with no cached features."""
    source, judge = data / "cube/cases.jsonl", scratch / "judge"
    rows = [json.loads(line) for line in source.read_text().splitlines()]
    rows = [row | {"video": str(source.parent / row["video"])} for row in rows]
    prm_judge.fit(write_rows(scratch / "some.jsonl", rows[::6]), out=judge)
    unlabelled = write_rows(scratch / "all.jsonl", (row | {"label": None} for row in rows))
    command = [sys.executable, "-m", "prm_judge", "run", unlabelled, "--prm", "fitted"]
    command += ["--prm-path", judge, "--run-root", scratch / "run", "--cache-dir", scratch / "c"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        (first,) = (time.perf_counter() for line in process.stderr if b"First verdict" in line)
    first, full = first - start, time.perf_counter() - start
    print(f"First verdict after {first:.1f} s of {full:.1f} s: {first / full:.2f} of the run")


PARTS = (first_verdict, refit, scale)
