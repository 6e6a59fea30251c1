"""The figures of a run that may stop early, which hold wherever it stopped."""

from __future__ import annotations

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prm_judge import PrmJudgeError
from prm_judge.outcomes import Source
from prm_judge.results import Row, Run, Standing
from prm_judge.schema import EvalCase
from prm_judge.text import listed
from prm_judge_metrics_stats._methods.betting import ENOUGH, Stream
from prm_judge_metrics_stats._methods.moments import Array
from prm_judge_metrics_stats._methods.race import Entry, Race, race
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.gauges import Gauge, deciding_measure, gauge_of, in_own_unit
from prm_judge_metrics_stats._questions.policies import Policy, basis_of, metric_of
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._questions.starts import starts_of


@attrs.frozen
class Sequential:
    race: Race
    """By the labels alone, once there is one. It gives the answer."""
    steering: Race
    """What says when to stop: the judge's race, while most rollouts have no label."""
    measure: str
    gauge: Gauge
    margin: float
    labelled: int
    unlabelled: int

    @classmethod
    def of(cls, run: Run, options: StatisticsOptions) -> Sequential:
        wanted, margin = deciding_measure(run.results, options.measure), options.margin
        gauge = gauge_of(wanted, run.results, options.time_limit)
        plan: Mapping[str, Any] = run.params["sequential"]
        models = list(dict.fromkeys([*plan["policies"], *(r.case.model for r in run.results)]))
        # With no judge, a rollout enters once it has its label.
        entered = [result for result in run.results if result.judged or result.label]
        labels, least, most, calls = (column[:, 0] for column in gauge.read(entered))
        has_label = np.array([result.label is not None for result in entered], bool)
        is_scored = np.array([result.is_scored for result in entered], bool)
        labelled, uncalled = int(has_label.sum()), (is_scored & ~has_label & np.isnan(calls)).sum()
        limits = list(zip(least.tolist(), most.tolist(), strict=True))
        runs = Counter(result.case.model for result in run.results)
        starts = starts_of([result.case for result in run.results])
        follows_a_look = plan.get("follows_a_look", False)
        by_progress = 2 * uncalled > len(entered)

        def raced(values: Array) -> Race:
            entries = [
                Entry(r.case.model, r.case.task_name, starts[r.key], value, own)
                for r, value, own in zip(entered, values.tolist(), limits, strict=True)
            ]
            found = race(entries, models, margin, plan["max_trials"], follows_a_look=follows_a_look)
            # Labels may bring back a policy that was dropped, whose later trials still wait.
            has_waiting = len({runs[model] for model in found.survivors}) > 1
            if found.state == "continue" and plan.get("is_exhausted") and not has_waiting:
                return attrs.evolve(found, state="budget", turn=None)
            return found

        def by_judge() -> Race:
            if by_progress:
                return raced(np.array([result.final_progress for result in entered], np.float64))
            return raced(np.where(has_label, labels, calls))

        found = steering = raced(labels) if labelled else by_judge()
        if found.state == "continue" and 0 < 2 * labelled < len(entered):
            steering = by_judge()
        measure: str = "progress" if by_progress and not labelled else wanted
        return cls(found, steering, measure, gauge, margin, labelled, len(entered) - labelled)

    @property
    def source(self) -> Source:
        return "judge" if self.unlabelled and not self.labelled else "labels"

    def summary(self, benchmark: Benchmark) -> Row:
        found, turn = self.race, self.steering.turn
        return {
            "state": found.state,
            "leader": self.leader(benchmark),
            "pairs": found.pairs,
            "source": self.source,
            "survivors": found.survivors,
            "dropped": list(found.beaten_by),
            "next": turn._asdict() if turn else None,
        }

    def leader(self, benchmark: Benchmark) -> str | None:
        """The race's, unless rollouts without a partner put another's figure above its own."""
        if self.race.state != "lead" or benchmark.broken:
            return None
        winner = self.race.survivors[0]
        if benchmark.measure != self.measure:
            return winner
        own = [row for row in benchmark.deciding if winner in row.pair]
        is_ahead = all(row.gap_of(winner) > 0 and not row.is_widened for row in own)
        return winner if is_ahead else None

    def applied(self, benchmark: Benchmark) -> Benchmark:
        """With the same figures, and the intervals and the order as the race has them."""
        if benchmark.measure != self.measure:
            return benchmark
        rows = {metric_of(self.measure): [self._compared(row) for row in benchmark.deciding]}
        standings = sorted(
            (_at_any_stop(s, benchmark.policies[s.model], benchmark) for s in benchmark.standings),
            key=lambda s: (s.model in self.race.beaten_by, -self.race.trials[s.model]),
        )
        comparisons = {**benchmark.comparisons, **rows}
        return attrs.evolve(benchmark, comparisons=comparisons, standings=standings)

    def _compared(self, row: Comparison) -> Comparison:
        stream = self.race.between(row.model_a, row.model_b)
        low, high = stream.ends(self.race.enough)
        low, high, p = min(low, row.difference), max(high, row.difference), stream.p_value()
        if row.is_widened:
            low, high = min(low, row.ci_low or 0), max(high, row.ci_high or 0)
            p = 1 if low <= 0 <= high else p
        return attrs.evolve(
            row,
            source=self.source,
            ci_low=low,
            ci_high=high,
            level=1 - 2 / self.race.enough,
            p_value=p,
            p_adjusted=min(1, p * self.race.enough / ENOUGH),
            leader=row.model_a if low > 0 else row.model_b if high < 0 else None,
            rollouts=len(stream.worst),
            more_rollouts=None,
        )


