"""The rollouts that have appeared in the sources, once their files are whole."""

import logging
import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from prm_judge import CaseError, frames, reviews
from prm_judge.plugin import LoadedCases
from prm_judge.schema import EvalCase, Notice

log = logging.getLogger("prm_judge")
_QUIET_S = 0.5
_BROKEN_AFTER_S, _PROBLEM_AFTER_S = 120, 3


class Arrivals:
    """Polls, because a network disk sends no notice of another machine's writes."""

    def __init__(self, scan: Callable[[], tuple[LoadedCases, bool]]) -> None:
        self._scan = scan
        self.warnings: list[Notice] = []
        """What is odd about a source may pass as it grows, so these are the latest scan's."""
        self._since: dict[str, tuple[object, float]] = {}
        self._settled: dict[str, object] = {}
        self._taken: dict[str, object] = {}
        self._problems: dict[str, float] = {}
        self.present: set[str] | None = None
        """The keys of the sources' cases, or None while one is unread or may be half written."""

    def ready(self) -> list[EvalCase]:
        """The cases that are new or have changed, oldest first."""
        ready, cases = [], self._cases()
        if self.present is not None:
            for key in self._since.keys() - self.present:
                for known in (self._since, self._settled, self._taken):
                    known.pop(key, None)
        for case in cases:
            key, now = case.key, time.monotonic()
            files = [_state(path) for path in (*case.videos.values(), case.states) if path]
            state = (files, case.as_dict(), case.progress)
            if self._settled.get(key) == state:
                continue
            if self._since.get(key, (None,))[0] != state:
                self._since[key] = state, now
            quiet = now - self._since[key][1]
            is_whole = not files or (quiet >= _QUIET_S and _opens(case))
            if is_whole or quiet > _BROKEN_AFTER_S:
                self._settled[key] = state
                # A file that holds many episodes grows without changing the earlier ones.
                content = (reviews.video_digest(case) if case.clips else files, *state[1:])
                if self._taken.get(key) != content:
                    self._taken[key] = content
                    ready.append((max((file[0] for file in files), default=0), case))
        return [case for _, case in sorted(ready, key=lambda item: item[0])]

    def _cases(self) -> list[EvalCase]:
        """A source may be empty or half written for a while, so only a lasting problem is named."""
        loaded, is_read = self._scan()
        cases, problems, self.warnings = loaded.cases, loaded.problems, loaded.warnings
        now = time.monotonic()
        self._problems = {problem: self._problems.get(problem, now) for problem in problems}
        for problem, since in self._problems.items():
            if now - since > _PROBLEM_AFTER_S:
                log.warning("Still waiting: %s", problem)
                self._problems[problem] = math.inf
        is_settled = all(since == math.inf for since in self._problems.values())
        self.present = {case.key for case in cases} if is_read and is_settled else None
        return cases


def _state(path: Path) -> tuple[int, int]:
    """Through an open file, which makes NFS ask its server."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return 0, 0
    try:
        status = os.fstat(descriptor)
    finally:
        os.close(descriptor)
    return status.st_mtime_ns, status.st_size


def _opens(case: EvalCase) -> bool:
    try:
        for view in case.videos if case.progress is None else ():
            frames.probe(case.clip(view))
    except CaseError:
        return False
    return True
