"""A policy's rollouts as arrays, and the one estimate of its success or its progress."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from prm_judge.outcomes import Measure, Source, source_of
from prm_judge.results import CaseResult, Metric
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._methods.corrected import Scores, shared_slope
from prm_judge_metrics_stats._methods.design import NO_TRIAL, Design, Pairing
from prm_judge_metrics_stats._methods.means import Sample, mean
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Index, Mask
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._questions.fields import value_of

SUCCESS = "SR"
METRIC_OF: dict[Measure, str] = {"success": SUCCESS, "progress": "progress"}
"""The `metric` of a measure's entries among the comparisons."""
Basis = Literal["labels", "outcomes", "calls", "ends"]
"""What an interval takes as known. Once there is a label, the judge's calls no longer are."""
_STRENGTH: tuple[Source, ...] = ("judge", "corrected", "labels")
_STRAY_SHARE = 0.1


def weakest(sources: Iterable[Source]) -> Source:
    return min(sources, key=_STRENGTH.index)


def trial_numbers(
    tasks: Sequence[int], cases: Sequence[EvalCase], numbers: dict[Hashable, int]
) -> Index:
    """`numbers` remembers those given out."""
    trials = (
        NO_TRIAL if c.trial is None else numbers.setdefault((task, str(c.trial)), len(numbers))
        for task, c in zip(tasks, cases, strict=True)
    )
    return np.fromiter(trials, np.intp, len(cases))


def matrix(rollouts: Sequence[CaseResult], metrics: Sequence[Metric]) -> Array:
    """NaN marks an undefined value."""
    names = [metric.name for metric in metrics]
    rows = [list(map(rollout.metrics.get, names)) for rollout in rollouts]
    return np.array(rows, np.float64).reshape(len(rollouts), len(names))


class Competitors:
    """Policies that are to be compared. They number tasks and trials alike, and share a slope."""

    def __init__(
        self,
        named: Sequence[tuple[str, Sequence[CaseResult]]],
        replicate: str | None,
        task_of: Callable[[EvalCase], str] = operator.attrgetter("task_name"),
    ) -> None:
        self.tasks = sorted({task_of(r.case) for _, rollouts in named for r in rollouts})
        task_numbers, trials = {task: i for i, task in enumerate(self.tasks)}, dict[Hashable, int]()
        self.policies = []
        for name, rollouts in named:
            cases, seed = [rollout.case for rollout in rollouts], None
            task = [task_numbers[task_of(case)] for case in cases]
            if replicate:
                seed = np.array([value_of(case, replicate) or "" for case in cases])
            trial = trial_numbers(task, cases, trials)
            design = Design.of(len(self.tasks), np.array(task, np.intp), trial, seed)
            self.policies.append(Policy(name, rollouts, design, self))

    @functools.cached_property
    def slope(self) -> Array:
        return shared_slope([policy.scores for policy in self.policies])

    @functools.cached_property
    def only_label(self) -> str | None:
        """The word of every label, where they are all alike and none was drawn at random."""
        words = {r.label for policy in self.policies for r in policy.rollouts} - {None}
        is_drawn = any(policy.is_random.any() for policy in self.policies)
        return words.pop() if len(words) == 1 and not is_drawn else None

    @functools.cached_property
    def measure(self) -> Measure:
        """Progress, where that alone gives some policy a figure and the labels say little yet."""
        rated = [policy for policy in self.policies if policy.has_figure("success")]
        if len(rated) > 1 or any(policy.labelled >= policy.unlabelled for policy in rated):
            return "success"
        lacking = (policy for policy in self.policies if policy not in rated)
        return "progress" if any(p.has_figure("progress") for p in lacking) else "success"

    @functools.cached_property
    def told_apart(self) -> set[Policy]:
        """The policies whose labels, however few, allow no rate that some rival's allow."""
        labelled = [policy for policy in self.policies if policy.labelled]
        bounds = [policy.rate("labels", policy.design.has_task).bounds for policy in labelled]
        ranges = [(worst.value[0], best.value[0]) for worst, best in bounds]
        highest_floor = max((least for least, _ in ranges), default=0)
        lowest_ceiling = min((most for _, most in ranges), default=1)
        return {
            policy
            for policy, (least, most) in zip(labelled, ranges, strict=True)
            if most < highest_floor or least > lowest_ceiling
        }


@attrs.frozen
class Estimate:
    interval: Interval
    source: Source
    is_sample: bool = False
    """The interval is that of the random labels, and not the bounds."""


