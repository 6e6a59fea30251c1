"""Which rollouts are independent, and which of two policies' rollouts belong together."""

from __future__ import annotations

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.moments import Array, Index, Mask, Moments, ratio

NO_TRIAL = -1


@attrs.frozen
class Design:
    """One policy's rollouts. A unit is a trial with its repeats, or a rollout without a trial.

    Tasks and trials are numbered alike for all the policies that are compared.
    """

    tasks: int
    task: Index
    unit: Index
    seed: Index
    """These three are by rollout. `seed` numbers the training runs, from 0."""
    unit_task: Index
    unit_trial: Index

    @classmethod
    def of(cls, tasks: int, task: Index, trial: Index, seed: Index | None = None) -> Design:
        names = np.where(trial == NO_TRIAL, -1 - np.arange(len(trial)), trial)
        _, first, unit = np.unique(names, return_index=True, return_inverse=True)
        seed = np.zeros_like(task) if seed is None else np.unique(seed, return_inverse=True)[1]
        return cls(tasks, task, unit, seed, task[first], trial[first])

    @property
    def has_task(self) -> Mask:
        return np.bincount(self.task, minlength=self.tasks) > 0

    def units(self, values: Array) -> Array:
        """Each unit's mean over its defined values."""
        found = Moments.of(values, self.unit, len(self.unit_task))
        return np.where(found.count > 0, found.mean, np.nan)

    def by_task(self, units: Array) -> Moments:
        return Moments.of(units, self.unit_task, self.tasks)

    def weights(self, tasks: Mask) -> Array:
        """A column of each rollout's share, with these tasks weighted equally."""
        weight = tasks[self.task] / np.bincount(self.unit_task)[self.task]
        weight /= np.bincount(self.unit)[self.unit]
        return ratio(weight, weight.sum())[:, None]


@attrs.frozen
class Pairing:
    a: Design
    b: Design
    shared: Mask
    """The tasks that are compared."""
    in_a: Index
    in_b: Index
    """The units that have the same trial."""

    @classmethod
    def of(cls, a: Design, b: Design, tasks: Mask | None = None) -> Pairing:
        shared = a.has_task & b.has_task if tasks is None else tasks
        common, in_a, in_b = np.intersect1d(a.unit_trial, b.unit_trial, return_indices=True)
        kept = (common != NO_TRIAL) & shared[a.unit_task[in_a]]
        return cls(a, b, shared, in_a[kept], in_b[kept])

    @property
    def is_whole(self) -> Mask:
        """By task: whether every unit has its partner."""
        matched, of_a, of_b = (
            np.bincount(task, minlength=self.a.tasks)
            for task in (self.a.unit_task[self.in_a], self.a.unit_task, self.b.unit_task)
        )
        return np.asarray(self.shared & (matched == of_a) & (matched == of_b))

    def by_task(self, values: Array) -> Moments:
        """Of a value for each matched pair."""
        return Moments.of(values, self.a.unit_task[self.in_a], self.a.tasks)
