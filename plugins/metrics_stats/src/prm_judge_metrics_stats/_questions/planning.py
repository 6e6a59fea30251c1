"""`prmjudge plan`: the trials and labels that a gap will take, for unpaired outcomes."""

import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.power import fixed_trials, labels_needed, watched_trials
from prm_judge_metrics_stats._options import PlanOptions


def plan(options: PlanOptions) -> Row:
    rates, rng = np.array(options.rates), np.random.default_rng(0)
    trials = fixed_trials(rates, options.policies)
    usual, most = watched_trials(rates, options.policies, 6 * trials, rng)
    labels = labels_needed(trials, rates.mean(), options.auroc, rng)
    return {
        "trials": trials,
        "watched_median": usual,
        "watched_most": most,
        "labels": min(trials, labels),
        "trials_with_judge": 2 * trials,
    }
