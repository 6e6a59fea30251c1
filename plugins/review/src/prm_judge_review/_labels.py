"""Which case to label next, and the record of the labels.

Cases come in one fixed, shuffled order. Only an unbroken stretch from its start is a random
sample: past a gap, the labelled cases are those that someone was willing to label. So a label
given past a gap is recorded as `chosen` and `waiting`, and again as `random` once the gap closes.
"""

import functools
import hashlib
from collections.abc import Collection, Iterator, Mapping, Set

import attrs

from prm_judge import reviews
from prm_judge.marks import MARK_FIELDS, NO_MARKS
from prm_judge.plugin import Site
from prm_judge.results import CaseResult, Run
from prm_judge.reviews import LABELS, Label, add_label, read_labels
from prm_judge.schema import EvalCase
from prm_judge.text import reason_key
from prm_judge_review._doubts import doubted
from prm_judge_review._files import Followed
from prm_judge_review._incomplete import incomplete
from prm_judge_review._opinions import (
    Opinion,
    Reviewer,
    corrections,
    is_disputed,
    last_words,
    opinions,
    settlement,
)
from prm_judge_review._progress import asks_for_all
from prm_judge_review._reasons import Reasons
from prm_judge_review._rollouts import Rollouts, passed_over

QUEUES = ("sample", "unsure", "again", "disputed", "unfair", "incomplete", "doubted")


