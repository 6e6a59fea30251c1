"""Get a record for every case: from the run folder, from the cache, or from the judge."""

from __future__ import annotations

import contextlib
import logging
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn, TypeVar

import attrs
from tqdm import tqdm

from prm_judge import frames
from prm_judge._analysis.warnings import count, merged
from prm_judge._digests import inputs_digest
from prm_judge._runner.messages import Start
from prm_judge._runner.predict import Outcome, Task, outcomes, start_judge
from prm_judge._runner.scheduler import Scheduler
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._store.cache import PredictionCache
from prm_judge._store.journal import Journal
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge.prm.base import CaseInputs, WorkerContext
from prm_judge.schema import EvalCase, Notice
from prm_judge.workers import Slot, WorkerPool

T = TypeVar("T")
R = TypeVar("R")

log = logging.getLogger("prm_judge")
_FILE_THREADS = 8
_BAR = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"


@attrs.define
class _Survey:
    """A case before judging."""

    task: Task
    digest: str | None = None
    cost: float = 1.0
    warnings: Sequence[Notice] = ()
    is_finished: bool = False
    is_cached: bool = False
    outcome: Outcome | None = None


def map_over_files(work: Callable[[T], R], items: Sequence[T], *, threads: bool) -> Iterator[R]:
    """Map work that mostly waits on files, with a progress bar if it turns out slow."""
    pool = ThreadPoolExecutor(_FILE_THREADS)
    try:
        results = pool.map(work, items) if threads else map(work, items)
        yield from tqdm(results, "Checking", len(items), leave=False, delay=2, disable=None)
    finally:
        pool.shutdown(cancel_futures=True)


