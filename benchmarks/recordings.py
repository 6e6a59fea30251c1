"""What checking the recordings adds to a run with the embedding judge, and what it finds.

    python -m benchmarks.recordings MANIFEST [--limit 8]
    python -m benchmarks.recordings MANIFEST --cuts

`--cuts` takes the manifest's recordings as sound, and joins each to the next of its task.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import prm_judge
from benchmarks._measure import measure, measure_python
from prm_judge import frames
from prm_judge.frames import thumbnails
from prm_judge.schema import Clip
from prm_judge_cases_checks._faults import Faults, find_faults
from prm_judge_cases_checks._recordings import screen
from prm_judge_embedding._judge import EmbeddingJudge, EmbeddingOptions


def cost(manifest, cases, scratch):
    flags = ["--prm", "embedding", "--limit", len(cases), "--no-cache", "--no-check-recordings"]
    run = measure_python("-m", "prm_judge", "run", manifest, *flags, "--run-root", scratch / "run")
    checks = measure(lambda: screen(cases, EmbeddingJudge(EmbeddingOptions()), None))
    print(f"{len(cases)} rollouts: run {run.cpu:.1f} CPU s, checks {checks.cpu:.2f}", end=" ")
    print(f"({checks.cpu / run.cpu:.1%})")


def cuts(cases, scratch):
    videos = [
        np.stack(thumbnails(case.clip(), range(frames.probe(case.clip()).frame_count)))
        for case in cases
    ]
    tally = Counter()

    def faults(*parts):
        tally["files"] += 1
        np.save(path := scratch / f"{tally['files']}.npy", np.concatenate(parts))
        return find_faults(Clip(path))

    for case, own, later, other in zip(cases, videos, cases[1:], videos[1:], strict=False):
        if case.task == later.task:
            tally["recordings"] += 1
            tally["false alarms"] += faults(own) != Faults()
            tally["last frame found"] += faults(own, other[:1]).tail == 1
            tally["first frame found"] += faults(other[-1:], own).head == 1
            tally["cut inside found"] += len(own) in faults(own, other).cuts
    del tally["files"]
    print(", ".join(f"{name}: {number}" for name, number in tally.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--cuts", action="store_true")
    arguments = parser.parse_args()
    logging.disable()
    cases = prm_judge.load_cases(arguments.manifest, limit=arguments.limit)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.cuts:
            cuts(cases, Path(scratch))
        else:
            cost(arguments.manifest, cases, Path(scratch))


if __name__ == "__main__":
    main()
