"""How a rollout went: by its label, or else by the judge's call. Every output reads this."""

from collections.abc import Iterable
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge.reviews import Label

CALIBRATED = "calibrated_probability"
"""A result with this detail is called by its trace's last probability, whatever the rule."""
Source = Literal["labels", "corrected", "judge"]
"""What a rate rests on: labels alone; random labels with the judge's scores; or, unchecked, the
judge's calls wherever there is no label."""


@attrs.frozen
class Call:
    """What the judge says of a rollout. Labels never enter it, but for calibration out of fold."""

    score: float
    """The peak of the curve, or the last probability of success."""
    threshold: float

    @property
    def success(self) -> bool:
        return self.score >= self.threshold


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
        return None if self.call is None else "judge"

    @property
    def label_success(self) -> bool | None:
        return None if self.label is None else self.label.success

    @property
    def judge_success(self) -> bool | None:
        return None if self.call is None else self.call.success


def source_of(outcomes: Iterable[Outcome]) -> Source:
    """What the plain share of successes among these outcomes rests on."""
    sources = {outcome.source for outcome in outcomes} - {None}
    return "labels" if sources == {"label"} else "judge"


@attrs.frozen(kw_only=True)
class SuccessRule:
    """How the judge's calls are made, as the flags of these names set it."""

    source: Literal["progress", "label", "raw", "judge"]
    threshold: float
    metric_version: Literal["1.5", "1.0"]

    @property
    def reads_unsmoothed(self) -> bool:
        return self.source == "raw" or self.metric_version == "1.0"

    def peak(self, unsmoothed: NDArray[np.float64], curve: NDArray[np.float64]) -> float:
        """The progress that is set against the threshold."""
        return float((unsmoothed if self.reads_unsmoothed else curve).max())
