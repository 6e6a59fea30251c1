"""`prmjudge rank` on a million simulated votes, against reading them and fitting with choix.

python -m benchmarks.ranking [VOTES]
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks._measure import Cost, measure_python

POLICIES, TASKS, TIE_SHARE = 100, 50, 0.15
_CHUNK = 10_000


def write_votes(path: Path, votes: int) -> Path:
    rng = np.random.default_rng(0)
    ability = rng.normal(size=POLICIES)
    with path.open("w") as file:
        for start in range(0, votes, _CHUNK):
            size = min(_CHUNK, votes - start)
            a = rng.integers(POLICIES, size=size)
            b = (a + rng.integers(1, POLICIES, size)) % POLICIES
            decisive = np.where(ability[a] - ability[b] > rng.logistic(size=size), "a", "b")
            winners = np.where(rng.random(size) < TIE_SHARE, "tie", decisive)
            tasks = rng.integers(TASKS, size=size)
            file.writelines(
                f'{{"model_a": "p{i}", "model_b": "p{j}", "winner": "{winner}", "task": "t{t}"}}\n'
                for i, j, winner, t in np.stack([a, b, winners, tasks], axis=1).tolist()
            )
    return path


def fit_with_choix(path: Path) -> None:
    """The baseline: abilities alone, with no errors and no checks."""
    import choix

    games = []
    with path.open() as file:
        for vote in map(json.loads, file):
            pair = int(vote["model_a"][1:]), int(vote["model_b"][1:])
            if vote["winner"] != "tie":
                games.append(pair if vote["winner"] == "a" else pair[::-1])
    choix.ilsr_pairwise(POLICIES, games)


def show(name: str, cost: Cost, baseline: Cost) -> None:
    figures = f"{cost.wall:6.1f} s {cost.cpu:6.1f} s CPU {cost.peak_mib:5.0f} MiB"
    print(f"{name:32}{figures} {cost.cpu / baseline.cpu:6.2f} x the baseline's CPU", flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--choix"]:
        fit_with_choix(Path(sys.argv[2]))
        return
    votes = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"{votes:,} simulated votes on {POLICIES} policies; each time includes reading the file")
    with tempfile.TemporaryDirectory() as scratch:
        path = write_votes(Path(scratch, "votes.jsonl"), votes)
        baseline = measure_python("-m", "benchmarks.ranking", "--choix", path)
        show("choix, no errors (baseline)", baseline, baseline)
        for flags in ([], ["--ties", "davidson"], ["--errors", "task"]):
            cost = measure_python("-m", "prm_judge", "rank", path, *flags)
            show(" ".join(["prmjudge rank", *flags]), cost, baseline)


if __name__ == "__main__":
    main()
