"""Start the background jobs when they are due, and keep their state for the pages."""

import contextlib
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.files import to_json
from prm_judge.plugin import Job
from prm_judge_serve import _versions

log = logging.getLogger("prm_judge")
OwnWrite = Callable[[], contextlib.AbstractContextManager[object]]
_LOOK_SECONDS = 0.25
# Writing the reports takes a core for seconds, so it waits for a pause in the labelling.
_PAUSE_SECONDS, _LONGEST_DELAY = 4, 30
_RETRY_SECONDS = 15


class _Process:
    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "prm_judge_serve._worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if log.isEnabledFor(logging.DEBUG) else subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,  # Ctrl-C is for the server alone
        )
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # its states will say so
            self._process.stdin.write(to_json(arguments) + b"\n")
            self._process.stdin.flush()

    def states(self) -> Iterator[dict[str, Any]]:
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError), self._process:
            yield from map(json.loads, self._process.stdout)
        if status := self._process.returncode:
            cause = "It may have run out of memory. PRMJUDGE_DEBUG=1 shows its output."
            yield {"state": "failed", "detail": f"Its process ended with status {status}. {cause}"}

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class Files:
    """Writes the run's reports again after its labels or its scores have changed."""

    def __init__(
        self,
        root: Path,
        keywords: Mapping[str, Any],
        own_write: OwnWrite,
        is_settled: Callable[[], bool],
    ) -> None:
        """It waits until the reading of the sources `is_settled`."""
        self._root, self._own_write, self._is_settled = root, own_write, is_settled
        self.keywords = {**keywords, "run_root": root}
        self._editions = 0
        self._written = self._inputs()
        self._trouble: Job | None = None
        self._writing, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def is_due(self) -> bool:
        return self._inputs() != self._written

    @property
    def job(self) -> Job:
        if not self.is_due:
            return Job("done", "The files on disk are up to date.")
        return self._trouble or Job("working", "Writing the files.")

    def note_new_records(self) -> None:
        self._editions += 1

    def write(self) -> None:
        with self._writing:
            if (inputs := self._inputs()) == self._written:
                return
            with self._own_write():
                *_, last = _Process({"job": "files", "keywords": self.keywords}).states()
            if last["state"] == "done":
                self._written, self._trouble = inputs, None
                return
            if last["state"] == "busy":
                trouble = Job("waiting", "The files follow once another command has finished.")
            else:
                text = "The reports on disk could not be written. The labels are safe."
                trouble = Job("failed", text, last["detail"])
            if trouble.detail and trouble != self._trouble:
                log.warning("%s %s", trouble.text, trouble.detail)
            self._trouble = trouble
            raise PrmJudgeError(last["detail"])

    def close(self) -> None:
        self._closed.set()

    def _inputs(self) -> tuple[str, int]:
        return _versions.of_reviews(self._root), self._editions

    def _follow(self) -> None:
        seen = self._inputs()
        changed_at = current_at = time.monotonic()
        while not self._closed.wait(_LOOK_SECONDS):
            now = time.monotonic()
            if (inputs := self._inputs()) != seen:
                seen, changed_at = inputs, now
            if inputs == self._written or not self._is_settled():
                current_at = now
            elif now - changed_at > _PAUSE_SECONDS or now - current_at > _LONGEST_DELAY:
                try:
                    self.write()
                except (PrmJudgeError, OSError):
                    self._closed.wait(_RETRY_SECONDS)
                current_at = time.monotonic()


class Fitting:
    """Keeps a judge fitted to the run's labels, from its making until it is closed."""

    def __init__(self, root: Path, arguments: Mapping[str, Any], own_write: OwnWrite) -> None:
        self._root, self._arguments, self._own_write = root, arguments, own_write
        self._job, self._fitted_on = Job("working", "Starting the judge."), None
        self._closed, self._starting = threading.Event(), threading.Lock()
        self._process: _Process | None = None
        self._thread = threading.Thread(target=self._keep_going, daemon=True)
        self._thread.start()

    @property
    def job(self) -> Job:
        if self._job.state == "done" and self._fitted_on != _versions.of_reviews(self._root):
            return Job("working", "Fitting the judge to the new labels.")
        return self._job

    def close(self) -> None:
        with self._starting:
            self._closed.set()
            if self._process:
                self._process.kill()
        self._thread.join()

    def _keep_going(self) -> None:
        """After a failure, it tries again when the labels have changed."""
        tried_on = None
        while True:
            if (reviews := _versions.of_reviews(self._root)) != tried_on:
                tried_on = reviews
                with self._starting:
                    if self._closed.is_set():
                        return
                    self._process = _Process({"job": "judge", **self._arguments})
                self._listen(self._process)
            if self._closed.wait(_RETRY_SECONDS):
                return

    def _listen(self, process: _Process) -> None:
        with contextlib.ExitStack() as writing:
            for said in process.states():
                state, detail = said["state"], said.get("detail", "")
                if state == "writing":
                    writing.enter_context(self._own_write())
                elif state == "written":
                    writing.close()
                elif state in ("failed", "busy") and not self._closed.is_set():
                    text = "The judge could not be fitted. Your labels count all the same."
                    if (failure := Job("failed", text, detail)) != self._job:
                        log.warning("%s %s", text, detail)
                    self._job = failure
                # A failure stays on the page until a later try has got through.
                elif state in ("done", "waiting") or self._job.state != "failed":
                    self._job = Job(state, said.get("text", ""), detail)
                    self._fitted_on = said.get("reviews")
