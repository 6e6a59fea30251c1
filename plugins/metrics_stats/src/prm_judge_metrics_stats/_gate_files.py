"""The gate's files in a run folder, which must not outlast the outcomes that they speak of."""

import re
from pathlib import Path

from prm_judge.digests import value_digest
from prm_judge.results import Run

MARKDOWN, JUNIT = "gate.md", "gate.xml"
_STAMP = re.compile(rb"<!-- prmjudge outcomes \w+ -->")


def stamp_of(run: Run) -> str:
    """A comment, in both Markdown and XML."""
    outcomes = {
        r.key: (r.outcome.success, r.outcome.credit, r.outcome.time_to_success, r.final_progress)
        for r in run.results
    }
    return f"<!-- prmjudge outcomes {value_digest(sorted(outcomes.items()))[:16]} -->"


def remove_outdated(run: Run, _options: object) -> list[Path]:
    paths = [path for name in (MARKDOWN, JUNIT) if (path := run.files_dir / name).is_file()]
    current = stamp_of(run).encode() if paths else None
    for path in paths:
        if (stamp := _STAMP.search(path.read_bytes())) and stamp[0] != current:
            path.unlink()
    return []
