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
from prm_judge_metrics_stats._methods.ranks import holm_factors
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.policies import Policy, basis_of, difference_in

_MOST_POLICIES = 12
_Drop = tuple[Policy, Policy]


def robustness(
    policies: Mapping[str, Mapping[Value, Policy]], baseline: Value | None, measure: str
) -> list[Row]:
    """For each pair of policies and condition, with Holm's adjustment over them all."""
    bases = {
        m: own[baseline] for m, own in policies.items() if baseline is not None and baseline in own
    }
    found = [
        (a, b, value, gap)
        for a, b in itertools.combinations(bases if len(bases) <= _MOST_POLICIES else (), 2)
        for value in policies[a]
        if value != baseline and value in policies[b]
        for gap in [_gap((policies[a][value], bases[a]), (policies[b][value], bases[b]), measure)]
        if gap and np.isfinite(gap.value[0])
    ]
    factors = holm_factors(np.array([gap.p[0] for *_, gap in found])).tolist() if found else []
    rows = []
    for (a, b, value, gap), factor in zip(found, factors, strict=True):
        lead, p = float(gap.value[0]), min(1, float(gap.p[0]) * factor)
        _, low, high = gap.ends(alpha=ALPHA / factor)
        ahead = a if lead >= 0 else b
        rows.append(
            {"model_a": a, "model_b": b, "value": value, "difference": lead}
            | {"ci_low": low, "ci_high": high, "p_adjusted": p}
            | {"more_robust": ahead if p < ALPHA else None}
        )
    return rows


def _gap(one: _Drop, other: _Drop, measure: str) -> Interval | None:
    """The first policy's change less the second's."""
    drops, sides = (one, other), (*one, *other)
    shared = np.asarray(np.all([side.design.has_task for side in sides], axis=0))
    if not shared.any() or not all(side.has_figure(measure) for side in sides):
        return None
    pairings = [Pairing.of(condition.design, base.design, shared) for condition, base in drops]
    basis = basis_of(measure, sides, shared)
    is_by_trial = all(pairing.is_whole[shared].all() for pairing in pairings)
    if not is_by_trial or any(s.design.seed.any() or s.has_sample(shared) for s in sides):
        a, b = (difference_in(basis, p, *drop) for p, drop in zip(pairings, drops, strict=True))
        return independent_difference(a.interval, b.interval)
    # Each trial's change, moved into [0, 1], so that the padding spans [−2, 2] once doubled.
    changes = []
    for pairing, (condition, base) in zip(pairings, drops, strict=True):
        design, units = pairing.a, pairing.in_a
        change = design.units(condition.known(basis))[units]
        change -= base.design.units(base.known(basis))[pairing.in_b]
        layout = Design.of(design.tasks, design.unit_task[units], design.unit_trial[units])
        changes.append(Sample(layout, (1 + change) / 2, np.isnan(change)))
    found = difference(Pairing.of(changes[0].design, changes[1].design), *changes)
    return attrs.evolve(
        found.with_ends(lambda low, high: (2 * low, 2 * high)), value=2 * found.value
    )
