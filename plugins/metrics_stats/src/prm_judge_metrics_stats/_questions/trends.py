"""`--over FIELD`: each policy along an ordered field, and its best checkpoints."""

import math
from collections.abc import Iterable, Mapping, Sequence

import attrs

from prm_judge.results import CaseResult, Metric, Row, Run
from prm_judge_metrics_stats._methods.moments import ALPHA
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions import fields
from prm_judge_metrics_stats._questions.comparisons import Contest
from prm_judge_metrics_stats._questions.directions import LEAST_STEPS, directions
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.gauges import Gauge
from prm_judge_metrics_stats._questions.orders import known_order
from prm_judge_metrics_stats._questions.policies import (
    SUCCESS,
    Competitors,
    Policy,
    metric_of,
    shared_measure,
)
from prm_judge_metrics_stats._questions.premises import sound_results

# Each checkpoint is set against this many of the best, not all, so that the cost stays linear.
_CHALLENGERS = 3


@attrs.frozen
class Trends:
    over: str
    rows: list[Row]
    """For each policy, value and metric."""
    cells: list[Row]
    """Those of the measure, with their cases."""
    best: list[Row]
    lacking: list[CaseResult]
    measure: str
    tests: list[Row]
    """For each policy, whether it rises or falls, and on which tasks."""
    unordered: list[Value]
    """Those of a policy that has no test because their order is not known."""


def trends(
    run: Run, metrics: Sequence[Metric], options: StatisticsOptions, gauges: Mapping[str, Gauge]
) -> Trends:
    over = options.over or ""
    series, lacking = fields.split(sound_results(run), over)
    metrics = [metric for metric in metrics if metric.is_percent and metric.name != SUCCESS]
    every_row: list[Row] = []
    cells: list[Row] = []
    best: list[Row] = []
    known = {key: known_order(own) for key, own in series.items()}
    orders = {key: known[key] or _as_given(own) for key, own in series.items()}
    groups = {
        key: Competitors(
            [(str(v), own[v]) for v in orders[key]],
            options.replicate,
            gauge=gauges[key[0]],
        )
        for key, own in series.items()
    }
    measure = shared_measure(groups.values())
    for (benchmark, model), competitors in groups.items():
        policies = dict(zip(orders[benchmark, model], competitors.policies, strict=True))
        contest = Contest(benchmark, competitors, options.margin)
        names = {"benchmark": benchmark, "model": model}
        rows = [names | row for row in _rows(contest, policies, metrics, measure)]
        every_row += rows
        success = [row for row in rows if row["metric"] == metric_of(measure)]
        for row in success:
            keys = [rollout.key for rollout in policies[row["value"]].rollouts]
            cells.append(row | {"success": row["mean"], "marked": row["among_best"], "cases": keys})
        if scored := [row for row in success if row["mean"] is not None]:
            top = max(scored, key=lambda row: row["mean"])
            # The top figure is partly luck, so its interval allows for having been picked.
            _, low, high = policies[top["value"]].figure(measure, ALPHA / len(scored))
            level = [row["value"] for row in scored if row["among_best"] and row is not top]
            best.append(
                top | {"ci_low": low, "ci_high": high, "of": len(scored), "level_with": level}
            )
    tests = directions({key: steps for key, steps in groups.items() if known[key]}, measure)
    unordered = (own for key, own in orders.items() if not known[key] and len(own) >= LEAST_STEPS)
    return Trends(over, every_row, cells, best, lacking, measure, tests, next(unordered, []))


def _as_given(values: Iterable[Value]) -> list[Value]:
    """Numbers by size, then the rest as they came, which is likelier right than the alphabet."""
    return sorted(values, key=lambda value: math.inf if isinstance(value, str) else value)


def _rows(
    contest: Contest, policies: dict[Value, Policy], metrics: list[Metric], measure: str
) -> Iterable[Row]:
    figures = {
        value: {metric_of(measure): policy.figure(measure)} | policy.figures(metrics)
        for value, policy in policies.items()
    }
    for metric in (None, *metrics):
        name = metric.name if metric else metric_of(measure)
        sign = -1 if metric and metric.better == "lower" else 1
        means = {v: sign * mean for v, own in figures.items() if (mean := own[name][0]) is not None}
        top = sorted(means, key=lambda value: -means[value])[:_CHALLENGERS]
        pairs = [(policies[a], policies[b]) for a in top for b in means if means[a] > means[b]]
        if metric:
            compared = contest.on_metrics(pairs, [metric])[name]
        else:
            compared = contest.on_measure(pairs, measure)
        # Gupta's subset: those that no other leads, one-sided, allowing for the others.
        beaten = {
            row.model_b
            for row in compared
            if sign * row.difference > 0 and row.interval.p[0] / 2 < ALPHA / (len(means) - 1)
        }
        for value, policy in policies.items():
            yield (
                {"value": value, "metric": name}
                | dict(zip(("mean", "ci_low", "ci_high"), figures[value][name], strict=True))
                | {
                    "among_best": value in means and policy.name not in beaten,
                    "seeds": int(policy.design.seed.max()) + 1,
                    "source": "judge" if metric else policy.estimate(measure).source,
                }
            )
