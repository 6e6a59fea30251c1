"""How long a rollout took to get halfway."""

from prm_judge.results import CaseResult, Metric


def half_time(result: CaseResult) -> float | None:
    times = result.trace.timestamps if result.trace else None
    if times is None or result.curve.max() < 0.5:
        return None
    return times[int((result.curve >= 0.5).argmax())]


HALF_TIME = Metric(
    name="T50",
    label="Time to halfway",
    meaning="Seconds until progress first reached 50%. Only rollouts that got there count.",
    better="lower",
    unit="s",
    compute=half_time,
)
