"""The flags of the statistics and of their commands."""

from pathlib import Path

import attrs

from prm_judge.plugin import option


@attrs.frozen(kw_only=True)
class StatisticsOptions:
    compare_metrics: tuple[str, ...] = option(
        (),
        "The metrics on which policies are compared. Default: the headline ones.",
        separator=",",
        metavar="METRIC",
    )
    margin: float = option(
        0.1, "The least gap in success that matters; 0.1 is 10 points.", minimum=0.001, maximum=1
    )
    by: str | None = option(
        None, "Show what each value of this field, such as lighting, costs.", metavar="FIELD"
    )
    baseline: str | None = option(
        None,
        "The value that --by compares with. Default: nominal, or the commonest.",
        metavar="VALUE",
    )
    over: str | None = option(
        None, "Follow success along this field, such as the training step.", metavar="FIELD"
    )
    replicate: str | None = option(
        None, "The field that tells training runs apart, such as seed.", metavar="FIELD"
    )


@attrs.frozen(kw_only=True)
class GateOptions:
    run_root: Path = option(help="The run that holds the new policy.")
    new: str = option(help="The policy to be merged.", metavar="POLICY")
    against: str = option(
        help="A policy of the same run, or another run folder, as RUN or POLICY=RUN.",
        metavar="POLICY",
    )
    margin: float = option(
        0.1, "The drop in success that may pass; 0.1 is 10 points.", minimum=0, maximum=1
    )
    trust_judge: bool = option(False, "Let the judge decide where the labels leave it open.")
    markdown: Path | None = option(None, "The text for a pull request. Default: RUN/gate.md.")
    junit: Path | None = option(None, "The JUnit XML. Default: RUN/gate.xml.")
    json: bool = option(False, "Print JSON, for programs.")


@attrs.frozen(kw_only=True)
class PlanOptions:
    gap: float = option(
        0.1,
        "The gap in success to find; 0.1 is 10 points.",
        aliases=("margin",),
        minimum=0.02,
        maximum=0.9,
    )
    rate: float | None = option(
        None,
        "The weaker policy's success rate. Default: the hardest case.",
        minimum=0,
        maximum=0.98,
    )
    policies: int = option(2, "How many are compared.", minimum=2, maximum=100)
    auroc: float = option(
        0.9, "How well the judge tells outcomes apart, from its audit.", minimum=0.5, maximum=0.999
    )
    json: bool = option(False, "Print JSON, for programs.")

    def __attrs_post_init__(self) -> None:
        if (self.rate or 0) + self.gap > 1:
            raise ValueError("--rate and --gap add up to over 1. Both are fractions.")

    @property
    def rates(self) -> tuple[float, float]:
        """The stronger policy's, and the weaker one's."""
        weaker = (1 - self.gap) / 2 if self.rate is None else self.rate
        return weaker + self.gap, weaker


@attrs.frozen(kw_only=True)
class CompareOptions:
    run_a: Path = option(help="A run folder.", positional=True)
    run_b: Path = option(help="A run folder with the same cases.", positional=True)
    labels: Path | None = option(None, "Outcomes by case_id, for both runs.", metavar="FILE")
    top: int = option(10, "How many of the cases that differ most to list.", minimum=0)
    json: bool = option(False, "Print JSON, for programs.")