class Labels:
    """Not thread-safe."""

    def __init__(self, site: Site, run: Run, rollouts: Rollouts) -> None:
        self._site, self._run, self._rollouts = site, run, rollouts
        self._file = Followed(run.root / LABELS, self._read, reviews.Labels)
        # Also those on which the judge failed, so that another judge leaves the order as it is.
        self._order = sorted(rollouts.cases, key=_place_in_order)
        self._other_files = [f for p, f in run.label_files.items() if p != run.root / LABELS]
        self._reasons = Reasons(rollouts.cases, self._other_files)

    def queue(self, name: str, reviewer: Reviewer) -> list[str]:
        """The keys of the cases that are open to this reviewer, in the order to offer them."""
        file = self._file.content()
        if name == "sample":
            drawn = self._drawn(file)
            left = [key for key in self._order if key not in drawn]
            unlabelled = [
                k for k in left if k not in self._labelled_elsewhere and k not in file.latest
            ]
            # Once every rollout has a label, it no longer matters how they were drawn.
            is_all = asks_for_all(self._site.run(wait=False))
            return list(dict.fromkeys([*unlabelled, *left])) if is_all else left
        if name == "unsure":
            labelled_anywhere = self._labelled_elsewhere.keys() | file.latest.keys()
            return [key for key in self._least_sure if key not in labelled_anywhere]
        if name == "unfair":
            unfair = {key for key, one in self._all(file).items() if one.outcome == "unfair"}
            return [key for key in self._order if key in unfair]
        if name == "incomplete":
            return self._incomplete(file)
        if name == "doubted":
            keys = doubted(self._site.run(wait=False), file)
            return [key for key in keys if key in self._rollouts.cases]
        labelled = (key for key in self._order if key in file.latest)
        if name == "again":
            return [
                key for key in labelled if last_words(file, key).keys().isdisjoint(reviewer.names)
            ]
        return [key for key in labelled if is_disputed(file, key)]

    def tally(self) -> dict[str, int]:
        file = self._file.content()
        random = self._admit_waiting()
        return {
            "cases": len(self._order),
            "random": len(random),
            "waiting": len(self._drawn(file) - random),
            "unplayable": len(self._rollouts.unplayable.intersection(self._order)),
            "disputed": sum(is_disputed(file, k) for k, own in file.history.items() if own[1:]),
            "incomplete": len(self._incomplete(file)),
        }

    def said_of(self, case: EvalCase) -> dict[str, object]:
        file = self._file.content()
        label = self._resolved(case.key, file)
        said = {field: getattr(label or NO_MARKS, field) for field in MARK_FIELDS}
        if label and label.outcome == "unfair":
            said["reason"] = self._reasons.unless_named(label.reason)
        else:
            said["reason"] = self._reasons.of(case.key, file)
        return said | {
            "label": label.outcome if label else None,
            "opinions": {name: str(one) for name, one in opinions(file, case.key).items()},
            "corrections": {name: str(one) for name, one in corrections(file, case.key).items()},
        }

    def reasons(self) -> list[str]:
        return self._reasons.offered(self._file.content())

    def overruled_by(self, key: str, label: Label) -> Label | None:
        """Another reviewer's settlement, if this is a correction that says otherwise."""
        settled = settlement(self._file.content(), key)
        if not settled or not label.settles or label.outcome == "withdrawn":
            return None
        is_own = settled.reviewer in Reviewer(label.reviewer, label.formerly).names
        return None if is_own or Opinion.of(label).agrees_with(Opinion.of(settled)) else settled

    def record(self, case: EvalCase, label: Label, seen: Collection[str] = ()) -> bool:
        """A drawn case's label comes as `waiting`. `seen` names the marks that the reviewer had on
        screen: those that the label lacks are taken back. False if it changes nothing, as with a
        double submit. Raises `ValueError` if it contradicts the marks that it would inherit,
        or withdraws another reviewer's correction."""
        file, key = self._file.content(), case.key
        drawn, old = self._drawn(file), file.latest.get(key)
        if label.outcome == "withdrawn":
            if not (old and old.settles):
                return False
            if not reviews.takes_back(label, old):
                raise ValueError(
                    f"that correction is {old.reviewer}'s, and only they can undo it. You may give "
                    "your own label."
                )
        before = self._resolved(key, file)
        inheriting = _after(before, label)
        whole = inheriting and attrs.evolve(inheriting, **{f: getattr(label, f) for f in seen})
        if whole:
            self._run.rubrics.of(case).settled(whole.outcome, whole)
        is_same = old and before and whole and _opinion(before) == _opinion(whole)
        if is_same and (key in drawn or not label.waiting):
            return False
        if label.waiting and (
            (old and self._is_random(old)) or key in self._unbroken(drawn | {key})
        ):
            label = _in_sample(label)
        if whole and whole != inheriting:
            marks = {field: getattr(whole, field) for field in MARK_FIELDS}
            label = attrs.evolve(label, replaces=True, **marks)
        self._add(key, label)
        self._admit_waiting()
        return True

    def name_group(self, seen: Mapping[str, str], reason: str, reviewer: str) -> int:
        """Give these cases a reason, and no label. `seen` has the reason that the reviewer saw on
        each. Raises `ValueError`, and saves none, if one has changed since."""
        file = self._file.content()
        for key, shown in seen.items():
            label = self._resolved(key, file)
            if label and label.outcome != "failure":
                raise ValueError("one of these is no longer a failure. Reload the page.")
            now = label.reason if label else file.group_reasons.get(key, "")
            if reason_key(now) not in (reason_key(shown), reason_key(reason)):
                raise ValueError("one of these has got another reason meanwhile. Reload the page.")
        changed = [key for key in seen if file.group_reasons.get(key, "") != reason]
        for key in changed:
            case, digest = self._rollouts.cases[key], self._rollouts.digests[key]
            with self._file.adding_a_line() as file:
                reviews.add_group_reason(self._run.root, case, reason, reviewer, digest)
                file.add_group_reason(key, reason)
        return len(changed)

    @functools.cached_property
    def _least_sure(self) -> list[str]:
        return [result.key for result in sorted(self._run.results, key=_sureness)]

    @functools.cached_property
    def _labelled_elsewhere(self) -> dict[str, Label]:
        labels = ((key, self._resolved(key, reviews.Labels())) for key in self._rollouts.cases)
        return {key: label for key, label in labels if label}

    @functools.cached_property
    def _drawn_elsewhere(self) -> set[str]:
        labels = self._labelled_elsewhere
        return {key for key in self._order if key in labels and labels[key].drawn == "random"}

    def _resolved(self, key: str, file: reviews.Labels) -> Label | None:
        """The label that counts, with the page's own file as it is now."""
        return reviews.resolve_label(
            self._rollouts.cases[key],
            [*self._other_files, file],
            random=self._run.params["random_labels"],
            rubrics=self._run.rubrics,
        )

    def _all(self, file: reviews.Labels) -> dict[str, Label]:
        """Each labelled case's label that counts."""
        here = ((key, self._resolved(key, file)) for key in file.latest)
        return self._labelled_elsewhere | {key: label for key, label in here if label}

    def _incomplete(self, file: reviews.Labels) -> list[str]:
        keys = incomplete(self._run, self._rollouts.cases, self._all(file))
        keys -= self._rollouts.unplayable
        return sorted(keys, key=_place_in_order)

    def _add(self, key: str, label: Label) -> None:
        with self._file.adding_a_line() as file:
            add_label(self._run.root, self._rollouts.cases[key], label)
            file.add(key, label)

    def _admit_waiting(self) -> set[str]:
        """Returns the random sample."""
        file = self._file.content()
        for key in list(self._unbroken(self._drawn(file))):
            if key in file.latest and file.latest[key].waiting:
                self._add(key, _in_sample(file.latest[key]))
        return {k for k, one in file.latest.items() if self._is_random(one)} | self._drawn_elsewhere

    def _unbroken(self, drawn: Set[str]) -> Iterator[str]:
        """A case that can't be played is no gap: no reviewer chose to leave it out."""
        for key in self._order:
            if key in drawn:
                yield key
            elif self._rollouts.can_play(key):
                return

    def _drawn(self, file: reviews.Labels) -> set[str]:
        here = {key for key, one in file.latest.items() if one.waiting or self._is_random(one)}
        return here | self._drawn_elsewhere

    def _is_random(self, label: Label) -> bool:
        return label.drawn == "random" or (not label.drawn and self._run.params["random_labels"])

    def _read(self) -> reviews.Labels:
        path, rollouts = self._run.root / LABELS, self._rollouts
        cases, rubrics = rollouts.cases.values(), self._run.rubrics
        return read_labels(path, cases, rollouts.digests, passed_over, rubrics=rubrics)


def _place_in_order(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _after(old: Label | None, label: Label) -> Label | None:
    """What is said of a case once `label` follows `old`. None for a withdrawal."""
    if label.outcome == "withdrawn":
        return None
    file = reviews.Labels()
    for one in filter(None, (old, label)):
        file.add("", one)
    return file.latest[""]


def _sureness(result: CaseResult) -> float:
    """How far the judge's score lies from its threshold, or else from a half. A case with no
    score comes first."""
    call = result.outcome.call
    if call is None:
        return -1
    return abs(call.score - (0.5 if call.threshold is None else call.threshold))


def _opinion(label: Label) -> tuple[object, ...]:
    return label.outcome, label.reviewer, label.settles, *(getattr(label, f) for f in MARK_FIELDS)


def _in_sample(label: Label) -> Label:
    return attrs.evolve(label, drawn="random", waiting=False)
