"""The time and memory of whole commands."""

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
    print(f"{len(rows)} rollouts: {cost.cpu:.0f} CPU s, {cost.peak_mib:.0f} MiB")


PARTS = (refit, scale)