def _at_any_stop(standing: Standing, policy: Policy, benchmark: Benchmark) -> Standing:
    """The same figure, with an interval that also holds however often one has looked."""
    measure = benchmark.measure
    names = Standing.fields_of(measure)[1:]
    least, most = (getattr(standing, name) for name in names)
    if least is None or most is None:
        return standing
    task, has_task = policy.design.task, policy.design.has_task
    known = policy.known(basis := basis_of(measure, [policy], has_task))
    places = (np.flatnonzero(task == one) for one in np.unique(task))
    rounds = np.array([*zip(*places, strict=False)])
    worst, best = (
        2 * np.where(np.isnan(known), limit, known)[rounds.ravel(), 0] - 1
        for limit in policy.limits(basis)
    )
    found = [(1 + end) / 2 for end in Stream(worst, best, rounds.shape[1]).ends()]
    both = [least, most, *(end or 0 for end in in_own_unit((None, *found), benchmark.seconds)[1:])]
    ends: dict[str, Any] = dict(zip(names, (min(both), max(both)), strict=True))
    return attrs.evolve(standing, **ends)


def shuffled_rounds(cases: Sequence[EvalCase]) -> list[list[EvalCase]]:
    """Each round has one start of each task, with every policy's rollout from it."""

    def shuffled(case: EvalCase) -> bytes:
        name = case.case_id if case.trial is None else case.trial
        return hashlib.sha256(f"{case.task_name}/{name}".encode()).digest()

    models, runs = {case.model for case in cases}, Counter[object]()
    starts: dict[str, dict[tuple[int, object], list[EvalCase]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for case in sorted(cases, key=shuffled):
        runs[key := (case.model, case.task_name, case.trial)] += 1
        starts[case.task_name][runs[key], case.trial].append(case)
    whole = {
        # A trial's repeats come after every trial's first run.
        task: [
            own[key] for key in sorted(own, key=lambda key: key[0]) if len(own[key]) == len(models)
        ]
        for task, own in sorted(starts.items())
    }
    if len(models) < 2 or (lacking := [task for task, own in whole.items() if not own]):
        cause = f"they share no trial of {listed(lacking)}" if len(models) > 1 else "there is one"
        raise PrmJudgeError(f"--until-decided compares policies on the same trials, but {cause}.")
    return [list(itertools.chain(*one)) for one in zip(*whole.values(), strict=False)]
