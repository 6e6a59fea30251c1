"""The rollouts that can be shown blind."""

import functools
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from prm_judge import CaseError
from prm_judge.digests import value_digest
from prm_judge.plugin import Site
from prm_judge.results import Run
from prm_judge.reviews import is_same_video, video_digest
from prm_judge.schema import UNNAMED, EvalCase

log = logging.getLogger("prm_judge")


class Rollouts:
    """Only local videos count: a URL would name the policy."""

    def __init__(self, run: Run, site: Site) -> None:
        self._site = site
        results = [*run.results, *run.unfair]
        self.cases = {result.key: result.case for result in results}
        self.digests = {result.key: result.video_digest for result in results}
        # Pages know a case by a token alone, which outlasts the server but not the video.
        self.tokens = {key: _token(key, seen) for key, seen in self.digests.items()}
        self.by_token = {token: self.cases[key] for key, token in self.tokens.items()}
        self.unplayable = {key for key, case in self.cases.items() if not case.videos}
        self._checked: set[str] = set()

    def instruction(self, case: EvalCase) -> str:
        """Or else the task's name, unless that is of one policy among several, and may name it."""
        return case.task or (case.task_name if case.task_name in self._blind_names else "")

    @functools.cached_property
    def _blind_names(self) -> set[str]:
        pairs = {(case.task_name, case.model) for case in self.cases.values()}
        least = min(2, len({model for _, model in pairs}))
        policies = Counter(task for task, _ in pairs)
        return {task for task in policies if policies[task] >= least} - {UNNAMED}

    def can_play(self, key: str) -> bool:
        if key not in self._checked and key not in self.unplayable:
            case = self.cases[key]
            try:
                for clip in map(case.clip, case.videos):
                    self._site.check_playable(clip)
                self._check_unchanged(case)
            except CaseError as error:
                self._leave_out(case, error)
            self._checked.add(key)
        return key not in self.unplayable

    def video(self, case: EvalCase, view: str) -> Path | None:
        """Always a copy: the file's own tags, or its other episodes, could name the policy."""
        try:
            if self.can_play(case.key):
                self._check_unchanged(case)
                return self._site.anonymous_copy(case.clip(view))
        except CaseError as error:
            self._leave_out(case, error)
        return None

    def _check_unchanged(self, case: EvalCase) -> None:
        judged, now = self.digests[case.key], video_digest(case)
        if judged and not (now and is_same_video(judged, now)):
            raise CaseError(f"{case.clip().path} is not the video that was judged. Resume the run.")

    def _leave_out(self, case: EvalCase, error: CaseError) -> None:
        log.warning("Left out of reviewing: %s", error)
        self.unplayable.add(case.key)


def _token(key: str, digest: str | None) -> str:
    """A digest's last form is that of the recording as it came, before any trimming."""
    return value_digest([key, digest and digest.rpartition("+")[2]])[:20]


def shared_views(cases: Sequence[EvalCase]) -> list[str]:
    """A camera that only one policy has would give it away."""
    views = [view for view in cases[0].videos if all(view in case.videos for case in cases)]
    return sorted(views, key=lambda view: (view != "video", view))


@functools.cache
def passed_over(problem: str) -> None:
    """A damaged line is named once, and does not stop the reviewing."""
    log.warning("Passed over %s", problem)
