"""Whether a condition costs one policy less than another."""

import itertools
from collections.abc import Mapping

import attrs
import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.design import Design, Pairing
from prm_judge_metrics_stats._methods.means import Sample, difference
from prm_judge_metrics_stats._methods.moments import ALPHA
from prm_judge_metrics_stats._methods.padded import Interval, independent_difference
from prm_judge_metrics_stats._methods.ranks import holm
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.policies import Policy, success_difference, weakest

_MOST_POLICIES = 12
_Drop = tuple[Policy, Policy]


def robustness(policies: Mapping[str, Mapping[Value, Policy]], baseline: Value | None) -> list[Row]:
    """For each pair of policies and condition, with Holm's adjustment over them all."""
    bases = {
        m: own[baseline] for m, own in policies.items() if baseline is not None and baseline in own
    }
    found = [
        (a, b, value, gap)
        for a, b in itertools.combinations(bases if len(bases) <= _MOST_POLICIES else (), 2)
        for value in policies[a]
        if value != baseline and value in policies[b]
        for gap in [_gap((policies[a][value], bases[a]), (policies[b][value], bases[b]))]
        if gap and np.isfinite(gap.value[0])
    ]
    adjusted = holm(np.array([gap.p[0] for *_, gap in found])).tolist() if found else []
    rows = []
    for (a, b, value, gap), p in zip(found, adjusted, strict=True):
        lead, low, high = (float(end[0]) for end in (gap.value, gap.low, gap.high))
        ahead = a if lead >= 0 else b
        rows.append(
            {"model_a": a, "model_b": b, "value": value, "difference": lead}
            | {"ci_low": low, "ci_high": high, "p_adjusted": p}
            | {"more_robust": ahead if p < ALPHA else None}
        )
    return rows


def _gap(one: _Drop, other: _Drop) -> Interval | None:
    """The first policy's change less the second's."""
    pairings = [Pairing.of(condition.design, base.design) for condition, base in (one, other)]
    shared = pairings[0].shared & pairings[1].shared
    if not shared.any():
        return None
    pairings = [pairing.within(shared) for pairing in pairings]
    source = weakest(side.source_on(shared) for side in (*one, *other))
    has_seeds = any(side.design.seed.any() for side in (*one, *other))
    if source == "corrected" or has_seeds or not all(p.paired[shared].all() for p in pairings):
        a, b = (
            success_difference(p, *drop, source)[0]
            for p, drop in zip(pairings, (one, other), strict=True)
        )
        return independent_difference(a, b)
    # Each trial's change, moved into [0, 1], so that the padding spans [−2, 2] once doubled.
    changes = []
    for pairing, (condition, base) in zip(pairings, (one, other), strict=True):
        design, units = pairing.a, pairing.in_a
        change = condition.outcomes.units()[units] - base.outcomes.units()[pairing.in_b]
        layout = Design.of(design.tasks, design.unit_task[units], design.unit_trial[units])
        changes.append(Sample(layout, (1 + change) / 2, np.isnan(change)))
    found = difference(Pairing.of(changes[0].design, changes[1].design), *changes)
    return attrs.evolve(found, value=2 * found.value, low=2 * found.low, high=2 * found.high)
