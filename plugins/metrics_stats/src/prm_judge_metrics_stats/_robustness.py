"""Whether a condition costs one policy less than another."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

import attrs
import numpy as np
from scipy import special

from prm_judge.results import Row
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._design import Design, Pairing
from prm_judge_metrics_stats._fields import Value
from prm_judge_metrics_stats._means import Sample, difference
from prm_judge_metrics_stats._moments import ALPHA
from prm_judge_metrics_stats._padded import Interval
from prm_judge_metrics_stats._policies import Policy, success_difference, weakest
from prm_judge_metrics_stats._ranks import holm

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
        first, second = (a, b) if lead >= 0 else (b, a)
        amount = _sentences.points(abs(lead), *((low, high) if lead >= 0 else (-high, -low)))
        verb = "withstands" if p < ALPHA else "is not shown to withstand"
        rows.append(
            {"model_a": a, "model_b": b, "value": value, "difference": lead}
            | {"ci_low": low, "ci_high": high, "p_adjusted": p}
            | {"more_robust": first if p < ALPHA else None}
            | {"sentence": f"{first} {verb} {value} better than {second}, by {amount}."}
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
        return _apart(a, b)
    # Each trial's change, moved into [0, 1], so that the padding spans [−2, 2] once doubled.
    changes = []
    for pairing, (condition, base) in zip(pairings, (one, other), strict=True):
        design, units = pairing.a, pairing.in_a
        change = (
            condition.outcomes(source).units()[units] - base.outcomes(source).units()[pairing.in_b]
        )
        layout = Design.of(design.tasks, design.unit_task[units], design.unit_trial[units])
        changes.append(Sample(layout, (1 + change) / 2, np.isnan(change)))
    found = difference(Pairing.of(changes[0].design, changes[1].design), *changes)
    return attrs.evolve(found, value=2 * found.value, low=2 * found.low, high=2 * found.high)


def _apart(a: Interval, b: Interval) -> Interval:
    """The difference of two independent figures, from their ends (Zou and Donner)."""
    value = a.value - b.value
    below, above = (
        np.hypot(a.value - a.low, b.high - b.value),
        np.hypot(a.high - a.value, b.value - b.low),
    )
    error = np.where(value > 0, below, above) / special.ndtri(1 - ALPHA / 2)
    p = 2 * special.ndtr(-np.abs(value) / np.maximum(error, 1e-12))
    return Interval(value, value - below, value + above, p, error, np.minimum(a.size, b.size))
