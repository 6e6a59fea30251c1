"""The flags and commands of 1.5 that have no owner today."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base.options import option

VISUALIZE = "visualize"


@attrs.frozen(kw_only=True)
class SharedJudgeFlags:
    """Flags that scripts for PRM-as-a-Judge 1.5 pass whichever judge they select."""

    prm_path: str | None = option(None, "The judge's weights.", aliases=("grm_path",))
    frame_interval: str | None = option(None, "Frames between samples.", metavar="N")
    batch_size: str | None = option(None, "Samples scored at once.", metavar="N")
    eval_mode: str | None = option(None, "How a pairwise judge compares frames.")
    goal_fallback: Path | None = option(None, "The goal image for rollouts that have none.")
    keep_cache: bool = option(False, "Keep the sampled frames as PNG files.")


def as_visualize(given: Mapping[str, Any], offered: set[str]) -> dict[str, Any]:
    """1.5's `visualize` is `report` with plots, and succeeded whatever the cases' status."""
    return dict.fromkeys({"visualize", "allow_partial"} & offered, True) | dict(given)
