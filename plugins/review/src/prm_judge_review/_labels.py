"""Which case to label next, and the record of the labels.

Cases come in one fixed, shuffled order. Only an unbroken stretch from its start is a random
sample: past a gap, the labelled cases are those that someone was willing to label. So a label
given past a gap is recorded as `chosen` and `waiting`, and again as `random` once the gap closes.
"""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict

import attrs

from prm_judge.results import CaseResult, Run
from prm_judge.reviews import LABELS, Label, add_label, read_labels
from prm_judge.schema import EvalCase
from prm_judge_review._rollouts import Rollouts, passed_over

_RESERVED_SECONDS = 300


class Labels:
    """Not thread-safe. The file is read at every step, so other servers' labels count too."""

    def __init__(self, run: Run, rollouts: Rollouts) -> None:
        self._root, self._unstated_is_random = run.root, run.params["random_labels"]
        self._rollouts = rollouts
        self._order = sorted(
            (result.key for result in run.results if result.error is None),
            key=lambda key: hashlib.sha256(key.encode()).digest(),
        )
        unlabelled = [result for result in run.results if result.label is None]
        self._least_sure = [r.key for r in sorted(unlabelled, key=lambda r: _sureness(r, run))]
        self._skipped: dict[str, set[str]] = defaultdict(set)
        self._on_screen: dict[str, tuple[str, float]] = {}

    def next_case(self, reviewer: str) -> tuple[list[EvalCase], dict[str, int]]:
        """The first case that is open to this reviewer (empty if there is none), and the tally."""
        given = self._read()
        drawn, random = _drawn(given), self._admit_waiting(given)
        skipped = self._skipped[reviewer] - drawn
        unseen = [key for key in self._order if key not in drawn and key not in skipped]
        offered = self._reserve(reviewer, unseen)
        tally = {
            "cases": len(self._order),
            "random": len(random.intersection(self._order)),
            "waiting": len(drawn - random),
            "skipped": len(skipped),
            "unplayable": len(self._rollouts.unplayable.intersection(self._order)),
        }
        return offered, tally

    def next_unsure(self, reviewer: str) -> tuple[list[EvalCase], dict[str, int]]:
        """The unlabelled case that the judge is least sure of, and the tally."""
        given = self._read()
        unlabelled = [key for key in self._least_sure if key not in given]
        unseen = [key for key in unlabelled if key not in self._skipped[reviewer]]
        tally = {"left": len(unlabelled), "skipped": len(unlabelled) - len(unseen)}
        return self._reserve(reviewer, unseen), tally

    def skip(self, reviewer: str, case: EvalCase) -> None:
        self._skipped[reviewer].add(case.key)

    def revisit_skipped(self, reviewer: str) -> None:
        self._skipped.pop(reviewer, None)

    def label_of(self, case: EvalCase) -> str | None:
        label = self._read().get(case.key)
        return label.outcome if label else case.label

    def record(self, case: EvalCase, label: Label) -> bool:
        """A drawn case's label comes as `waiting`. False if it changes nothing, as with a double
        submit."""
        given, key = self._read(), case.key
        drawn, old = _drawn(given), given.get(key)
        if old and old.outcome == label.outcome and (key in drawn or not label.waiting):
            return False
        if label.waiting and (
            (old and old.drawn == "random") or key in self._unbroken(drawn | {key})
        ):
            label = _in_sample(label)
        add_label(self._root, case, label)
        if label.drawn == "random":
            self._admit_waiting(given | {key: label})
        return True

    def _reserve(self, reviewer: str, keys: list[str]) -> list[EvalCase]:
        now = time.monotonic()
        self._on_screen.pop(reviewer, None)
        taken = {key for key, since in self._on_screen.values() if now - since < _RESERVED_SECONDS}
        # A case on someone else's screen is offered last, in case they have left.
        key = next(filter(self._rollouts.can_play, sorted(keys, key=taken.__contains__)), None)
        if key is None:
            return []
        self._on_screen[reviewer] = key, now
        return [self._rollouts.cases[key]]

    def _admit_waiting(self, given: dict[str, Label]) -> set[str]:
        """Returns the random sample."""
        stretch = self._unbroken(_drawn(given))
        for key in stretch:
            if given[key].waiting:
                add_label(self._root, self._rollouts.cases[key], _in_sample(given[key]))
        return {*stretch, *(key for key, label in given.items() if label.drawn == "random")}

    def _unbroken(self, drawn: set[str]) -> list[str]:
        """A case that can't be played is no gap: no reviewer chose to leave it out."""
        stretch = []
        for key in self._order:
            if key in drawn:
                stretch.append(key)
            elif self._rollouts.can_play(key):
                break
        return stretch

    def _read(self) -> dict[str, Label]:
        path, rollouts = self._root / LABELS, self._rollouts
        if not path.exists():
            return {}
        labels = read_labels(path, rollouts.cases.values(), rollouts.digests, passed_over).current
        return {
            k: _in_sample(v) if self._unstated_is_random and not v.drawn else v
            for k, v in labels.items()
        }


def _sureness(result: CaseResult, run: Run) -> float:
    """How far the judge's score lies from its threshold. A case with no verdict comes first."""
    if result.verdict is None:
        return -1
    if result.trace and result.trace.success_probs:
        return abs(result.trace.success_probs[-1] - 0.5)
    return float(abs(result.curve.max() - run.config["success_threshold"]))


def _drawn(given: dict[str, Label]) -> set[str]:
    return {key for key, label in given.items() if label.drawn == "random" or label.waiting}


def _in_sample(label: Label) -> Label:
    return attrs.evolve(label, drawn="random", waiting=False)
