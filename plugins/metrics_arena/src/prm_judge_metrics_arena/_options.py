"""The options of the metric family and of `prmjudge rank`."""

from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge.plugin import columns_option, option

Ties = Literal["drop", "davidson", "half"]
Errors = Literal["sandwich", "fisher", "task"]
TIE_RULES = {
    "drop": "left out of the fit",
    "davidson": "modelled by Davidson's method",
    "half": "counted as half a win each",
}


def _above_zero(value: float) -> None:
    if not 0 < value <= 1:
        raise ValueError("must be above 0 and at most 1; 0.3 means 30%")


def _ties_option() -> Any:
    return option(
        "drop",
        "What the fit does with tied votes: drop them, model them (davidson), or count each as "
        "half a win.",
    )


@attrs.frozen(kw_only=True)
class ArenaOptions:
    tail_fraction: float = option(
        0.3, "The share of a curve's last points that TAIL averages.", validator=_above_zero
    )
    tail_gap: float = option(
        0.25,
        "The difference between MP and TAIL from which the report lists a rollout.",
        validator=_above_zero,
    )
    ties: Ties = _ties_option()


@attrs.frozen(kw_only=True)
class FitOptions:
    ties: Ties = _ties_option()
    errors: Errors = option(
        "sandwich",
        "The kind of standard errors: robust (sandwich), model-based (fisher), or robust and "
        "clustered by task.",
    )
    penalty: float = option(
        0.25,
        "The ridge penalty, used only where no finite fit exists, as with an undefeated policy.",
        minimum=1e-4,
        maximum=1e4,
    )


@attrs.frozen(kw_only=True)
class RankOptions(FitOptions):
    file: Path = option(
        help="A table of votes (model_a, model_b, winner), or a run folder.", positional=True
    )
    columns: tuple[str, ...] = columns_option()
    benchmark: str | None = option(None, "Use only the votes on this benchmark.")
    json: bool = option(False, "Print JSON, for programs.")
