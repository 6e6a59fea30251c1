"""The family that runs last, when every metric has been measured."""

from __future__ import annotations

import attrs

from prm_judge.plugin import Stages, option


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


def statistics(options: StatisticsOptions) -> Stages:
    # It imports SciPy, which commands that analyse nothing should not wait for.
    from prm_judge_metrics_stats._stages import Statistics

    return Statistics(options)
