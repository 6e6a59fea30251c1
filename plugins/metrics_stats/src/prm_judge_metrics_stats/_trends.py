"""`--over FIELD`: each policy along an ordered field, and its best checkpoints."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from prm_judge._kit.words import count, listed
from prm_judge.records import Notes, Study
from prm_judge.results import Column, Metric, Row, Table
from prm_judge_metrics_stats import _fields
from prm_judge_metrics_stats._comparisons import Contest
from prm_judge_metrics_stats._family import StatisticsOptions
from prm_judge_metrics_stats._fields import Value
from prm_judge_metrics_stats._moments import ALPHA
from prm_judge_metrics_stats._policies import SUCCESS, Field, Policy

# Each checkpoint is set against this many of the best, not all, so that the cost stays linear.
_CHALLENGERS = 3


def trend_notes(study: Study, metrics: Sequence[Metric], options: StatisticsOptions) -> Notes:
    over = options.over or ""
    series, lacking = _fields.split(study.rollouts, over)
    metrics = [metric for metric in metrics if metric.is_percent and metric.name != SUCCESS]
    trends: list[Row] = []
    cells: list[Row] = []
    best: list[Row] = []
    for (benchmark, model), by_value in series.items():
        field = Field(study, itertools.chain(*by_value.values()), options.replicate)
        policies = {v: field.policy(str(v), by_value[v]) for v in _fields.in_order(by_value)}
        names = {"benchmark": benchmark, "model": model}
        rows = [
            names | row
            for row in _rows(Contest(benchmark, field, options.margin), policies, metrics)
        ]
        trends += rows
        success = [row for row in rows if row["metric"] == SUCCESS]
        for row in success:
            keys = [rollout.key for rollout in policies[row["value"]].rollouts]
            cells.append(row | {"success": row["mean"], "marked": row["among_best"], "cases": keys})
        if scored := [row for row in success if row["mean"] is not None]:
            top = max(scored, key=lambda row: row["mean"])
            # The top figure is partly luck, so its interval allows for having been picked.
            _, low, high = policies[top["value"]].success(ALPHA / len(scored)).ends()
            level = [row["value"] for row in scored if row["among_best"] and row is not top]
            best.append(
                top | {"ci_low": low, "ci_high": high, "of": len(scored), "level_with": level}
            )
    notes = Notes(config={"over": over}, summary={"trends": trends, "best_checkpoints": best})
    tables = [_table(over, cells, best, options.replicate)] if cells else []
    return notes + Notes(tables=tables) + _fields.lacking_notes(over, lacking)


def _rows(contest: Contest, policies: dict[Value, Policy], metrics: list[Metric]) -> Iterable[Row]:
    figures = {value: policy.figures(metrics) for value, policy in policies.items()}
    for metric in (None, *metrics):
        name, sign = (
            (metric.name, 1 if metric.better == "higher" else -1) if metric else (SUCCESS, 1)
        )
        means = {v: sign * mean for v, own in figures.items() if (mean := own[name][0]) is not None}
        top = sorted(means, key=lambda value: -means[value])[:_CHALLENGERS]
        pairs = [(policies[a], policies[b]) for a in top for b in means if means[a] > means[b]]
        compared = contest.compare(pairs, [metric] if metric else [], with_success=not metric)[0][
            name
        ]
        # Gupta's subset: those that no other leads, one-sided, allowing for the others.
        beaten = {
            row.model_b
            for row in compared
            if sign * row.difference > 0 and row.p_value / 2 < ALPHA / (len(means) - 1)
        }
        for value, policy in policies.items():
            yield (
                {"value": value, "metric": name}
                | dict(zip(("mean", "ci_low", "ci_high"), figures[value][name], strict=True))
                | {
                    "among_best": value in means and policy.name not in beaten,
                    "seeds": int(policy.design.seed.max()) + 1,
                    "source": "judge" if metric else policy.source,
                }
            )


def _table(over: str, cells: list[Row], best: list[Row], replicate: str | None) -> Table:
    answers = []
    for row in sorted(best, key=lambda row: -row["mean"])[:3]:
        rate, low, high = (100 * row[key] for key in ("mean", "ci_low", "ci_high"))
        level = (
            f"{listed(row['level_with'], 4)} can't be told from it"
            if row["level_with"]
            else "it leads the rest"
        )
        answers.append(
            f"{row['model']} is best at {over} {row['value']}: {rate:.0f}% ({low:.0f} to "
            f"{high:.0f}, as the pick of {row['of']}){f'; {level}' * (row['of'] > 1)}."
        )
    seeds = min(cell["seeds"] for cell in cells)
    spread = f"Ranges include the spread between {count(seeds, 'training run')}."
    if seeds == 1:
        spread = (
            f"With one {replicate or 'training run'}, a range speaks for that checkpoint alone."
        )
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "model")),
        Column("value", over),
        Column("success", "Success", "rate"),
        Column("ci_low", "95% low", "rate"),
        Column("ci_high", "95% high", "rate"),
        Column("marked", "Among the best"),
        Column("seeds", "Training runs"),
        Column("source", "Source"),
    ]
    is_unchecked = any(cell["source"] == "judge" for cell in cells)
    description = "Unchecked: " * is_unchecked + " ".join([*answers, spread])
    return Table(
        "trends", f"Success over {over}", columns, cells, description, "Checkpoints", "curves"
    )
