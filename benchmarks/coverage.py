"""Seeded simulations of the statistics: coverage, false winners and the corrected rate.

    python -m benchmarks.coverage

Each simulated run is one column of the arrays that the plugin's own estimators take, so thousands
of runs cost one call. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np
from scipy import special

from prm_judge_metrics_stats._difference import Difference, difference
from prm_judge_metrics_stats._estimates import (
    corrected_rate,
    mean_intervals,
    median_interval,
    wilson,
)
from prm_judge_metrics_stats._moments import ALPHA, Array, Index, Moments, Scales
from prm_judge_metrics_stats._ranks import holm

RUNS = 4000
ROLLOUTS = (5, 10, 50)
TASKS = (1, 3, 10)
LEAST_COVERAGE, MOST_FALSE_WINNERS = 0.93, 0.06
_PAIRINGS = (("unpaired", False), ("paired", True))
_SHARED_LUCK = 0.7
_GRID = special.ndtri((np.arange(2000) + 0.5) / 2000)[:, None]
_EASE = np.linspace(-4, 4, 801)


@attrs.frozen
class Outcome:
    """Turns a rollout's luck (standard normal) plus its task's ease into a metric's value."""

    name: str
    unit: str
    value: Callable[[Array], Array]

    def scales(self, runs: int) -> Scales:
        return Scales(
            *(np.full(runs, is_so) for is_so in (self.unit == "rate", self.unit != "s", True))
        )

    def true_mean(self, ease: Array) -> Array:
        means: Array = np.interp(ease, _EASE, _means_by_ease(self))
        return means


@functools.cache
def _means_by_ease(outcome: Outcome) -> Array:
    means: Array = outcome.value(_GRID + _EASE).mean(axis=0)
    return means


Measure = Callable[[Outcome, list[int]], float]

OUTCOMES = (
    Outcome("rate, mid-range", "rate", lambda x: np.where(x > 0, 1.0, 0.0)),
    Outcome("rate, near 0", "rate", lambda x: np.where(x > 1.5, 1.0, 0.0)),
    Outcome("rate, near 1", "rate", lambda x: np.where(x > -1.5, 1.0, 0.0)),
    Outcome("mean, bell-shaped", "fraction", lambda x: special.ndtr(0.4 * x)),
    Outcome("mean, two peaks", "fraction", lambda x: special.expit(5 * x)),
    Outcome("mean, skewed near 0", "fraction", lambda x: special.expit(1.5 * x - 3)),
    Outcome(
        "mean, near 1, rare falls",
        "fraction",
        lambda x: np.where(x > -1.3, 0.95, 0.1) + 0.04 * special.ndtr(x),
    ),
    Outcome("seconds, log-normal", "s", lambda x: 10 * np.exp(0.5 * x)),
)


@attrs.frozen
class Experiment:
    """Tasks whose ease is drawn anew for each run, and rollouts of them."""

    outcome: Outcome
    task: Index
    ease: Array
    rng: np.random.Generator

    @classmethod
    def draw(cls, outcome: Outcome, sizes: Sequence[int], runs: int) -> Experiment:
        rng = np.random.default_rng([OUTCOMES.index(outcome), *sizes])
        task = np.repeat(np.arange(len(sizes)), sizes)
        return cls(outcome, task, rng.uniform(-0.8, 0.8, (len(sizes), runs)), rng)

    @property
    def scales(self) -> Scales:
        return self.outcome.scales(self.ease.shape[1])

    def rollouts(self, skills: Sequence[Array | float], *, paired: bool = False) -> list[Array]:
        """Paired policies meet the same initial conditions, and so share most of their luck."""
        shape, share = (len(self.task), self.ease.shape[1]), _SHARED_LUCK * paired
        common = self.ease[self.task] + np.sqrt(share) * self.rng.standard_normal(shape)
        return [
            self.outcome.value(
                common + skill + np.sqrt(1 - share) * self.rng.standard_normal(shape)
            )
            for skill in skills
        ]

    def moments(self, values: Array) -> Moments:
        return Moments.of(values, self.task, len(self.ease))

    def compare(self, a: Array, b: Array, *, paired: bool) -> Difference:
        empty = Moments(*np.zeros((3, *self.ease.shape)))
        if paired:
            return difference(empty, empty, self.moments(a - b), self.scales)
        return difference(self.moments(a), self.moments(b), empty, self.scales)


