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
    def rollouts_by_task(self) -> Index:
        return np.bincount(self.task, minlength=self.tasks)

    def units(self, values: Array) -> Array:
        """Each unit's mean over its defined values."""
        found = Moments.of(values, self.unit, len(self.unit_task))
        return np.where(found.count > 0, found.mean, np.nan)

    def by_task(self, units: Array) -> Moments:
        return Moments.of(units, self.unit_task, self.tasks)

    def weights(self, *, equal_tasks: bool, tasks: Mask | None = None) -> Array:
        """A column of each rollout's share, within `tasks` if they are given."""
        weight = np.ones(len(self.task)) if tasks is None else tasks[self.task].astype(np.float64)
        if equal_tasks:
            weight /= np.bincount(self.unit_task)[self.task] * np.bincount(self.unit)[self.unit]
        return ratio(weight, weight.sum())[:, None]


@attrs.frozen
class Pairing:
    a: Design
    b: Design
    shared: Mask
    paired: Mask
    """By task, as `shared` is."""
    in_a: Index
    in_b: Index
    """The units that match, in paired tasks."""
    unmatched_a: Mask
    unmatched_b: Mask
    """By rollout: in a shared task that has trials, but with no partner."""

    @classmethod
    def of(cls, a: Design, b: Design) -> Pairing:
        common, in_a, in_b = np.intersect1d(a.unit_trial, b.unit_trial, return_indices=True)
        in_a, in_b = in_a[common != NO_TRIAL], in_b[common != NO_TRIAL]
        lone_a, lone_b = ~np.isin(a.unit, in_a), ~np.isin(b.unit, in_b)
        shared = (a.rollouts_by_task > 0) & (b.rollouts_by_task > 0)
        paired, has_trials = np.zeros_like(shared), np.zeros_like(shared)
        for side, lone in ((a, lone_a), (b, lone_b)):
            # A few chance matches must not cost a task most of its rollouts.
            matched = np.bincount(side.task[~lone], minlength=side.tasks)
            paired |= shared & (2 * matched >= side.rollouts_by_task)
            has_trials[side.unit_task[side.unit_trial != NO_TRIAL]] = True
        kept, expected = paired[a.unit_task[in_a]], shared & has_trials
        unmatched = lone_a & expected[a.task], lone_b & expected[b.task]
        return cls(a, b, shared, paired, in_a[kept], in_b[kept], *unmatched)

    def within(self, tasks: Mask) -> Pairing:
        kept = tasks[self.a.unit_task[self.in_a]]
        shared, paired = self.shared & tasks, self.paired & tasks
        return attrs.evolve(
            self, shared=shared, paired=paired, in_a=self.in_a[kept], in_b=self.in_b[kept]
        )

    def sides(self, units_a: Array, units_b: Array) -> tuple[Moments, Moments]:
        """By task, for the shared tasks that are not paired."""
        unpaired = self.shared & ~self.paired
        return self.a.by_task(units_a).only(unpaired), self.b.by_task(units_b).only(unpaired)

    def by_task(self, differences: Array) -> Moments:
        """Of a value for each matched pair."""
        return Moments.of(differences, self.a.unit_task[self.in_a], self.a.tasks)
