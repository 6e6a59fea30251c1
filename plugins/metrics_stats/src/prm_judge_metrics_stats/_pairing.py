"""Line two policies up: which tasks both ran, and which trials match."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from prm_judge.results import CaseResult, Metric
from prm_judge_metrics_stats._moments import Array, Index, Mask, Moments, matrix

_NO_TRIAL = -1


@attrs.frozen
class Policy:
    """One policy's scored cases. Tasks and trials are numbered across its benchmark."""

    name: str
    results: list[CaseResult]
    failed: int
    task: Index
    trial: Index
    by_task: Moments
    cases_by_task: Index
    trials: Index
    """Sorted and distinct."""
    by_trial: Array
    """A row for each of `trials`. Repeats of a trial are averaged."""


@attrs.frozen
class Pairing:
    a: Policy
    b: Policy
    shared: Mask
    paired: Mask
    """By task, as `shared` is."""
    differences: Moments
    unmatched_a: Mask
    unmatched_b: Mask
    """By case: in a shared task that has trials, but with no partner."""

    @property
    def unpaired(self) -> Mask:
        return self.shared & ~self.paired


class Benchmark:
    def __init__(self, results: Sequence[CaseResult], metrics: Sequence[Metric]) -> None:
        self.tasks = sorted({result.case.task_name for result in results})
        self._task_numbers = {task: i for i, task in enumerate(self.tasks)}
        trials = {
            (r.case.task_name, str(r.case.trial)) for r in results if r.case.trial is not None
        }
        self._trial_numbers = {trial: i for i, trial in enumerate(sorted(trials))}
        self._task_of_trial = np.array(
            [self._task_numbers[task] for task, _ in self._trial_numbers], np.intp
        )
        by_model: dict[str, list[CaseResult]] = {}
        for result in results:
            by_model.setdefault(result.case.model, []).append(result)
        self.policies = [self._policy(name, by_model[name], metrics) for name in sorted(by_model)]

    def pair(self, a: Policy, b: Policy) -> Pairing:
        tasks = len(self.tasks)
        common, in_a, in_b = np.intersect1d(a.trials, b.trials, True, return_indices=True)
        lone_a, lone_b = (~np.isin(policy.trial, common) for policy in (a, b))
        matched_a, matched_b = (
            np.bincount(policy.task[~lone], minlength=tasks)
            for policy, lone in ((a, lone_a), (b, lone_b))
        )
        shared = (a.cases_by_task > 0) & (b.cases_by_task > 0)
        # A few chance matches must not cost a task most of its rollouts.
        paired = shared & ((2 * matched_a >= a.cases_by_task) | (2 * matched_b >= b.cases_by_task))
        differences = a.by_trial[in_a] - b.by_trial[in_b]
        moments = Moments.of(differences, self._task_of_trial[common], tasks).only(paired)
        has_trials = np.zeros(tasks, bool)
        has_trials[self._task_of_trial[np.concatenate([a.trials, b.trials])]] = True
        expected = shared & has_trials
        return Pairing(
            a, b, shared, paired, moments, lone_a & expected[a.task], lone_b & expected[b.task]
        )

    def _policy(self, name: str, results: list[CaseResult], metrics: Sequence[Metric]) -> Policy:
        scored = [result for result in results if result.error is None]
        cases = [result.case for result in scored]
        values = matrix(scored, metrics)
        task = np.array([self._task_numbers[case.task_name] for case in cases], np.intp)
        trial = np.array(
            [
                _NO_TRIAL if c.trial is None else self._trial_numbers[c.task_name, str(c.trial)]
                for c in cases
            ],
            np.intp,
        )
        trials, position = np.unique(trial[trial != _NO_TRIAL], return_inverse=True)
        repeats = Moments.of(values[trial != _NO_TRIAL], position, len(trials))
        return Policy(
            name=name,
            results=scored,
            failed=len(results) - len(scored),
            task=task,
            trial=trial,
            by_task=Moments.of(values, task, len(self.tasks)),
            cases_by_task=np.bincount(task, minlength=len(self.tasks)),
            trials=trials,
            by_trial=np.where(repeats.count > 0, repeats.mean, np.nan),
        )
