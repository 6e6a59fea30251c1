"""`prmjudge plan`: the trials and labels that a gap will take, for unpaired outcomes."""

import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.power import fixed_trials, labels_needed, watched_trials
from prm_judge_metrics_stats._options import PlanOptions


def plan(options: PlanOptions) -> Row:
    rates, rng = np.array(options.rates), np.random.default_rng(0)
    variances = rates * (1 - rates)
    if options.measure != "success":
        variances = np.minimum(variances, options.spread**2)
    trials = fixed_trials(rates, variances, options.policies)
    usual, most = watched_trials(rates, variances, options.policies, 6 * trials, rng)
    plans = (
        (judged, labels_needed(trials, judged, rates.mean(), options.auroc))
        for judged in (2 * trials, 4 * trials, 8 * trials)
    )
    judged, labels = next((plan for plan in plans if plan[1] < trials), (trials, trials))
    return {
        "measure": options.measure,
        "trials": trials,
        "watched_median": usual,
        "watched_most": most,
        "labels": labels,
        "trials_with_judge": judged,
    }
