"""Whether a policy improves along an ordered field, and which of its tasks get worse."""

from collections.abc import Iterator, Mapping

import numpy as np

from prm_judge.results import Row
from prm_judge_metrics_stats._methods.means import Sample
from prm_judge_metrics_stats._methods.moments import ALPHA, Array
from prm_judge_metrics_stats._methods.padded import Interval
from prm_judge_metrics_stats._methods.ranks import holm_factors
from prm_judge_metrics_stats._methods.slopes import padded_variance, slope
from prm_judge_metrics_stats._questions.figures import task_figures
from prm_judge_metrics_stats._questions.policies import Basis, Competitors, Policy, basis_of
from prm_judge_metrics_stats._questions.standings import common_tasks

LEAST_STEPS = 3


def directions(groups: Mapping[tuple[str, str], Competitors], measure: str) -> list[Row]:
    """`groups` has the steps of each benchmark and policy, in order. Holm's adjustment runs over
    the policies, and over each one's tasks."""
    found = {key: _overall(steps, measure) for key, steps in groups.items()}
    tested = {key: one for key, one in found.items() if one and np.isfinite(one[0].p[0])}
    factors = holm_factors(np.array([line.p[0] for line, _ in tested.values()])) if tested else ()
    rows = []
    for (key, (line, steps)), factor in zip(tested.items(), factors, strict=True):
        by_task = list(_tasks(groups[key], measure)) if len(groups[key].tasks) > 1 else []
        rows.append(
            {"benchmark": key[0], "model": key[1], "steps": steps}
            | {"num_tasks": len(groups[key].tasks)}
            | _test(line, 0, float(factor))
            | {"tasks": sorted(by_task, key=lambda row: row["slope"])}
        )
    return rows


def _test(line: Interval, column: int, factor: float) -> Row:
    value, low, high = line.ends(column, ALPHA / factor)
    p = min(1.0, float(line.p[column]) * factor)
    direction = ("rising" if (value or 0) > 0 else "falling") if p < ALPHA else None
    return {"direction": direction, "p": p, "slope": value, "ci_low": low, "ci_high": high}


def _overall(steps: Competitors, measure: str) -> tuple[Interval, int] | None:
    """On the same tasks at each step, so that a task that joins later is no trend."""
    rated = [step for step in steps.policies if step.has_figure(measure)]
    if len(rated) < LEAST_STEPS:
        return None
    tasks = common_tasks(rated)
    basis, figures = basis_of(measure, rated, tasks), np.full((4, len(steps.policies), 1), np.nan)
    for place, step in enumerate(steps.policies):
        if step in rated and step.covers(tasks) and _rests_on(basis, step):
            rate = step.rate(basis, tasks)
            worst, best = rate.narrowest
            variance = np.maximum(worst.variance, best.variance) + rate.unseen
            if len(rate.by_seed) > 1:
                variance = np.fmax(variance, np.nanvar(rate.by_seed, ddof=1) / len(rate.by_seed))
            variance = padded_variance(rate.value, variance, worst.size)
            figures[:, place] = worst.value, best.value, worst.size, variance
    places = np.flatnonzero(~np.isnan(figures[0]))
    return (slope(*figures), int(np.ptp(places))) if len(places) >= LEAST_STEPS else None


def _rests_on(basis: Basis, step: Policy) -> bool:
    """Among labelled steps, one without a label could be anything, and is left out."""
    return basis != "labels" or step.labelled > 0


def _tasks(steps: Competitors, measure: str) -> Iterator[Row]:
    """Those that rise or fall."""
    basis = basis_of(measure, steps.policies, np.ones(len(steps.tasks), bool))
    figures = np.full((4, len(steps.policies), len(steps.tasks)), np.nan)
    for place, step in enumerate(steps.policies):
        if step.has_figure(measure) and _rests_on(basis, step):
            figures[:, place] = _by_task(step, basis)
    line = slope(*figures)
    tested = np.flatnonzero(
        np.isfinite(line.p) & ((~np.isnan(figures[0])).sum(axis=0) >= LEAST_STEPS)
    )
    factors = holm_factors(line.p[tested]) if len(tested) else ()
    for task, factor in zip(tested.tolist(), factors, strict=True):
        if line.p[task] * factor < ALPHA:
            yield {"task": steps.tasks[task]} | _test(line, task, float(factor))


def _by_task(step: Policy, basis: Basis) -> Array:
    """Each task's worst and best figure, size and variance."""
    design, known = step.design, step.known(basis)
    sample = Sample(design, known, np.isnan(known), step.limits(basis))
    worst, best = (design.by_task(sample.units(fill)) for fill in (0, 1))
    size = np.where(worst.count > 0, worst.count, np.nan)
    spread = np.maximum(worst.variance, best.variance) / size
    variance = padded_variance((worst.mean + best.mean) / 2, spread, size)
    found = np.hstack([worst.mean, best.mean, size, variance]).T
    for task, own in task_figures(step).items() if step.has_sample(design.has_task) else ():
        value, low, high = own.figure
        if own.source == "corrected" and value is not None and low is not None and high is not None:
            # Its interval, read as that of a normal estimate.
            found[:, task] = (
                value,
                value,
                own.labelled,
                (max(high - value, value - low) / 1.96) ** 2,
            )
    return np.where(np.isnan(size.T), np.nan, found)
