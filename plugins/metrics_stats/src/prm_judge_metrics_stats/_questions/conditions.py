"""`--by FIELD`: how much each condition costs each policy."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import attrs

from prm_judge import PrmJudgeError
from prm_judge.plugin import did_you_mean
from prm_judge.results import CaseResult, Metric, Row, Run
from prm_judge.schema import EvalCase
from prm_judge.text import listed
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions import fields
from prm_judge_metrics_stats._questions.comparisons import Contest
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.policies import SUCCESS, Competitors, Policy
from prm_judge_metrics_stats._questions.robustness import robustness

_USUAL_BASELINES = ("nominal", "baseline", "base", "default", "normal", "clean", "original", "none")


@attrs.frozen
class Conditions:
    by: str
    baseline: Value | None
    cells: list[Row]
    """Each policy's success under each value."""
    differences: list[Row]
    robustness: list[Row]
    lacking: list[CaseResult]


def baseline_of(cases: Iterable[EvalCase], field: str, chosen: str | None) -> Value | None:
    """The chosen value; else one named like a baseline; else the commonest."""
    texts = (fields.value_of(case, field) for case in cases)
    values = Counter(fields.as_typed(text) for text in texts if text is not None)
    folded = {str(value).lower(): value for value in values}
    if not chosen or not values:
        usual = [folded[name] for name in _USUAL_BASELINES if name in folded]
        return next(iter(usual or [value for value, _ in values.most_common(1)]), None)
    wanted = fields.as_typed(chosen.strip())
    if wanted not in values and str(wanted).lower() not in folded:
        raise PrmJudgeError(
            f"--baseline {chosen}: no case has this {field}."
            f"{did_you_mean(chosen, map(str, values))} They have {listed(list(values), 12)}."
        )
    return wanted if wanted in values else folded[str(wanted).lower()]


def conditions(run: Run, metrics: Sequence[Metric], options: StatisticsOptions) -> Conditions:
    by = options.by or ""
    baseline = baseline_of((rollout.case for rollout in run.results), by, options.baseline)
    series, lacking = fields.split(run.results, by)

    def task_of(case: EvalCase) -> str:
        return "" if fields.is_task(by) else case.task_name

    cells: list[Row] = []
    differences: list[Row] = []
    robust: list[Row] = []
    for benchmark, group in itertools.groupby(series, lambda key: key[0]):
        own = {model: series[benchmark, model] for _, model in group}
        everyone = (r for by_value in own.values() for rs in by_value.values() for r in rs)
        competitors = Competitors(everyone, options.replicate, run.equal_tasks, task_of)
        policies = {
            model: {v: competitors.policy(str(v), by_value[v]) for v in fields.in_order(by_value)}
            for model, by_value in own.items()
        }
        for model, by_value in policies.items():
            names = {"benchmark": benchmark, "model": model}
            contest = Contest(benchmark, competitors, options.margin)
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
    return Conditions(by, baseline, cells, differences, robust, lacking)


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
