"""How a rollout went: by its label, or else by the judge's call. Every output reads this."""

from collections.abc import Iterable
from typing import Literal

import attrs

from prm_judge.reviews import Label

CALIBRATED = "calibrated_probability"
"""A result with this detail is called by it, whatever the rule."""
Measure = Literal["success", "progress"]
"""What a verdict is about: success or, where nothing can tell that, where the curves end."""
Source = Literal["labels", "corrected", "judge"]
"""What a rate mostly rests on: labels; random labels with the judge's scores; or, unchecked, the
judge's calls."""


@attrs.frozen
class Call:
    """What the judge says of a rollout. Labels never enter it, but for calibration out of fold."""

    score: float
    """The peak of the curve before smoothing, or the last probability of success."""
    threshold: float | None
    """None if nothing says what score is a success."""
    is_probability: bool = False

    @property
    def success(self) -> bool | None:
        return None if self.threshold is None else self.score >= self.threshold


@attrs.frozen
class Outcome:
    """Pages, tables and exports show `success`. Statistics also read `label` and `call` apart,
    since only labels that were drawn at random speak for the other rollouts."""

    label: Label | None = None
    call: Call | None = None

    @property
    def success(self) -> bool | None:
        """None if nothing can tell, and for a trial that was not fair."""
        if self.label is not None:
            return self.label.success
        return self.judge_success

    @property
    def source(self) -> Literal["label", "judge"] | None:
        if self.label is not None:
            return "label"
        return None if self.judge_success is None else "judge"

    @property
    def label_success(self) -> bool | None:
        return None if self.label is None else self.label.success

    @property
    def judge_success(self) -> bool | None:
        return None if self.call is None else self.call.success


def source_of(outcomes: Iterable[Outcome]) -> Source:
    """What the share of successes among these outcomes mostly rests on."""
    sources = [outcome.source for outcome in outcomes]
    return "labels" if sources.count("label") > sources.count("judge") else "judge"


@attrs.frozen(kw_only=True)
class SuccessRule:
    """The flags of these names, which define 1.5's metrics."""

    source: Literal["progress", "label", "raw", "judge"]
    threshold: float
    metric_version: Literal["1.5", "1.0"]
    is_given: bool
    """Whether the user chose the threshold. Only then may it call a success."""
