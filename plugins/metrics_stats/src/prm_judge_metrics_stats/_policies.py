"""A policy's rollouts as arrays, and who decides its success: the labels, or the judge."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from prm_judge import reviews
from prm_judge.records import Rollout, Study
from prm_judge.results import Metric, Source
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._corrected import Scores, corrected_difference, corrected_rate
from prm_judge_metrics_stats._design import NO_TRIAL, Design, Pairing
from prm_judge_metrics_stats._fields import value_of
from prm_judge_metrics_stats._means import Sample, difference, mean
from prm_judge_metrics_stats._moments import ALPHA, Array, Index, Mask, matrix
from prm_judge_metrics_stats._padded import Interval

ENOUGH_LABELS = reviews._ENOUGH_LABELS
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


def judges_score(rollout: Any, success_source: object) -> float:
    """What the judge's verdict on a scored rollout rests on: its probability, or else MP."""
    if success_source == "judge" and rollout.trace.success_probs:
        return float(rollout.trace.success_probs[-1])
    peak = rollout.metrics.get("MP")
    return float(rollout.curve.max() if peak is None else peak)


class Field:
    """Numbers tasks and trials alike for policies that are to be compared."""

    def __init__(
        self,
        study: Study,
        rollouts: Iterable[Rollout],
        replicate: str | None,
        task_of: Callable[[EvalCase], str] = operator.attrgetter("task_name"),
    ) -> None:
        self.study, self._replicate, self._task_of = study, replicate, task_of
        self.tasks = sorted({task_of(rollout.case) for rollout in rollouts})
        self._task_numbers = {task: i for i, task in enumerate(self.tasks)}
        self._trial_numbers: dict[Hashable, int] = {}

    def policy(self, name: str, rollouts: Sequence[Rollout]) -> Policy:
        cases = [rollout.case for rollout in rollouts]
        task = [self._task_numbers[self._task_of(case)] for case in cases]
        trial = trial_numbers(task, cases, self._trial_numbers)
        seed = None
        if self._replicate:
            seed = np.array([value_of(case, self._replicate) or "" for case in cases])
        design = Design.of(len(self.tasks), np.array(task, np.intp), trial, seed)
        return Policy(name, rollouts, design, self.study)


class Policy:
    def __init__(
        self, name: str, rollouts: Sequence[Rollout], design: Design, study: Study
    ) -> None:
        self.name, self.rollouts, self.design, self._study = name, rollouts, design, study
        self.failed = sum(rollout.error is not None for rollout in rollouts)
        self.has_judge = any(r.trace is not None or r.error is not None for r in rollouts)
        self.labels = _column(r.label and r.label.is_success for r in rollouts)
        self.labelled = int((~np.isnan(self.labels)).sum())
        # Under --success-source label, SR is not the judge's own.
        by_label = study.rule.source == "label"
        self.verdicts = _column(
            r.verdict if by_label else r.metrics.get(SUCCESS, r.verdict) for r in rollouts
        )
        drawn = [r.error is None and bool(r.label and r.label.drawn == "random") for r in rollouts]
        self.is_random = np.array(drawn)[:, None]
        self.source = self.source_on(np.ones(design.tasks, bool))
        # Once labels decide, the judge's own figure is what they are set against.
        settled = [self.source == "judge" and bool(r.label and r.label.settles) for r in rollouts]
        self.is_corrected = np.array(settled)[:, None]

    def source_on(self, tasks: Mask) -> Source:
        within = tasks[self.design.task]
        if not np.isnan(self.labels[within]).any():
            return "labels"
        if self.is_random[within].sum() >= ENOUGH_LABELS:
            return "corrected"
        # With no judge, the rollouts that lack a label are simply unknown.
        return "judge" if self.has_judge or not self.labelled else "labels"

    def success(self, alpha: float = ALPHA) -> Interval:
        equal_tasks = self._study.equal_tasks
        if self.source == "corrected":
            return corrected_rate(self.scores, equal_tasks=equal_tasks, alpha=alpha)
        return mean(self.outcomes(self.source), equal_tasks=equal_tasks, alpha=alpha)

    def figures(self, metrics: Sequence[Metric]) -> dict[str, tuple[float | None, ...]]:
        """Success and each bounded metric, with its ends."""
        others = [metric for metric in metrics if metric.name != SUCCESS]
        found = mean(self.sample(others), equal_tasks=self._study.equal_tasks)
        return {SUCCESS: self.success().ends()} | {
            m.name: found.ends(i) for i, m in enumerate(others)
        }

    def outcomes(self, source: Source) -> Sample:
        """A label takes the place of a verdict that is missing, or that a reviewer corrected."""
        values = self.labels
        if source == "judge":
            values = np.where(np.isnan(self.verdicts) | self.is_corrected, values, self.verdicts)
        return Sample(self.design, values, np.isnan(values))

    def sample(self, metrics: Sequence[Metric]) -> Sample:
        unjudged = np.array([rollout.error is not None for rollout in self.rollouts])[:, None]
        return Sample(self.design, matrix(self.rollouts, metrics), unjudged)

    @functools.cached_property
    def scores(self) -> Scores:
        rule = self._study.rule.source
        score = _column(
            judges_score(r, rule) if r.is_scored else None if r.error else 0 for r in self.rollouts
        )
        return Scores(self.design, score, self.labels, self.is_random)

    def scores_on(self, tasks: Mask) -> Scores:
        """Where every rollout is labelled, it no longer matters how they were drawn."""
        if self.source_on(tasks) == "corrected":
            return self.scores
        known = ~np.isnan(self.labels)
        score = np.where(known, np.nan_to_num(self.scores.score), np.nan)
        return Scores(self.design, score, self.labels, known)


def success_difference(
    pairing: Pairing, a: Policy, b: Policy, at_best: Source = "labels"
) -> tuple[Interval, Source]:
    """By the labels only if both sides have enough, or else judge against judge."""
    shared = pairing.shared
    source = weakest([at_best, *(side.source_on(shared) for side in (a, b))])
    if source == "corrected":
        return corrected_difference(pairing, a.scores_on(shared), b.scores_on(shared)), source
    return difference(pairing, a.outcomes(source), b.outcomes(source)), source


def _column(values: Iterable[Any]) -> Array:
    return np.array(list(values), np.float64)[:, None]
