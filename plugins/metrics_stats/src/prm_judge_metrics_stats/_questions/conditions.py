"""`--by FIELD`: how much each condition costs each policy."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs

from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import did_you_mean
from prm_judge.results import CaseResult, Metric, Row, Run
from prm_judge.schema import EvalCase
from prm_judge.text import listed, reason_key
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions import fields
from prm_judge_metrics_stats._questions.agreement import rank_agreement
from prm_judge_metrics_stats._questions.comparisons import Contest
from prm_judge_metrics_stats._questions.fields import Value
from prm_judge_metrics_stats._questions.gauges import Gauge
from prm_judge_metrics_stats._questions.orders import by_name
from prm_judge_metrics_stats._questions.policies import (
    Competitors,
    Policy,
    metric_of,
    shared_measure,
)
from prm_judge_metrics_stats._questions.premises import sound_results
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
    measure: str
    agreement: list[Row]
    """Whether the policies rank under each value as they do under the baseline."""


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
            f"--baseline {chosen}: no rollout has this {field}."
            f"{did_you_mean(chosen, map(str, values))} They have {listed(list(values), 12)}."
        )
    return wanted if wanted in values else folded[str(wanted).lower()]


def conditions(
    run: Run, metrics: Sequence[Metric], options: StatisticsOptions, gauges: Mapping[str, Gauge]
) -> Conditions:
    by = options.by or ""
    baseline = baseline_of((rollout.case for rollout in run.results), by, options.baseline)
    series, lacking = fields.split(sound_results(run), by)

    def task_of(case: EvalCase) -> str:
        return "" if fields.is_task(by) else case.task_name

    contests = []
    for benchmark, keys in grouped(series, lambda key: key[0]).items():
        sides = [(key, value) for key in keys for value in by_name(series[key])]
        named = [(str(value), series[key][value]) for key, value in sides]
        competitors = Competitors(named, options.replicate, task_of, gauges[benchmark])
        policies: dict[str, dict[Value, Policy]] = defaultdict(dict)
        for ((_, model), value), policy in zip(sides, competitors.policies, strict=True):
            policies[model][value] = policy
        contests.append((Contest(benchmark, competitors, options.margin), policies))
    measure = shared_measure(contest.competitors for contest, _ in contests)
    cells: list[Row] = []
    differences: list[Row] = []
    robust: list[Row] = []
    agreement: list[Row] = []
    for contest, policies in contests:
        for model, by_value in policies.items():
            names = {"benchmark": contest.benchmark, "model": model}
            base = None if baseline is None else by_value.get(baseline)
            rows = [names | row for row in _differences(contest, by_value, base, metrics, measure)]
            drops = {row["value"]: row for row in rows if row["metric"] == metric_of(measure)}
            differences += rows
            cells += [
                names | _cell(value, by_value[value], base, drops.get(value, {}), measure)
                for value in sorted(by_value, key=lambda value: value != baseline)
            ]
        found = robustness(policies, baseline, measure)
        robust += [{"benchmark": contest.benchmark} | row for row in found]
        if not fields.is_task(by):
            found = list(rank_agreement(policies, baseline, measure))
            agreement += [{"benchmark": contest.benchmark} | row for row in found]
    return Conditions(by, baseline, cells, differences, robust, lacking, measure, agreement)


def _differences(
    contest: Contest,
    by_value: dict[Value, Policy],
    base: Policy | None,
    metrics: Sequence[Metric],
    measure: str,
) -> Iterable[Row]:
    """Holm's adjustment runs over a policy's conditions."""
    values = {policy.name: value for value, policy in by_value.items()}
    pairs = [(policy, base) for policy in by_value.values() if base and policy is not base]
    for row in itertools.chain(*contest.on_everything(pairs, measure, metrics).values()):
        yield {
            "value": values[row.model_a],
            "metric": row.metric,
            "difference": row.difference,
            "ci_low": row.ci_low,
            "ci_high": row.ci_high,
            "resolved": row.leader is not None,
            "p_adjusted": row.p_adjusted,
            "source": row.source,
        }


def _cell(value: Value, policy: Policy, base: Policy | None, drop: Row, measure: str) -> Row:
    success, low, high = policy.figure(measure)
    sides = [policy, base] if base else [policy]
    growth: dict[str, float] = defaultdict(float)
    if base and drop.get("resolved") and drop["difference"] < 0:
        how = _way_to_tell_failures([*policy.rollouts, *base.rollouts])
        for side, sign in ((policy, 1), (base, -1)):
            for kind in filter(None, map(how, side.rollouts)):
                growth[kind] += sign / len(side.rollouts)
    growing = [kind for kind, share in growth.items() if share > 1e-9]
    return {
        "value": value,
        "success": success,
        "ci_low": low,
        "ci_high": high,
        "source": drop.get("source") or policy.estimate(measure).source,
        "change": drop.get("difference"),
        "change_low": drop.get("ci_low"),
        "change_high": drop.get("ci_high"),
        "marked": drop.get("resolved"),
        "awaits_labels": any(s.labelled for s in sides) and any(s.unlabelled for s in sides),
        "grows": max(growing, key=growth.__getitem__, default=None),
        "cases": [rollout.key for rollout in policy.rollouts],
    }


def _way_to_tell_failures(rollouts: Sequence[CaseResult]) -> Callable[[CaseResult], str | None]:
    """Stages and reasons say what the robot did. A curve's shape is only the last resort."""

    def stage(rollout: CaseResult) -> str | None:
        if rollout.success or (reached := rollout.outcome.stages_reached) is None:
            return None
        return f"stop after {rollout.outcome.stage}" if reached else "reach no stage"

    def reason(rollout: CaseResult) -> str | None:
        given = reason_key(rollout.outcome.reason or "") if rollout.success is False else ""
        return f'fail as "{given}"' if given else None

    def shape(rollout: CaseResult) -> str | None:
        return (rollout.details.get("failure_kind") or "").replace("_", " ") or None

    return next((way for way in (stage, reason) if any(map(way, rollouts))), shape)
