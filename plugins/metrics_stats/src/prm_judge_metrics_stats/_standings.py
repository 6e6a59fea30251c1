"""One benchmark's policies: their success, every comparison, and the order that follows."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs

from prm_judge.records import Figures, Rollout, Study
from prm_judge.results import Metric, Standing
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._comparisons import Comparison, Contest
from prm_judge_metrics_stats._design import Pairing
from prm_judge_metrics_stats._policies import SUCCESS, Field, Policy
from prm_judge_metrics_stats._ranks import letters

MOST_POLICIES = 100
_SUCCESS_METRIC = Metric(SUCCESS, "Success rate", "", unit="rate")


@attrs.frozen
class Benchmark:
    name: str
    field: Field
    policies: Mapping[str, Policy]
    standings: Sequence[Standing]
    """Best first."""
    comparisons: Mapping[str, Sequence[Comparison]]
    """By metric."""
    pairings: Sequence[tuple[Policy, Policy, Pairing]]

    def between(self, one: str, other: str, metric: str = SUCCESS) -> Comparison | None:
        rows = self.comparisons.get(metric, ())
        return next((row for row in rows if row.pair == {one, other}), None)

    def ranks(
        self, metric: Metric, figures: Sequence[Figures]
    ) -> Iterator[tuple[str, list[int], str]]:
        """Each compared policy's range of ranks and its letters."""
        if metric.name == SUCCESS:
            order = [s.model for s in self.standings if s.success is not None]
        else:
            sign = -1 if metric.better == "higher" else 1
            values = {f.model: v for f in figures if (v := f.values.get(metric.name)) is not None}
            order = sorted(values, key=lambda model: sign * values[model])
        place = {model: i for i, model in enumerate(order)}
        rows = self.comparisons.get(metric.name, ())
        wins = [(place[r.leader], place[min(r.pair - {r.leader})]) for r in rows if r.leader]
        for i, group in enumerate(letters(len(order), wins) if rows else ()):
            above, below = (sum(win[side] == i for win in wins) for side in (1, 0))
            yield order[i], [1 + above, len(order) - below], group


def benchmarks(
    study: Study, metrics: Sequence[Metric], margin: float, replicate: str | None
) -> Iterator[Benchmark]:
    grouped: dict[str, dict[str, list[Rollout]]] = defaultdict(lambda: defaultdict(list))
    for rollout in study.rollouts:
        grouped[rollout.case.benchmark][rollout.case.model].append(rollout)
    figures = {(f.benchmark, f.model): f.values for f in study.estimates.leaderboard}
    signs = {m.name: 1 if m.better == "lower" else -1 for m in study.metrics if m.headline}
    for name, by_model in sorted(grouped.items()):
        field = Field(study, (r for rollouts in by_model.values() for r in rollouts), replicate)
        policies = {model: field.policy(model, by_model[model]) for model in sorted(by_model)}
        pairs = itertools.combinations(
            policies.values() if len(policies) <= MOST_POLICIES else (), 2
        )
        found, pairings = Contest(name, field, margin).compare(pairs, metrics)
        standings = [_standing(policy) for policy in policies.values()]

        def merit(standing: Standing, name: str = name) -> list[float]:
            values = figures[name, standing.model]
            others = (values[m] and sign * (values[m] or 0) for m, sign in signs.items())
            success = standing.success and -standing.success
            return [math.inf if value is None else value for value in (success, *others)]

        order = _ordered(sorted(standings, key=merit), found[SUCCESS])
        yield Benchmark(name, field, policies, order, _in_words(found, metrics, margin), pairings)


def _standing(policy: Policy) -> Standing:
    success, low, high = policy.success().ends()
    used = {"labels": policy.labelled, "corrected": int(policy.is_random.sum()), "judge": 0}
    return Standing(
        model=policy.name,
        success=success,
        ci_low=low,
        ci_high=high,
        source=policy.source,
        rollouts=len(policy.rollouts),
        labelled=used[policy.source],
    )


def _ordered(by_figure: list[Standing], comparisons: Sequence[Comparison]) -> list[Standing]:
    """Again and again, the best figure among those that no remaining policy leads."""
    leaders: dict[str, set[str]] = defaultdict(set)
    for row in comparisons:
        if row.leader:
            leaders[min(row.pair - {row.leader})].add(row.leader)
    remaining, order = {standing.model: standing for standing in by_figure}, []
    while remaining:
        unled = (model for model in remaining if remaining.keys().isdisjoint(leaders[model]))
        order.append(remaining.pop(next(unled, next(iter(remaining)))))
    return order


def _in_words(
    found: Mapping[str, Sequence[Comparison]], metrics: Sequence[Metric], margin: float
) -> dict[str, list[Comparison]]:
    named = {SUCCESS: _SUCCESS_METRIC} | {metric.name: metric for metric in metrics}
    doubted = {row.pair for row in found[SUCCESS] if row.contradicts_judge}

    def worded(row: Comparison) -> Comparison:
        text = _sentences.sentence(row, named[row.metric], len(found[row.metric]), margin)
        if row.metric == SUCCESS:
            text += _sentences.SOURCES[row.source]
        elif row.pair in doubted:
            text += " The labels contradict the judge on this pair."
        return attrs.evolve(row, sentence=text)

    return {name: list(map(worded, rows)) for name, rows in found.items()}
