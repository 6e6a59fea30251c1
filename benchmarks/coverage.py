"""Seeded simulations of the statistics, each against its target. Exits with 1 if one is missed.

    python -m benchmarks.coverage [METAWORLD_CURVES]

Each simulated run is one column of the arrays that the plugin's own estimators take, so thousands
of runs cost one call. Outcomes are independent draws on one task, paired by index, unless stated.
"""

from __future__ import annotations

import itertools
import sys
import tempfile
from pathlib import Path

import attrs
import numpy as np
from scipy import special, stats

import prm_judge
from benchmarks._targets import Row, at_least, at_most, report
from prm_judge.outcomes import Outcome
from prm_judge.reviews import Vote
from prm_judge_calibration import crossfit
from prm_judge_metrics_arena._options import FitOptions
from prm_judge_metrics_arena._ranking import rank_votes
from prm_judge_metrics_stats._methods.betting import Stream, enough_among
from prm_judge_metrics_stats._methods.corrected import Scores, shared_slope
from prm_judge_metrics_stats._methods.design import NO_TRIAL, Design, Pairing
from prm_judge_metrics_stats._methods.means import Sample, difference, mean, outscoring
from prm_judge_metrics_stats._methods.medians import median_ends
from prm_judge_metrics_stats._methods.moments import ALPHA
from prm_judge_metrics_stats._methods.power import units_needed, watched_units
from prm_judge_metrics_stats._methods.ranks import holm_factors
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._methods.student import unbounded_difference
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions.standings import benchmarks

RUNS = 5000
METAWORLD = Path(__file__).parents[2] / "shared/data/metaworld/embedding_curves.jsonl"


def design(size, *, paired=True, repeats=1, tasks=1, seeds=False):
    trial, repeat = np.divmod(np.arange(size * repeats), repeats)
    named = trial if paired else np.full_like(trial, NO_TRIAL)
    return Design.of(tasks, trial % tasks, named, repeat if seeds else None)


def sample(values, layout=None, unknown=None, **kind):
    layout = layout or design(len(values), **kind)
    unknown = np.zeros((1, 1), bool) if unknown is None else unknown
    return Sample(layout, np.where(unknown, np.nan, values), unknown)


def compared(a, b, how=difference):
    return how(Pairing.of(a.design, b.design), a, b)


def leads(found):
    return float(np.mean(found.p < ALPHA))


def covers(found, truth):
    return float(np.mean((found.low <= truth) & (truth <= found.high)))


def judged(rng, rate, auroc, runs, bias=0.0, size=300, labels=30):
    """Rollouts with a judge's scores. As they are independent, the first are a random sample."""
    truth = (rng.random((size, runs)) < rate) * 1.0
    logit = np.sqrt(2) * special.ndtri(auroc) * (truth - 0.5) + rng.normal(size=truth.shape)
    return labelled(Scores(design(size), special.expit(logit + bias), truth, None), labels)


def fitted(rng, rate, runs, size=300, labels=30):
    """The judge is fitted on those same labels, and scores each of them out of fold."""
    truth, fold = (rng.random((size, runs)) < rate) * 1.0, np.arange(labels) % 5
    score = np.empty_like(truth)
    for run in range(runs):
        features = np.c_[rng.normal(size=(size, 20)), np.ones(size)]
        features[:, 0] += 1.8 * truth[:, run]
        fits = [
            np.linalg.lstsq(features[:labels][fold != k], truth[:labels, run][fold != k])[0]
            for k in range(5)
        ]
        predicted = (features @ np.transpose(fits)).clip(0, 1)
        score[:, run] = np.r_[predicted[np.arange(labels), fold], predicted[labels:].mean(axis=1)]
    return labelled(Scores(design(size), score, truth, None), labels)


def labelled(scores, labels):
    drawn = np.arange(len(scores.label))[:, None] < labels
    return attrs.evolve(scores, label=np.where(drawn, scores.label, np.nan), is_random=drawn)


