"""Judge a few cases on one worker, and time them."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean, median
from typing import TypeVar

import attrs

from prm_judge import frames
from prm_judge.files import map_over_files
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase
from prm_judge.sessions import Record
from prm_judge.workers import OnExit, OnMessage, Slot, Worker, WorkerPool
from prm_judge_doctor._findings import Estimate

T = TypeVar("T")
_CASES_MEASURED = 100


def spread(items: Sequence[T], most: int) -> list[T]:
    """Evenly over the list, but not by a fixed step, which could keep meeting one policy."""
    if len(items) <= most:
        return list(items)
    step = len(items) / most
    return [items[int(step * (n + n * math.sqrt(0.5) % 1))] for n in range(most)]


class OneWorker(WorkerPool):
    def __init__(self, pool: WorkerPool, slot: Slot) -> None:
        self._pool, self._slot, self.in_process = pool, slot, pool.in_process

    def slots(self, *, uses_gpu: bool) -> list[Slot]:
        return [self._slot]

    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> Worker:
        return self._pool.start(slot, on_message, on_exit)


@attrs.define
class Trial:
    _judge: Callable[[Sequence[EvalCase]], list[Record]]
    _planner: BasePRMAdapter
    _rounds: list[tuple[float, float]] = attrs.Factory(list)
    """The seconds and the work of each call. The first loads the model."""

    def judge(self, cases: Sequence[EvalCase]) -> list[Record]:
        started = time.monotonic()
        records = self._judge(cases)
        seconds = time.monotonic() - started
        self._rounds.append((seconds, sum(self._costs([r.case for r in records if r.trace]))))
        return records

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
                plan = self._planner.plan_case(case)
                return plan.cost or plan.points or frames.probe(case.clip()).frame_count
            except Exception:  # a run fails such a case at no cost
                return 0

        return list(map_over_files(cost, cases, threads=True))
