"""A file that reviewers add lines to."""

from __future__ import annotations

import logging
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import attrs

from prm_judge.files import append_jsonl, read_jsonl

log = logging.getLogger("prm_judge")


@attrs.frozen
class Log:
    path: Path
    _reported: set[str] = attrs.Factory(set)

    def rows(self) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        return [row for _, row in read_jsonl(self.path, on_problem=self._report)]

    def append(self, row: dict[str, Any]) -> None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        append_jsonl(self.path, {**row, "time": now})

    def _report(self, problem: str) -> None:
        """A damaged line does not stop the reviewing."""
        if problem not in self._reported:
            self._reported.add(problem)
            log.warning("Passed over %s", problem)