class Policy:
    """Its arrays have a row for each rollout, with NaN where there is no value."""

    def __init__(
        self, name: str, rollouts: Sequence[CaseResult], design: Design, among: Competitors
    ) -> None:
        self.name, self.rollouts, self.design, self._among = name, rollouts, design, among
        outcomes = [rollout.outcome for rollout in rollouts]
        self.labels = _column(outcome.label_success for outcome in outcomes)
        self.calls = _column(outcome.judge_success for outcome in outcomes)
        self.outcomes = np.where(np.isnan(self.labels), self.calls, self.labels)
        self.labelled = int((~np.isnan(self.labels)).sum())
        self.has_judge = any(rollout.judged for rollout in rollouts)
        self._is_error = np.array([rollout.error is not None for rollout in rollouts])[:, None]
        self.failed = int(self._is_error.sum())
        drawn = [o.label is not None and o.label.drawn == "random" for o in outcomes]
        self.is_random = np.array(drawn)[:, None] & ~self._is_error
        self._rates: dict[tuple[Basis, bytes], Rate] = {}

    @property
    def unlabelled(self) -> int:
        return len(self.rollouts) - self.labelled

    @property
    def slope(self) -> Array:
        return self._among.slope

    @functools.cached_property
    def ends(self) -> Array:
        return _column(rollout.final_progress for rollout in self.rollouts)

    @functools.cached_property
    def scores(self) -> Scores:
        """With no judge, a rollout gets a score that tells nothing, and its labels decide."""
        score = _column(r.outcome.call.score if r.outcome.call else 0 for r in self.rollouts)
        score[self._is_error] = np.nan
        return Scores(self.design, score, self.labels, self.is_random)

    def has_figure(self, measure: Measure) -> bool:
        """It takes random labels, a value for most rollouts, or labels that settle its place."""
        if measure == "progress":
            return bool(np.isnan(self.ends).mean() <= 0.5)
        if self.is_random.any():
            return True
        # Where only one outcome is ever marked, the unmarked rollouts are likely the other.
        unknown = np.isnan(self.outcomes)
        unmarked = (unknown & ~self._is_error).sum()
        if unmarked > max(1, _STRAY_SHARE * len(unknown)) and self._among.only_label:
            return False
        return bool(unknown.mean() <= 0.5) or self in self._among.told_apart

    def covers(self, tasks: Mask) -> bool:
        return bool(self.design.has_task[tasks].all())

    def known(self, basis: Basis) -> Array:
        if basis == "ends":
            return self.ends
        return {"labels": self.labels, "outcomes": self.outcomes, "calls": self.calls}[basis]

    def rate(self, basis: Basis, tasks: Mask) -> Rate:
        """Remembered, since it is asked again for each rival."""
        if (key := (basis, tasks.tobytes())) not in self._rates:
            known = self.known(basis)
            found = Rate.of(
                self.design, known, self.outcomes if basis == "labels" else known, tasks
            )
            if basis == "labels" and self.has_sample(tasks):
                found = found.corrected(self.scores, self.slope, tasks)
            self._rates[key] = found
        return self._rates[key]

    def has_sample(self, tasks: Mask) -> bool:
        """Whether random labels speak for other rollouts of these tasks."""
        within = tasks[self.design.task]
        return bool(self.is_random[within].any() and np.isnan(self.labels[within]).any())

    def estimate(self, measure: Measure, tasks: Mask | None = None) -> Estimate:
        tasks = self.design.has_task if tasks is None else tasks
        basis = basis_of(measure, [self], tasks)
        rate = self.rate(basis, tasks)
        source = self.source_on(tasks) if basis == "labels" else "judge"
        return Estimate(rate.interval(), source, bool(rate.is_sample[0]))

    def source_on(self, tasks: Mask) -> Source:
        within = tasks[self.design.task]
        if self.has_sample(tasks):
            is_mostly_unlabelled = np.isnan(self.labels[within]).mean() > 0.5
            if is_mostly_unlabelled or self.rate("labels", tasks).is_sample[0]:
                return "corrected"
        return source_of([r.outcome for r in itertools.compress(self.rollouts, within)])

    def figure(self, measure: Measure, alpha: float = ALPHA) -> tuple[float | None, ...]:
        """The value and its ends, over its own tasks."""
        if not self.has_figure(measure):
            return None, None, None
        return self.estimate(measure).interval.ends(alpha=alpha)

    def figures(self, metrics: Sequence[Metric]) -> dict[str, tuple[float | None, ...]]:
        """Each bounded metric, with its ends."""
        found = mean(self.sample(metrics), equal_tasks=True)
        return {metric.name: found.ends(i) for i, metric in enumerate(metrics)}

    def sample(self, metrics: Sequence[Metric]) -> Sample:
        return Sample(self.design, matrix(self.rollouts, metrics), self._is_error)

    def labels_on(self, tasks: Mask) -> int:
        return int((~np.isnan(self.labels[tasks[self.design.task]])).sum())


def shared_measure(groups: Iterable[Competitors]) -> Measure:
    """For one chart of them all."""
    return "progress" if any(group.measure == "progress" for group in groups) else "success"


def basis_of(measure: Measure, policies: Iterable[Policy], tasks: Mask) -> Basis:
    if measure == "progress":
        return "ends"
    return "labels" if any(policy.labels_on(tasks) for policy in policies) else "calls"


def difference_in(basis: Basis, pairing: Pairing, a: Policy, b: Policy) -> Estimate:
    """The difference of the two policies' own figures on the pairing's tasks."""
    tasks = pairing.shared
    found, is_sample = a.rate(basis, tasks).less(b.rate(basis, tasks), pairing)
    if basis != "labels":
        return Estimate(found, "judge")
    if is_sample[0]:
        return Estimate(found, "corrected", is_sample=True)
    if found.p[0] < ALPHA or not (a.unlabelled or b.unlabelled):
        return Estimate(found, "labels")
    return Estimate(found, weakest(side.source_on(tasks) for side in (a, b)))


def _column(values: Iterable[Any]) -> Array:
    return np.array(list(values), np.float64)[:, None]
