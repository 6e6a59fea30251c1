"""What `serve` remembers in a run folder that it made, and how it finds that folder again."""

import contextlib
import itertools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import cattrs

from prm_judge import PrmJudgeError
from prm_judge.files import read_json, write_json
from prm_judge.reviews import label_files
from prm_judge.sessions import split_source
from prm_judge.supplied import task_key
from prm_judge.text import listed

log = logging.getLogger("prm_judge")
# Hidden, so that no reader of rollouts takes it for a table.
_FILE = ".serve.json"
_LONGEST_NAME = 60


@attrs.frozen
class Memory:
    sources: list[list[str]] = attrs.Factory(list)
    """Those of each call, as seen from the folder above the run."""
    command: dict[str, Any] = attrs.Factory(dict)
    """The last call's keywords."""
    answers: dict[str, Any] = attrs.Factory(dict)
    is_confirmed: bool = False
    passed_over: str = ""
    """The question whose first reading the user has accepted."""

    @classmethod
    def read(cls, root: Path) -> "Memory":
        if not (root / _FILE).exists():
            return cls()
        try:
            return cattrs.structure(read_json(root / _FILE), cls)
        except (PrmJudgeError, cattrs.BaseValidationError):
            raise PrmJudgeError(
                f"{root / _FILE} is damaged. Delete it, give --run-root {root}, and answer the "
                "page's questions as before. The labels are safe."
            ) from None

    def write(self, root: Path) -> None:
        write_json(root / _FILE, attrs.asdict(self))


def places(sources: Sequence[str], parent: Path) -> list[str]:
    """They stay the same when a project is moved with its runs."""
    named = ((name or "", os.path.realpath(path)) for name, path in map(split_source, sources))
    return sorted(f"{name}={os.path.relpath(path, parent.resolve())}" for name, path in named)


def root_for(sources: Sequence[str], parent: Path) -> Path:
    """The run that had these sources. Failing that, one that had only some of them, as when a
    policy is added, or else a new one."""
    wanted, fitting, others = set(places(sources, parent)), [], []
    for file in parent.glob(f"*/{_FILE}"):
        with contextlib.suppress(PrmJudgeError):
            calls = [set(call) for call in Memory.read(file.parent).sources]
            if wanted in calls or (calls and set.union(*calls) <= wanted):
                fitting.append((wanted in calls, file.stat().st_mtime, file.parent))
            elif any(_paths(call) & _paths(wanted) for call in calls) and label_files(file.parent):
                others.append(file.parent)
    if fitting:
        return max(fitting)[-1]
    if others:
        log.info(
            "This is a new run. Earlier labels of some of its videos are in %s.", listed(others)
        )
    names = (name or path.resolve().stem for name, path in map(split_source, sources))
    name = "+".join(map(task_key, names))[:_LONGEST_NAME] or "run"
    roots = (parent / (f"{name}_{n}" if n > 1 else name) for n in itertools.count(1))
    return next(root for root in roots if not root.exists())


def _paths(named: set[str]) -> set[str]:
    return {place.partition("=")[2] for place in named}
