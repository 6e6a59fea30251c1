"""One benchmark's policies: their figures, every comparison, and the order that follows."""

import itertools
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, cast

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import Measure
from prm_judge.results import CaseResult, Metric, Row, Run, Standing
from prm_judge.schema import Notice
from prm_judge_metrics_stats._methods.moments import Mask
from prm_judge_metrics_stats._methods.ranks import letters
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions.comparisons import Comparison, Contest
from prm_judge_metrics_stats._questions.gauges import deciding_measure, gauges_of, in_own_unit
from prm_judge_metrics_stats._questions.policies import SUCCESS, Competitors, Policy, metric_of
from prm_judge_metrics_stats._questions.premises import broken_premises

MOST_POLICIES = 100
_MOST_TASK_SETS = 12
_COMPARED: tuple[Measure, ...] = ("success", "credit", "time")


@attrs.frozen
class Benchmark:
    name: str
    contest: Contest
    """In the measure that is to decide."""
    measured: Mapping[str, Competitors]
    """The policies in each measure that there is."""
    policies: Mapping[str, Policy]
    common_tasks: Mask
    """Those that the verdict is about. A policy that lacks some of them stands apart."""
    broken: Mapping[str, Notice]
    """By policy, why it has no figure."""
    standings: Sequence[Standing]
    """Best first."""
    comparisons: Mapping[str, Sequence[Comparison]]
    """By metric."""
    rows: Mapping[str, Row]
    """The leaderboard's, by policy."""

    @property
    def measure(self) -> Measure:
        return cast(Measure, self.contest.competitors.measure)

    @property
    def wanted(self) -> str:
        """The measure that decides once there are labels for it."""
        return self.contest.competitors.gauge.name

    @property
    def seconds(self) -> float | None:
        """Those of the gauge, where time decides."""
        return self.contest.competitors.gauge.seconds if self.measure == "time" else None

    @property
    def tasks(self) -> list[str]:
        return self.contest.competitors.tasks

    @property
    def rollouts(self) -> list[CaseResult]:
        return [rollout for policy in self.policies.values() for rollout in policy.rollouts]

    @property
    def deciding(self) -> Sequence[Comparison]:
        """The comparisons in the measure."""
        return self.comparisons[metric_of(self.measure)]

    @property
    def needs_a_time_limit(self) -> bool:
        """Time is to decide, and no rollout says how long a failure counts."""
        gauge, first = self.contest.competitors.gauge, self.standings[0].model
        if not gauge.has_scale:
            return not any(p.is_vague.any() or p.unlabelled for p in self.policies.values())
        return any(
            row.turns_on_limit and row.leader != first for row in self.deciding if first in row.pair
        )

    @property
    def by_the_mix(self) -> Comparison | None:
        """A pair whose first policy is ahead only by its mix of conditions."""
        first = self.standings[0].model
        return next((row for row in self.deciding if row.mixed_over and first in row.pair), None)

    @property
    def missing_tasks(self) -> dict[str, list[str]]:
        """By policy, the tasks that only others ran."""
        lacking = {
            name: [*itertools.compress(self.tasks, ~policy.design.has_task)]
            for name, policy in self.policies.items()
        }
        return {name: tasks for name, tasks in lacking.items() if tasks}

    def between(self, one: str, other: str) -> Comparison | None:
        return next((row for row in self.deciding if row.pair == {one, other}), None)

    def ranks(self, metrics: Sequence[Metric]) -> Iterator[tuple[str, str, list[int], str]]:
        """By metric, each compared policy's range of ranks and its letters. Those of SR are of
        success."""
        for measure in (
            m for m in _COMPARED if m in self.measured and self.measured[m].measure == m
        ):
            rated = [s for s in self.standings if getattr(s, measure) is not None]
            if measure != self.measure:
                rated.sort(key=lambda standing: -(_merit(standing, measure) or 0))
            yield from self._ranked(metric_of(measure), [standing.model for standing in rated])
        for metric in (metric for metric in metrics if metric.name != SUCCESS):
            sign = -1 if metric.better == "higher" else 1
            values = {m: v for m, row in self.rows.items() if (v := row[metric.name]) is not None}
            order = sorted(values.keys() - self.broken.keys(), key=lambda m: (sign * values[m], m))
            yield from self._ranked(metric.name, order)

    def _ranked(self, metric: str, order: list[str]) -> Iterator[tuple[str, str, list[int], str]]:
        place = {model: i for i, model in enumerate(order)}
        rows = self.comparisons.get(metric, ())
        wins = [(place[r.leader], place[r.rival_of(r.leader)]) for r in rows if r.leader]
        for i, group in enumerate(letters(len(order), wins) if rows else ()):
            above, below = (sum(win[side] == i for win in wins) for side in (1, 0))
            yield metric, order[i], [1 + above, len(order) - below], group


