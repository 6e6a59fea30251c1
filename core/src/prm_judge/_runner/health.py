"""Tell a faulty worker from faulty cases, by trying what it keeps failing on another."""

from collections import deque
from collections.abc import Iterable

import attrs

from prm_judge._runner.predict import Prediction, Task

FAILURES_IN_A_ROW = 3


@attrs.define(eq=False)
class Job:
    task: Task
    has_killed: bool = False
    # After a death, each case that the worker held runs alone, so the blame is certain.
    runs_alone: bool = False
    failed_on: set[int] = attrs.Factory(set)
    prediction: Prediction | None = None
    """The latest."""


@attrs.define(eq=False)
class Health:
    """The record of a slot, over all the lives of its worker."""

    has_scored: bool = False
    failures: set[Job] = attrs.Factory(set)
    """Since its last score, but for those known to be the case's own fault."""
    held: list[Job] = attrs.Factory(list)
    """Those of them that are neither recorded nor dealt again yet."""
    last_error: str = ""

    def failed(self, job: Job, error: str) -> None:
        self.failures.add(job)
        self.last_error = error

    @property
    def is_trusted(self) -> bool:
        return self.has_scored and not self.failures

    @property
    def is_paused(self) -> bool:
        """Failing is quick, so a faulty worker that went on would take the whole queue."""
        return len(self.failures) >= FAILURES_IN_A_ROW

    @property
    def is_faulty(self) -> bool:
        scored_elsewhere = [job for job in self.failures if job.prediction and job.prediction.trace]
        return len(scored_elsewhere) >= FAILURES_IN_A_ROW


class Triage:
    """Each method returns the jobs whose prediction is now final."""

    def __init__(self, slots: Iterable[int]) -> None:
        self.of = {index: Health() for index in slots}
        self.second_tries: deque[Job] = deque()

    def __len__(self) -> int:
        return len(self.second_tries) + sum(len(health.held) for health in self.of.values())

    def report(self, slot: int, job: Job, prediction: Prediction) -> list[Job]:
        health, job.prediction = self.of[slot], prediction
        if prediction.error is None:
            held, self.of[slot] = health.held, Health(has_scored=True)
            return [*self.blame_cases(held), job]
        if len(self.of) == 1 or (job.failed_on and health.is_trusted):
            return self.blame_cases([job])
        health.failed(job, prediction.error)
        health.held.append(job)
        job.failed_on.add(slot)
        return []

    def deal_again(self, slot: int) -> None:
        self.second_tries += self.of[slot].held
        self.of[slot].held = []

    def give_up(self) -> list[Job]:
        """No worker does better than another, so the failures stand."""
        for slot, health in self.of.items():
            self.deal_again(slot)
            health.failures.clear()
        jobs, self.second_tries = list(self.second_tries), deque()
        return jobs

    def blame_cases(self, jobs: list[Job]) -> list[Job]:
        for health in self.of.values():
            health.failures.difference_update(jobs)
        return jobs
