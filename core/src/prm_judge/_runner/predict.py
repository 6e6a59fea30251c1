"""Run a started judge over a stream of cases, decoding ahead where the judge allows it."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import queue
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeGuard

import attrs

from prm_judge import frames
from prm_judge._base.errors import HopelessError, PrmJudgeError, describe
from prm_judge.prm._traces import checked_trace
from prm_judge.prm.base import BasePRMAdapter, BatchedAdapter, Prepared, WorkerContext
from prm_judge.schema import EvalCase, ProgressTrace

_PREPARE_THREADS = 2
_PREFETCH_BYTES = 2**30


@attrs.frozen
class Task:
    case: EvalCase
    output_dir: Path
    is_glance: bool = False


@attrs.frozen
class Prediction:
    trace: ProgressTrace | None = None
    error: str | None = None
    traceback: str | None = None

    @classmethod
    def failure(cls, error: BaseException) -> Prediction:
        """A full disk or a refused key is the run's problem, so it is raised again."""
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if is_full or isinstance(error, HopelessError):
            raise error
        details = "".join(traceback.format_exception(error))
        expected = isinstance(error, PrmJudgeError)
        return cls(None, _storable(describe(error)), None if expected else _storable(details))


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def start_judge(adapter: BasePRMAdapter, context: WorkerContext) -> None:
    adapter.set_run_root(context.run_root)
    adapter.on_worker_start(context)


def cases_at_once(adapter: BasePRMAdapter) -> int:
    return adapter.cases_at_once if _is_staged(adapter) else 1


def can_glance(adapter: BasePRMAdapter) -> bool:
    return _is_staged(adapter) and type(adapter).prepare_glance is not BatchedAdapter.prepare_glance


def predictions(adapter: BasePRMAdapter, tasks: Iterable[Task]) -> Iterator[Prediction]:
    """One prediction for each task, in order."""
    if _is_staged(adapter):
        yield from _prefetching(adapter, tasks)
    else:
        for task in tasks:
            yield _attempt(task, _predict, adapter, task)


def _is_staged(adapter: BasePRMAdapter) -> TypeGuard[BatchedAdapter[Any, Any]]:
    return isinstance(adapter, BatchedAdapter) and type(adapter).predict is BatchedAdapter.predict


def _attempt(task: Task, judge: Callable[..., object], *arguments: Any) -> Prediction:
    try:
        return Prediction(checked_trace(judge(*arguments), task.case.case_id))
    except (Exception, SystemExit) as error:
        return Prediction.failure(error)


def _predict(adapter: BasePRMAdapter, task: Task) -> ProgressTrace:
    if adapter.writes_files:
        task.output_dir.mkdir(parents=True, exist_ok=True)
    case = task.case
    ranged = {view: clip for view, clip in case.clips.items() if not clip.is_whole}
    if adapter.reads_frame_ranges or not ranged:
        return adapter.predict(case, task.output_dir)
    # Given the path alone, this adapter would score every episode in the file as one.
    with tempfile.TemporaryDirectory() as scratch:
        cuts = {view: Path(scratch, f"{view}.mp4") for view in ranged}
        for view, clip in ranged.items():
            frames.write_video(clip, cuts[view], lossless=True)
        cut_case = dataclasses.replace(case, videos=case.videos | cuts, clips={})
        return adapter.predict(cut_case, task.output_dir)


def _prefetching(adapter: BatchedAdapter[Any, Any], tasks: Iterable[Task]) -> Iterator[Prediction]:
    ready: queue.SimpleQueue[tuple[Task, Future[Prepared[Any]]] | None] = queue.SimpleQueue()
    budget = _Budget(cases_at_once(adapter))
    pool = ThreadPoolExecutor(_PREPARE_THREADS)

    def prepare(task: Task) -> Prepared[Any]:
        if adapter.writes_files:
            task.output_dir.mkdir(parents=True, exist_ok=True)
        if task.is_glance:
            prepared = adapter.prepare_glance(task.case)
        else:
            prepared = adapter.prepare(task.case, task.output_dir)
        budget.saw(prepared.nbytes)
        return prepared

    def feed() -> None:
        with contextlib.suppress(RuntimeError):  # the pool has shut down
            for task in tasks:
                budget.acquire()
                ready.put((task, pool.submit(prepare, task)))
        ready.put(None)

    def finish(task: Task, prepared: Future[Prepared[Any]]) -> ProgressTrace:
        return adapter._finish(task.case, prepared.result(), task.output_dir)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while item := ready.get():
            prediction = _attempt(item[0], finish, *item)
            del item
            budget.release()
            yield prediction
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        budget.release()


class _Budget:
    """Admits a case while those held, each reckoned at the largest seen, fit in the budget.

    Two are always admitted: one to score and one to decode.
    """

    def __init__(self, most_cases: int) -> None:
        self._most_cases = most_cases
        self._held = 0
        self._largest: int | None = None
        self._changed = threading.Condition()

    def acquire(self) -> None:
        with self._changed:
            self._changed.wait_for(self._has_room)
            self._held += 1

    def saw(self, nbytes: int) -> None:
        with self._changed:
            self._largest = max(self._largest or 0, nbytes)
            self._changed.notify()

    def release(self) -> None:
        with self._changed:
            self._held -= 1
            self._changed.notify()

    def _has_room(self) -> bool:
        fits = self._largest is not None and self._held * self._largest <= _PREFETCH_BYTES
        return self._held < 2 or (fits and self._held < self._most_cases)
