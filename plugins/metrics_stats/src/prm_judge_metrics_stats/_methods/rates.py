"""The one estimate of a mean in [0, 1], such as a rate, and of a difference of two, however many
values are known.

Any known outcomes give bounds, with the others at their worst and at their best (Manski). Random
labels also give a corrected estimate. The narrower interval is reported.
"""

from __future__ import annotations

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.corrected import Scores, correction
from prm_judge_metrics_stats._methods.design import Design, Pairing
from prm_judge_metrics_stats._methods.means import Mean, over_seeds, seed_means
from prm_judge_metrics_stats._methods.moments import ANYTHING, Array, Limits, Mask
from prm_judge_metrics_stats._methods.padded import Interval, padded

LOOKS = 10
"""People label until there is a winner, so a sample of labels is held to a tenth of the level."""
Extremes = tuple[Mean, Mean]
"""With the unknown rollouts at their worst and at their best."""


@attrs.frozen
class Rate:
    """Over some tasks, weighted equally."""

    value: Array
    bounds: Extremes
    narrowest: Extremes
    is_sample: Mask
    """Whether `narrowest` is the corrected estimate, and not the bounds again."""
    by_seed: Array
    unseen: Array | float = 0
    """Added to a sample's variance. In a difference, the stricter level does that job."""

    @classmethod
    def of(
        cls, design: Design, known: Array, guessed: Array, tasks: Mask, limits: Limits = ANYTHING
    ) -> Rate:
        """NaN marks an unknown value. `guessed` may fill some in, for the estimate alone."""

        def mean(values: Array) -> Mean:
            return Mean.of(design, design.units(values), tasks[:, None])

        worst = best = mean(np.where(np.isnan(known), limits[0], known))
        value = worst.value
        if np.isnan(known).any():
            best = mean(np.where(np.isnan(known), limits[1], known))
            value = mean(guessed).value.clip(worst.value, best.value)
        by_seed = seed_means(design, guessed, design.weights(tasks))
        return cls(value, (worst, best), (worst, best), np.zeros(len(value), bool), by_seed)

    def corrected(self, scores: Scores, slope: Array, tasks: Mask) -> Rate:
        """With what the random labels say of the other rollouts."""
        found, (least, most) = correction(scores, slope, tasks), self.bounds

        def allowed(fill: float) -> Mean:
            value = found.filled(fill)
            clipped = value.clip(least.value, most.value)
            # Where other labels show the sample to be off, it is trusted that much less.
            return attrs.evolve(found.judged, value=clipped, extra_variance=(value - clipped) ** 2)

        low, high = allowed(0), allowed(1)
        is_sample = _interval((low, high), found.unseen).is_narrower_than(_interval(self.bounds))
        is_sample &= most.value > least.value
        narrowest = low.where(is_sample, least), high.where(is_sample, most)
        value, unseen = allowed(np.nan).value, found.unseen * is_sample
        return Rate(value, self.bounds, narrowest, is_sample, found.by_seed, unseen)

    def interval(self) -> Interval:
        found = _interval(self.narrowest, self.unseen).around(self.value.round(12))
        return over_seeds(found, self.by_seed).clipped(0, 1)

    def less(self, other: Rate, pairing: Pairing) -> tuple[Interval, Mask]:
        """The difference, and whether its interval rests on a sample of labels."""
        found = _difference(self.bounds, other.bounds, pairing)
        is_sample = self.is_sample | other.is_sample
        if is_sample.any():
            sampled = _difference(self.narrowest, other.narrowest, pairing).stricter(LOOKS)
            is_sample &= sampled.is_narrower_than(found)
            found = sampled.where(is_sample, found)
        found = found.around((self.value - other.value).round(12))
        return over_seeds(found, self.by_seed, other.by_seed).clipped(-1, 1), is_sample


def _interval(extremes: Extremes, unseen: Array | float = 0) -> Interval:
    worst, best = (padded(one.value, one.variance + unseen, one.size, 0, 1) for one in extremes)
    return worst.covering(best)


def _difference(a: Extremes, b: Extremes, pairing: Pairing) -> Interval:
    least = a[0].less(b[1], pairing)
    return least if a[0] is a[1] and b[0] is b[1] else least.covering(a[1].less(b[0], pairing))
