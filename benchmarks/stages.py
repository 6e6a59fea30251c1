"""Seeded simulations of credit, time to success and trends. Exits with 1 if a target is missed.

    python -m benchmarks.stages [STAGES_MANIFEST]

As in `benchmarks.coverage`, a simulated run is a column. Power and trends may miss by 1.5 points;
coverage and false leads may not.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import special

import prm_judge
from benchmarks._targets import at_least, at_most, report
from benchmarks.coverage import covers, design, labelled, leads
from prm_judge.files import read_jsonl
from prm_judge_metrics_stats._methods.betting import ENOUGH, log_wealth
from prm_judge_metrics_stats._methods.corrected import Scores, shared_slope
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.rates import Rate
from prm_judge_metrics_stats._methods.slopes import padded_variance, slope

RUNS = 4000
STAGES = Path(__file__).parents[2] / "shared/data/stages/cases.jsonl"
CREDITS, ONE_TASK = np.linspace(0, 1, 5), np.ones(1, bool)
# The shares that end at none, reach, lift, carry and place; then the power of credit by trials.
RIVALS = (
    ((0, 5, 10, 30, 55), (10, 20, 40, 10, 20), {20: 0.84, 40: 1.0}),
    ((0, 5, 10, 25, 60), (10, 20, 20, 10, 40), {20: 0.42, 40: 0.87}),
    ((0, 5, 10, 30, 55), (15, 15, 10, 5, 55), {20: 0.17, 40: 0.51}),
)
ENDINGS = (*dict.fromkeys(shares for *pair, _ in RIVALS for shares in pair), (45, 3, 2, 0, 50))
# The chance of success, and the median and the spread of a success's lognormal time.
PACES = ((0.9, 8, 0.3), (0.5, 8, 0.3), (0.2, 12, 0.5), (0.7, 5, 0.9))
LIMIT = 30


def credits(rng, shares, size, runs):
    return rng.choice(CREDITS, (size, runs), p=np.divide(shares, 100))


def times(rng, pace, size, runs):
    """A failure takes for ever."""
    chance, median, spread = pace
    seconds = median * rng.lognormal(0, spread, (size, runs))
    return np.where(rng.random((size, runs)) < chance, seconds, np.inf)


def saved(seconds, limit):
    return 1 - np.minimum(seconds, limit) / limit


def truly_saved(pace, limit):
    chance, median, spread = pace
    z = np.log(limit / median) / spread
    below = median * np.exp(spread**2 / 2) * special.ndtr(z - spread)
    return chance * (special.ndtr(z) - below / limit)


def longest(*sides):
    seconds = np.concatenate(sides)
    return np.where(np.isfinite(seconds), seconds, 1).max(axis=0)


def rate(values):
    return Rate.of(design(len(values)), values, values, ONE_TASK)


def less(a, b, size):
    return a.less(b, Pairing.of(design(size), design(size)))[0]


def summed_up(name, coverages, false_leads):
    yield at_least(f"Lowest coverage of {name}", min(coverages), 0.94, slack=0)
    yield at_most(f"Most false leads in {name}", max(false_leads), 0.05, slack=0)


def power(rng, runs):
    for number, (*pair, targets) in enumerate(RIVALS, 1):
        for size, target in targets.items():
            a, b = (credits(rng, shares, size, runs) for shares in pair)
            by_success = leads(less(rate((a == 1) * 1.0), rate((b == 1) * 1.0), size))
            name = f"Power of credit, pair {number}, {size} trials (success: {by_success:.0%})"
            yield at_least(name, leads(less(rate(a), rate(b), size)), target)


def credit(rng, runs):
    coverages, false_leads = [], []
    for shares, size in itertools.product(ENDINGS, (5, 10, 20, 50, 200)):
        a, b = (rate(credits(rng, shares, size, runs)) for _ in "ab")
        other = rate(credits(rng, ENDINGS[0], size, runs))
        truth, rivals = (CREDITS @ own / 100 for own in (shares, ENDINGS[0]))
        coverages += [covers(a.interval(), truth), covers(less(a, other, size), truth - rivals)]
        false_leads.append(leads(less(a, b, size)))
    yield from summed_up("credit", coverages, false_leads)


def time(rng, runs):
    for is_given in (True, False):
        coverages, false_leads = [], []
        for pace, size in itertools.product(PACES, (5, 10, 20, 50, 200)):
            sides = [times(rng, pace, size, runs) for _ in "ab"]
            limit = LIMIT if is_given else longest(*sides)
            a, b = (rate(saved(side, limit)) for side in sides)
            coverages.append(covers(a.interval(), truly_saved(pace, limit)))
            false_leads.append(leads(less(a, b, size)))
        name = "time, limit given" if is_given else "time, limit by the longest"
        yield from summed_up(name, coverages, false_leads)


def a_sample_of_labels(rng, runs):
    """Of 100 rollouts. The judge's score is the value with noise, and flatters one side."""
    draws = {
        "credit": [(credits(rng, s, 200, runs), CREDITS @ s / 100) for s in ENDINGS[:3]],
        "time": [(saved(times(rng, p, 200, runs), LIMIT), truly_saved(p, LIMIT)) for p in PACES],
    }
    for name, drawn in draws.items():
        coverages, false_leads = [], []
        for (values, truth), labels in itertools.product(drawn, (5, 10, 20)):
            sides = [
                labelled(Scores(design(100), score.clip(0, 1), own, None), labels)
                for own, bias in zip(np.split(values, 2), (0, 0.2), strict=True)
                for score in [own + bias + rng.normal(0, 0.15, own.shape)]
            ]
            a, b = (rate(one.label).corrected(one, shared_slope(sides), ONE_TASK) for one in sides)
            coverages += [covers(a.interval(), truth), covers(b.interval(), truth)]
            false_leads.append(leads(less(a, b, 100)))
        yield from summed_up(f"{name}, 5 to 20 random labels of 100", coverages, false_leads)


