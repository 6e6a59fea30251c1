"""The flags of the statistics and of their commands."""

from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge.plugin import option
from prm_judge.rubrics import stages_option

_LARGEST_GAP = 0.9
Deciding = Literal["success", "credit", "time"]


def _measure_option() -> Any:
    return option(
        None, "The measure that decides. Default: credit if the labels have any, else success."
    )


def _time_limit_option() -> Any:
    return option(
        None,
        "The time that a failure counts as. Default: its task's longest rollout or time.",
        minimum=0.001,
        metavar="SECONDS",
    )


@attrs.frozen(kw_only=True)
class StatisticsOptions:
    compare_metrics: tuple[str, ...] = option(
        (),
        "The metrics on which policies are compared. Default: the headline ones.",
        separator=",",
        metavar="METRIC",
    )
    measure: Deciding | None = _measure_option()
    time_limit: float | None = _time_limit_option()
    margin: float = option(
        0.1,
        "The least gap that matters; 0.1 is 10 points, or a tenth of the time limit.",
        minimum=0.001,
        maximum=1,
    )
    by: str | None = option(
        None,
        "Show how the measure changes with each value of this field, such as lighting.",
        metavar="FIELD",
    )
    baseline: str | None = option(
        None,
        "The value that --by compares with. Default: nominal, or the commonest.",
        metavar="VALUE",
    )
    over: str | None = option(
        None, "Follow the measure along this field, such as the training step.", metavar="FIELD"
    )
    replicate: str | None = option(
        None, "The field that tells training runs apart, such as seed.", metavar="FIELD"
    )


@attrs.frozen(kw_only=True)
class GateOptions:
    run_root: Path = option(help="The run that holds the new policy.")
    new: str = option(help="The new policy, which is to pass the gate.", metavar="POLICY")
    against: str = option(
        help="The policy to compare with: one of the same run, or of another as RUN or POLICY=RUN.",
        metavar="POLICY",
    )
    measure: Deciding | None = _measure_option()
    time_limit: float | None = _time_limit_option()
    stages: tuple[str, ...] = stages_option()
    margin: float = option(
        0.1,
        "The largest drop that may pass; 0.1 is 10 points, or a tenth of the time limit.",
        minimum=0,
        maximum=1,
    )
    trust_judge: bool = option(
        False, "Let the judge's calls decide the gate where the labels leave it open."
    )
    markdown: Path | None = option(
        None, "Where to write the text for a pull request. Default: RUN/gate.md."
    )
    junit: Path | None = option(None, "Where to write the JUnit XML. Default: RUN/gate.xml.")
    json: bool = option(False, "Print JSON, for programs.")


@attrs.frozen(kw_only=True)
class PlanOptions:
    gap: float = option(
        0.1,
        "The gap to find; 0.1 is 10 points, or a tenth of the time limit.",
        aliases=("margin",),
        minimum=0.02,
    )
    rate: float | None = option(
        None,
        "The weaker policy's success, credit, or share of the time limit saved. Default: the value "
        "at which the gap is hardest to find.",
        minimum=0,
        maximum=0.98,
    )
    measure: Deciding = option("success", "The measure that is to decide.")
    time_limit: float | None = option(
        None,
        "The time limit, of which the gap is a share under --measure time.",
        minimum=0.001,
        metavar="SECONDS",
    )
    spread: float = option(
        0.3,
        "The standard deviation of one rollout's credit, or of its time as a share of the limit.",
        minimum=0.01,
        maximum=0.5,
    )
    policies: int = option(2, "How many policies are compared.", minimum=2, maximum=100)
    auroc: float = option(
        0.9,
        "How well the judge tells successes from failures: the AUROC in its audit.",
        minimum=0.5,
        maximum=0.999,
    )
    json: bool = option(False, "Print JSON, for programs.")

    def __attrs_post_init__(self) -> None:
        if self.gap > _LARGEST_GAP:
            whole = self.time_limit or 100
            raise ValueError(
                f"--gap must be at most {_LARGEST_GAP}, as it is a share. For {self.gap:g} "
                f"{'s' if self.time_limit else 'points'}, give {self.gap / whole:.2g}."
            )
        if (self.rate or 0) + self.gap > 1:
            raise ValueError("--rate and --gap add up to over 1. Both are fractions.")

    @property
    def rates(self) -> tuple[float, float]:
        """The stronger policy's, and the weaker one's."""
        weaker = (1 - self.gap) / 2 if self.rate is None else self.rate
        return weaker + self.gap, weaker


@attrs.frozen(kw_only=True)
class CompareOptions:
    run_a: Path = option(help="The first run folder.", positional=True)
    run_b: Path = option(
        help="The second run folder, with the same rollouts as the first.", positional=True
    )
    labels: Path | None = option(
        None, "A table of labels by case_id, for both runs.", metavar="FILE"
    )
    top: int = option(10, "How many of the rollouts that differ most to list.", minimum=0)
    json: bool = option(False, "Print JSON, for programs.")
