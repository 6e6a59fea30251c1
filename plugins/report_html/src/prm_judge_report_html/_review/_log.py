"""A file that reviewers add lines to."""

from __future__ import annotations

from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import attrs

from prm_judge.files import append_jsonl, read_jsonl


@attrs.frozen
class Log:
    path: Path

    def rows(self) -> list[dict[str, Any]]:
        """A damaged line does not stop the reviewing: the report names it."""
        if not self.path.exists():
            return []
        return [row for _, row in read_jsonl(self.path, on_problem=lambda _: None)]

    def append(self, row: dict[str, Any]) -> None:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        append_jsonl(self.path, {**row, "time": now})
