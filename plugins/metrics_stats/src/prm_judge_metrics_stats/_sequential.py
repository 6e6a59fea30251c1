"""The figures and the verdict of a run that may stop early, which hold wherever it stopped."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.records import Rollout, Study
from prm_judge.results import Row, Source, Standing, Verdict
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._betting import Stream
from prm_judge_metrics_stats._comparisons import Comparison
from prm_judge_metrics_stats._policies import SUCCESS
from prm_judge_metrics_stats._race import Entry, Race, race
from prm_judge_metrics_stats._standings import Benchmark


@attrs.frozen
class Sequential:
    race: Race
    source: Source
    margin: float

    @classmethod
    def of(cls, study: Study, margin: float) -> Sequential:
        """By the labels if every pair that counts has them, and otherwise by the judge."""
        plan: Mapping[str, Any] = study.params["sequential"]
        rollouts = list(study.rollouts)
        models = list(dict.fromkeys([*plan["policies"], *(r.case.model for r in rollouts)]))

        def run(source: Source, entered: Sequence[Rollout]) -> Sequential:
            entries = [
                Entry(r.case.model, r.case.task_name, r.case.trial, _outcome(r, source))
                for r in entered
            ]
            found = race(entries, models, margin, plan["max_trials"])
            if found.state == "continue" and plan.get("is_exhausted"):
                found = attrs.evolve(found, state="budget", turn=None)
            return cls(found, source, margin)

        if not any(rollout.trace or rollout.error for rollout in rollouts):
            return run("labels", [rollout for rollout in rollouts if rollout.label])
        by_labels = run("labels", rollouts)
        counted = [rollouts[position] for position in by_labels.race.used] or rollouts
        return by_labels if all(rollout.label for rollout in counted) else run("judge", rollouts)

    def summary(self) -> Row:
        found = self.race
        return {
            "state": found.state,
            "leader": self.leader,
            "pairs": found.pairs,
            "source": self.source,
            "survivors": found.survivors,
            "dropped": list(found.beaten_by),
            "next": found.turn and found.turn._asdict(),
        }

    @property
    def leader(self) -> str | None:
        return self.race.survivors[0] if self.race.state == "lead" else None

    def applied(self, benchmark: Benchmark) -> Benchmark:
        """With success, its differences and the order as the race has them."""
        comparisons = {
            name: [
                attrs.evolve(r, sentence=f"{r.sentence} Not adjusted for stopping early.")
                for r in rows
            ]
            for name, rows in benchmark.comparisons.items()
        }
        comparisons[SUCCESS] = [
            c for row in benchmark.comparisons[SUCCESS] for c in self._compared(row)
        ]
        lasted = {model: len(own) for model, own in self.race.outcomes.items()}
        standings = sorted(
            map(self._standing, benchmark.standings),
            key=lambda s: (s.model in self.race.beaten_by, -lasted[s.model], -(s.success or 0)),
        )
        return attrs.evolve(benchmark, comparisons=comparisons, standings=standings)

    def verdict(self, benchmark: Benchmark, plain: Verdict) -> Verdict:
        found, names = self.race, [standing.model for standing in benchmark.standings]
        after = f"after {count(found.pairs, 'trial')} each"
        closest = benchmark.between(*names[:2]) if len(names) > 1 else None
        so_far = " {} is ahead of {} by {}.".format(*_sentences.sides(closest)) if closest else ""
        left, margin = listed(found.survivors), _sentences.points(self.margin)
        answer = {
            "lead": f"Stop: {self.leader} leads, {after}.",
            "no_difference": f"Stop: {left} differ by under {margin}, {after}.",
            "budget": f"Stop: the trials have run out with {left} unresolved, {after}.",
            "continue": f"Go on: no answer yet, {after}.",
        }[found.state]
        tasks = count(found.round_size, "task")
        dropped = f" Dropped as beaten: {listed(list(found.beaten_by), 9)}."
        who = "the labels" if self.source == "labels" else "the judge alone"
        step = "Nothing more is needed. The report has a methods paragraph for your paper."
        if turn := found.turn:
            step = (
                f"Run {turn.model} on {turn.task}"
                + f", trial {turn.trial}" * (turn.trial is not None)
                + "."
            )
        elif self.source == "judge":
            step = "Label every rollout to check this answer."
        if len(found.outcomes) < 2:
            step = "Run a second policy."
        return attrs.evolve(
            plain,
            leader=self.leader,
            source=self.source,
            sentence="Unchecked: " * (self.source == "judge") + answer + so_far,
            basis=f"Based on {who}, over {tasks}, and valid however often one looks."
            + dropped * (len(found.outcomes) > 2 and bool(found.beaten_by)),
            next_step=step,
        )

    def _compared(self, row: Comparison) -> list[Comparison]:
        stream = self.race.between(row.model_a, row.model_b)
        known = stream.worst[stream.worst == stream.best]
        if not len(known):
            return []
        value, (low, high), beaten_by = float(known.mean()), stream.ends(), self.race.beaten_by
        winners = [
            a for a, b in (sorted(row.pair), sorted(row.pair)[::-1]) if beaten_by.get(b) == a
        ]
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
            labels=2 * len(stream.worst) * (self.source == "labels"),
            judge_difference=None,
        )
        first, second, lead = _sentences.sides(row)
        verb = "leads" if row.leader else "is not shown to lead"
        text = f"{first} {verb} {second}: {lead}, by an interval that allows for stopping early."
        return [attrs.evolve(row, sentence=text)]

    def _standing(self, standing: Standing) -> Standing:
        own = self.race.outcomes[standing.model]
        blank = attrs.evolve(
            standing, source=self.source, labelled=len(own) * (self.source == "labels")
        )
        if np.isnan(own).all():
            return attrs.evolve(blank, success=None, ci_low=None, ci_high=None)
        worst, best = (2 * np.nan_to_num(own, nan=fill) - 1 for fill in (0, 1))
        low, high = ((1 + end) / 2 for end in Stream(worst, best, self.race.round_size).ends())
        rate = float(np.nanmean(own))
        return attrs.evolve(blank, success=rate, ci_low=min(low, rate), ci_high=max(high, rate))


def _outcome(rollout: Rollout, source: Source) -> float:
    if source == "judge" and rollout.verdict is not None:
        return float(rollout.verdict)
    return float(rollout.label.is_success) if rollout.label else math.nan