def mean_coverage(
    outcome: Outcome, sizes: Sequence[int], runs: int, *, equal_tasks: bool = False
) -> float:
    trial = Experiment.draw(outcome, sizes, runs)
    tasks, row = trial.moments(*trial.rollouts([0])), np.zeros(len(sizes), np.intp)
    low, high = mean_intervals(tasks, row, 1, trial.scales, equal_tasks=equal_tasks)
    truth = np.average(
        outcome.true_mean(trial.ease), axis=0, weights=None if equal_tasks else sizes
    )
    return _covered(low, truth, high)


def median_coverage(
    outcome: Outcome, sizes: Sequence[int], runs: int, *, equal_tasks: bool
) -> float:
    trial = Experiment.draw(outcome, sizes, runs)
    [values] = trial.rollouts([0])
    strata = np.split(values, np.cumsum(sizes)[:-1]) if equal_tasks else [values]
    ends = [
        median_interval([np.sort(s[:, run]) for s in strata], bounded=True) for run in range(runs)
    ]
    if equal_tasks:
        truth = np.median(outcome.value(trial.ease), axis=0)
    else:
        below = special.ndtr(_EASE[:, None, None] - trial.ease).mean(axis=1)
        truth = outcome.value(np.array([np.interp(0.5, column, _EASE) for column in below.T]))
    low, high = np.transpose(ends)
    return _covered(low, truth, high)


def difference_coverage(
    outcome: Outcome, sizes: Sequence[int], runs: int, *, paired: bool
) -> float:
    trial = Experiment.draw(outcome, sizes, runs)
    skill = trial.rng.uniform(-1, 1, runs)
    found = trial.compare(*trial.rollouts([skill, 0], paired=paired), paired=paired)
    truth = (outcome.true_mean(trial.ease + skill) - outcome.true_mean(trial.ease)).mean(axis=0)
    return _covered(found.low, truth, found.high)


def false_winners(outcome: Outcome, sizes: Sequence[int], runs: int, *, paired: bool) -> float:
    """The share of runs in which any of five equal policies is said to lead another."""
    trial = Experiment.draw(outcome, sizes, runs)
    pairs = itertools.combinations(trial.rollouts([0] * 5, paired=paired), 2)
    p = np.array([trial.compare(a, b, paired=paired).p for a, b in pairs])
    return float((holm(p) < ALPHA).any(axis=0).mean())


def power(outcome: Outcome, sizes: Sequence[int], runs: int, *, paired: bool) -> float:
    """The share of runs that resolve a true lead of half a standard deviation of luck."""
    trial = Experiment.draw(outcome, sizes, runs)
    found = trial.compare(*trial.rollouts([0.5, 0], paired=paired), paired=paired)
    return float((found.p < ALPHA).mean())


def correction(rate: float, labelled: int, runs: int, cases: int = 500) -> dict[str, float]:
    """A judge that misses a fifth of the successes, and passes one failure in a hundred."""
    rng = np.random.default_rng([labelled, round(100 * rate)])
    labels = (rng.random((runs, cases)) < rate) * 1.0
    verdicts = (rng.random((runs, cases)) < np.where(labels, 0.8, 0.01)) * 1.0
    _, low, high = np.transpose(
        [
            corrected_rate(y[:labelled], f[:labelled], f[labelled:])
            for y, f in zip(labels, verdicts, strict=True)
        ]
    )
    judge_low, judge_high = wilson(verdicts.mean(axis=1), cases)
    label_low, label_high = wilson(labels[:, :labelled].mean(axis=1), labelled)
    return {
        "corrected": _covered(low, rate, high),
        "judge": _covered(judge_low, rate, judge_high),
        "width": float((high - low).mean() / (label_high - label_low).mean()),
    }


def _covered(low: Array, truth: Array | float, high: Array) -> float:
    return float(((low <= truth) & (truth <= high)).mean())


def _designs(rollouts: int, *, uneven: bool = False) -> Iterator[list[int]]:
    if uneven:
        yield [rollouts, rollouts, 4 * rollouts]
    else:
        yield from ([rollouts] * tasks for tasks in TASKS)


