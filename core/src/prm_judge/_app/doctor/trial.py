"""Judge a few cases on one worker, and time them."""

from __future__ import annotations

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import TypeVar

import attrs

from prm_judge import frames
from prm_judge._app.doctor.findings import Estimate
from prm_judge._runner.judging import Judging
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._runner.survey import map_over_files
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge.schema import EvalCase
from prm_judge.workers import OnExit, OnMessage, Slot, Worker, WorkerPool

T = TypeVar("T")
_CASES_MEASURED = 100


def spread(items: Sequence[T], most: int) -> list[T]:
    """Evenly over the list, but not by a fixed step, which could keep meeting one policy."""
    if len(items) <= most:
        return list(items)
    step = len(items) / most
    return [items[int(step * (n + n * math.sqrt(0.5) % 1))] for n in range(most)]


class _OneWorker(WorkerPool):
    def __init__(self, pool: WorkerPool, slot: Slot) -> None:
        self._pool, self._slot, self.in_process = pool, slot, pool.in_process

    def slots(self, *, uses_gpu: bool) -> list[Slot]:
        return [self._slot]

    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> Worker:
        return self._pool.start(slot, on_message, on_exit)


@attrs.define
class Trial:
    _judging: Judging
    _rounds: list[tuple[float, float]] = attrs.Factory(list)
    """The seconds and the work of each call. The first loads the model."""

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, judge: SelectedJudge, pool: WorkerPool, slot: Slot, root: Path, timeout: float | None
    ) -> Iterator[Trial]:
        stored, one = StoredRun(root, {}, [], {}), _OneWorker(pool, slot)
        with Judging(stored, judge, one, None, timeout) as judging:
            yield cls(judging)

    def judge(self, cases: Sequence[EvalCase]) -> list[Record]:
        records, started = self._judging.stored.records, time.monotonic()
        self._judging.add(cases, {c.key: str(len(records) + n) for n, c in enumerate(cases)})
        for _ in self._judging.collect():
            pass
        seconds = time.monotonic() - started
        self._rounds.append((seconds, sum(self._costs([c for c in cases if records[c.key].trace]))))
        return [records[case.key] for case in cases]

    def estimate(
        self, cases: Sequence[EvalCase], sample: Sequence[Record], workers: int
    ) -> Estimate | None:
        """In proportion to the work that the judge plans for each case."""
        (first_seconds, first_work), *later = self._rounds
        rates = [seconds / work for seconds, work in later if work]
        sampled = self._costs([record.case for record in sample])
        if not rates or not any(sampled):
            return None
        # The median leaves out what a judge does once for each task, such as reading references.
        rate, total = median(rates), fmean(self._costs(spread(cases, _CASES_MEASURED))) * len(cases)
        loading = max(0, first_seconds - rate * first_work)
        usage: Counter[str] = Counter()
        for record in sample:
            usage.update(record.trace.usage if record.trace else {})
        prompt, completion = (
            round(usage[name] * total / sum(sampled)) if name in usage else None
            for name in ("prompt_tokens", "completion_tokens")
        )
        workers = min(workers, len(cases))
        return Estimate(len(cases), workers, loading + rate * total / workers, prompt, completion)

    def _costs(self, cases: Sequence[EvalCase]) -> list[float]:
        def cost(case: EvalCase) -> float:
            try:
                plan = self._judging.judge.planner.plan_case(case)
                return plan.cost or plan.points or frames.probe(case.clip()).frame_count
            except Exception:  # a run fails such a case at no cost
                return 0

        return list(map_over_files(cost, cases, threads=True))