def estimated(*policies):
    slope, tasks = shared_slope(policies), np.ones(1, bool)
    rates = [Rate.of(one.design, one.label, one.label, tasks) for one in policies]
    return [r.corrected(one, slope, tasks) for r, one in zip(rates, policies, strict=True)]


def gap(a, b):
    one, other = estimated(a, b)
    return one.less(other, Pairing.of(a.design, b.design))[0]


def rare_falls(rng, runs):
    for size, target in ((10, 0), (20, 0), (50, 0.035)):
        a = np.where(rng.random((size, runs)) < 0.1, 0.05, 0.95)
        a, b = (sample(rng.normal(level, 0.01, a.shape)) for level in (a, 0.86))
        yield at_most(f"False leads with rare falls, {size} pairs", leads(compared(a, b)), target)


def power(rng, runs):
    def scores(size, **kind):
        return [sample(rng.normal(m, 0.1, (size, runs)).clip(0, 1), **kind) for m in (0.6, 0.5)]

    for size, target in ((20, 0.02), (30, 0.36), (50, 0.94)):
        found = leads(compared(*scores(size)))
        yield at_least(f"Power of the mean, 0.6 against 0.5, {size} pairs", found, target)
    for paired, name, target in ((True, "paired", 0.6), (False, "unpaired", 0.8)):
        found = leads(compared(*scores(20, paired=paired), outscoring))
        yield at_least(f"Power of who gets further, 20 {name}", found, target)
        same = (sample(rng.random((20, runs)), paired=paired) for _ in "ab")
        found = leads(compared(*same, outscoring))
        yield at_most(f"False leads of who gets further, 20 {name}", found, 0.05)


def rates(rng, runs):
    true = np.arange(1, 100)[:, None] / 100
    for size, target in ((5, 0.97), (10, 0.95), (50, 0.93)):
        successes = np.arange(size + 1)
        found = mean(sample(np.arange(size)[:, None] < successes), equal_tasks=False)
        inside = (found.low <= true) & (true <= found.high)
        lowest = (stats.binom.pmf(successes, size, true) * inside).sum(axis=1).min()
        yield at_least(f"Lowest exact coverage of a rate, {size} rollouts", lowest, target)
    outcomes = rng.random((50, runs)) < rng.random((10, runs)).repeat(5, axis=0)
    found = mean(sample(outcomes, design(10, repeats=5)), equal_tasks=False)
    yield at_least("Coverage, ten trials repeated five times", covers(found, 0.5), 0.98)


def seeds(rng, runs):
    layout = design(50, repeats=3, seeds=True)
    sides = [rng.random((150, runs)) < rng.normal(0.5, 0.1, (3, runs))[layout.seed] for _ in "ab"]
    found = compared(*(sample(side, layout) for side in sides))
    yield at_most("False leads, three training seeds a side", leads(found), 0.03)


def corrected(rng, runs):
    targets = ((0.8, 0.97, 38, 33), (0.9, 0.98, 51, 40), (0.97, 0.99, 77, 52))
    for auroc, coverage, by_error, by_width in targets:
        scores = judged(rng, 0.5, auroc, runs)
        found = estimated(scores)[0].interval()
        alone = mean(sample(scores.label), equal_tasks=False)
        yield at_least(f"Coverage, corrected, AUROC {auroc}", covers(found, 0.5), coverage)
        errors = [np.mean((side.value - 0.5) ** 2) for side in (alone, found)]
        widths = [np.mean(side.high - side.low) ** 2 for side in (alone, found)]
        yield at_least("  30 labels' worth, by squared error", 30 * errors[0] / errors[1], by_error)
        yield at_least("  30 labels' worth, by width", 30 * widths[0] / widths[1], by_width)
    found = gap(*(judged(rng, 0.5, 0.9, runs, bias) for bias in (1, 0)))
    yield at_most("False leads, a judge that favours one side", leads(found), 0.03)


def cross_fitted(rng, runs):
    found = estimated(fitted(rng, 0.5, runs))[0].interval()
    yield at_least("Coverage, corrected by a cross-fitted judge", covers(found, 0.5), 0.96)


