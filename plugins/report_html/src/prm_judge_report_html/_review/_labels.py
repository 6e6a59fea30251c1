"""Which case to label next, and the record of the labels.

Cases come in one fixed, shuffled order. Only an unbroken stretch from its start is a random
sample: past a gap, the labelled cases are those that someone was willing to label. So a label
given past a gap is recorded as `chosen` and `waiting`, and again as `random` once the gap closes.
"""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict
from typing import Any, Literal

import attrs

from prm_judge.results import Run
from prm_judge.schema import EvalCase, parse_label
from prm_judge_report_html._review._log import Log
from prm_judge_report_html._review._rollouts import Rollouts

_IDENTITY = ("benchmark", "model", "task_name", "case_id")
_RESERVED_SECONDS = 300
_Standing = Literal["chosen", "waiting", "random"]


@attrs.define
class _Given:
    """What the file says so far. A correction changes a label, but undoes no draw."""

    labels: dict[str, str] = attrs.Factory(dict)
    drawn: set[str] = attrs.Factory(set)
    random: set[str] = attrs.Factory(set)

    def add(self, key: str, label: str, standing: _Standing) -> None:
        self.labels[key] = label
        if standing != "chosen":
            self.drawn.add(key)
        if standing == "random":
            self.random.add(key)


class Labels:
    """Not thread-safe. The file is read at every step, so other servers' labels count too."""

    def __init__(self, run: Run, rollouts: Rollouts) -> None:
        self._log = Log(run.root / "labels.jsonl")
        self._rollouts = rollouts
        self._keys = {_identity(vars(case)): key for key, case in rollouts.cases.items()}
        self._order = sorted(
            (result.key for result in run.scored),
            key=lambda key: hashlib.sha256(key.encode()).digest(),
        )
        self._skipped: dict[str, set[str]] = defaultdict(set)
        self._on_screen: dict[str, tuple[str, float]] = {}

    def next_case(self, reviewer: str) -> tuple[list[EvalCase], dict[str, int]]:
        """The first case that is open to this reviewer (empty if there is none), and the tally."""
        given, now = self._read(), time.monotonic()
        self._admit_waiting(given)
        self._on_screen.pop(reviewer, None)
        taken = {key for key, since in self._on_screen.values() if now - since < _RESERVED_SECONDS}
        skipped = self._skipped[reviewer] - given.drawn
        unseen = [key for key in self._order if key not in given.drawn and key not in skipped]
        # A case on someone else's screen is offered last, in case they have left.
        key = next(filter(self._rollouts.can_play, sorted(unseen, key=taken.__contains__)), None)
        if key is not None:
            self._on_screen[reviewer] = key, now
        tally = {
            "cases": len(self._order),
            "random": len(given.random.intersection(self._order)),
            "waiting": len(given.drawn - given.random),
            "skipped": len(skipped),
            "unplayable": len(self._rollouts.unplayable.intersection(self._order)),
        }
        return [] if key is None else [self._rollouts.cases[key]], tally

    def skip(self, reviewer: str, case: EvalCase) -> None:
        self._skipped[reviewer].add(case.key)

    def revisit_skipped(self, reviewer: str) -> None:
        self._skipped.pop(reviewer, None)

    def label_of(self, case: EvalCase) -> str | None:
        return self._read().labels.get(case.key, case.label)

    def record(self, case: EvalCase, label: str, *, chosen: bool) -> bool:
        """False if that changes nothing, as with a double submit."""
        given, key = self._read(), case.key
        if given.labels.get(key) == label and (chosen or key in given.drawn):
            return False
        if chosen:
            self._write(given, key, label, "chosen")
        else:
            in_sample = key in given.random or key in self._unbroken(given.drawn | {key})
            self._write(given, key, label, "random" if in_sample else "waiting")
            self._admit_waiting(given)
        return True

    def _admit_waiting(self, given: _Given) -> None:
        for key in self._unbroken(given.drawn):
            if key not in given.random:
                self._write(given, key, given.labels[key], "random")

    def _unbroken(self, drawn: set[str]) -> list[str]:
        """A case that can't be played is no gap: no reviewer chose to leave it out."""
        stretch = []
        for key in self._order:
            if key in drawn:
                stretch.append(key)
            elif self._rollouts.can_play(key):
                break
        return stretch

    def _write(self, given: _Given, key: str, label: str, standing: _Standing) -> None:
        case = self._rollouts.cases[key]
        how = {"drawn": "chosen", "waiting": True} if standing == "waiting" else {"drawn": standing}
        self._log.append({**{f: getattr(case, f) for f in _IDENTITY}, "label": label, **how})
        given.add(key, label, standing)

    def _read(self) -> _Given:
        given = _Given()
        for row in self._log.rows():
            try:
                key, label = self._keys[_identity(row)], parse_label(row.get("label"))
            except (KeyError, ValueError):
                continue
            if label is None:
                continue
            if str(row.get("drawn") or "random").strip().lower() == "random":
                given.add(key, label, "random")
            else:
                given.add(key, label, "waiting" if row.get("waiting") else "chosen")
        return given


def _identity(fields: dict[str, Any]) -> tuple[str, ...]:
    return tuple(str(fields.get(name)).strip() for name in _IDENTITY)
