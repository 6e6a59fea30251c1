"""One benchmark's policies: their success, every comparison, and the order that follows."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs

from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Metric, Row, Run, Standing
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.ranks import letters
from prm_judge_metrics_stats._questions.comparisons import Comparison, Contest
from prm_judge_metrics_stats._questions.policies import SUCCESS, Competitors, Policy

MOST_POLICIES = 100


@attrs.frozen
class Benchmark:
    name: str
    competitors: Competitors
    policies: Mapping[str, Policy]
    standings: Sequence[Standing]
    """Best first."""
    comparisons: Mapping[str, Sequence[Comparison]]
    """By metric."""
    pairings: Sequence[tuple[Policy, Policy, Pairing]]
    rows: Mapping[str, Row]
    """The leaderboard's, by policy."""

    @property
    def rollouts(self) -> list[CaseResult]:
        return [rollout for policy in self.policies.values() for rollout in policy.rollouts]

    def between(self, one: str, other: str, metric: str = SUCCESS) -> Comparison | None:
        rows = self.comparisons.get(metric, ())
        return next((row for row in rows if row.pair == {one, other}), None)

    def ranks(self, metric: Metric) -> Iterator[tuple[str, list[int], str]]:
        """Each compared policy's range of ranks and its letters."""
        if metric.name == SUCCESS:
            order = [s.model for s in self.standings if s.success is not None]
        else:
            sign = -1 if metric.better == "higher" else 1
            values = {m: v for m, row in self.rows.items() if (v := row[metric.name]) is not None}
            order = sorted(values, key=lambda model: sign * values[model])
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
    for name, rollouts in sorted(grouped(run.results, lambda r: r.case.benchmark).items()):
        by_model = grouped(rollouts, lambda rollout: rollout.case.model)
        competitors = Competitors(rollouts, replicate, run.equal_tasks)
        policies = {model: competitors.policy(model, by_model[model]) for model in sorted(by_model)}
        compared = policies.values() if len(policies) <= MOST_POLICIES else ()
        contest = Contest(name, competitors, margin)
        found, pairings = contest.compare(itertools.combinations(compared, 2), metrics)
        rows = {model: leaderboard[name, model] for model in policies}
        by_figure = sorted(
            map(_standing, policies.values()),
            key=lambda standing: run.merit(rows[standing.model], standing.success),
        )
        order = _ordered(by_figure, found[SUCCESS])
        yield Benchmark(name, competitors, policies, order, found, pairings, rows)


def _standing(policy: Policy) -> Standing:
    success, low, high = policy.success().ends()
    return Standing(
        model=policy.name,
        success=success,
        ci_low=low,
        ci_high=high,
        source=policy.source,
        rollouts=len(policy.rollouts),
        labelled=int(policy.is_random.sum()) if policy.source == "corrected" else policy.labelled,
    )


def _ordered(by_figure: list[Standing], comparisons: Sequence[Comparison]) -> list[Standing]:
    """Again and again, the best figure among those that no remaining policy leads."""
    leaders: dict[str, set[str]] = defaultdict(set)
    for row in comparisons:
        if row.leader:
            leaders[row.rival_of(row.leader)].add(row.leader)
    remaining, order = {standing.model: standing for standing in by_figure}, []
    while remaining:
        unled = (model for model in remaining if remaining.keys().isdisjoint(leaders[model]))
        order.append(remaining.pop(next(unled, next(iter(remaining)))))
    return order