def benchmarks(
    run: Run, metrics: Sequence[Metric], options: StatisticsOptions
) -> Iterator[Benchmark]:
    leaderboard = {(row["benchmark"], row["model"]): row for row in run.leaderboard}
    premises = broken_premises(run)
    for name, rollouts in sorted(grouped(run.results, lambda r: r.case.benchmark).items()):
        by_model = grouped(rollouts, lambda rollout: rollout.case.model)
        wanted = deciding_measure(rollouts, options.measure)
        in_success = Competitors(
            sorted(by_model.items()), options.replicate, pooled=(options.over, options.by)
        )
        gauges = gauges_of(rollouts, wanted, options.time_limit)
        measured = {gauge.name: in_success.by(gauge) for gauge in gauges}
        competitors = measured[wanted]
        policies, measure = {p.name: p for p in competitors.policies}, competitors.measure
        broken = {model: premises[name, model] for model in policies if (name, model) in premises}
        sound = [policy for model, policy in policies.items() if model not in broken]
        tasks = common_tasks(
            [policy for policy in sound if policy.has_figure(measure)] or competitors.policies
        )
        contest = Contest(name, competitors, options.margin, any(p.labelled for p in sound))
        found = contest.on_everything(_pairs(competitors, broken), measure, metrics, tasks)
        for other in (m for m in _COMPARED if m in measured and m != measure):
            if measured[other].measure == other:
                beside = attrs.evolve(contest, competitors=measured[other])
                pairs = _pairs(measured[other], broken)
                found[metric_of(other)] = beside.on_measure(pairs, other, tasks)
        rows = {model: leaderboard[name, model] for model in policies}
        standings = [
            _standing(policy, place, measured, measure, tasks, policy.name not in broken)
            for place, policy in enumerate(competitors.policies)
        ]
        standings.sort(key=lambda one: run.merit(rows[one.model], _merit(one, measure)))
        standings.sort(
            key=lambda one: getattr(one, measure) is None or not policies[one.model].covers(tasks)
        )
        yield Benchmark(name, contest, measured, policies, tasks, broken, standings, found, rows)


def _pairs(competitors: Competitors, broken: Container[str]) -> list[tuple[Policy, Policy]]:
    sound = [policy for policy in competitors.policies if policy.name not in broken]
    return list(itertools.combinations(sound if len(sound) <= MOST_POLICIES else (), 2))


def _merit(standing: Standing, measure: str) -> float | None:
    value: float | None = getattr(standing, measure)
    return -value if value is not None and measure == "time" else value


def common_tasks(policies: Sequence[Policy]) -> Mask:
    """Those on which most rollouts can be set side by side, so that one policy with few tasks
    doesn't cost the others theirs."""
    has_task = np.array([policy.design.has_task for policy in policies])
    rollouts = np.array([np.bincount(p.design.task, minlength=p.design.tasks) for p in policies])
    kinds = np.unique(has_task, axis=0)[-_MOST_TASK_SETS:]
    pairs = itertools.combinations_with_replacement(kinds, 2)
    candidates: list[Mask] = [
        np.asarray(has_task.all(axis=0)),
        *(one & other for one, other in pairs),
    ]

    def worth(tasks: Mask) -> tuple[bool, int]:
        covering = has_task[:, tasks].all(axis=1)
        return bool(tasks.any() and covering.sum() > 1), int(rollouts[covering][:, tasks].sum())

    return max(candidates, key=worth)


def _standing(
    policy: Policy,
    place: int,
    measured: Mapping[str, Competitors],
    measure: str,
    tasks: Mask,
    is_sound: bool,
) -> Standing:
    """`place` is the policy's among the competitors."""
    if not (policy.covers(tasks) and policy.has_figure(measure) and is_sound):
        tasks = policy.design.has_task
    sides = {name: measured[name].policies[place] for name in _COMPARED if name in measured}
    figures: dict[str, Any] = {}
    for name, side in (sides | {"progress": policy} if measure == "progress" else sides).items():
        if is_sound and side.has_figure(name):
            found = side.estimate(name, tasks).interval.ends()
            found_in_unit = in_own_unit(found, side.gauge.seconds if name == "time" else None)
            figures |= zip(Standing.fields_of(name), found_in_unit, strict=True)
    basis = sides["success"] if measure == "progress" else policy
    return Standing(
        model=policy.name,
        source=basis.estimate(basis.gauge.name, tasks).source,
        rollouts=int(tasks[policy.design.task].sum()),
        labelled=policy.labels_on(tasks),
        **figures,
    )
