"""Compare every pair of policies in a benchmark."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from prm_judge.outcomes import Source
from prm_judge.results import Metric, Row
from prm_judge_metrics_stats._methods.design import NO_TRIAL, Pairing
from prm_judge_metrics_stats._methods.means import Sample, difference, outscoring
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Index, Mask, Scales, totals
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.power import units_needed
from prm_judge_metrics_stats._methods.ranks import holm_factors
from prm_judge_metrics_stats._methods.rates import LOOKS
from prm_judge_metrics_stats._methods.student import unbounded_difference
from prm_judge_metrics_stats._questions.gauges import gap_in_own_unit
from prm_judge_metrics_stats._questions.policies import (
    Competitors,
    Policy,
    basis_of,
    difference_in,
    metric_of,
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
    """These three count the trials of the tasks whose trials are all shared."""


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
    level: float = 1 - ALPHA
    """That of the interval, which excludes 0 exactly when there is a leader."""
    is_sample: bool = False
    """Whether the interval rests on a sample of labels, and so is held to a stricter level."""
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
    """Those behind a difference in a measure."""
    judge_difference: float | None = None
    further: Further | None = None
    interval: Interval
    column: int
    """The comparison's, in `interval`."""
    turns_on_limit: bool = False
    mixed_over: str | None = None
    seconds: float | None = None
    """For time: what a difference of 1 stands for. A positive one is time that a saves."""

    def as_json(self) -> Row:
        inner = ("is_sample", "interval", "column", "seconds", "turns_on_limit", "mixed_over")
        row = attrs.asdict(self, filter=attrs.filters.exclude(*inner))
        for keys in (("difference", "ci_low", "ci_high"), ("judge_difference",) * 3):
            row |= zip(keys, gap_in_own_unit(tuple(map(row.get, keys)), self.seconds), strict=True)
        return row

    @property
    def pair(self) -> frozenset[str]:
        return frozenset((self.model_a, self.model_b))

    @property
    def is_widened(self) -> bool:
        return self.turns_on_limit or self.mixed_over is not None

    def rival_of(self, model: str) -> str:
        return self.model_b if model == self.model_a else self.model_a

    def gap_of(self, model: str) -> float:
        """By how much that policy is ahead."""
        return self.difference if model == self.model_a else -self.difference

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
    is_checked: bool = False
    """Labels of any policy have put the judge's calls in doubt for every pair."""

    def on_measure(
        self, pairs: Iterable[tuple[Policy, Policy]], measure: str, tasks: Mask | None = None
    ) -> list[Comparison]:
        """Of the pairs with a figure on both sides: on `tasks` if both ran those, or else on the
        tasks that they share."""
        family: list[Comparison] = []
        for a, b in pairs:
            is_covered = tasks is not None and a.covers(tasks) and b.covers(tasks)
            pairing = Pairing.of(a.design, b.design, tasks if is_covered else None)
            if pairing.shared.any() and a.has_figure(measure) and b.has_figure(measure):
                family += self._on_measure(pairing, a, b, measure)
        return _decided(family)

    def on_metrics(
        self, pairs: Sequence[tuple[Policy, Policy]], metrics: Sequence[Metric]
    ) -> dict[str, list[Comparison]]:
        samples = {policy: policy.sample(metrics) for policy in set(itertools.chain(*pairs))}
        values = [np.empty((0, len(metrics))), *(sample.values for sample in samples.values())]
        scales = Scales.of(np.concatenate(values), [metric.is_percent for metric in metrics])
        found: dict[str, list[Comparison]] = defaultdict(list)
        for a, b in pairs if metrics else ():
            if (pairing := Pairing.of(a.design, b.design)).shared.any():
                sides = samples[a], samples[b]
                for row in self._on_metrics(pairing, a, b, sides, metrics, scales):
                    found[row.metric].append(row)
        return {m.name: _decided(found[m.name], m.better == "lower") for m in metrics}

    def on_everything(
        self,
        pairs: Sequence[tuple[Policy, Policy]],
        measure: str,
        metrics: Sequence[Metric],
        tasks: Mask | None = None,
    ) -> dict[str, list[Comparison]]:
        """By metric. Success takes the place of the metric SR wherever it is the measure."""
        name = metric_of(measure)
        others = [metric for metric in metrics if metric.name != name]
        return {name: self.on_measure(pairs, measure, tasks)} | self.on_metrics(pairs, others)

    def _on_measure(
        self, pairing: Pairing, a: Policy, b: Policy, measure: str
    ) -> Iterator[Comparison]:
        basis = basis_of(measure, (a, b), pairing.shared)
        if basis == "calls" and self.is_checked:
            basis = "labels"
        found = difference_in(basis, pairing, a, b)
        units = [
            side.design.units(side.ends if basis == "ends" else side.outcomes) for side in (a, b)
        ]
        rows = self._described(pairing, a, b, units, found.interval, [metric_of(measure)], [True])
        for plain in rows:
            row = attrs.evolve(
                plain, turns_on_limit=found.turns_on_limit, mixed_over=found.mixed_over
            )
            if basis == "ends":
                one, other = (Sample(s.design, s.ends, np.isnan(s.ends)) for s in (a, b))
                ahead = outscoring(pairing, one, other)
                yield attrs.evolve(row, further=_further(ahead, _signs(pairing, units), 0))
            elif basis == "calls":
                yield attrs.evolve(row, seconds=a.gauge.seconds)
            else:
                looks = LOOKS if found.is_sample else 1
                by_judge = [side.rate("calls", pairing.shared).value[0] for side in (a, b)]
                has_opinion = all(np.isnan(side.calls).mean() <= 0.5 for side in (a, b))
                opinion = float(by_judge[0] - by_judge[1]) if has_opinion else math.nan
                yield attrs.evolve(
                    row,
                    source=found.source,
                    seconds=a.gauge.seconds,
                    level=1 - ALPHA / looks,
                    is_sample=found.is_sample,
                    p_value=row.p_value / looks,
                    labels=a.labels_on(pairing.shared) + b.labels_on(pairing.shared),
                    judge_difference=None if math.isnan(opinion) else round(opinion, 12),
                )

    def _on_metrics(
        self,
        pairing: Pairing,
        a: Policy,
        b: Policy,
        sides: tuple[Sample, Sample],
        metrics: Sequence[Metric],
        scales: Scales,
    ) -> Iterator[Comparison]:
        found, ahead = difference(pairing, *sides), outscoring(pairing, *sides)
        units = [side.units() for side in sides]
        if not scales.bounded.all():
            found = found.where(scales.bounded, unbounded_difference(pairing, *units))
        names, signs = [metric.name for metric in metrics], _signs(pairing, units)
        for row in self._described(pairing, a, b, units, found, names, scales.bounded.tolist()):
            if scales.bounded[row.column] and metrics[row.column].unit == "fraction":
                yield attrs.evolve(row, further=_further(ahead, signs, row.column))
            else:
                yield row

    def _described(
        self,
        pairing: Pairing,
        a: Policy,
        b: Policy,
        units: Sequence[Array],
        found: Interval,
        metrics: Sequence[str],
        is_bounded: Sequence[bool],
    ) -> Iterator[Comparison]:
        """One for each column, unless no task has its metric on both sides."""
        tasks = self.competitors.tasks
        one, other = (
            totals(~np.isnan(own) * 1.0, side.design.unit_task, len(tasks))
            for side, own in zip((a, b), units, strict=True)
        )
        smaller = np.minimum(one, other) * pairing.shared[:, None]
        pairs = pairing.by_task(units[0][pairing.in_a] - units[1][pairing.in_b]).count
        more = units_needed(found, self.margin) - found.size
        only_a, only_b = (
            [*itertools.compress(tasks, side.design.has_task & ~pairing.shared)] for side in (a, b)
        )
        unmatched = _unmatched(pairing, a, pairing.in_a), _unmatched(pairing, b, pairing.in_b)
        for column, metric in enumerate(metrics):
            if np.isnan(value := float(found.value[column]) + 0):
                continue
            compared, paired = (int(np.count_nonzero(n[:, column])) for n in (smaller, pairs))
            yield Comparison(
                benchmark=self.benchmark,
                metric=metric,
                model_a=a.name,
                model_b=b.name,
                source="judge",
                difference=value,
                ci_low=None,
                ci_high=None,
                p_value=float(found.p[column]),
                paired=0 < paired == compared,
                num_tasks=compared,
                paired_tasks=paired,
                rollouts=int(smaller[:, column].sum()),
                more_rollouts=rounded_up(more[column]) if is_bounded[column] else None,
                tasks_only_a=only_a,
                tasks_only_b=only_b,
                unmatched_a=unmatched[0],
                unmatched_b=unmatched[1],
                failed_a=a.failed,
                failed_b=b.failed,
                interval=found,
                column=column,
            )