def calibrated(rng, rates, runs, size, auroc=0.9):
    """For each number of labels, the policies as the product's own calibration scores them."""
    sides = [
        judged(rng, r, auroc, runs, bias, size, size)
        for r, bias in zip(rates, (rates[0] == rates[1], 0), strict=True)
    ]
    raw, truth = (np.concatenate([getattr(s, name) for s in sides]) for name in ("score", "label"))
    trial = np.tile(np.arange(size), 2)

    def with_labels(labels):
        score, known = raw.copy(), trial < labels
        for run in range(runs):
            won = truth[known, run] > 0
            if crossfit.has_enough(trial[known], won):
                fold = np.full(2 * size, -1)
                fold[known] = crossfit.folds(trial[known], won)
                for number in np.unique(fold):
                    kept, held = fold[known] != number, fold == number
                    slope, intercept = crossfit.logistic(raw[known, run][kept, None], won[kept])
                    score[held, run] = crossfit.probability(raw[held, run] * slope + intercept)
        own = zip(sides, np.split(score, 2), strict=True)
        return [labelled(attrs.evolve(side, score=scores), labels) for side, scores in own]

    return with_labels


def fitted_on_the_labels(rng, runs):
    """The targets of `few_labels`, `looking_again` and `labels_to_a_lead`. Fitting at every look is
    slow, so there are a quarter of the runs, and looks at every third label."""
    runs, by_rate, by_gap = runs // 4, [], []
    for size, rate in itertools.product((20, 100), (0.1, 0.5, 0.9)):
        with_labels = calibrated(rng, (rate, 0.5), runs, size)
        for a, b in map(with_labels, (3, 5, 10)):
            by_rate.append(covers(estimated(a, b)[0].interval(), rate))
            by_gap.append(covers(gap(a, b), rate - 0.5))
    yield at_least("Fitted on the labels: lowest coverage of a rate", min(by_rate), 0.955)
    yield at_least("Fitted on the labels: lowest coverage of a difference", min(by_gap), 0.955)
    for size, target in ((20, 0.036), (100, 0.05)):
        with_labels = calibrated(rng, (0.5, 0.5), runs, size)
        has_led = [gap(*with_labels(n)).p < ALPHA for n in (*range(5, size, 3), size)]
        name = f"Fitted on the labels: false leads, labelling {size} until a lead"
        yield at_most(name, np.any(has_led, axis=0).mean(), target)
    for rates, size, target in (((0.9, 0.2), 20, 11), ((0.7, 0.4), 100, 28)):
        with_labels = calibrated(rng, rates, runs, size, 0.97)
        name = "Fitted on the labels: median labels to a lead, {} against {}".format(*rates)
        yield at_most(name, labels_until_a_lead(with_labels, size), target)


def labels_until_a_lead(with_labels, size):
    has_led = np.array([gap(*with_labels(n)).p < ALPHA for n in range(5, min(size, 40) + 1)])
    return np.median(np.where(has_led.any(axis=0), 5 + has_led.argmax(axis=0), size))


def few_labels(rng, runs):
    """The lowest over 3, 5, 10 or 20 labels a policy, of 20 or 100, at rates of 0.1 to 0.9."""
    by_rate, by_gap = [], []
    for labels, size, rate in itertools.product((3, 5, 10, 20), (20, 100), (0.1, 0.3, 0.5, 0.9)):
        a, b = (judged(rng, r, 0.9, runs, bias, size, labels) for r, bias in ((rate, 1), (0.5, 0)))
        by_rate.append(covers(estimated(a, b)[0].interval(), rate))
        by_gap.append(covers(gap(a, b), rate - 0.5))
    yield at_least("Lowest coverage of a rate, 3 to 20 labels", min(by_rate), 0.955)
    yield at_least("Lowest coverage of a difference, 3 to 20 labels", min(by_gap), 0.955)


def looking_again(rng, runs):
    """A look after each label from the fifth, or after each third among 300."""
    for size, step, target in ((20, 1, 0.036), (100, 1, 0.05), (300, 3, 0.055)):
        sides = [judged(rng, 0.5, 0.9, runs, bias, size, size) for bias in (1, 0)]
        looks = [*range(5, size, step), size]
        has_led = [gap(*(labelled(side, n) for side in sides)).p < ALPHA for n in looks]
        name = f"False leads, labelling {size} equal rollouts until a lead"
        yield at_most(name, np.any(has_led, axis=0).mean(), target)


