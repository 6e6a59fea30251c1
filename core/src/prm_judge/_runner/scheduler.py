"""Hand cases to workers as they come free, and replace workers that die or hang."""

from __future__ import annotations

import logging
import math
import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge._runner.messages import Fatal, Ready, Start
from prm_judge._runner.predict import Outcome, Task
from prm_judge.workers import Slot, Worker, WorkerPool

log = logging.getLogger("prm_judge")
_Event = bytes | str | PrmJudgeError
_CLOSE_GRACE_S = 15
_DEATHS_WHILE_LOADING = 2


@attrs.define(eq=False)
class _Job:
    task: Task
    has_killed: bool = False
    # After a death, each case that the worker held runs alone, so the blame is certain.
    runs_alone: bool = False


@attrs.define(eq=False)
class _Seat:
    """One life of the worker in a slot."""

    slot: Slot
    worker: Worker = attrs.field(init=False)
    deaths_while_loading: int = 0
    capacity: int = 0
    """0 until the judge has loaded."""
    jobs: deque[_Job] = attrs.Factory(deque)
    """In the order sent. The first is being scored."""
    busy_since: float = 0.0


class Scheduler:
    """Workers start as there is work for them, and stay until `close`."""

    def __init__(
        self,
        pool: WorkerPool,
        slots: Sequence[Slot],
        start_message: Callable[[Slot], Start],
        case_timeout: float | None,
    ) -> None:
        self._pool, self._start_message, self._timeout = pool, start_message, case_timeout
        self._events: queue.SimpleQueue[tuple[_Seat, _Event]] = queue.SimpleQueue()
        self._seats: list[_Seat] = []
        self._empty_seats = deque(map(_Seat, slots))
        self._waiting: deque[_Job] = deque()

    def submit(self, tasks: Sequence[Task]) -> None:
        self._waiting.extend(map(_Job, tasks))

    def outcomes(self, timeout: float | None) -> Iterator[tuple[Task, Outcome]]:
        """As they come, until no task is left or the time is up."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while unfinished := len(self._waiting) + sum(len(seat.jobs) for seat in self._seats):
            while self._empty_seats and self._waiting and len(self._seats) < unfinished:
                self._start(self._empty_seats.popleft())
            self._deal()
            if time.monotonic() > deadline and self._events.empty():
                return
            yield from self._next_event(deadline)

    def close(self, *, gently: bool) -> None:
        try:
            if gently:
                self._let_workers_close()
        finally:
            for seat in self._seats:
                seat.worker.stop()

    def _start(self, seat: _Seat) -> None:
        def post(event: _Event) -> None:
            self._events.put((seat, event))

        seat.worker = self._pool.start(seat.slot, post, post)
        self._seats.append(seat)
        seat.worker.send(pickle.dumps(self._start_message(seat.slot)))

    def _deal(self) -> None:
        for held in range(max(seat.capacity for seat in self._seats)):
            for seat in self._seats:
                if self._waiting and len(seat.jobs) == held < seat.capacity and self._fits(seat):
                    job = self._waiting.popleft()
                    if not seat.jobs:
                        seat.busy_since = time.monotonic()
                    seat.jobs.append(job)
                    seat.worker.send(pickle.dumps(job.task))

    def _fits(self, seat: _Seat) -> bool:
        if not seat.jobs:
            return True
        # The last cases go to whoever is free first, not into a busy worker's queue.
        enough_left = len(self._waiting) > (len(self._seats) - 1) * len(seat.jobs)
        return enough_left and not seat.jobs[0].runs_alone and not self._waiting[0].runs_alone

    def _next_event(self, deadline: float) -> Iterator[tuple[Task, Outcome]]:
        busy = [seat for seat in self._seats if seat.jobs]
        slowest = min(busy, key=lambda seat: seat.busy_since, default=None)
        overdue = slowest.busy_since + self._timeout if slowest and self._timeout else math.inf
        wait = min(deadline, overdue) - time.monotonic()
        try:
            seat, event = self._events.get(timeout=None if wait == math.inf else max(0, wait))
        except queue.Empty:
            if slowest and time.monotonic() >= overdue:
                fate = f"timed out after --case-timeout {self._timeout:g} s"
                yield from self._replace(slowest, fate)
            return
        if seat not in self._seats:
            return
        if isinstance(event, PrmJudgeError):
            raise event
        if isinstance(event, str):
            yield from self._replace(seat, f"died ({event})")
            return
        message = pickle.loads(event)
        if isinstance(message, Fatal):
            raise message.error
        if isinstance(message, Ready):
            seat.capacity = message.cases_at_once
        else:
            seat.busy_since = time.monotonic()
            yield seat.jobs.popleft().task, message

    def _replace(self, seat: _Seat, fate: str) -> Iterator[tuple[Task, Outcome]]:
        seat.worker.stop()
        self._seats.remove(seat)
        deaths = 0 if seat.capacity else seat.deaths_while_loading + 1
        if deaths >= _DEATHS_WHILE_LOADING:
            raise PrmJudgeError(
                f"The judge can't load: its worker {fate} twice while loading. "
                "Check its memory and any message above."
            )
        if seat.jobs and seat.jobs[0].has_killed:
            error = f"The worker failed twice on this case, and last {fate}."
            yield seat.jobs.popleft().task, Outcome(error=error)
        elif seat.jobs:
            seat.jobs[0].has_killed = True
            case_id = seat.jobs[0].task.case.case_id
            log.warning("Worker %d %s on %s; trying it once more.", seat.slot.index, fate, case_id)
        for job in reversed(seat.jobs):
            job.runs_alone = True
            self._waiting.appendleft(job)
        self._empty_seats.appendleft(_Seat(seat.slot, deaths))

    def _let_workers_close(self) -> None:
        closing = {seat for seat in self._seats if seat.capacity}
        for seat in closing:
            seat.worker.send(pickle.dumps(None))
        deadline = time.monotonic() + _CLOSE_GRACE_S
        while closing:
            try:
                seat, event = self._events.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                return
            if not isinstance(event, bytes):
                closing.discard(seat)
