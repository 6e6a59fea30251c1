"""Hand cases to workers as they come free, and replace workers that die or hang, and retire
those that fail where others succeed."""

import logging
import math
import pickle
import queue
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge._runner.health import FAILURES_IN_A_ROW, Job, Triage
from prm_judge._runner.messages import Fatal, Ready, Start
from prm_judge._runner.predict import Prediction, Task
from prm_judge.workers import Slot, Worker, WorkerPool

log = logging.getLogger("prm_judge")
_Event = bytes | str | PrmJudgeError
_CLOSE_GRACE_S = 15
_DEATHS_WHILE_LOADING = 2
_LOAD_PATIENCE_S = 30


@attrs.define(eq=False)
class _Seat:
    """One life of the worker in a slot."""

    slot: Slot
    worker: Worker = attrs.field(init=False)
    deaths_while_loading: int = 0
    capacity: int = 0
    """0 until the judge has loaded."""
    jobs: deque[Job] = attrs.Factory(deque)
    """In the order sent. The first is being scored."""
    busy_since: float = 0.0
    started: float = 0.0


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
        self._waiting: deque[Job] = deque()
        self._triage = Triage(slot.index for slot in slots)
        self._final: deque[Job] = deque()
        self._longest_load = 0.0

    def warm_up(self) -> None:
        while not any(seat.capacity for seat in self._seats):
            if not self._seats:
                self._start(self._empty_seats.popleft())
            self._next_event(time.monotonic() + 1)

    def submit(self, tasks: Sequence[Task]) -> None:
        self._waiting.extend(map(Job, tasks))

    def predictions(self, timeout: float | None) -> Iterator[tuple[Task, Prediction]]:
        """As they come, until no task is left or the time is up."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            self._review()
            while self._final:
                job = self._final.popleft()
                assert job.prediction is not None
                yield job.task, job.prediction
            queued = len(self._waiting) + len(self._triage.second_tries)
            unfinished = sum(len(seat.jobs) for seat in self._seats) + queued
            if not unfinished and not self._triage:
                return
            self._fill_seats(unfinished)
            self._deal()
            if time.monotonic() > deadline and self._events.empty():
                return
            # Never for long, since the wait for a loading worker may run out.
            self._next_event(min(deadline, time.monotonic() + 1))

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
        seat.started = time.monotonic()
        self._seats.append(seat)
        seat.worker.send(pickle.dumps(self._start_message(seat.slot)))

    def _fill_seats(self, unfinished: int) -> None:
        at_work = sum(bool(seat.jobs or self._next_job(seat)) for seat in self._seats)
        for seat in list(self._empty_seats):
            if at_work < unfinished and self._next_job(seat):
                at_work += 1
                self._empty_seats.remove(seat)
                self._start(seat)

    def _next_job(self, seat: _Seat) -> Job | None:
        if self._triage.of[seat.slot.index].is_paused:
            return None
        untried = (job for job in self._triage.second_tries if seat.slot.index not in job.failed_on)
        return next(untried, self._waiting[0] if self._waiting else None)

    def _deal(self) -> None:
        for held in range(max((seat.capacity for seat in self._seats), default=0)):
            for seat in self._seats:
                job = self._next_job(seat) if len(seat.jobs) == held < seat.capacity else None
                if job and self._fits(seat, job):
                    again = self._triage.second_tries
                    (again if job in again else self._waiting).remove(job)
                    if not seat.jobs:
                        seat.busy_since = time.monotonic()
                    seat.jobs.append(job)
                    seat.worker.send(pickle.dumps(job.task))

    def _fits(self, seat: _Seat, job: Job) -> bool:
        if not seat.jobs:
            return True
        # The last cases go to whoever is free first, not into a busy worker's queue.
        enough_left = len(self._waiting) > (len(self._seats) - 1) * len(seat.jobs)
        return enough_left and not seat.jobs[0].runs_alone and not job.runs_alone

    def _review(self) -> None:
        """Deal doubtful failures again, and let them stand once no worker is left to try."""
        for seat in [*self._seats, *self._empty_seats]:
            health = self._triage.of[seat.slot.index]
            if health.is_paused or not (self._waiting or seat.jobs):
                self._triage.deal_again(seat.slot.index)
            if health.is_faulty and not seat.jobs and len(self._triage.of) > 1:
                self._retire(seat)
        seats = [*self._seats, *self._empty_seats]
        can_go_on = any(s.jobs or (self._next_job(s) and self._is_due(s)) for s in seats)
        if not can_go_on and (self._waiting or self._triage):
            self._final += self._triage.give_up()

    def _is_due(self, seat: _Seat) -> bool:
        """A cluster may never place a worker, so one that is late to load is not counted on."""
        patience = _LOAD_PATIENCE_S + 3 * self._longest_load
        return bool(seat.capacity) or not seat.started or time.monotonic() < seat.started + patience

    def _retire(self, seat: _Seat) -> None:
        if seat.started:
            seat.worker.stop()
        (self._seats if seat.started else self._empty_seats).remove(seat)
        log.warning(
            "%s failed %d rollouts in a row that other workers scored, so the run goes on without "
            "it. Check its device. Its last error: %s",
            _name(seat.slot),
            FAILURES_IN_A_ROW,
            self._triage.of.pop(seat.slot.index).last_error,
        )

    def _next_event(self, deadline: float) -> None:
        busy = [seat for seat in self._seats if seat.jobs]
        slowest = min(busy, key=lambda seat: seat.busy_since, default=None)
        overdue = slowest.busy_since + self._timeout if slowest and self._timeout else math.inf
        wait = min(deadline, overdue) - time.monotonic()
        try:
            seat, event = self._events.get(timeout=max(0, wait))
        except queue.Empty:
            if slowest and time.monotonic() >= overdue:
                fate = f"timed out after --case-timeout {self._timeout:g} s"
                self._replace(slowest, fate)
            return
        if seat not in self._seats:
            return
        if isinstance(event, PrmJudgeError):
            raise event
        if isinstance(event, str):
            self._replace(seat, f"died ({event})")
            return
        message = pickle.loads(event)
        if isinstance(message, Fatal):
            if seat.slot.gpus and not seat.capacity and len(self._triage.of) > 1:
                raise PrmJudgeError(f"{_name(seat.slot)}: {message.error}")
            raise message.error
        if isinstance(message, Ready):
            seat.capacity = message.cases_at_once
            self._longest_load = max(self._longest_load, time.monotonic() - seat.started)
        else:
            seat.busy_since = time.monotonic()
            self._final += self._triage.report(seat.slot.index, seat.jobs.popleft(), message)

    def _replace(self, seat: _Seat, fate: str) -> None:
        seat.worker.stop()
        self._seats.remove(seat)
        deaths = 0 if seat.capacity else seat.deaths_while_loading + 1
        if deaths >= _DEATHS_WHILE_LOADING:
            raise PrmJudgeError(
                f"The judge can't load: its worker {fate} twice while loading. "
                "Check its memory and any message above."
            )
        if seat.jobs and seat.jobs[0].has_killed:
            error = f"The worker failed twice on this rollout, and last {fate}."
            seat.jobs[0].prediction = Prediction(error=error)
            self._final += self._triage.blame_cases([seat.jobs.popleft()])
        elif seat.jobs:
            seat.jobs[0].has_killed = True
            self._triage.of[seat.slot.index].failed(seat.jobs[0], f"It {fate}.")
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


def _name(slot: Slot) -> str:
    devices = slot.environment.get("CUDA_VISIBLE_DEVICES")
    return f"Worker {slot.index}" + (f" (GPU {devices})" if devices else "")
