"""`--by FIELD`: how much each condition costs each policy."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from prm_judge import PrmJudgeError
from prm_judge._kit.words import listed
from prm_judge.records import Notes, Study
from prm_judge.results import Column, Metric, Row, Table
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats import _fields, _sentences
from prm_judge_metrics_stats._comparisons import Contest
from prm_judge_metrics_stats._family import StatisticsOptions
from prm_judge_metrics_stats._fields import Value
from prm_judge_metrics_stats._policies import SUCCESS, Field, Policy
from prm_judge_metrics_stats._robustness import robustness

_SECTION = "Conditions"
_FAILING = {
    "never started": "never start",
    "stalled": "stall",
    "regressed": "regress",
    "lost goal": "lose the goal",
}
_USUAL_BASELINES = ("nominal", "baseline", "base", "default", "normal", "clean", "original", "none")


def baseline_of(cases: Iterable[EvalCase], field: str, chosen: str | None) -> Value | None:
    """The chosen value; else one named like a baseline; else the commonest."""
    texts = (_fields.value_of(case, field) for case in cases)
    values = Counter(_fields.as_typed(text) for text in texts if text is not None)
    folded = {str(value).lower(): value for value in values}
    if not chosen or not values:
        usual = [folded[name] for name in _USUAL_BASELINES if name in folded]
        return next(iter(usual or [value for value, _ in values.most_common(1)]), None)
    wanted = _fields.as_typed(chosen.strip())
    if wanted not in values and str(wanted).lower() not in folded:
        raise PrmJudgeError(
            f"--baseline {chosen}: no case has this {field}."
            f"{_fields.closest(chosen, map(str, values))} They have {listed(list(values), 12)}."
        )
    return wanted if wanted in values else folded[str(wanted).lower()]


def condition_notes(study: Study, metrics: Sequence[Metric], options: StatisticsOptions) -> Notes:
    by = options.by or ""
    baseline = baseline_of((rollout.case for rollout in study.rollouts), by, options.baseline)
    series, lacking = _fields.split(study.rollouts, by)
    cells: list[Row] = []
    differences: list[Row] = []
    robust: list[Row] = []
    for benchmark, group in itertools.groupby(series, lambda key: key[0]):
        own = {model: series[benchmark, model] for _, model in group}
        everyone = (r for by_value in own.values() for rs in by_value.values() for r in rs)
        field = Field(
            study, everyone, options.replicate, lambda c: "" if _fields.is_task(by) else c.task_name
        )
        policies = {
            model: {v: field.policy(str(v), by_value[v]) for v in _fields.in_order(by_value)}
            for model, by_value in own.items()
        }
        for model, by_value in policies.items():
            names = {"benchmark": benchmark, "model": model}
            contest = Contest(benchmark, field, options.margin)
            rows = [names | row for row in _differences(contest, by_value, baseline, metrics)]
            drops = {row["value"]: row for row in rows if row["metric"] == SUCCESS}
            differences += rows
            cells += [
                names
                | _cell(
                    value,
                    by_value[value],
                    None if baseline is None else by_value.get(baseline),
                    drops.get(value),
                )
                for value in sorted(by_value, key=lambda value: value != baseline)
            ]
        robust += [{"benchmark": benchmark} | row for row in robustness(policies, baseline)]
    summary = {"conditions": differences, "robustness": robust}
    notes = Notes(config={"by": by, "baseline": baseline}, summary=summary)
    tables = [
        _table(by, baseline, cells, robust),
        _metric_table(by, differences, metrics),
        _robustness_table(by, robust),
    ]
    return notes + Notes(tables=[t for t in tables if t.rows]) + _fields.lacking_notes(by, lacking)


def _differences(
    contest: Contest,
    by_value: dict[Value, Policy],
    baseline: Value | None,
    metrics: Sequence[Metric],
) -> Iterable[Row]:
    """Holm's adjustment runs over a policy's conditions."""
    others = {policy.name: value for value, policy in by_value.items() if value != baseline}
    base = [policy for value, policy in by_value.items() if value == baseline]
    found, _ = contest.compare(
        itertools.product(map(by_value.__getitem__, others.values()), base), metrics
    )
    for row in itertools.chain(*found.values()):
        yield {
            "value": others[row.model_a],
            "metric": row.metric,
            "difference": row.difference,
            "ci_low": row.ci_low,
            "ci_high": row.ci_high,
            "resolved": row.leader is not None,
            "p_adjusted": row.p_adjusted,
            "source": row.source,
        }


def _cell(value: Value, policy: Policy, base: Policy | None, drop: Row | None) -> Row:
    success, low, high = policy.success().ends()
    drop = drop or {}
    growth: dict[str, float] = defaultdict(float)
    if base and drop.get("resolved") and drop["difference"] < 0:
        for side, sign in ((policy, 1), (base, -1)):
            for kind in filter(None, (r.details.get("failure_kind") for r in side.rollouts)):
                growth[kind.replace("_", " ")] += sign / len(side.rollouts)
    growing = [kind for kind, share in growth.items() if share > 1e-9]
    return {
        "value": value,
        "success": success,
        "ci_low": low,
        "ci_high": high,
        "source": drop.get("source", policy.source),
        "change": drop.get("difference"),
        "change_low": drop.get("ci_low"),
        "change_high": drop.get("ci_high"),
        "marked": drop.get("resolved"),
        "grows": max(growing, key=growth.__getitem__, default=None),
        "cases": [rollout.key for rollout in policy.rollouts],
    }


def _table(by: str, baseline: Value | None, cells: list[Row], robust: list[Row]) -> Table:
    hurt = sorted((c for c in cells if c["marked"] and c["change"] < 0), key=lambda c: c["change"])
    parts = [
        f"{cell['value']} costs {cell['model']} "
        + _sentences.points(-cell["change"], -cell["change_high"], -cell["change_low"])
        + f", as more {_FAILING.get(grows, grows)}" * bool(grows)
        for cell in hurt[:3]
        for grows in [cell["grows"]]
    ]
    more = f"; {len(hurt) - 3:,} more drops are marked" * (len(hurt) > 3)
    answer = f"Against {by} {baseline}, {'; '.join(parts)}{more}."
    if not hurt:
        answer = f"No {by} is shown to cost any policy success, against {baseline}."
    if resolved := [row for row in robust if row["more_robust"]]:
        answer += " " + max(resolved, key=lambda row: abs(row["difference"]))["sentence"]
    is_unchecked = any(cell["source"] == "judge" for cell in cells)
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "model")),
        Column("value", by),
        Column("success", "Success", "rate"),
        Column("ci_low", "95% low", "rate"),
        Column("ci_high", "95% high", "rate"),
        Column("change", f"Change from {baseline}", "points"),
        Column("change_low", "Change, low", "points"),
        Column("change_high", "Change, high", "points"),
        Column("marked", "More than luck"),
        Column("grows", "Failure that grows"),
        Column("source", "Source"),
    ]
    description = "Unchecked: " * is_unchecked + answer
    return Table(
        "conditions", f"Success by {by}", columns, cells, description, _SECTION, "heat_map"
    )


def _metric_table(by: str, rows: list[Row], metrics: Sequence[Metric]) -> Table:
    percent = {metric.name for metric in metrics if metric.is_percent} - {SUCCESS}
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "model", "metric")),
        Column("value", by),
        Column("difference", "Change", "points"),
        Column("ci_low", "95% low", "points"),
        Column("ci_high", "95% high", "points"),
        Column("resolved", "More than luck"),
    ]
    rows = [row for row in rows if row["metric"] in percent]
    description = "The condition less the baseline, by the judge."
    return Table("condition_metrics", f"Progress by {by}", columns, rows, description, _SECTION)


def _robustness_table(by: str, rows: list[Row]) -> Table:
    columns = [Column("benchmark", "Benchmark"), Column("value", by), Column("sentence", "Verdict")]
    description = "The difference between two policies' changes in success from the baseline."
    return Table("robustness", "Which policy is more robust", columns, rows, description, _SECTION)
