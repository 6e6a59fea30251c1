"""Warnings that both a dry run and an analysis give."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from prm_judge._base.options import flag_of
from prm_judge.grouping import grouped
from prm_judge.schema import Notice
from prm_judge.text import count

PLUGIN_FAILED = "plugin_failed"
MIN_POINTS = 8


def short_curve_message(cases: int, frames: int, seconds: float, params: Mapping[str, Any]) -> str:
    """Names the judge's own sampling flag: `frame_interval`, or one that ends in `fps`."""
    rates = [name for name in params.get("judge", {}).get("settings", ()) if name.endswith("fps")]
    if rates and seconds > 0:
        remedy = f"{flag_of(rates[0])} {math.ceil((MIN_POINTS + 1) / seconds)} or more"
    else:
        remedy = f"--frame-interval {max(1, (frames - 1) // MIN_POINTS)} or less"
    return (
        f"{count(cases, 'video')} gave fewer than {MIN_POINTS} points, too few for smoothing and "
        f"the path metrics to mean much. Use {remedy}."
    )


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """One warning for each code, in the first one's words."""
    by_code = grouped(notices, lambda notice: notice.code)
    return [
        Notice(code, same[0].message, tuple(dict.fromkeys(k for n in same for k in n.cases)))
        for code, same in by_code.items()
    ]
