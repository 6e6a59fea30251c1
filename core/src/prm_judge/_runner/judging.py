"""Get a record for each case as it arrives: from the run folder, the cache or the judge."""

from __future__ import annotations

import contextlib
import functools
import logging
import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NoReturn

import attrs
from tqdm import tqdm

from prm_judge import frames, reviews
from prm_judge._base.errors import CaseError, PrmJudgeError
from prm_judge._runner.in_process import InProcess
from prm_judge._runner.messages import Start
from prm_judge._runner.predict import Prediction, Task, can_glance
from prm_judge._runner.scheduler import Scheduler
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._runner.survey import Survey, look
from prm_judge._store.cache import PredictionCache
from prm_judge._store.journal import Journal
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge.files import map_over_files
from prm_judge.notices import merged
from prm_judge.prm.base import WorkerContext
from prm_judge.rubrics import read_rubrics
from prm_judge.schema import EvalCase
from prm_judge.text import count
from prm_judge.workers import Slot, WorkerPool

log = logging.getLogger("prm_judge")
_BAR = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}{postfix}]"
_WORTH_A_GLANCE = 10
_QUICKLY_OPENED = 300
"""Opening a video takes a process, and the first page waits for all of them."""
_NOT_JUDGED_AGAIN = "The run stopped before it judged this rollout again. Resume the run."


