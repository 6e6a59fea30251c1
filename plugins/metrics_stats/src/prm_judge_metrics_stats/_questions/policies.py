"""A policy's rollouts as arrays, and its success by the best source at hand."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from prm_judge.outcomes import Source, source_of
from prm_judge.results import CaseResult, Metric
from prm_judge.reviews import ENOUGH_LABELS
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._methods.corrected import Scores, corrected_difference, corrected_rate
from prm_judge_metrics_stats._methods.design import NO_TRIAL, Design, Pairing
from prm_judge_metrics_stats._methods.means import Sample, difference, mean
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Index, Mask
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._questions.fields import value_of

SUCCESS = "SR"
_STRENGTH: tuple[Source, ...] = ("judge", "corrected", "labels")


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
    """Numbers tasks and trials alike for policies that are to be compared."""

    def __init__(
        self,
        rollouts: Iterable[CaseResult],
        replicate: str | None,
        equal_tasks: bool,
        task_of: Callable[[EvalCase], str] = operator.attrgetter("task_name"),
    ) -> None:
        self._replicate, self._equal_tasks, self._task_of = replicate, equal_tasks, task_of
        self.tasks = sorted({task_of(rollout.case) for rollout in rollouts})
        self._task_numbers = {task: i for i, task in enumerate(self.tasks)}
        self._trial_numbers: dict[Hashable, int] = {}

    def policy(self, name: str, rollouts: Sequence[CaseResult]) -> Policy:
        cases = [rollout.case for rollout in rollouts]
        task = [self._task_numbers[self._task_of(case)] for case in cases]
        trial = trial_numbers(task, cases, self._trial_numbers)
        seed = None
        if self._replicate:
            seed = np.array([value_of(case, self._replicate) or "" for case in cases])
        design = Design.of(len(self.tasks), np.array(task, np.intp), trial, seed)
        return Policy(name, rollouts, design, self._equal_tasks)


class Policy:
    """Its arrays have a row for each rollout, with NaN where there is no value."""

    def __init__(
        self, name: str, rollouts: Sequence[CaseResult], design: Design, equal_tasks: bool
    ) -> None:
        self.name, self.rollouts, self.design = name, rollouts, design
        self.equal_tasks = equal_tasks
        outcomes = [rollout.outcome for rollout in rollouts]
        self.labels = _column(outcome.label_success for outcome in outcomes)
        self.calls = _column(outcome.judge_success for outcome in outcomes)
        self.outcomes = self._as_sample(_column(outcome.success for outcome in outcomes))
        self.labelled = int((~np.isnan(self.labels)).sum())
        self.has_judge = any(rollout.judged for rollout in rollouts)
        self._is_error = np.array([rollout.error is not None for rollout in rollouts])[:, None]
        self.failed = int(self._is_error.sum())
        drawn = [o.label is not None and o.label.drawn == "random" for o in outcomes]
        self.is_random = np.array(drawn)[:, None] & ~self._is_error
        self._sources: dict[bytes, Source] = {}
        self.source = self.source_on(np.ones(design.tasks, bool))

    @property
    def unlabelled(self) -> int:
        return len(self.rollouts) - self.labelled

    def source_on(self, tasks: Mask) -> Source:
        """Remembered, since it is asked again for each rival."""
        if (key := tasks.tobytes()) not in self._sources:
            within = tasks[self.design.task]
            is_sample = np.isnan(self.labels[within]).any()
            if is_sample and self.is_random[within].sum() >= ENOUGH_LABELS:
                self._sources[key] = "corrected"
            else:
                rollouts = itertools.compress(self.rollouts, within)
                self._sources[key] = source_of(rollout.outcome for rollout in rollouts)
        return self._sources[key]

    def success(self, alpha: float = ALPHA) -> Interval:
        if self.source == "corrected":
            return corrected_rate(self.scores, equal_tasks=self.equal_tasks, alpha=alpha)
        return mean(self.outcomes, equal_tasks=self.equal_tasks, alpha=alpha)

    def figures(self, metrics: Sequence[Metric]) -> dict[str, tuple[float | None, ...]]:
        """Success and each bounded metric, with its ends."""
        others = [metric for metric in metrics if metric.name != SUCCESS]
        found = mean(self.sample(others), equal_tasks=self.equal_tasks)
        return {SUCCESS: self.success().ends()} | {
            m.name: found.ends(i) for i, m in enumerate(others)
        }

    def sample(self, metrics: Sequence[Metric]) -> Sample:
        return Sample(self.design, matrix(self.rollouts, metrics), self._is_error)

    def labelled_share(self, tasks: Mask) -> float:
        return float((~np.isnan(self.labels[tasks[self.design.task]])).mean())

    def outcomes_if_labelled(self, share: float, tasks: Mask) -> Sample:
        """The outcomes to expect had only this share of the rollouts on `tasks` been labelled."""
        own_share = self.labelled_share(tasks)
        if own_share <= share:
            return self.outcomes
        corrections = np.nan_to_num(self.labels - self.calls)
        return self._as_sample(self.outcomes.values - corrections * (1 - share / own_share))

    @functools.cached_property
    def scores(self) -> Scores:
        """Without a call, a rollout gets a score that tells nothing, and its labels decide."""
        score = _column(r.outcome.call.score if r.outcome.call else 0 for r in self.rollouts)
        score[self._is_error] = np.nan
        return Scores(self.design, score, self.labels, self.is_random)

    def scores_on(self, tasks: Mask) -> Scores:
        """Where every rollout is labelled, it no longer matters how they were drawn."""
        if self.source_on(tasks) == "corrected":
            return self.scores
        known = ~np.isnan(self.labels)
        score = np.where(known, np.nan_to_num(self.scores.score), np.nan)
        return Scores(self.design, score, self.labels, known)

    def _as_sample(self, values: Array) -> Sample:
        return Sample(self.design, values, np.isnan(values))


def success_difference(
    pairing: Pairing, a: Policy, b: Policy, at_best: Source = "labels"
) -> tuple[Interval, Source]:
    """By the weaker of the two sides' sources."""
    shared = pairing.shared
    source = weakest([at_best, *(side.source_on(shared) for side in (a, b))])
    if source == "corrected":
        return corrected_difference(pairing, a.scores_on(shared), b.scores_on(shared)), source
    found = difference(pairing, a.outcomes, b.outcomes)
    if source == "judge" and (a.labelled or b.labelled):
        # A judge that errs one way must not decide against the side that was checked less.
        share = min(a.labelled_share(shared), b.labelled_share(shared))
        alike = (side.outcomes_if_labelled(share, shared) for side in (a, b))
        found = found.covering(difference(pairing, *alike))
    return found, source


def _column(values: Iterable[Any]) -> Array:
    return np.array(list(values), np.float64)[:, None]
