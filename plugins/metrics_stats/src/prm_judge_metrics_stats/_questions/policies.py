"""A policy's rollouts as arrays, and the one estimate of its figure in a measure."""

from __future__ import annotations

import functools
import operator
import statistics
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import Source
from prm_judge.results import CaseResult, Metric
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._methods.corrected import Scores, shared_slope
from prm_judge_metrics_stats._methods.design import NO_TRIAL, Design, Pairing
from prm_judge_metrics_stats._methods.means import Sample, mean
from prm_judge_metrics_stats._methods.moments import (
    ALPHA,
    ANYTHING,
    Array,
    Index,
    Limits,
    Mask,
    Moments,
    totals,
)
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._questions.fields import is_task, value_of
from prm_judge_metrics_stats._questions.gauges import SUCCESS_GAUGE, Figure, Gauge

SUCCESS = "SR"
Basis = Literal["labels", "outcomes", "calls", "ends"]
"""What an interval takes as known. Once there is a label, the judge's calls no longer are."""
_STRENGTH: tuple[Source, ...] = ("judge", "corrected", "labels")
_STRAY_SHARE, _SMALL_GAP = 0.1, 0.1


def metric_of(measure: str) -> str:
    """The `metric` of a measure's entries among the comparisons."""
    return SUCCESS if measure == "success" else measure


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
    """Policies that are to be compared. They number tasks and trials alike, and share a slope.

    Wherever a method takes a `measure`, that is the gauge's, or else `progress`. `pooled` has
    the fields of `--by` and `--over`, whose values their figures mix.
    """

    def __init__(
        self,
        named: Sequence[tuple[str, Sequence[CaseResult]]],
        replicate: str | None,
        task_of: Callable[[EvalCase], str] = operator.attrgetter("task_name"),
        gauge: Gauge = SUCCESS_GAUGE,
        pooled: Iterable[str | None] = (),
    ) -> None:
        self.gauge, self._task_of = gauge, task_of
        self.pooled = [field for field in pooled if field and not is_task(field)]
        self._under: dict[tuple[str, str | None], dict[str, Policy]] = {}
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

    def by(self, gauge: Gauge) -> Competitors:
        """The same policies in another measure."""
        if gauge is self.gauge:
            return self
        others = Competitors([], None, self._task_of, gauge, self.pooled)
        others.tasks = self.tasks
        others.policies = [Policy(p.name, p.rollouts, p.design, others) for p in self.policies]
        return others

    def under(self, field: str, value: str | None) -> dict[str, Policy]:
        """The policies by name, each with only its rollouts of that value."""
        if (field, value) not in self._under:
            named = [(p.name, own) for p in self.policies if (own := p.by_value[field].get(value))]
            narrowed = Competitors(named, None, self._task_of, self.gauge)
            self._under[field, value] = {policy.name: policy for policy in narrowed.policies}
        return self._under[field, value]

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
    def measure(self) -> str:
        """Progress, where that alone gives some policy a figure and the labels say little yet."""
        wanted = self.gauge.name
        rated = [policy for policy in self.policies if policy.has_figure(wanted)]
        if len(rated) > 1 or any(policy.labelled >= policy.unlabelled for policy in rated):
            return wanted
        lacking = (policy for policy in self.policies if policy not in rated)
        return "progress" if any(p.has_figure("progress") for p in lacking) else wanted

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
    turns_on_limit: bool = False
    """A difference in time that a longer limit would change, and that was widened for it."""
    mixed_over: str | None = None
    """A difference that comes from the mix of this field's values, and that was widened for it."""


