"""How long the review pages take to choose what comes next, at 10,000 rollouts.

The baseline is a desk that reads the run's labels and votes anew for every offer. Opening and
converting videos is left out.

python -m benchmarks.review.offers
"""

from __future__ import annotations

import os
import statistics
import tempfile
import time
from pathlib import Path

import prm_judge
from prm_judge.reviews import LABELS, VOTES
from prm_judge_review._desk import Desk

ROLLOUTS, ANSWERS, TIMED = 10_000, 1000, 30
VIDEO = Path(__file__).parents[2] / "tests/data/awkward_videos/plain.mp4"


class Site:
    def __init__(self, run):
        self.run, self.check_playable = lambda wait=True: run, lambda clip: None
        self.edition = lambda: 1


def milliseconds(choose, answer, stale_file=None):
    times = []
    for _ in range(TIMED):
        if stale_file:
            os.utime(stale_file)
        started = time.perf_counter()
        offer = choose({})
        times.append(1000 * (time.perf_counter() - started))
        answer(offer)
    return statistics.median(times)


def measure(policies, root):
    rows = [
        {"case_id": n, "model": f"p{n % policies}", "task": "lift it", "trial": n // policies}
        | {"video": VIDEO, "progress": [0, 1]}
        for n in range(ROLLOUTS)
    ]
    plugins = "no:report_html,no:report_tables,no:metrics_stats"
    options = {"prm": "recorded", "plugins": plugins, "check_recordings": False}
    desk = Desk(Site(prm_judge.run(rows, run_root=root, **options)))
    for name, choose, answer in (
        (LABELS, desk.next_case, lambda offer: desk.label(offer | {"label": "success"})),
        (VOTES, desk.next_pair, lambda offer: desk.vote(offer | {"winner": "a", "reason": "why"})),
    ):
        for _ in range(ANSWERS):
            answer(choose({}))
        ours, baseline = milliseconds(choose, answer), milliseconds(choose, answer, root / name)
        print(f"{policies} policies, {name}: {ours:.1f} ms, against {baseline:.1f} ms")


if __name__ == "__main__":
    for number in (5, 50):
        with tempfile.TemporaryDirectory() as folder:
            measure(number, Path(folder))
