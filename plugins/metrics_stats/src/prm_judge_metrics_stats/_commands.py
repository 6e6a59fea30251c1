"""The options of `gate` and `plan`. Their work imports SciPy, so it waits until it is asked for."""

from __future__ import annotations

from pathlib import Path

import attrs

from prm_judge.files import to_json
from prm_judge.plugin import Command, option
from prm_judge.results import Row

_STATUS = {"pass": 0, "fail": 3, "undecided": 4}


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


def _gate(options: GateOptions) -> Row:
    from prm_judge_metrics_stats._gate import gate

    return gate(options)


def _plan(options: PlanOptions) -> Row:
    from prm_judge_metrics_stats._planning import plan

    return plan(options)


def _render(found: Row, options: GateOptions | PlanOptions) -> str:
    return to_json(found, indent=True).decode() if options.json else "\n".join(found["lines"])


COMMANDS = [
    Command(
        "gate",
        _gate,
        options=GateOptions,
        help="May a new policy be merged? Exits with 0 for pass, 3 for fail, 4 for undecided.",
        render=_render,
        status=lambda found, _: _STATUS[found["outcome"]],
    ),
    Command(
        "plan",
        _plan,
        options=PlanOptions,
        help="Say how many trials and labels a gap in success will take.",
        render=_render,
    ),
]
