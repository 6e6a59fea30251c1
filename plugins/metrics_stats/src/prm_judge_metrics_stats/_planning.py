"""`prmjudge plan`: the trials and labels that a gap will take, for unpaired outcomes."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from prm_judge.results import Row
from prm_judge_metrics_stats._betting import ENOUGH, log_wealth
from prm_judge_metrics_stats._commands import PlanOptions
from prm_judge_metrics_stats._moments import ALPHA
from prm_judge_metrics_stats._policies import ENOUGH_LABELS
from prm_judge_metrics_stats._sentences import points

_POWER, _RUNS = 0.8, 200


def plan(options: PlanOptions) -> Row:
    gap, policies, rng = options.gap, options.policies, np.random.default_rng(0)
    weaker = (1 - gap) / 2 if options.rate is None else options.rate
    rates = np.array([weaker + gap, weaker])
    reach = special.ndtri(1 - ALPHA / 2 / math.comb(policies, 2)) + special.ndtri(_POWER)
    # The padding costs about as much as the last term's trials.
    trials = math.ceil(reach**2 * (rates * (1 - rates)).sum() / gap**2 + 1.5 / gap)

    enough, stops = np.log(max(ENOUGH, (policies - 1) / ALPHA)), []
    for _ in range(_RUNS):
        wins = rng.random((2, 6 * trials)) < rates[:, None]
        has_led = log_wealth(wins[0] * 1.0 - wins[1], 0) >= enough
        stops.append(has_led.argmax() + 1 if has_led.any() else 6 * trials)
    usual, most = (int(n) for n in np.quantile(stops, [0.5, _POWER]))

    truth = rng.random(100_000) < rates.mean()
    logit = np.sqrt(2) * special.ndtri(options.auroc) * (truth - 0.5) + rng.normal(size=len(truth))
    explained = np.corrcoef(truth, special.expit(logit))[0, 1] ** 2
    labels = math.ceil(trials * (1 - explained) / (1 - explained / 2)) + 2
    labels = min(trials, max(ENOUGH_LABELS, labels))
    return {
        "trials": trials,
        "watched_median": usual,
        "watched_most": most,
        "labels": labels,
        "trials_with_judge": 2 * trials,
        "lines": [
            f"Plan on {trials:,} labelled trials of each policy to find a gap of {points(gap)} "
            f"({rates[0]:.0%} against {rates[1]:.0%}), four times in five.",
            f"With `prmjudge watch`, half of such runs stop by {usual:,} trials and four in five "
            f"by {most:,}; a larger gap stops it sooner.",
            f"With a judge of AUROC {options.auroc:g} and {2 * trials:,} trials of each, "
            f"{labels:,} random labels of each are enough.",
            "The same start for each policy, as `trial`, usually takes fewer.",
        ],
    }
