"""The metrics, in the order that every table shows them."""

from prm_judge.outcomes import SuccessRule
from prm_judge.results import Metric


def _milestone(percent: int) -> Metric:
    meaning = f"Share of rollouts whose progress reached {percent}% at some point."
    return Metric(f"M{percent}", f"Reached {percent}%", meaning, unit="rate")


def success_rate(rule: SuccessRule) -> Metric:
    """1.5's SR, named for what it counts."""
    level = f"{100 * rule.threshold:g}%"
    reached = f"Share of rollouts whose progress reached {level} at some point"
    label, meaning = {
        "progress": (f"Reached {level}", f"{reached}."),
        "raw": (f"Reached {level}", f"{reached}, before smoothing."),
        "label": (f"Label, or reached {level}", f"{reached}, unless a label says otherwise."),
        "judge": ("Judge's success rate", "Share of rollouts that the judge calls a success."),
    }[rule.source]
    return Metric("SR", label, meaning, unit="rate", headline=True)


METRICS = (
    _milestone(25),
    _milestone(50),
    _milestone(75),
    success_rate(
        SuccessRule(source="progress", threshold=0.99, metric_version="1.5", is_given=False)
    ),
    Metric("MP", "Max progress", "The highest progress that a rollout reached.", headline=True),
    Metric(
        "PPL",
        "Path-weighted progress",
        "Max progress, discounted for going back and forth on the way.",
    ),
    Metric(
        "CRA",
        "Cumulative regret",
        "How far a rollout stayed below its best so far, on average, as a share of its peak.",
        better="lower",
    ),
    Metric("STR", "Stagnation", "Share of steps in which progress barely changed.", better="lower"),
    Metric(
        "DRR",
        "Drawdown recovery",
        "How much of its largest drop a rollout won back. Only rollouts that dropped count.",
    ),
    Metric(
        "FNS",
        "Failure near-success",
        "How close a failure came to succeeding. Only those that SR counts as failures.",
    ),
    Metric(
        "SQS",
        "Success quality",
        "How directly and steadily a success got there. Only those that SR counts as successes.",
    ),
)
