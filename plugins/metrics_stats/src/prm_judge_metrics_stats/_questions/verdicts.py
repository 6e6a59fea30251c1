"""One benchmark's leader, what that rests on, and what to do next."""

import itertools
from collections.abc import Mapping
from typing import Literal

import attrs

from prm_judge.outcomes import Source
from prm_judge.results import Run, Standing
from prm_judge.reviews import ENOUGH_LABELS
from prm_judge_metrics_stats._questions.audit import common_errors, confusion
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.policies import weakest
from prm_judge_metrics_stats._questions.standings import Benchmark


@attrs.frozen
class Advice:
    action: Literal[
        "resume", "first_labels", "more_labels", "other_labels", "fit", "more_trials", "nothing"
    ]
    count: int | None = None
    pair: Comparison | None = None
    """The unresolved pair that it would settle."""


@attrs.frozen
class Answer:
    benchmark: Benchmark
    rivals: Mapping[str, Comparison | None]
    """The first policy against each other, or None where they could not be compared."""

    @classmethod
    def of(cls, benchmark: Benchmark) -> "Answer":
        top, *others = (standing.model for standing in benchmark.standings)
        return cls(benchmark, {other: benchmark.between(top, other) for other in others})

    @property
    def top(self) -> Standing:
        return self.benchmark.standings[0]

    @property
    def beaten(self) -> list[str]:
        return [model for model, row in self.rivals.items() if row and row.leader == self.top.model]

    @property
    def leader(self) -> str | None:
        return self.top.model if self.rivals and len(self.beaten) == len(self.rivals) else None

    @property
    def source(self) -> Source:
        scored = [s for s in self.benchmark.standings if s.success is not None] or [self.top]
        compared = [row.source for row in self.rivals.values() if row]
        return weakest([*(standing.source for standing in scored), *compared])

    @property
    def judges_pick(self) -> str | None:
        """The rival that the judge alone puts furthest ahead, where the labels contradict that."""
        leads = {}
        for model, row in self.rivals.items():
            if row and row.judge_difference and row.contradicts_judge:
                leads[model] = row.judge_difference * (1 if row.model_a == model else -1)
        ahead = [model for model, lead in leads.items() if lead > 0]
        return max(ahead, key=leads.__getitem__, default=None)


def overridden(benchmark: Benchmark) -> tuple[str, str] | None:
    """A policy that the comparisons put above one with a better figure, and that other."""
    for upper, lower in itertools.pairwise(benchmark.standings):
        if upper.success is not None and (lower.success or 0) > upper.success:
            return upper.model, lower.model
    return None


def advice(answer: Answer, run: Run) -> Advice:
    benchmark, source = answer.benchmark, answer.source
    policies, standings = benchmark.policies.values(), benchmark.standings
    neighbours = (benchmark.between(a.model, b.model) for a, b in itertools.pairwise(standings))
    doubt = next((row for row in neighbours if row and not row.leader), None)
    is_open = doubt is not None or any(standing.success is None for standing in standings)
    if run.unfinished or (is_open and any(p.failed and p.unlabelled for p in policies)):
        return Advice("resume")
    unchecked = [policy for policy in policies if policy.source != "corrected"]
    if lacking := sum(
        min(max(0, ENOUGH_LABELS - int(p.is_random.sum())), p.unlabelled) for p in unchecked
    ):
        return Advice("first_labels", lacking)
    rollouts = benchmark.rollouts
    can_fit = run.params.get("prm") != "fitted" and any(r.case.videos for r in rollouts)
    is_top_open = doubt is not None and answer.top.model in doubt.pair
    would_help = source == "corrected" or not is_top_open
    if can_fit and would_help and common_errors(confusion(rollouts)):
        return Advice("fit")
    if doubt is None or not doubt.more_rollouts:
        return Advice("nothing")
    if doubt.source != "corrected":
        return Advice("more_trials", doubt.more_rollouts, doubt)
    wanted, left = doubt.more_rollouts * len(policies), sum(p.unlabelled for p in policies)
    return Advice("more_labels", wanted, doubt) if wanted < left else Advice("other_labels", left)