class Policy:
    """Its arrays have a row for each rollout, with NaN where there is no value."""

    def __init__(
        self, name: str, rollouts: Sequence[CaseResult], design: Design, among: Competitors
    ) -> None:
        self.name, self.rollouts, self.design, self._among = name, rollouts, design, among
        outcomes = [rollout.outcome for rollout in rollouts]
        self.labels, least, most, self.calls = among.gauge.read(rollouts)
        self._limits = least, most
        self.has_label = np.array([outcome.label is not None for outcome in outcomes])[:, None]
        self.labelled = int(self.has_label.sum())
        self.applies = np.ones_like(self.has_label)
        if among.gauge.applies:
            self.applies = np.array(list(map(among.gauge.applies, rollouts)))[:, None]
        self.is_vague = self.has_label & self.applies & np.isnan(self.labels)
        """A label that doesn't say enough, as a plain failure does not of credit."""
        self._guesses, self.is_unfounded = self._guessed_labels()
        self.outcomes = np.where(self.has_label, self._guesses, self.calls)
        self.has_judge = any(rollout.judged for rollout in rollouts)
        self._is_error = np.array([rollout.error is not None for rollout in rollouts])[:, None]
        self.failed = int(self._is_error.sum())
        drawn = [o.label is not None and o.label.drawn == "random" for o in outcomes]
        # A last stage is success, whose slope comes from every task's labels.
        is_telling = self.applies | ~np.isnan(self.labels)
        self.is_random = np.array(drawn)[:, None] & ~self._is_error & is_telling
        self._rates: dict[tuple[Basis, bytes], Rate] = {}

    def _guessed_labels(self) -> tuple[Array, Mask]:
        """A vague label is taken to be like its task's exact ones of the same outcome, and that
        is unfounded where they are the fewer. It is for the figure alone; intervals allow for
        anything."""
        if not self.is_vague.any():
            return self.labels, self.is_vague
        success = _column(rollout.outcome.label_success for rollout in self.rollouts)
        alike = np.where(np.isin(success, success[self.is_vague]), self.labels, np.nan)
        task, tasks = self.design.task, self.design.tasks
        peers = Moments.of(alike, task, tasks)
        typical = np.where(peers.count[task] > 0, peers.mean[task], np.mean(self._limits, axis=0))
        guesses = np.where(self.is_vague, np.clip(typical, *self._limits), self.labels)
        vague = totals(self.is_vague.astype(float), task, tasks)
        return guesses, self.is_vague & (vague > peers.count)[task]

    @functools.cached_property
    def _is_too_vague(self) -> bool:
        weights = self.design.weights(self.design.has_task)
        return is_too_vague(weights[self.is_unfounded].sum(), weights[self.has_label].sum())

    def time_of(self, rollout: CaseResult) -> float | None:
        """A success's. Once there is a label, the judge's unchecked times no longer count."""
        return rollout.outcome.time_to_success if rollout.label or not self.labelled else None

    @property
    def gauge(self) -> Gauge:
        return self._among.gauge

    @property
    def unlabelled(self) -> int:
        return len(self.rollouts) - self.labelled

    @property
    def slope(self) -> Array:
        return self._among.slope

    @functools.cached_property
    def by_value(self) -> dict[str, dict[str | None, list[CaseResult]]]:
        """Its rollouts, by pooled field and value."""

        def split(field: str) -> dict[str | None, list[CaseResult]]:
            return grouped(self.rollouts, lambda rollout: value_of(rollout.case, field))

        return {field: split(field) for field in self._among.pooled}

    def under(self, field: str, value: str | None) -> Policy:
        return self._among.under(field, value)[self.name]

    @functools.cached_property
    def ends(self) -> Array:
        return _column(rollout.final_progress for rollout in self.rollouts)

    @functools.cached_property
    def scores(self) -> Scores:
        score = _column(map(self.gauge.score, self.rollouts))
        score[self._is_error] = np.nan
        below, above = (
            np.nan_to_num(abs(self._guesses - end) * self.is_vague) for end in self._limits
        )
        return Scores(self.design, score, self._guesses, self.is_random, (below, above))

    def has_figure(self, measure: str) -> bool:
        """It takes random labels, a value for most rollouts, or labels that settle its place."""
        if measure == "progress":
            return bool(np.isnan(self.ends).mean() <= 0.5)
        if self._is_too_vague or not self.gauge.has_scale:
            return False
        if self.is_random.any():
            return True
        # Where only one outcome is ever marked, the unmarked rollouts are likely the other.
        unknown = np.isnan(self.outcomes[self.applies])
        unmarked = (unknown & ~self._is_error[self.applies]).sum()
        if unmarked > max(1, _STRAY_SHARE * len(unknown)) and self._among.only_label:
            return False
        return bool(unknown.mean() <= 0.5) or self in self._among.told_apart

    def covers(self, tasks: Mask) -> bool:
        return bool(self.design.has_task[tasks].all())

    def known(self, basis: Basis) -> Array:
        if basis == "ends":
            return self.ends
        if basis == "outcomes":
            return np.where(self.has_label, self.labels, self.calls)
        return self.labels if basis == "labels" else self.calls

    def limits(self, basis: Basis) -> Limits:
        """Of what is not `known`."""
        return self._limits if basis in ("labels", "outcomes") else ANYTHING

    def rate(self, basis: Basis, tasks: Mask) -> Rate:
        """Remembered, since it is asked again for each rival."""
        if (key := (basis, tasks.tobytes())) not in self._rates:
            known = self.known(basis)
            guessed = self.outcomes if basis in ("labels", "outcomes") else known
            found = Rate.of(self.design, known, guessed, tasks, self.limits(basis))
            if basis == "labels" and self.has_sample(tasks):
                found = found.corrected(self.scores, self.slope, tasks)
            self._rates[key] = found
        return self._rates[key]

    def has_sample(self, tasks: Mask) -> bool:
        """Whether random labels speak for other rollouts of these tasks."""
        within = tasks[self.design.task]
        return bool(self.is_random[within].any() and not self.has_label[within].all())

    def estimate(self, measure: str, tasks: Mask | None = None) -> Estimate:
        tasks = self.design.has_task if tasks is None else tasks
        basis = basis_of(measure, [self], tasks)
        rate = self.rate(basis, tasks)
        source = self.source_on(tasks) if basis == "labels" else "judge"
        return Estimate(rate.interval(), source, bool(rate.is_sample[0]))

    def source_on(self, tasks: Mask) -> Source:
        within = tasks[self.design.task]
        if self.has_sample(tasks):
            is_mostly_unlabelled = self.has_label[within].mean() < 0.5
            if is_mostly_unlabelled or self.rate("labels", tasks).is_sample[0]:
                return "corrected"
        called = ~self.has_label[within] & ~np.isnan(self.calls[within])
        return "labels" if self.has_label[within].sum() > called.sum() else "judge"

    def figure(self, measure: str, alpha: float = ALPHA) -> Figure:
        """The value and its ends, over its own tasks."""
        if not self.has_figure(measure):
            return None, None, None
        return self.estimate(measure).interval.ends(alpha=alpha)

    def figures(self, metrics: Sequence[Metric]) -> dict[str, Figure]:
        """Each bounded metric, with its ends."""
        found = mean(self.sample(metrics), equal_tasks=True)
        return {metric.name: found.ends(i) for i, metric in enumerate(metrics)}

    def sample(self, metrics: Sequence[Metric]) -> Sample:
        return Sample(self.design, matrix(self.rollouts, metrics), self._is_error)

    def labels_on(self, tasks: Mask) -> int:
        return int(self.has_label[tasks[self.design.task]].sum())


