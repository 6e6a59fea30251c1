"""Success rates from the judge's scores, corrected by random labels (PPI++ as a regression)."""

from collections.abc import Sequence

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.design import Design
from prm_judge_metrics_stats._methods.means import Mean, seed_means
from prm_judge_metrics_stats._methods.moments import Array, Limits, Mask, ratio, totals

# The weight of the judge's errors that no label has shown yet.
_UNSEEN = 1.5


@attrs.frozen
class Scores:
    """One policy's rollouts. NaN marks what is absent."""

    design: Design
    score: Array
    label: Array
    is_random: Mask
    slack: Limits = (0.0, 0.0)
    """Where a label is only a guess, how far below and above it the value may lie."""


@attrs.frozen
class Correction:
    """The estimate for the judged rollouts. The others count by their labels, or are unknown."""

    judged: Mean
    unseen: Array
    """The variance allowed for errors of the judge that no label has shown."""
    by_seed: Array
    unjudged: Array
    unknown: Array
    known_successes: Array
    """These three are weights of unjudged rollouts."""
    slack: tuple[Array, Array]
    """How far below and above the estimate lies what the guessed labels allow."""

    def filled(self, fill: float) -> Array:
        """A fill of NaN leaves the unknown rollouts out."""
        known = (1 - self.unjudged) * self.judged.value + self.known_successes
        if np.isnan(fill):
            return ratio(known, 1 - self.unknown)
        return known + fill * (self.unknown + self.slack[1]) - (1 - fill) * self.slack[0]


def shared_slope(policies: Sequence[Scores]) -> Array:
    """Of the random labels on the scores, within each policy. It is never negative."""
    products = squares = typical = np.zeros(1)
    for one in policies:
        score, label = np.nan_to_num(one.score), np.nan_to_num(one.label)
        sample = _shares(one.is_random * np.ones_like(score))
        deviations = (score - _sum(sample * score)) * one.is_random
        products, squares = products + _sum(deviations * label), squares + _sum(deviations**2)
        typical = typical + score.var(axis=0) / len(policies)
    # A few labels with nearly one score would give an absurd slope, so what they lack of the
    # spread of two typical rollouts is made up at a slope of 1.
    lacking = np.maximum(2 * typical - squares, 0)
    return np.maximum(ratio(products + lacking, (squares + lacking).round(18)), 0)


def correction(scores: Scores, slope: Array, tasks: Mask) -> Correction:
    design, judged = scores.design, ~np.isnan(scores.score)
    score, label = np.nan_to_num(scores.score), np.nan_to_num(scores.label)
    weights, units = design.weights(tasks), len(design.unit_task)
    everyone = _shares(weights * judged)
    sample = _shares(everyone * scores.is_random)
    rollouts, labels = (np.count_nonzero(weight, axis=0) for weight in (everyone, sample))

    overall, sampled, rate = _sum(everyone * score), _sum(sample * score), _sum(sample * label)
    residual = label - rate - slope * (score - sampled)
    explained = slope * (score - overall)
    drawn_size = np.maximum(ratio(1, _sum(totals(sample, design.unit, units) ** 2)), 1)
    # A small task weighs as much as a large one, and the draw may have missed it. So the sample is
    # worth no more than such a draw usually is (Kish's effective size).
    size = np.clip(ratio(labels, rollouts * _sum(everyone**2)).round(9), 1, drawn_size)
    inflation = np.sqrt(labels / np.maximum(labels - 1.5, 1) * drawn_size / size)
    influence = totals(everyone * explained + sample * residual * inflation, design.unit, units)
    highest = np.where(everyone > 0, score, 0).max(axis=0)
    span = highest - np.where(everyone > 0, score, highest).min(axis=0)
    unlabelled = 1 - ratio(labels, rollouts)
    unseen = _UNSEEN * unlabelled * np.minimum(1, slope * span) ** 2 / size**2
    rate = (rate + slope * (overall - sampled)).clip(0, 1)
    counted = sample * _sum(weights * judged) + weights * ~judged
    return Correction(
        slack=(_sum(counted * scores.slack[0]), _sum(counted * scores.slack[1])),
        judged=Mean(rate, influence, size, np.zeros_like(size)),
        unseen=unseen,
        by_seed=seed_means(design, rate + explained + ratio(sample, everyone) * residual, everyone),
        unjudged=_sum(weights * ~judged),
        unknown=_sum(weights * (~judged & np.isnan(scores.label))),
        known_successes=_sum(weights * ~judged * label),
    )


def _sum(values: Array) -> Array:
    total: Array = values.sum(axis=0)
    return total


def _shares(weights: Array) -> Array:
    return ratio(weights, _sum(weights))