def _table(
    title: str,
    measure: Measure,
    worst: Callable[[list[float]], float],
    outcomes: Sequence[Outcome] = OUTCOMES,
    *,
    uneven: bool = False,
) -> float:
    designs = {f"{n} a task": list(_designs(n, uneven=uneven)) for n in ROLLOUTS}
    if not uneven:
        designs["1 a task"] = [[1] * 10, [1] * 50]
    print(f"\n{title}\n{'':26}" + "".join(f"{name:>11}" for name in designs))
    figures = []
    for outcome in outcomes:
        row = [worst([measure(outcome, sizes) for sizes in group]) for group in designs.values()]
        print(f"{outcome.name:26}" + "".join(f"{figure:11.1%}" for figure in row))
        figures += row
    return worst(figures)


def _coverage_tables() -> Iterator[float]:
    def measuring(function: Callable[..., float], runs: int = RUNS, **how: bool) -> Measure:
        return functools.partial(function, runs=runs, **how)

    yield _table("Coverage: leaderboard", measuring(mean_coverage), min)
    title = "Coverage: three tasks weighted equally, one run 4 times as often"
    yield _table(title, measuring(mean_coverage, equal_tasks=True), min, uneven=True)
    for name, equal_tasks in (("medians", False), ("medians of task medians", True)):
        # Order statistics are blind to the outcome's shape, so one shape stands for all.
        measure = measuring(median_coverage, 1000, equal_tasks=equal_tasks)
        yield _table(f"Coverage: {name} (1,000 runs)", measure, min, OUTCOMES[3:4])
    for name, paired in _PAIRINGS:
        measure = measuring(difference_coverage, paired=paired)
        yield _table(f"Coverage: {name} differences", measure, min)


def _print_wilson_dips() -> None:
    print("\nWilson's exact coverage at one fixed rate, over rates from 1% to 99%")
    rates = np.arange(1, 100)[:, None] / 100
    for size in ROLLOUTS:
        successes = np.arange(size + 1)
        low, high = wilson(successes / size, size)
        chance = special.comb(size, successes) * rates**successes * (1 - rates) ** successes[::-1]
        covers = (chance * ((low <= rates) & (rates <= high))).sum(axis=1)
        print(f"{size:3} rollouts: mean {covers.mean():.1%}, lowest {covers.min():.1%}")


def _print_power() -> None:
    print(f"\nPower on 3 tasks, unpaired / paired, at {ROLLOUTS} rollouts a task")
    for outcome in (OUTCOMES[0], OUTCOMES[3]):
        cells = ([power(outcome, [n] * 3, RUNS, paired=p) for _, p in _PAIRINGS] for n in ROLLOUTS)
        print(f"{outcome.name:26}" + "".join(f"{a:8.0%} /{b:5.0%}" for a, b in cells))


def _corrections() -> Iterator[dict[str, float]]:
    print("\nA biased judge on 500 cases")
    print("True rate  Labels  Corrected covers  Judge covers  Width / labels alone")
    for rate, labelled in itertools.product((0.2, 0.5, 0.8), (10, 30, 100)):
        found = correction(rate, labelled, RUNS)
        covers = f"{found['corrected']:18.1%}{found['judge']:14.1%}"
        print(f"{rate:9.0%}{labelled:8}{covers}{found['width']:22.2f}")
        yield found


def main() -> int:
    print(f"{RUNS:,} runs a design. The worst of 1, 3 and 10 tasks (at 1 a task: of 10 and 50).")
    coverage = min(_coverage_tables())
    false = max(
        _table(f"False winners: {name}", functools.partial(false_winners, runs=RUNS, paired=p), max)
        for name, p in _PAIRINGS
    )
    _print_wilson_dips()
    _print_power()
    corrections = list(_corrections())
    coverage = min(coverage, *(found["corrected"] for found in corrections))
    is_narrower = all(found["width"] < 1 for found in corrections)
    print(f"\nLowest coverage: {coverage:.1%} (target {LEAST_COVERAGE:.0%})")
    print(f"Most false winners: {false:.1%} (target {MOST_FALSE_WINNERS:.0%})")
    return int(coverage < LEAST_COVERAGE or false > MOST_FALSE_WINNERS or not is_narrower)


if __name__ == "__main__":
    sys.exit(main())
