"""How busy the runner keeps its workers, and what it costs for each case.

python -m benchmarks.runner
"""

from __future__ import annotations

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks._measure import measure, measure_python
from prm_judge.prm.base import BasePRMAdapter, CasePlan
from prm_judge.schema import EvalCase, ProgressTrace

WORKERS = 8
NO_ANALYSIS = ["metrics_default", "no:report_html", "no:report_tables"]


class Sleeper(BasePRMAdapter):
    """Knows a case's length only roughly, as a judge that goes by frame counts does."""

    def plan_case(self, case: EvalCase) -> CasePlan:
        return CasePlan(cost=case.metadata["estimate"])

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        time.sleep(case.metadata["seconds"])
        return ProgressTrace(case.case_id, [0.5] * 20, source_scale="0_1")


def run(durations: list[float], workers: int) -> float:
    """The whole command's wall time: start-up, judging and the run folder."""
    errors = np.random.default_rng(1).uniform(0.7, 1.3, len(durations))
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "cases.jsonl")
        base = {"task": "sleep", "progress": [0]}
        rows = [
            base | {"case_id": index, "seconds": seconds, "estimate": seconds * errors[index]}
            for index, seconds in enumerate(durations)
        ]
        manifest.write_text("\n".join(map(json.dumps, rows)))
        flags = ["--manifest", manifest, "--run-root", f"{folder}/run", "--workers", workers]
        plugins = ["--plugins", __file__, *NO_ANALYSIS]
        return measure_python("-m", "prm_judge", "run", *flags, *plugins).wall


def static_split(durations: list[float]) -> float:
    """1.5's way, case j to worker j mod N, charged nothing for start-up or writing."""

    def sleep_through(shard: int) -> None:
        time.sleep(sum(durations[shard::WORKERS]))

    with ThreadPoolExecutor(WORKERS) as pool:
        return measure(lambda: list(pool.map(sleep_through, range(WORKERS)))).wall


def main() -> None:
    durations = np.random.default_rng(0).lognormal(0.5, 1, 160).tolist()
    ideal = max(sum(durations) / WORKERS, max(durations))
    print(f"{len(durations)} log-normal cases on {WORKERS} workers; ideal {ideal:.1f} s")
    for name, wall in (
        ("runner", run(durations, WORKERS)),
        ("static split", static_split(durations)),
    ):
        print(f"  {name}: {wall:.1f} s, {ideal / wall:.0%} of the ideal")
    cases = 10_000
    print(
        f"{cases:,} instant cases on 2 workers: {1000 * run([0.0] * cases, 2) / cases:.2f} ms each"
    )


if __name__ == "__main__":
    main()
