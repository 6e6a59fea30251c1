"""Compare every pair of policies in a benchmark."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from prm_judge.outcomes import Source
from prm_judge.results import Metric
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.means import Sample, difference, outscoring
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Scales
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.power import units_needed
from prm_judge_metrics_stats._methods.ranks import holm
from prm_judge_metrics_stats._methods.student import unbounded_difference
from prm_judge_metrics_stats._questions.policies import (
    SUCCESS,
    Competitors,
    Policy,
    success_difference,
)


@attrs.frozen(kw_only=True)
class Further:
    """Who usually gets further."""

    chance: float
    """That a's rollout outscores b's, ties counting half."""
    ci_low: float
    ci_high: float
    p_value: float
    p_adjusted: float = 1.0
    leader: str | None = None
    trials: int
    wins_a: int
    wins_b: int
    """These three count the paired trials."""


@attrs.frozen(kw_only=True)
class Comparison:
    benchmark: str
    metric: str
    model_a: str
    model_b: str
    source: Source
    difference: float
    ci_low: float | None
    ci_high: float | None
    p_value: float
    p_adjusted: float = 1.0
    leader: str | None = None
    paired: bool
    num_tasks: int
    paired_tasks: int
    rollouts: int
    more_rollouts: int | None
    tasks_only_a: list[str]
    tasks_only_b: list[str]
    unmatched_a: int
    unmatched_b: int
    failed_a: int
    failed_b: int
    labels: int = 0
    """Those behind a difference in success."""
    judge_difference: float | None = None
    further: Further | None = None

    @property
    def pair(self) -> frozenset[str]:
        return frozenset((self.model_a, self.model_b))

    def rival_of(self, model: str) -> str:
        return self.model_b if model == self.model_a else self.model_a

    @property
    def contradicts_judge(self) -> bool:
        judged, low, high = self.judge_difference, self.ci_low, self.ci_high
        return judged is not None and not (low or 0) <= judged <= (high or 0)


@attrs.frozen
class Contest:
    """Compares policies. `margin` is the gap that further rollouts are planned for."""

    benchmark: str
    competitors: Competitors
    margin: float

    def compare(
        self,
        pairs: Iterable[tuple[Policy, Policy]],
        metrics: Sequence[Metric],
        *,
        with_success: bool = True,
    ) -> tuple[dict[str, list[Comparison]], list[tuple[Policy, Policy, Pairing]]]:
        """One family for each metric, and the pairings."""
        others = [metric for metric in metrics if metric.name != SUCCESS]
        pairings = [(a, b, Pairing.of(a.design, b.design)) for a, b in pairs]
        samples = {p: p.sample(others) for p in {p for a, b, _ in pairings for p in (a, b)}}
        values = [np.empty((0, len(others))), *(sample.values for sample in samples.values())]
        scales = Scales.of(np.concatenate(values), [metric.is_percent for metric in others])
        found: dict[str, list[Comparison]] = {SUCCESS: [], **{m.name: [] for m in others}}
        for a, b, pairing in pairings:
            if pairing.shared.any():
                on_others = self._on_metrics(pairing, a, b, samples[a], samples[b], others, scales)
                for comparison in (
                    *(self.on_success(pairing, a, b) if with_success else ()),
                    *on_others,
                ):
                    found[comparison.metric].append(comparison)
        lower = {metric.name for metric in others if metric.better == "lower"}
        return {name: decided(rows, name in lower) for name, rows in found.items()}, pairings

    def on_success(self, pairing: Pairing, a: Policy, b: Policy) -> Iterator[Comparison]:
        found, source = success_difference(pairing, a, b)
        sides = [a.outcomes, b.outcomes]
        for comparison in self._described(pairing, a, b, sides, found, 0, SUCCESS, self.margin):
            if source == "judge":
                labels = (s.labels[pairing.shared[s.design.task]] for s in (a, b))
                yield attrs.evolve(
                    comparison, labels=sum(int((~np.isnan(x)).sum()) for x in labels)
                )
                continue
            by_judge = (Sample(s.design, s.calls, np.zeros_like(s.is_random)) for s in (a, b))
            used = (
                s.scores_on(pairing.shared).is_random[pairing.shared[s.design.task]] for s in (a, b)
            )
            yield attrs.evolve(
                comparison,
                source=source,
                labels=sum(int(mask.sum()) for mask in used),
                judge_difference=difference(pairing, *by_judge).ends()[0],
            )

    def _on_metrics(
        self,
        pairing: Pairing,
        a: Policy,
        b: Policy,
        one: Sample,
        other: Sample,
        metrics: Sequence[Metric],
        scales: Scales,
    ) -> Iterator[Comparison]:
        if not metrics:
            return
        found, ahead = difference(pairing, one, other), outscoring(pairing, one, other)
        units_a, units_b = one.units(), other.units()
        if not scales.bounded.all():
            found = found.where(scales.bounded, unbounded_difference(pairing, units_a, units_b))
        signs = np.sign((units_a[pairing.in_a] - units_b[pairing.in_b]).round(9))
        for i, metric in enumerate(metrics):
            margin = self.margin if scales.bounded[i] else None
            for row in self._described(pairing, a, b, [one, other], found, i, metric.name, margin):
                is_fraction = scales.bounded[i] and metric.unit == "fraction"
                further = _further(ahead, signs[:, i], i) if is_fraction else None
                yield attrs.evolve(row, further=further)

    def _described(
        self,
        pairing: Pairing,
        a: Policy,
        b: Policy,
        sides: Sequence[Sample],
        found: Interval,
        column: int,
        metric: str,
        margin: float | None,
    ) -> Iterator[Comparison]:
        """Nothing, if no task has the metric on both sides."""
        value, low, high = found.ends(column)
        if value is None:
            return
        units = [side.design.units(side.values[:, [column]]) for side in sides]
        one, other = pairing.sides(*units)
        pairs = pairing.by_task(units[0][pairing.in_a] - units[1][pairing.in_b]).count
        smaller = np.minimum(one.count, other.count) + pairs
        more = None
        if margin is not None:
            more = _rounded_up((units_needed(found, margin) - found.size)[column])
        only_a, only_b = (
            [
                *itertools.compress(
                    self.competitors.tasks, (d.rollouts_by_task > 0) & ~pairing.shared
                )
            ]
            for d in (a.design, b.design)
        )
        yield Comparison(
            benchmark=self.benchmark,
            metric=metric,
            model_a=a.name,
            model_b=b.name,
            source="judge",
            difference=value,
            ci_low=low,
            ci_high=high,
            p_value=float(found.p[column]),
            paired=bool(np.count_nonzero(pairs) == np.count_nonzero(smaller)),
            num_tasks=int(np.count_nonzero(smaller)),
            paired_tasks=int(np.count_nonzero(pairs)),
            rollouts=int(smaller.sum()),
            more_rollouts=more,
            tasks_only_a=only_a,
            tasks_only_b=only_b,
            unmatched_a=int((pairing.unmatched_a & pairing.paired[a.design.task]).sum()),
            unmatched_b=int((pairing.unmatched_b & pairing.paired[b.design.task]).sum()),
            failed_a=a.failed,
            failed_b=b.failed,
        )


def decided(family: Sequence[Comparison], lower_is_better: bool = False) -> list[Comparison]:
    """Name the leaders, with Holm's adjustment over the family."""

    def leader(row: Comparison, lead: float, p: float) -> str | None:
        ahead = row.model_a if (lead > 0) != lower_is_better else row.model_b
        return ahead if p < ALPHA and lead else None

    p_values = np.array([[r.p_value, r.further.p_value if r.further else 1] for r in family])
    rows = []
    for row, (p, p_further) in zip(family, holm(p_values).tolist() if family else (), strict=True):
        further = row.further and attrs.evolve(
            row.further,
            p_adjusted=p_further,
            leader=leader(row, row.further.chance - 0.5, p_further),
        )
        first = leader(row, row.difference, p)
        more = None if first else row.more_rollouts
        rows.append(
            attrs.evolve(row, p_adjusted=p, leader=first, more_rollouts=more, further=further)
        )
    return rows


def _further(ahead: Interval, signs: Array, column: int) -> Further:
    chance, low, high = ((1 + float(e[column])) / 2 for e in (ahead.value, ahead.low, ahead.high))
    return Further(
        chance=chance,
        ci_low=low,
        ci_high=high,
        p_value=float(ahead.p[column]),
        trials=int((~np.isnan(signs)).sum()),
        wins_a=int((signs > 0).sum()),
        wins_b=int((signs < 0).sum()),
    )


def _rounded_up(number: float) -> int:
    """To two digits, as it is only a plan."""
    whole = max(0, math.ceil(number))
    step = 10 ** max(0, len(str(whole)) - 2)
    return int(math.ceil(whole / step) * step)
