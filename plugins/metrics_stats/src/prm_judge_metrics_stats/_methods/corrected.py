"""Success rates from the judge's scores, corrected by random labels (PPI++ as a regression)."""

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.design import Design, Pairing
from prm_judge_metrics_stats._methods.means import bounds, over_seeds, seed_means
from prm_judge_metrics_stats._methods.moments import ALPHA, Array, Mask, ratio, totals
from prm_judge_metrics_stats._methods.padded import Interval, padded

# The weight of the judge's errors that no label has shown yet.
_UNSEEN = 1.5


@attrs.frozen
class Scores:
    """One policy's rollouts. NaN marks what is absent."""

    design: Design
    score: Array
    label: Array
    is_random: Mask


@attrs.frozen
class _Fit:
    rate: Array
    """Among the judged rollouts."""
    unjudged: Array
    unlabelled: Array
    known_successes: Array
    """These three are weights of unjudged rollouts."""
    influence: Array
    """By unit."""
    size: Array
    unseen: Array
    by_seed: Array

    def filled(self, fill: float) -> Array:
        """A fill of NaN leaves out the unjudged rollouts that have no label."""
        known = (1 - self.unjudged) * self.rate + self.known_successes
        return known / (1 - self.unlabelled) if np.isnan(fill) else known + self.unlabelled * fill


def corrected_rate(
    scores: Scores, *, equal_tasks: bool, alpha: float = ALPHA, tasks: Mask | None = None
) -> Interval:
    fit = _fit(scores, scores.design.weights(equal_tasks=equal_tasks, tasks=tasks))
    variance = (fit.influence**2).sum(axis=0) + fit.unseen
    found = bounds(
        lambda fill: padded(fit.filled(fill), variance, fit.size, 0, 1, alpha), fit.unlabelled.any()
    )
    return over_seeds(found, fit.by_seed, alpha=alpha).clipped(0, 1)


def corrected_difference(pairing: Pairing, a: Scores, b: Scores) -> Interval:
    one, other = (_fit(s, s.design.weights(equal_tasks=True, tasks=pairing.shared)) for s in (a, b))
    together = one.influence[pairing.in_a] * other.influence[pairing.in_b]
    variance = sum((fit.influence**2).sum(axis=0) for fit in (one, other)) - 2 * together.sum(
        axis=0
    )
    size = np.minimum(one.size, other.size)
    found = bounds(
        lambda fill: padded(one.filled(fill) - other.filled(1 - fill), variance, size, -1, 1),
        one.unlabelled.any() or other.unlabelled.any(),
    )
    return over_seeds(found, one.by_seed, other.by_seed).clipped(-1, 1)


def _fit(scores: Scores, weights: Array) -> _Fit:
    design, judged = scores.design, ~np.isnan(scores.score)
    score, label = np.nan_to_num(scores.score), np.nan_to_num(scores.label)
    everyone = _shares(weights * judged)
    sample = _shares(everyone * scores.is_random)
    rollouts, labels = (np.count_nonzero(weight, axis=0) for weight in (everyone, sample))

    overall, sampled, rate = _sum(everyone * score), _sum(sample * score), _sum(sample * label)
    spread = _sum(sample * (score - sampled) ** 2).round(18)
    slope = np.maximum(ratio(_sum(sample * (label - rate) * (score - sampled)), spread), 0)
    residual = label - rate - slope * (score - sampled)
    explained = slope * (score - overall)
    inflation = np.sqrt(labels / np.maximum(labels - 2, 1))
    units = len(design.unit_task)
    size = np.maximum(ratio(1, _sum(totals(sample, design.unit, units) ** 2)), 1)
    span = np.where(everyone > 0, score, 0).max(axis=0) - np.where(everyone > 0, score, 1).min(
        axis=0
    )
    rate = (rate + slope * (overall - sampled)).clip(0, 1)
    return _Fit(
        rate=rate,
        unjudged=_sum(weights * ~judged),
        unlabelled=_sum(weights * (~judged & np.isnan(scores.label))),
        known_successes=_sum(weights * ~judged * label),
        influence=totals(everyone * explained + sample * residual * inflation, design.unit, units),
        size=size,
        unseen=_UNSEEN * (1 - labels / rollouts) * np.minimum(1, slope * span) ** 2 / size**2,
        by_seed=seed_means(design, rate + explained + ratio(sample, everyone) * residual, everyone),
    )


def _sum(values: Array) -> Array:
    total: Array = values.sum(axis=0)
    return total


def _shares(weights: Array) -> Array:
    return ratio(weights, _sum(weights))
