"""One benchmark's policies: their figures, every comparison, and the order that follows."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from prm_judge.grouping import grouped
from prm_judge.outcomes import Measure
from prm_judge.results import CaseResult, Metric, Row, Run, Standing
from prm_judge.schema import Notice
from prm_judge_metrics_stats._methods.moments import Mask
from prm_judge_metrics_stats._methods.ranks import letters
from prm_judge_metrics_stats._questions.comparisons import Comparison, Contest
from prm_judge_metrics_stats._questions.policies import METRIC_OF, SUCCESS, Competitors, Policy
from prm_judge_metrics_stats._questions.premises import broken_premises

MOST_POLICIES = 100
_MOST_TASK_SETS = 12


@attrs.frozen
class Benchmark:
    name: str
    contest: Contest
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
        return self.contest.competitors.measure

    @property
    def tasks(self) -> list[str]:
        return self.contest.competitors.tasks

    @property
    def rollouts(self) -> list[CaseResult]:
        return [rollout for policy in self.policies.values() for rollout in policy.rollouts]

    @property
    def deciding(self) -> Sequence[Comparison]:
        """The comparisons in the measure."""
        return self.comparisons[METRIC_OF[self.measure]]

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

    def ranks(self, metric: Metric) -> Iterator[tuple[str, list[int], str]]:
        """Each compared policy's range of ranks and its letters. Those of SR are of success."""
        if metric.name == SUCCESS:
            if self.measure != "success":
                return
            order = [s.model for s in self.standings if s.success is not None]
        else:
            sign = -1 if metric.better == "higher" else 1
            values = {m: v for m, row in self.rows.items() if (v := row[metric.name]) is not None}
            order = sorted(values.keys() - self.broken.keys(), key=lambda m: (sign * values[m], m))
        place = {model: i for i, model in enumerate(order)}
        rows = self.comparisons.get(metric.name, ())
        wins = [(place[r.leader], place[r.rival_of(r.leader)]) for r in rows if r.leader]
        for i, group in enumerate(letters(len(order), wins) if rows else ()):
            above, below = (sum(win[side] == i for win in wins) for side in (1, 0))
            yield order[i], [1 + above, len(order) - below], group


def benchmarks(
    run: Run, metrics: Sequence[Metric], margin: float, replicate: str | None
) -> Iterator[Benchmark]:
    leaderboard = {(row["benchmark"], row["model"]): row for row in run.leaderboard}
    premises = broken_premises(run)
    for name, rollouts in sorted(grouped(run.results, lambda r: r.case.benchmark).items()):
        by_model = grouped(rollouts, lambda rollout: rollout.case.model)
        competitors = Competitors(sorted(by_model.items()), replicate)
        policies, measure = {p.name: p for p in competitors.policies}, competitors.measure
        broken = {model: premises[name, model] for model in policies if (name, model) in premises}
        sound = [policy for model, policy in policies.items() if model not in broken]
        tasks = _common_tasks(
            [policy for policy in sound if policy.has_figure(measure)] or competitors.policies
        )
        pairs = list(itertools.combinations(sound if len(sound) <= MOST_POLICIES else (), 2))
        contest = Contest(name, competitors, margin, any(policy.labelled for policy in sound))
        found = contest.on_everything(pairs, measure, metrics, tasks)
        rows = {model: leaderboard[name, model] for model in policies}
        standings = [_standing(p, measure, tasks, p.name not in broken) for p in policies.values()]
        standings.sort(key=lambda one: run.merit(rows[one.model], getattr(one, measure)))
        standings.sort(
            key=lambda one: getattr(one, measure) is None or not policies[one.model].covers(tasks)
        )
        yield Benchmark(name, contest, policies, tasks, broken, standings, found, rows)


def _common_tasks(policies: Sequence[Policy]) -> Mask:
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


def _standing(policy: Policy, measure: Measure, tasks: Mask, is_sound: bool) -> Standing:
    if not (policy.covers(tasks) and policy.has_figure(measure) and is_sound):
        tasks = policy.design.has_task
    success, figures = policy.estimate("success", tasks), dict[str, float | None]()
    if is_sound and policy.has_figure("success"):
        figures |= zip(("success", "ci_low", "ci_high"), success.interval.ends(), strict=True)
    if is_sound and measure == "progress" and policy.has_figure(measure):
        ends = policy.estimate(measure, tasks).interval.ends()
        figures |= zip(("progress", "progress_low", "progress_high"), ends, strict=True)
    return Standing(
        model=policy.name,
        source=success.source,
        rollouts=int(tasks[policy.design.task].sum()),
        labelled=policy.labels_on(tasks),
        **figures,
    )