def rounded_up(number: float) -> int:
    """To two digits, as it is only a plan."""
    whole = max(0, math.ceil(number))
    step = 10 ** max(0, len(str(whole)) - 2)
    return int(math.ceil(whole / step) * step)


def _decided(family: Sequence[Comparison], lower_is_better: bool = False) -> list[Comparison]:
    """Name the leaders and set the intervals, with Holm's adjustment over the family."""

    def leader(row: Comparison, lead: float, p: float) -> str | None:
        ahead = row.model_a if (lead > 0) != lower_is_better else row.model_b
        return ahead if p < ALPHA and lead else None

    if not family:
        return []
    p = np.array([[r.interval.p[r.column], r.further.p_value if r.further else 1] for r in family])
    factors, rows = holm_factors(p), []
    adjusted = (p * factors).clip(max=1).tolist()
    for row, (own, p_further), factor in zip(family, adjusted, factors[:, 0].tolist(), strict=True):
        further = row.further and attrs.evolve(
            row.further,
            p_adjusted=p_further,
            leader=leader(row, row.further.chance - 0.5, p_further),
        )
        first = leader(row, row.difference, own)
        _, low, high = row.interval.ends(row.column, ALPHA / factor)
        rows.append(
            attrs.evolve(
                row,
                ci_low=low,
                ci_high=high,
                level=round(1 - (1 - row.level) / factor, 9),
                p_adjusted=own,
                leader=first,
                more_rollouts=None if first else row.more_rollouts,
                further=further,
            )
        )
    return rows


def _unmatched(pairing: Pairing, policy: Policy, matched: Index) -> int:
    """Its rollouts of the compared tasks that have a trial, but no partner."""
    design = policy.design
    is_lone = (design.unit_trial != NO_TRIAL) & pairing.shared[design.unit_task]
    is_lone[matched] = False
    return int(is_lone[design.unit].sum())


def _signs(pairing: Pairing, units: Sequence[Array]) -> Array:
    gaps = (units[0][pairing.in_a] - units[1][pairing.in_b]).round(9)
    return np.sign(gaps[pairing.is_whole[pairing.a.unit_task[pairing.in_a]]])


def _further(ahead: Interval, signs: Array, column: int) -> Further:
    chance, low, high = ((1 + float(e[column])) / 2 for e in (ahead.value, ahead.low, ahead.high))
    return Further(
        chance=chance,
        ci_low=low,
        ci_high=high,
        p_value=float(ahead.p[column]),
        trials=int((~np.isnan(signs[:, column])).sum()),
        wins_a=int((signs[:, column] > 0).sum()),
        wins_b=int((signs[:, column] < 0).sum()),
    )