@attrs.define
class Judging:
    stored: StoredRun
    folders: dict[str, str]
    judge: SelectedJudge
    pool: WorkerPool
    cache: PredictionCache | None
    case_timeout: float | None

    def run(self) -> None:
        """Fill `stored.records`. Each record is durable before the next is taken."""
        threads = not self.judge.description.in_process
        surveys = list(map_over_files(self._survey, self.stored.cases, threads=threads))
        waiting = [s for s in surveys if not s.is_finished and s.outcome is None]
        self._announce(surveys, len(waiting))
        with contextlib.closing(Journal(self.stored.root)) as journal:
            for survey in surveys:
                key = survey.task.case.key
                if survey.is_finished:
                    record = self.stored.records[key]
                    record.case, record.inputs_digest = survey.task.case, survey.digest
                elif survey.outcome is not None:
                    self._record(survey, survey.outcome, journal)
                elif key in self.stored.records:
                    # Withdrawn on disk too, or a kill would leave the old score under new inputs.
                    self._record(survey, Outcome(error=_NOT_JUDGED_AGAIN), journal)
                    del self.stored.records[key]
            if waiting:
                self._judge(sorted(waiting, key=lambda survey: -survey.cost), journal)

    def _survey(self, case: EvalCase) -> _Survey:
        key = case.key
        survey = _Survey(Task(case, self.stored.root.absolute() / self.folders[key]))
        try:
            inputs = self.judge.planner.case_inputs(case)
            survey.digest = inputs_digest(case.task, inputs)
            survey.is_finished = self._is_current(self.stored.records.get(key), survey.digest)
            if survey.is_finished:
                return survey
            if self.cache:
                trace = self.cache.get(survey.digest, case.case_id, survey.task.output_dir)
                if trace is not None:
                    survey.outcome, survey.is_cached = Outcome(trace), True
                    return survey
            for image in inputs.images.values():
                frames.read_image(image)
            plan = self.judge.planner.plan_case(case)
            survey.warnings = plan.warnings
            survey.cost = plan.cost or plan.points or _size_in_bytes(inputs)
        except Exception as error:
            survey.outcome = Outcome.failure(error)
        return survey

    def _is_current(self, record: Record | None, digest: str) -> bool:
        if record is None or record.trace is None:
            return False
        if any(gap.retryable for gap in record.trace.gaps):
            return False
        if record.inputs_digest is None:  # written by 1.5, so taken on trust unless it is free
            return not self.judge.description.in_process
        return record.inputs_digest == digest

    def _announce(self, surveys: list[_Survey], waiting: int) -> None:
        states = Counter(
            "already finished" if s.is_finished else "cached" if s.is_cached else "unreadable"
            for s in surveys
            if s.is_finished or s.outcome is not None
        )
        others = "".join(f", {number} {state}" for state, number in states.items())
        log.info("Cases: %d to judge with %s%s.", waiting, self.judge.name, others)
        # Said now, while stopping still saves the GPU time.
        for warning in merged(
            attrs.evolve(warning, cases=(survey.task.case.key,))
            for survey in surveys
            for warning in survey.warnings
        ):
            log.warning("%s: %s", count(len(warning.cases), "case"), warning.message)

    def _judge(self, waiting: list[_Survey], journal: Journal) -> None:
        surveys = {id(survey.task): survey for survey in waiting}
        total, errors = sum(survey.cost for survey in waiting), 0
        # The bar counts cost, not cases: longest first would otherwise skew the estimate.
        with (
            contextlib.closing(self._outcomes([survey.task for survey in waiting])) as results,
            _bar(total) as bar,
        ):
            for done, (task, outcome) in enumerate(results, 1):
                survey = surveys[id(task)]
                self._record(survey, outcome, journal)
                if self.cache and outcome.trace and survey.digest:
                    self.cache.put(survey.digest, outcome.trace, task.output_dir)
                errors += outcome.error is not None
                failed = f", {errors} failed" if errors else ""
                bar.set_postfix_str(f"{done}/{len(waiting)} cases{failed}", refresh=False)
                bar.update(min(survey.cost, total - bar.n))

    def _outcomes(self, tasks: list[Task]) -> Generator[tuple[Task, Outcome]]:
        """Not a generator itself, so that what the pool prints comes before the bar."""
        cheap = self.judge.description.in_process and self.pool.in_process
        if self.judge.is_object or (cheap and not self.case_timeout):
            return self._in_this_process(tasks)
        recipe, root = self.judge.recipe(), self.stored.root.absolute()

        def start_message(slot: Slot) -> Start:
            return Start(recipe, WorkerContext(index=slot.index, run_root=root, gpus=slot.gpus))

        slots = self.pool.slots(uses_gpu=self.judge.planner.uses_gpu)
        return Scheduler(self.pool, start_message, self.case_timeout).run(tasks, slots)

    def _in_this_process(self, tasks: list[Task]) -> Generator[tuple[Task, Outcome]]:
        adapter = self.judge.planner
        try:
            start_judge(adapter, WorkerContext(index=0, run_root=self.stored.root.absolute()))
        except Exception as error:
            raise self.judge.load_error(error) from error
        yield from zip(tasks, outcomes(adapter, tasks), strict=True)

    def _record(self, survey: _Survey, outcome: Outcome, journal: Journal) -> None:
        case, key = survey.task.case, survey.task.case.key
        record = Record(
            case, self.folders[key], outcome.trace, outcome.error, outcome.traceback, survey.digest
        )
        journal.append(record.as_json())
        self.stored.records[key] = record


_NOT_JUDGED_AGAIN = "The run stopped before it judged this case again. Resume the run."


def _size_in_bytes(inputs: CaseInputs) -> float:
    with contextlib.suppress(OSError):
        return max(1, sum(clip.path.stat().st_size for clip in inputs.clips.values()))
    return 1


def _bar(total: float) -> tqdm[NoReturn]:
    """In a log file, a line every half minute takes the place of the moving bar."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc="Judging",
        total=total,
        bar_format=_BAR,
        mininterval=interval,
        miniters=0,
        smoothing=0.1,
    )
