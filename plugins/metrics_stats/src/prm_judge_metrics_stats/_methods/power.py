"""How many trials and labels it takes to find a gap, four times in five."""

import math

import numpy as np
from scipy import special

from prm_judge_metrics_stats._methods.betting import enough_among, log_wealth
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, ratio
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.rates import LOOKS

_POWER, _RUNS = 0.8, 200
# (1.96 + 0.84)², for a test at 5% to find a true gap four times in five.
_POWER_FACTOR = 7.85


def units_needed(found: Interval, margin: float) -> Array:
    """In all, to find a true gap of `margin`. The observed gap would promise too much."""
    return _POWER_FACTOR * (found.size + 2) * found.error**2 / margin**2


def watched_units(found: Interval, margin: float) -> Array:
    """In all, by when the betting rule usually shows the gap seen so far, or `margin`."""
    gap = np.maximum(np.abs(found.value) * found.size / (found.size + 2), margin)
    # The best bet gains about gap² / (2 · mean square) with each trial.
    mean_square = (found.size + 2) * found.error**2 + gap**2
    return np.asarray(np.log(enough_among(2, follows_a_look=True)) * 2 * mean_square / gap**2)


def fixed_trials(rates: Array, variances: Array, policies: int) -> int:
    """For each of two unpaired policies with these true means, with Bonferroni's adjustment."""
    gap = float(rates[0] - rates[1])
    critical_value = special.ndtri(1 - ALPHA / 2 / math.comb(policies, 2))
    trials = (critical_value + special.ndtri(_POWER)) ** 2 * variances.sum() / gap**2
    # The padding costs about as much as the last term's trials.
    return math.ceil(float(trials) + 1.5 / gap)


def watched_trials(
    rates: Array, variances: Array, policies: int, most: int, rng: np.random.Generator
) -> list[int]:
    """By when half of the simulated runs of the betting rule have stopped, and four in five."""
    enough, stops = np.log(enough_among(policies)), []
    shrinkage = np.sqrt(ratio(variances, rates * (1 - rates)))
    for _ in range(_RUNS):
        wins = rng.random((2, most)) < rates[:, None]
        # Drawn towards the mean, an outcome keeps that mean and has the variance that is asked for.
        values = rates[:, None] + (wins - rates[:, None]) * shrinkage[:, None]
        has_led = log_wealth(values[0] - values[1], 0) >= enough
        stops.append(has_led.argmax() + 1 if has_led.any() else most)
    return [int(trials) for trials in np.quantile(stops, [0.5, _POWER])]


def labels_needed(trials: int, judged: int, rate: float, auroc: float) -> int:
    """Among `judged` trials, to be worth `trials` labelled ones."""
    rng = np.random.default_rng(0)
    truth = rng.random(100_000) < rate
    logit = np.sqrt(2) * special.ndtri(auroc) * (truth - 0.5) + rng.normal(size=len(truth))
    explained = float(np.corrcoef(truth, special.expit(logit))[0, 1] ** 2)
    # A sample of labels is held to a stricter level, which takes more of them.
    usual, strict = special.ndtri(1 - ALPHA / np.array([2, 2 * LOOKS])) + special.ndtri(_POWER)
    worth = float(usual / strict) ** 2
    return math.ceil(trials * (1 - explained) / (worth - explained * trials / judged)) + 2
