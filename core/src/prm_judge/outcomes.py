"""How a rollout went: by its label, or else by the judge's call. Every output reads this."""

from collections.abc import Iterable
from typing import Literal

import attrs

from prm_judge.reviews import Label
from prm_judge.rubrics import NO_RUBRIC, Rubric

CALIBRATED = "calibrated_probability"
"""A result with this detail is called by it, whatever the rule."""
Measure = Literal["success", "credit", "time", "progress"]
"""What a verdict is about. Where nothing can tell the others, it is where the curves end."""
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
    time_to_success: float | None = None
    """When it first saw the success, in seconds."""
    stages_reached: int | None = None
    """If it knows the run's rubric."""
    stage_times: dict[str, float] = attrs.field(factory=dict, hash=False)

    @property
    def success(self) -> bool | None:
        return None if self.threshold is None else self.score >= self.threshold


@attrs.frozen
class Outcome:
    """Pages, tables and exports show `success`. Statistics also read `label` and `call` apart,
    since only labels that were drawn at random speak for the other rollouts."""

    label: Label | None = None
    call: Call | None = None
    rubric: Rubric = NO_RUBRIC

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
    def is_assisted(self) -> bool:
        """Whether it got the task done, but only with an intervention."""
        return self.label is not None and self.label.outcome == "success" and not self.success

    @property
    def stages_reached(self) -> int | None:
        """How many of the rubric's. An assisted success reached all but the last, at most."""
        label, rubric = self.label, self.rubric
        if label is None:
            return self.call.stages_reached if self.call else None
        if label.success is None or not rubric:
            return None
        if label.success:
            return len(rubric.stages)
        if label.stage is not None:
            return min(rubric.place(label.stage), len(rubric.stages) - 1)
        if self.is_assisted:
            return len(rubric.stages) - 1
        if label.credit is not None:
            return rubric.place_of_credit(label.credit)
        return 0 if len(rubric.stages) == 1 else None

    @property
    def stage(self) -> str | None:
        """The furthest, or `none`."""
        if (reached := self.stages_reached) is not None:
            return self.rubric.name(reached)
        return self.label.stage if self.label else None

    @property
    def credit(self) -> float | None:
        """None where neither its label nor, without one, the judge says how far it got."""
        if (label := self.label) is not None:
            if label.success is None:
                return None
            if label.success:
                return 1.0
            if label.credit is not None and label.credit < 1:
                return label.credit
        return None if (reached := self.stages_reached) is None else self.rubric.credit(reached)

    @property
    def stage_times(self) -> dict[str, float]:
        source = self.label or self.call
        return (source.stage_times if source else None) or {}

    @property
    def time_to_success(self) -> float | None:
        """In seconds. None for a failure, and for a success that nobody timed."""
        if not self.success:
            return None
        if self.label is None:
            return self.call.time_to_success if self.call else None
        if self.label.time_to_success is not None:
            return self.label.time_to_success
        return self.stage_times.get(self.stage or "")

    @property
    def reason(self) -> str | None:
        return (self.label and self.label.reason) or None

    @property
    def interventions(self) -> int | None:
        return self.label.interventions if self.label else None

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