def labels_to_a_lead(rng, runs):
    for rates, size, target in (((0.9, 0.2), 20, 11), ((0.7, 0.4), 100, 28)):
        sides = [judged(rng, rate, 0.97, runs, 0, size, size) for rate in rates]
        needed = labels_until_a_lead(lambda n, sides=sides: [labelled(s, n) for s in sides], size)
        yield at_most("Median labels to a lead, {} against {}".format(*rates), needed, target)


def unequal_tasks(rng, runs):
    """Equal policies with opposite strengths on tasks of 200 and 10, with 20 random labels each."""
    task, both = np.repeat([0, 1], [200, 10]), np.ones(2, bool)
    layout, rates = Design.of(2, task, np.full(210, NO_TRIAL)), []
    for by_task in ((0.8, 0.2), (0.2, 0.8)):
        truth = (rng.random((210, runs)) < np.array(by_task)[task, None]) * 1.0
        drawn = rng.permuted(np.broadcast_to(np.arange(210)[:, None] < 20, truth.shape), axis=0)
        scores = Scores(layout, np.zeros_like(truth), np.where(drawn, truth, np.nan), drawn)
        bounds = Rate.of(layout, scores.label, scores.label, both)
        rates.append(bounds.corrected(scores, np.zeros(1), both))
    yield at_least(
        "Coverage, tasks of 200 and 10, 20 labels", covers(rates[0].interval(), 0.5), 0.95
    )
    found = rates[0].less(rates[1], Pairing.of(layout, layout))[0]
    yield at_most("False leads, tasks of 200 and 10, 20 labels", leads(found), 0.005)


def unequal_sizes(rng, runs):
    for sizes, target in (((200, 30), 0.028), ((10, 100), 0.007)):
        found = compared(*(sample((rng.random((size, runs)) < 0.5) * 1.0) for size in sizes))
        name = "False leads, {} against {} rollouts with shared trials".format(*sizes)
        yield at_most(name, leads(found), target)


def unjudged(rng, runs):
    a, b = rng.random((2, 100, runs)) < 0.5
    found = compared(sample(a, unknown=~a & (rng.random(a.shape) < 0.4)), sample(b))
    yield at_most("False leads, 40% of one side's failures unjudged", leads(found), 0.02)


