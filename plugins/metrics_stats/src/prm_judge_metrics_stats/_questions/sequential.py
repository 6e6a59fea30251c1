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
from prm_judge.outcomes import Source, source_of
from prm_judge.results import Row, Run, Standing
from prm_judge.schema import EvalCase
from prm_judge.text import listed
from prm_judge_metrics_stats._methods.betting import Stream
from prm_judge_metrics_stats._methods.race import Entry, Race, race
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.policies import SUCCESS, Policy
from prm_judge_metrics_stats._questions.standings import Benchmark


@attrs.frozen
class Sequential:
    race: Race
    source: Source
    margin: float
    labelled: int
    """Among the rollouts that counted."""

    @classmethod
    def of(cls, run: Run, margin: float) -> Sequential:
        plan: Mapping[str, Any] = run.params["sequential"]
        models = list(dict.fromkeys([*plan["policies"], *(r.case.model for r in run.results)]))
        # With no judge, a rollout enters once it has its label.
        entered = [result for result in run.results if result.judged or result.label]
        successes = np.array([result.success for result in entered], np.float64)
        entries = [
            Entry(r.case.model, r.case.task_name, r.case.trial, success)
            for r, success in zip(entered, successes.tolist(), strict=True)
        ]
        found = race(entries, models, margin, plan["max_trials"])
        if found.state == "continue" and plan.get("is_exhausted"):
            found = attrs.evolve(found, state="budget", turn=None)
        counted = [entered[position] for position in found.used] or entered
        source = source_of(result.outcome for result in counted) if counted else "labels"
        return cls(found, source, margin, sum(bool(entered[i].label) for i in found.used))

    def summary(self) -> Row:
        found = self.race
        return {
            "state": found.state,
            "leader": self.leader,
            "pairs": found.pairs,
            "source": self.source,
            "survivors": found.survivors,
            "dropped": list(found.beaten_by),
            "next": found.turn._asdict() if found.turn else None,
        }

    @property
    def leader(self) -> str | None:
        return self.race.survivors[0] if self.race.state == "lead" else None

    def applied(self, benchmark: Benchmark) -> Benchmark:
        """With the differences in success and the order as the race has them."""
        comparisons = dict(benchmark.comparisons)
        comparisons[SUCCESS] = [
            c for row in benchmark.comparisons[SUCCESS] for c in self._compared(row)
        ]
        lasted = {model: len(own) for model, own in self.race.outcomes.items()}
        standings = sorted(
            (_at_any_stop(s, benchmark.policies[s.model]) for s in benchmark.standings),
            key=lambda s: (s.model in self.race.beaten_by, -lasted[s.model], -(s.success or 0)),
        )
        return attrs.evolve(benchmark, comparisons=comparisons, standings=standings)

    def _compared(self, row: Comparison) -> list[Comparison]:
        stream = self.race.between(row.model_a, row.model_b)
        known = stream.worst[stream.worst == stream.best]
        if not len(known):
            return []
        value, (low, high), beaten_by = float(known.mean()), stream.ends(), self.race.beaten_by
        winners = [model for model in row.pair if beaten_by.get(row.rival_of(model)) == model]
        p = stream.p_value()
        row = attrs.evolve(
            row,
            source=self.source,
            difference=value,
            ci_low=min(low, value),
            ci_high=max(high, value),
            p_value=p,
            p_adjusted=min(1, p * max(1, (len(self.race.outcomes) - 1) / 2)),
            leader=winners[0] if winners else None,
            rollouts=len(stream.worst),
            more_rollouts=None,
            labels=2 * len(stream.worst) if self.source == "labels" else 0,
            judge_difference=None,
        )
        return [row]


def _at_any_stop(standing: Standing, policy: Policy) -> Standing:
    """The same figure, with an interval that also holds however often one has looked."""
    if standing.ci_low is None or standing.ci_high is None:
        return standing
    task, outcomes = policy.design.task, policy.outcomes.values[:, 0]
    rounds = np.array([*zip(*(outcomes[task == t] for t in np.unique(task)), strict=False)])
    worst, best = (2 * np.nan_to_num(rounds.ravel(), nan=fill) - 1 for fill in (0, 1))
    low, high = ((1 + end) / 2 for end in Stream(worst, best, rounds.shape[1]).ends())
    return attrs.evolve(
        standing, ci_low=min(low, standing.ci_low), ci_high=max(high, standing.ci_high)
    )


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
