"""The run as the pages see it."""

import contextlib
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

import prm_judge
from prm_judge import PrmJudgeError, frames
from prm_judge.plugin import Job, Learner
from prm_judge.results import Run
from prm_judge.schema import Clip
from prm_judge.sessions import install_hint, quietly
from prm_judge_report_html.serving import STYLESHEET, Playback, playback
from prm_judge_serve import _versions
from prm_judge_serve._jobs import Files, Fitting
from prm_judge_serve._setup import Setup


@attrs.frozen
class Opened:
    run: Run
    edition: str
    reviews: str

    @property
    def version(self) -> str:
        return self.edition + self.reviews


class Site:
    """It analyses the run again whenever its folder has changed, and runs the background jobs."""

    stylesheet = STYLESHEET

    def __init__(
        self,
        root: Path,
        keywords: Mapping[str, Any],
        setup: Setup | None,
        learner: tuple[Learner, Any] | None,
    ) -> None:
        self._root, self._keywords, self.setup, self._learner = root, keywords, setup, learner
        self._analysing = threading.Lock()
        self._opened: Opened | None = None
        self._own_writes: list[object] = []
        self._fitting: Fitting | None = None
        self._files = Files(
            root, keywords, self._own_write, lambda: not setup or setup.is_confirmed
        )
        if setup:
            setup.changing = self._between_fits
            self._start_jobs()

    def run(self, *, wait: bool = True) -> Run:
        return (self.current() if wait else self._latest()).run

    def edition(self) -> object:
        return self._latest().edition

    def version(self) -> str:
        return _versions.of_edition(self._root) + _versions.of_reviews(self._root)

    def current(self) -> Opened:
        if self.setup and not self.setup.has_run:
            raise PrmJudgeError("There is no run yet. Answer the question on the first page.")
        with self._analysing:
            versions = _versions.of_edition(self._root), _versions.of_reviews(self._root)
            if not self._opened or (self._opened.edition, self._opened.reviews) != versions:
                with quietly():
                    run = prm_judge.open_run(self._root, **self._keywords)
                self._opened = Opened(run, *versions)
            return self._opened

    def check_playable(self, clip: Clip) -> None:
        playback(clip)
        frames.probe(clip)

    def anonymous_copy(self, clip: Clip) -> Path:
        return Playback(clip, needs_copy=True).file()

    def playable(self, clip: Clip) -> tuple[Path, float]:
        found = playback(clip)
        return found.file(), found.start

    def jobs(self) -> Mapping[str, Job]:
        jobs = {"files": self._files.job}
        if self._fitting:
            jobs["judge"] = self._fitting.job
        elif self.setup and not self.setup.has_curves and not self._learner:
            text = (
                "Your labels decide alone. The plugin prm_embedding would learn a judge from them, "
                "which gives each rollout a progress curve, and can judge next week's rollouts."
            )
            jobs["judge"] = Job("absent", text, install_hint("prm_embedding") or "")
        return jobs

    def write_files(self) -> None:
        self._files.write()

    def close(self) -> None:
        self._files.close()
        self._stop_fitting()

    def finish(self) -> Run | None:
        """Write what is due, and return the run if that was anything."""
        if self._files.is_due:
            written: Run = prm_judge.command("report", **self._files.keywords)
            return written
        return None

    def _latest(self) -> Opened:
        """The server's own writes change no case, so no key press need wait for their analysis."""
        opened = self._opened
        if opened and (self._own_writes or opened.edition == _versions.of_edition(self._root)):
            return opened
        return self.current()

    @contextlib.contextmanager
    def _own_write(self) -> Iterator[None]:
        self._own_writes.append(None)
        try:
            yield
            with contextlib.suppress(PrmJudgeError):  # the next request reports it
                self.current()
        finally:
            self._own_writes.pop()

    @contextlib.contextmanager
    def _new_scores(self) -> Iterator[None]:
        with self._own_write():
            yield
            self._files.note_new_records()

    @contextlib.contextmanager
    def _between_fits(self) -> Iterator[None]:
        self._stop_fitting()
        try:
            yield
        finally:
            self._start_jobs()

    def _start_jobs(self) -> None:
        if not (setup := self.setup) or not setup.has_run:
            return
        self._files.note_new_records()
        if self._learner and not setup.has_curves:
            learner, options = self._learner
            arguments = {
                "keywords": setup.keywords,
                "learner": learner.name,
                "options": attrs.asdict(options),
                "earlier": setup.earlier,
            }
            self._fitting = Fitting(self._root, arguments, self._new_scores)

    def _stop_fitting(self) -> None:
        if self._fitting:
            self._fitting.close()