def votes(rng, runs):
    separated = []
    for _ in range(runs // 2):
        won = rng.random((10, 10)) < rng.random((10, 1))
        cast = (Vote("a", "b", "ba"[int(w)], trial=t) for t, row in enumerate(won) for w in row)
        separated.append(rank_votes(cast, FitOptions())["models"][0]["ci_low"] > 0)
    yield at_most("False separation, ten votes on each of ten trials", np.mean(separated), 0.04)


def advice(rng, runs):
    a, b = (rng.random((1000, runs)) < rate for rate in (0.6, 0.5))
    first = compared(sample(a[:30]), sample(b[:30]))
    planned = np.where(first.p < ALPHA, 30, np.ceil(units_needed(first, 0.1)))
    run = np.arange(1000)[:, None] < planned
    found = compared(*(sample(np.where(run, side, np.nan)) for side in (a, b)))
    yield at_least("Resolved after 30 pairs and the advice, 0.6 against 0.5", leads(found), 0.8)


def obeying_advice(rng, runs):
    """A plain look at equal policies, then the advised trials under `watch`, three times over."""
    for size in (20, 100):
        a, b = (rng.random((2, 3000, runs)) < 0.5) * 1.0
        first = compared(sample(a[:size]), sample(b[:size]))
        has_led, trials = first.p < ALPHA, np.full(runs, size)
        for _ in range(3):
            is_run = np.arange(3000)[:, None] < trials
            found = compared(*(sample(np.where(is_run, side, np.nan)) for side in (a, b)))
            trials = np.maximum(trials + 5, np.ceil(watched_units(found, 0.1))).astype(int)
        for run in np.flatnonzero(~has_led):
            gaps = a[: trials[run], run] - b[: trials[run], run]
            evidence = max(Stream(side, side).evidence_above(0)[-1] for side in (gaps, -gaps))
            has_led[run] = evidence >= np.log(enough_among(2, follows_a_look=True))
        name = f"False leads, {size} equal pairs and three times the advice"
        yield at_most(name, has_led.mean(), 0.06, slack=0)


def other_figures(rng, runs):
    """The worst over 5, 10 and 50 rollouts a task, on 1 and 3 tasks, paired or not."""
    winners, times = [], []
    for size, tasks, paired in itertools.product((5, 10, 50), (1, 3), (True, False)):
        layout = design(size * tasks, paired=paired, tasks=tasks)
        ease = rng.uniform(0.1, 0.9, (tasks, runs))[layout.task]
        five = [sample(rng.random(ease.shape) < ease, layout) for _ in range(5)]
        p = np.array([compared(*pair).p for pair in itertools.combinations(five, 2)])
        winners.append(np.mean((p * holm_factors(p)).min(axis=0) < ALPHA))
        sides = (layout.units(rng.lognormal(ease, 0.4)) for _ in "ab")
        times.append(covers(unbounded_difference(Pairing.of(layout, layout), *sides), 0))
    yield at_most("A false winner among five equal policies", max(winners), 0.05)
    yield at_least("Coverage of a difference of log-normal times", min(times), 0.95)
    ends = np.array([median_ends([np.sort(rng.random(10))], bounded=True) for _ in range(runs)])
    yield at_least(
        "Coverage of a median of ten", np.mean((ends[:, 0] < 0.5) & (ends[:, 1] > 0.5)), 0.95
    )


def metaworld(curves, draws=1000):
    """The whole path to the order of policies, with 30 random labels of each one's 100."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        quiet = "no:report_html,no:report_tables"
        options = {"prm": "recorded", "success_threshold": 0.95, "plugins": quiet}
        run = prm_judge.run(curves, run_root=folder, random_labels=True, **options)
    truth = {standing.model: standing.success for standing in run.verdicts[0].policies}
    own = [[r for r in run.results if r.case.model == model] for model in truth]
    unlabelled = {
        rollout: attrs.evolve(rollout, outcome=Outcome(call=rollout.outcome.call))
        for rollout in run.results
    }
    reversals, first, covered = [], [], []
    for _ in range(draws):
        drawn = {rollouts[i] for rollouts in own for i in rng.permutation(len(rollouts))[:30]}
        rollouts = [r if r in drawn else unlabelled[r] for r in run.results]
        [found] = benchmarks(attrs.evolve(run, results=rollouts), [], StatisticsOptions())
        reversals.append(found.between("replay", "steady").leader == "replay")
        first.append(found.standings[0].model == "steady")
        covered.append(
            [
                found_one.ci_low <= truth[found_one.model] <= found_one.ci_high
                for found_one in found.standings
            ]
        )
    yield Row(
        "Meta-World: replay is said to lead steady", np.mean(reversals), 0, not any(reversals)
    )
    yield at_least("Meta-World: steady is listed first", np.mean(first), 0.99, slack=0)
    yield at_least("Meta-World: coverage of the full rates", np.mean(covered), 0.94, slack=0)


SIMULATIONS = (
    *(rare_falls, power, rates, seeds, corrected, cross_fitted),
    *(few_labels, labels_to_a_lead, unequal_tasks, unequal_sizes),
    *(unjudged, votes, advice, obeying_advice, other_figures),
)
LONG_SIMULATIONS = (looking_again, fitted_on_the_labels)

if __name__ == "__main__":
    everything = (*SIMULATIONS, *LONG_SIMULATIONS)
    rows = (row for simulate in everything for row in simulate(np.random.default_rng(0), RUNS))
    curves = Path(sys.argv[1]) if sys.argv[1:] else METAWORLD
    sys.exit(report(itertools.chain(rows, metaworld(curves) if curves.exists() else ())))
