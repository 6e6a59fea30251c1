"""One benchmark's leader, what that rests on, and what to do next."""

from collections.abc import Mapping
from typing import Literal

import attrs

from prm_judge.outcomes import Source
from prm_judge.results import Run, Standing, has_own_judge
from prm_judge_metrics_stats._methods.power import watched_units
from prm_judge_metrics_stats._questions.audit import common_errors, confusion
from prm_judge_metrics_stats._questions.comparisons import Comparison, rounded_up
from prm_judge_metrics_stats._questions.policies import weakest
from prm_judge_metrics_stats._questions.standings import Benchmark

_LABELS_AT_A_TIME = 20
"""For each policy."""
_LABELS_OF_A_NEW_RIG = 6
_FEW_ROLLOUTS = 100
_LEAST_TRIALS = 5
_LEAST_FOR_A_FIGURE = 10
"""With fewer rollouts, the range of a lone policy's figure takes in most of the scale."""
_FEW_FAILED = 0.1
"""Up to this share of cases that could not be judged, labels are the more useful step."""


@attrs.frozen
class Advice:
    action: Literal[
        "mend",
        "resume",
        "time_limit",
        "even_mix",
        "label",
        "detail",
        "fit",
        "adapt",
        "run_tasks",
        "more_trials",
        "nothing",
    ]
    count: int | None = None
    pair: Comparison | None = None
    """The unresolved pair that it would settle."""


@attrs.frozen
class Answer:
    benchmark: Benchmark
    rivals: Mapping[str, Comparison | None]
    """The first policy against each other, or None where they could not be compared."""
    is_partial: bool
    """The run lacks cases, and the user has not accepted that."""

    @classmethod
    def of(cls, benchmark: Benchmark, run: Run) -> "Answer":
        top, *others = (standing.model for standing in benchmark.standings)
        level = {m for m, p in benchmark.policies.items() if p.covers(benchmark.common_tasks)}
        own = {
            row.rival_of(top): row
            for row in benchmark.deciding
            if top in row.pair and row.pair <= level
        }
        is_partial = bool(run.unfinished or run.missing_shards) and not run.params["allow_partial"]
        return cls(benchmark, {other: own.get(other) for other in others}, is_partial)

    @property
    def top(self) -> Standing:
        return self.benchmark.standings[0]

    @property
    def has_figure(self) -> bool:
        return getattr(self.top, self.benchmark.measure) is not None

    @property
    def compared(self) -> list[Comparison]:
        return [row for row in self.rivals.values() if row]

    @property
    def open(self) -> list[Comparison]:
        return [row for row in self.compared if row.leader != self.top.model]

    @property
    def beaten(self) -> list[str]:
        return [model for model, row in self.rivals.items() if row and row.leader == self.top.model]

    @property
    def beats_all(self) -> bool:
        return 0 < len(self.rivals) == len(self.beaten)

    @property
    def has_labels(self) -> bool:
        return self.benchmark.contest.is_checked

    @property
    def is_opinion(self) -> bool:
        """There are labels, too few for a rate, so the order by progress is only an aside."""
        return self.has_labels and self.benchmark.measure == "progress"

    @property
    def leader(self) -> str | None:
        is_named = self.beats_all and not self.is_opinion and not self.is_partial
        return self.top.model if is_named else None

    @property
    def source(self) -> Source:
        if self.benchmark.measure == "progress":
            return "judge"
        return weakest([row.source for row in self.compared] or [self.top.source])

    @property
    def judges_pick(self) -> str | None:
        """The rival that the judge alone puts furthest ahead, where the labels contradict that."""
        leads = {}
        for model, row in self.rivals.items():
            if row and row.judge_difference and row.contradicts_judge:
                leads[model] = row.judge_difference * (1 if row.model_a == model else -1)
        ahead = [model for model, lead in leads.items() if lead > 0]
        return max(ahead, key=leads.__getitem__, default=None)

    @property
    def further(self) -> Comparison | None:
        """The first open pair by where its rollouts end, which may tell them apart sooner."""
        row, policies = self.open[0], self.benchmark.policies
        if self.benchmark.measure == "progress":
            return row
        pair = policies[row.model_a], policies[row.model_b]
        found = self.benchmark.contest.on_measure([pair], "progress", self.benchmark.common_tasks)
        return found[0] if found else None


