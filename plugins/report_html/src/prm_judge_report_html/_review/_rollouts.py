"""The rollouts that can be shown blind."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from prm_judge import CaseError, frames
from prm_judge.schema import EvalCase
from prm_judge_report_html._media import Playback, playback

log = logging.getLogger("prm_judge")


class Rollouts:
    """Only local videos count: a URL would name the policy."""

    def __init__(self, cases: Iterable[EvalCase]) -> None:
        self.cases = {case.key: case for case in cases}
        self.unplayable = {key for key, case in self.cases.items() if not case.videos}
        self._checked: set[str] = set()

    def can_play(self, key: str) -> bool:
        if key not in self._checked and key not in self.unplayable:
            case = self.cases[key]
            try:
                for clip in map(case.clip, case.videos):
                    playback(clip)
                    frames.probe(clip)
            except CaseError as error:
                self._leave_out(case, error)
            self._checked.add(key)
        return key not in self.unplayable

    def video(self, case: EvalCase, view: str) -> Path | None:
        """Always a copy: the file's own tags, or its other episodes, could name the policy."""
        try:
            if self.can_play(case.key):
                return Playback(case.clip(view), needs_copy=True).file()
        except CaseError as error:
            self._leave_out(case, error)
        return None

    def _leave_out(self, case: EvalCase, error: CaseError) -> None:
        log.warning("Left out of reviewing: %s", error)
        self.unplayable.add(case.key)


def shared_views(cases: Sequence[EvalCase]) -> list[str]:
    """A camera that only one policy has would give it away."""
    views = [view for view in cases[0].videos if all(view in case.videos for case in cases)]
    return sorted(views, key=lambda view: (view != "video", view))