def watching(rng, runs):
    """Equal policies, with a look after each of 100 pairs. The time limit grows as they run."""
    a, b = (times(rng, PACES[3], 100, runs // 4) for _ in "ab")
    has_led = np.zeros(a.shape[1], bool)
    for size in range(5, 101):
        limit = longest(a[:size], b[:size])
        gaps = (saved(a[:size], limit) - saved(b[:size], limit)).T
        for side in (gaps, -gaps):
            has_led |= log_wealth(side, 0).max(axis=1) >= np.log(ENOUGH)
    yield at_most("False leads in time under watch", has_led.mean(), 0.05, slack=0)
    gaps = (credits(rng, ENDINGS[-1], 100, runs) - credits(rng, ENDINGS[-1], 100, runs)).T
    most = np.maximum(log_wealth(gaps, 0), log_wealth(-gaps, 0)).max(axis=1)
    yield at_most("False leads in credit under watch", np.mean(most >= np.log(ENOUGH)), 0.05, 0)


def trends(rng, runs):
    def found(rates, size):
        value = rng.binomial(size, rates.clip(0, 1)) / size
        sizes = np.full_like(value, size)
        variance = padded_variance(value, value * (1 - value) / max(size - 1, 1), sizes)
        return leads(slope(value, value, sizes, variance))

    flat = [
        found(np.full((steps, runs), level), size)
        for steps, size, level in itertools.product((3, 5, 8, 30), (1, 5, 20, 100), (0.1, 0.5))
    ]
    yield at_most("Most false trends of a flat policy", max(flat), 0.05)
    uneven = found(rng.normal(0.5, 0.1, (30, runs)), 100)
    yield at_most("False trends of 30 nights that vary by 10 points", uneven, 0.05)
    rising = np.broadcast_to(0.4 + 0.009 * np.arange(30)[:, None], (30, runs))
    yield at_least("Power for 0.9 points a night, 30 nights of 20 trials", found(rising, 20), 0.8)


def until_decided(manifest, orders=20):
    """The rollouts that part careful from weak: in the product's own order, then in others."""
    rows = [row for _, row in read_jsonl(manifest) if row["model"] in ("careful", "weak")]
    options = {"stages": "reach,lift,carry,place", "plugins": "no:report_html,no:report_tables"}
    for measure in ("credit", "success"):
        needed = []
        for order in range(orders + 1):
            # The order of the rounds follows from the trials' names.
            named = [r | {"video": None, "trial": r["trial"] + 100 * order} for r in rows]
            with tempfile.TemporaryDirectory() as root:
                run = prm_judge.run(
                    named, run_root=root, until_decided=True, measure=measure, **options
                )
            needed.append(len(run.results) if run.verdicts[0].leader == "careful" else np.inf)
        own, *others = needed
        print(
            f"--until-decided by {measure}: {own:g} of {len(rows)} rollouts. In {orders} other "
            f"orders: a median of {np.median(others):g}, and {np.isinf(others).sum()} undecided."
        )


SIMULATIONS = (power, credit, time, a_sample_of_labels, watching, trends)

if __name__ == "__main__":
    status = report(row for one in SIMULATIONS for row in one(np.random.default_rng(0), RUNS))
    if (data := Path(sys.argv[1]) if sys.argv[1:] else STAGES).exists():
        until_decided(data)
    sys.exit(status)
