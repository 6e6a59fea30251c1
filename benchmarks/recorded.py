"""A whole run of recorded cases, with every output written, and how it grows.

python -m benchmarks.recorded [CASES] [--against PYTHON]

PYTHON is the interpreter of an environment that holds an earlier release.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks._measure import Cost, measure_python

# PRM-as-a-Judge 1.5 on 10,000 such cases and two cores, without its HTML. It is on no package
# index, so this is the one baseline that is not measured in the same run.
OLD_SECONDS, OLD_MIB = 47, 258


def write_manifest(path: Path, cases: int) -> Path:
    """Simulated curves of 100 points: 5 policies on 20 tasks, with trials and labels."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for index in range(cases):
            policy, task, trial = index % 5, index // 5 % 20, index // 100
            curve = rng.normal(0.007 + 0.001 * policy, 0.03, 100).cumsum().clip(0, 1).round(4)
            row = {"case_id": f"case_{index}", "task": f"task {task}", "model": f"policy_{policy}"}
            outcome = {"trial": trial, "label": bool(curve[-1] > 0.9), "progress": curve.tolist()}
            file.write(json.dumps(row | {"video": f"videos/{index}.mp4"} | outcome) + "\n")
    return path


def run(cases: int, *flags: str, python: str = sys.executable) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_manifest(Path(folder, "cases.jsonl"), cases)
        arguments = ["--manifest", manifest, "--prm", "recorded", "--run-root", f"{folder}/run"]
        return measure_python("-m", "prm_judge", "run", *arguments, *flags, python=python)


def median_run(cases: int, *flags: str) -> Cost:
    return sorted((run(cases, *flags) for _ in range(3)), key=lambda cost: cost.wall)[1]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="?", type=int, default=10_000)
    parser.add_argument("--against", metavar="PYTHON")
    cases, against = vars(parser.parse_args()).values()
    if against:
        # In turn, so that both meet the same noise.
        turns = [(run(cases), run(cases, python=against)) for _ in range(5)]
        for name in ("wall", "cpu", "peak_mib"):
            ours, theirs = np.median([[getattr(c, name) for c in turn] for turn in turns], axis=0)
            print(f"{name}: {ours:.1f} against {theirs:.1f}, {ours / theirs:.2f}x")
        return
    whole = median_run(cases)
    print(f"{cases:,} cases: {whole.wall:.1f} s, {whole.peak_mib:.0f} MiB")
    if cases == 10_000:
        print(f"  {OLD_SECONDS / whole.wall:.1f}x as fast as 1.5's {OLD_SECONDS} s, {OLD_MIB} MiB")
    without = median_run(cases, "--plugins", "no:metrics_stats")
    print(f"  the statistics take {whole.wall - without.wall:.1f} s of it")
    larger = run(10 * cases)
    print(
        f"{10 * cases:,} cases: {larger.wall:.1f} s, {larger.peak_mib:.0f} MiB; "
        f"{larger.wall / whole.wall:.1f}x the time"
    )


if __name__ == "__main__":
    main()