def shared_measure(groups: Iterable[Competitors]) -> str:
    """For one chart of them all. Where nothing is graded, a rollout's credit is its success."""
    measures = {group.measure for group in groups}
    return next((one for one in ("progress", "time", "credit") if one in measures), "success")


def is_too_vague(unfounded: float, labelled: float) -> bool:
    """A figure can bear a few stray guesses."""
    return bool(round(unfounded - _STRAY_SHARE * labelled, 12) > 0)


def basis_of(measure: str, policies: Iterable[Policy], tasks: Mask) -> Basis:
    if measure == "progress":
        return "ends"
    return "labels" if any(policy.labels_on(tasks) for policy in policies) else "calls"


def difference_in(basis: Basis, pairing: Pairing, a: Policy, b: Policy) -> Estimate:
    """The difference of the two policies' own figures on the pairing's tasks."""
    tasks = pairing.shared
    found, is_sample = a.rate(basis, tasks).less(b.rate(basis, tasks), pairing)
    source = weakest(side.source_on(tasks) for side in (a, b)) if basis == "labels" else "judge"
    if basis != "ends" and (far := _at_a_longer_limit(found, a, b, tasks)) is not None:
        return Estimate(_reaching(found, far), source, bool(is_sample[0]), turns_on_limit=True)
    for field in a.by_value:
        if (far := _at_an_even_mix(found, basis, a, b, field)) is not None:
            return Estimate(_reaching(found, far), source, bool(is_sample[0]), mixed_over=field)
    if basis != "labels":
        return Estimate(found, "judge")
    if is_sample[0]:
        return Estimate(found, "corrected", is_sample=True)
    if found.p[0] < ALPHA or not (a.unlabelled or b.unlabelled):
        return Estimate(found, "labels")
    return Estimate(found, source)


def _reaching(found: Interval, far: float) -> Interval:
    widened = found.with_ends(lambda low, high: (np.fmin(low, far), np.fmax(high, far)))
    return attrs.evolve(widened, p=np.where(far * found.value <= 0, 1, found.p))


def _at_an_even_mix(
    found: Interval, basis: Basis, a: Policy, b: Policy, field: str
) -> float | None:
    """The mean gap under the field's values, if none of them bears out the pooled gap and its
    interval misses that mean: Simpson's paradox."""
    gaps = []
    for value in (value for value in a.by_value[field] if value in b.by_value[field]):
        one, other = a.under(field, value), b.under(field, value)
        if (tasks := one.design.has_task & other.design.has_task).any():
            gap = one.rate(basis, tasks).value[0] - other.rate(basis, tasks).value[0]
            if not round(gap * found.value[0], 12) <= 0:
                return None
            gaps.append(float(gap))
    far = statistics.fmean(gaps) if gaps else None
    return None if far is None or found.low[0] <= far <= found.high[0] else far


def _at_a_longer_limit(found: Interval, a: Policy, b: Policy, tasks: Mask) -> float | None:
    """The gap in time at twice a guessed limit, if that reverses it or makes a small one large."""
    if (stretch := a.gauge.stretch) is None:
        return None
    one, other = (
        float((side.design.weights(tasks) * _column(map(stretch, side.rollouts))).sum())
        for side in (a, b)
    )
    gap = float(found.value[0])
    far = round(gap - one + other, 12)
    is_changed = gap * far < 0 or (abs(gap) <= _SMALL_GAP and abs(far) > 2 * _SMALL_GAP)
    return max(-1, min(1, far)) if is_changed else None


def _column(values: Iterable[Any]) -> Array:
    return np.array(list(values), np.float64)[:, None]