def advice(answer: Answer, run: Run) -> Advice:
    """It concerns the first policy, and those that it is not shown to lead."""
    benchmark = answer.benchmark
    if benchmark.broken:
        return Advice("mend")
    if run.unfinished or run.missing_shards:
        return Advice("resume")
    if benchmark.needs_a_time_limit:
        return Advice("time_limit")
    if pair := benchmark.by_the_mix:
        return Advice("even_mix", pair=pair)
    if not answer.leader or answer.source == "judge":
        names = {answer.top.model, *answer.rivals}
        if answer.source != "judge":
            names -= {*answer.beaten}
        rollouts = [rollout for name in names for rollout in benchmark.policies[name].rollouts]
        unlabelled = [rollout for rollout in rollouts if rollout.label is None]
        failed = sum(rollout.error is not None for rollout in unlabelled)
        vague = sum(int(benchmark.policies[name].is_vague.sum()) for name in names)
        if vague and (not unlabelled or 2 * vague > len(rollouts) - len(unlabelled)):
            everyone = benchmark.policies.values()
            return Advice("detail", sum(int(policy.is_vague.sum()) for policy in everyone))
        if step := _adapting(run):
            return step
        # With no judge, or the run's own, what failed are videos that nobody can watch.
        is_by_labels = run.params.get("prm") == "none" or has_own_judge(run.root, run.params)
        is_worthwhile = is_by_labels or failed <= _FEW_FAILED * len(rollouts)
        can_label = failed < len(unlabelled) and is_worthwhile
        if can_label and (step := _labelling(answer, run)):
            return step
        if failed:
            return Advice("resume")
    if benchmark.missing_tasks:
        return Advice("run_tasks")
    if not answer.rivals and answer.top.rollouts < _LEAST_FOR_A_FIGURE:
        return Advice("more_trials", _LEAST_FOR_A_FIGURE - answer.top.rollouts)
    margin = benchmark.contest.margin
    doubts = [row for row in answer.open if max(-(row.ci_low or 0), row.ci_high or 0) > margin]
    if not doubts:
        return Advice("nothing")
    needed = watched_units(doubts[0].interval, margin) - doubts[0].interval.size
    return Advice("more_trials", max(_LEAST_TRIALS, rounded_up(needed[0])), doubts[0])


def _adapting(run: Run) -> Advice | None:
    """A fitted judge that abstains on most of the rest needs a few labels from their rig."""
    strange = [result for result in run.results if result.abstained]
    known = [r.success for r in strange if r.label]
    left, unlabelled = len(strange) - len(known), sum(not r.label for r in run.results)
    is_from_elsewhere = run.params.get("prm") == "fitted" and not has_own_judge(
        run.root, run.params
    )
    if not is_from_elsewhere or 2 * left <= unlabelled:
        return None
    wanted = max(_LABELS_OF_A_NEW_RIG - len(known), int(len(set(known)) < 2))
    return Advice("adapt", min(wanted, left))


def _labelling(answer: Answer, run: Run) -> Advice | None:
    """The count is the whole run's, as the labelling page draws from every benchmark. It falls by
    one with each label."""
    offered = [result for result in run.results if result.error is None]
    labels = [label for result in offered if (label := result.outcome.label)]
    unlabelled, batch = len(offered) - len(labels), _LABELS_AT_A_TIME * len(run.leaderboard)
    drawn = sum(label.drawn == "random" for label in labels)
    if len(offered) <= _FEW_ROLLOUTS:
        return Advice("label", unlabelled)
    if drawn >= batch and answer.source != "judge":
        if not answer.rivals:
            return None
        rollouts = answer.benchmark.rollouts
        can_fit = run.params.get("prm") != "fitted" and any(r.case.videos for r in rollouts)
        if can_fit and unlabelled > _FEW_ROLLOUTS and common_errors(confusion(rollouts)):
            return Advice("fit")
    return Advice("label", min(unlabelled, batch - drawn % batch))
