"""Where policies differ: how far they get, how soon they succeed, and why they fail."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Row
from prm_judge.reviews import Labels, group_reason
from prm_judge.rubrics import Rubric
from prm_judge.text import reason_key
from prm_judge_metrics_stats._questions.figures import figure_on, narrowing
from prm_judge_metrics_stats._questions.gauges import REACHED
from prm_judge_metrics_stats._questions.policies import Policy
from prm_judge_metrics_stats._questions.standings import Benchmark

_MOST_MOMENTS = 60


def funnel(benchmark: Benchmark) -> Iterator[Row]:
    """For each rubric, policy and stage: the share that reaches it, and who stops there."""
    if not any(name.startswith(REACHED) for name in benchmark.measured):
        return
    rubric_of = {r.case.task_name: r.outcome.rubric for r in benchmark.rollouts}
    for rubric, names in grouped(benchmark.tasks, rubric_of.__getitem__).items():
        tasks = np.isin(benchmark.tasks, names)
        if not rubric or any(REACHED + s not in benchmark.measured for s in rubric.stages):
            continue
        for standing in benchmark.standings:
            own = [
                r for r in benchmark.policies[standing.model].rollouts if r.outcome.rubric == rubric
            ]
            if not own:
                continue
            ends = grouped(own, lambda rollout: rollout.outcome.stages_reached)
            policies = [_policy(benchmark, REACHED + s, standing.model) for s in rubric.stages]
            found = [figure_on(benchmark, p, tasks & p.design.has_task) for p in policies]
            shares = [(1.0, None, None), *narrowing([share for share, _ in found])]
            sources = [standing.source, *(source for _, source in found)]
            if any(share[0] is None for share in shares):
                continue
            for place, (share, source) in enumerate(zip(shares, sources, strict=True)):
                yield (
                    {"benchmark": benchmark.name, "model": standing.model}
                    | {"tasks": "" if tasks.all() else ", ".join(names)}
                    | {"stage": rubric.name(place), "place": place, "source": source}
                    | dict(zip(("share", "ci_low", "ci_high"), share, strict=True))
                    | _stopping(rubric, place, ends.get(place, []))
                )


def timeline(benchmark: Benchmark) -> Iterator[Row]:
    """For each policy: the share that has succeeded, from 0 s to the time limit.

    Where only some successes are timed, they stand for all of the policy's.
    """
    if "time" not in benchmark.measured or not (limit := benchmark.measured["time"].gauge.seconds):
        return
    for standing in benchmark.standings:
        if standing.time is None or standing.success is None:
            continue
        policy = _policy(benchmark, "time", standing.model)
        tasks = (
            benchmark.common_tasks
            if policy.covers(benchmark.common_tasks)
            else policy.design.has_task
        )
        weights = policy.design.weights(tasks)[:, 0].tolist()
        timed = [
            (seconds, weight, rollout)
            for rollout, weight in zip(policy.rollouts, weights, strict=True)
            if weight and (seconds := policy.time_of(rollout)) is not None
        ]
        whole = sum(weight for _, weight, _ in timed)
        steps = _steps([one for one in timed if one[0] <= limit], limit)
        share = 0.0
        for moment in sorted({0.0, limit, *steps}):
            step = steps.get(moment, [])
            share += sum(weight / whole for _, weight, _ in step) * standing.success
            yield {
                "benchmark": benchmark.name,
                "model": standing.model,
                "seconds": moment,
                "share": round(share, 12),
                "source": standing.source,
                "cases": [rollout.key for *_, rollout in step],
                "moments": [seconds for seconds, *_ in step],
            }


def reasons(benchmark: Benchmark, files: Collection[Labels]) -> Iterator[Row]:
    """For each policy, its labelled failures by reason, the commonest first. The judge's failures
    count too once any of them has been named with its group."""
    failures = [r for r in benchmark.rollouts if r.success is False]
    given = {rollout.key: _reason(rollout, files) for rollout in failures}
    has_unlabelled = any(given[rollout.key] for rollout in failures if not rollout.label)
    failures = [rollout for rollout in failures if has_unlabelled or rollout.label]
    by_reason = grouped(failures, lambda r: reason_key(given[r.key]))
    by_reason.pop("", None)
    totals = Counter(rollout.case.model for rollout in failures)
    for alike in sorted(by_reason.values(), key=lambda rollouts: -len(rollouts)):
        [(reason, _)] = Counter(given[rollout.key] for rollout in alike).most_common(1)
        by_model = grouped(alike, lambda rollout: rollout.case.model)
        for model in (s.model for s in benchmark.standings if s.model in by_model):
            own = by_model[model]
            yield {
                "benchmark": benchmark.name,
                "model": model,
                "reason": reason,
                "count": len(own),
                "failures": totals[model],
                "cases": [rollout.key for rollout in own],
                "moments": [max(r.outcome.stage_times.values(), default=None) for r in own],
            } | ({"unlabelled": sum(not r.label for r in own)} if has_unlabelled else {})


def _reason(failure: CaseResult, files: Collection[Labels]) -> str:
    """A note beside an assisted success is seldom about why it needed help."""
    if not failure.label:
        return group_reason(failure.key, files) or ""
    return "needed an intervention" if failure.outcome.is_assisted else failure.outcome.reason or ""


def _policy(benchmark: Benchmark, measure: str, model: str) -> Policy:
    return next(policy for policy in benchmark.measured[measure].policies if policy.name == model)


def _stopping(rubric: Rubric, place: int, rollouts: Sequence[CaseResult]) -> Row:
    """Each is worth watching from where it reached its last stage."""
    return {
        "stopped": len(rollouts),
        "cases": [rollout.key for rollout in rollouts],
        "moments": [rollout.outcome.stage_times.get(rubric.name(place)) for rollout in rollouts],
    }


_Timed = tuple[float, float, CaseResult]


def _steps(timed: Sequence[_Timed], limit: float) -> dict[float, list[_Timed]]:
    """By moment. Too many moments are rounded up to a grid."""
    if len(exact := grouped(timed, lambda one: one[0])) <= _MOST_MOMENTS:
        return exact
    width = limit / _MOST_MOMENTS
    return grouped(timed, lambda one: min(limit, round(math.ceil(one[0] / width) * width, 6)))