@attrs.define(slots=False)
class Judging:
    """Fills `stored.records`, inside a `with` block. Each record is durable before the next is
    taken, and the workers stay from one `add` to the next."""

    stored: StoredRun
    judge: SelectedJudge
    pool: WorkerPool
    cache: PredictionCache | None
    case_timeout: float | None
    kept: dict[str, str] = attrs.Factory(dict)
    """By case key, the errors that did not replace a finished record."""
    _pending: dict[int, Survey] = attrs.Factory(dict)

    def __enter__(self) -> Judging:
        self._journal = Journal(self.stored.root)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with contextlib.closing(self.pool), contextlib.closing(self._journal):
            if "_crew" in vars(self):
                self._crew.close(gently=failure is None)

    def add(
        self,
        cases: Sequence[EvalCase],
        folders: Mapping[str, str],
        on_glance: Callable[[StoredRun], None] | None = None,
    ) -> None:
        """They are judged after those added earlier, and among themselves the longest first. Before
        that, `on_glance` gets the run as a glance at each finds it, if that saves a wait."""
        records, surveys = self.stored.records, self._surveys(cases, folders)
        waiting = [s for s in surveys if not s.is_finished and s.prediction is None]
        self._announce(surveys, len(waiting))
        self._retire_labels(surveys)
        for one in surveys:
            if one.is_finished and one.finished:
                records[one.task.case.key] = self._as_record(one, Prediction(one.finished.trace))
            elif one.prediction is not None:
                self._record(one, one.prediction)
            elif one.stored and not self._still_holds(one):
                # Withdrawn on disk too, or a kill would leave the old score under new inputs.
                self._record(one, Prediction(error=_NOT_JUDGED_AGAIN))
        if on_glance and len(waiting) >= _WORTH_A_GLANCE and can_glance(self.judge.planner):
            on_glance(attrs.evolve(self.stored, records=records | self._glances(waiting)))
        if waiting:
            self._pending |= {id(one.task): one for one in waiting}
            self._crew.submit([one.task for one in sorted(waiting, key=lambda one: -one.cost)])

    def add_as_known(
        self, cases: Sequence[EvalCase], folders: Mapping[str, str], failed: Container[str]
    ) -> None:
        """Judge none: a case that neither the run nor the cache has a score for goes by its label,
        unless its video can't be read. `failed` has the keys of those that a judge has just failed
        on. The caller stores the records."""
        surveys = self._surveys(cases, folders)
        self._retire_labels(surveys)

        def known(one: Survey) -> Prediction:
            found = one.finished if self._still_holds(one) else one.prediction
            if found and found.trace:
                return Prediction(found.trace)
            is_suspect = one.task.case.key in failed or (one.stored and one.stored.error)
            is_opened = is_suspect or len(surveys) <= _QUICKLY_OPENED
            return _unless_unreadable(one.task.case) if is_opened else Prediction()

        predictions = map_over_files(known, surveys, threads=True)
        for one, prediction in zip(surveys, list(predictions), strict=True):
            self.stored.records[one.task.case.key] = self._as_record(one, prediction)

    def warm_up(self) -> None:
        """Load the judge before there is a case for it."""
        self._crew.warm_up()

    @property
    def pending(self) -> set[str]:
        return {survey.task.case.key for survey in self._pending.values()}

    @property
    def waiting(self) -> int:
        return len(self._pending)

    def collect(self, timeout: float | None = None) -> Iterator[Record]:
        """The records as they come, until no case is left or the time is up."""
        for task, prediction in self._crew.predictions(timeout) if self._pending else ():
            survey = self._pending.pop(id(task))
            record = self._record(survey, prediction)
            if self.cache and prediction.trace and survey.digest:
                self.cache.put(survey.digest, prediction.trace, task.output_dir)
            yield record

    def finish(self) -> None:
        """Collect every record, with a progress bar."""
        # The bar counts cost, not cases: longest first would otherwise skew the estimate.
        costs = {survey.folder: survey.cost for survey in self._pending.values()}
        total, errors = sum(costs.values()), 0
        with _bar(total, "Judging") as bar:
            for done, record in enumerate(self.collect(), 1):
                errors += record.error is not None
                failed = f", {errors} failed" if errors else ""
                bar.set_postfix_str(f"{done}/{len(costs)} rollouts{failed}", refresh=False)
                bar.update(min(costs[record.folder], total - bar.n))

    def _surveys(self, cases: Sequence[EvalCase], folders: Mapping[str, str]) -> list[Survey]:
        root, records = self.stored.root.absolute(), self.stored.records

        def survey(case: EvalCase) -> Survey:
            folder = folders[key := case.key]
            unseen = Survey(Task(case, root / folder), folder, records.get(key))
            return look(unseen, self.judge, self.cache)

        return list(map_over_files(survey, cases, threads=not self.judge.description.in_process))

    def _glances(self, surveys: Sequence[Survey]) -> dict[str, Record]:
        """They are never stored."""
        by_key = {survey.task.case.key: survey for survey in surveys}
        self._crew.submit([attrs.evolve(survey.task, is_glance=True) for survey in surveys])
        records = {}
        with _bar(len(surveys), "First look") as bar:
            for task, prediction in self._crew.predictions(None):
                records[task.case.key] = self._as_record(by_key[task.case.key], prediction)
                bar.update()
        return records

    @functools.cached_property
    def _crew(self) -> Scheduler | InProcess:
        root = self.stored.root.absolute()
        cheap = self.judge.description.in_process and self.pool.in_process
        if self.judge.is_object or (cheap and not self.case_timeout):
            return InProcess(self.judge, root)
        recipe = self.judge.recipe()

        def start_message(slot: Slot) -> Start:
            return Start(recipe, WorkerContext(index=slot.index, run_root=root, gpus=slot.gpus))

        slots = self.pool.slots(uses_gpu=self.judge.planner.uses_gpu)
        return Scheduler(self.pool, slots, start_message, self.case_timeout)

    def _announce(self, surveys: list[Survey], waiting: int) -> None:
        states = Counter(
            "already finished" if s.is_finished else "cached" if s.is_cached else "unreadable"
            for s in surveys
            if s.is_finished or s.is_cached or (s.prediction and s.prediction.error)
        )
        others = "".join(f", {number} {state}" for state, number in states.items())
        if waiting or others:
            log.info("Rollouts: %d to judge with %s%s.", waiting, self.judge.name, others)
        # Said now, while stopping still saves the GPU time.
        for warning in merged(
            attrs.evolve(warning, cases=(survey.task.case.key,))
            for survey in surveys
            for warning in survey.warnings
        ):
            log.warning("%s: %s", count(len(warning.cases), "rollout"), warning.message)

    def _retire_labels(self, surveys: list[Survey]) -> None:
        """A label typed by hand names no video, so the file is told which one it was for."""
        root = self.stored.root
        if replaced := [(s.task.case, old) for s in surveys if (old := s.replaced_video)]:
            with contextlib.suppress(PrmJudgeError):  # no file, or one that the analysis names
                path, cases, rubrics = root / reviews.LABELS, self.stored.cases, read_rubrics(root)
                labels = reviews.read_labels(path, cases, None, lambda _: None, rubrics=rubrics)
                for case, old in replaced:
                    if case.key in labels.latest:
                        reviews._retire_labels(root, case, old)

    def _still_holds(self, survey: Survey) -> bool:
        """Whether the finished record is of the case as it is now, as far as anyone can tell."""
        if (finished := survey.finished) is None:
            return False
        is_same_judge = finished.code_digest in (None, self.judge.code_digest)
        return is_same_judge and (finished.inputs_digest == survey.digest or survey.is_out_of_reach)

    def _record(self, survey: Survey, prediction: Prediction) -> Record:
        """Finished work is never replaced by an error."""
        record = self._as_record(survey, prediction)
        if prediction.error is not None and (finished := survey.finished):
            record = attrs.evolve(record, earlier=finished)
            if self._still_holds(survey):
                record = attrs.evolve(finished, case=record.case, folder=record.folder)
                self.kept[record.case.key] = prediction.error
        self._journal.append(record.as_json())
        self.stored.records[record.case.key] = record
        return record

    def _as_record(self, survey: Survey, prediction: Prediction) -> Record:
        return Record(
            survey.task.case,
            survey.folder,
            prediction.trace,
            prediction.error,
            prediction.traceback,
            survey.digest,
            self.judge.code_digest,
            survey.video_digest or (survey.stored.video_digest if survey.stored else None),
        )


def _unless_unreadable(case: EvalCase) -> Prediction:
    """Nobody can label such a rollout, so no sample of labels speaks for it."""
    try:
        for view in () if case.is_labelled else case.videos:
            frames.probe(case.clip(view))
    except CaseError as error:
        return Prediction(error=str(error))
    return Prediction()


def _bar(total: float, job: str) -> tqdm[NoReturn]:
    """In a log file, a line every half minute takes the place of the moving bar."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=job,
        disable=not total,
        total=total,
        bar_format=_BAR,
        mininterval=interval,
        miniters=0,
        smoothing=0.1,
    )
