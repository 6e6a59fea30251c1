"""Each rollout's metrics and events, and each policy's kinds of failure."""

from collections import Counter, defaultdict

import attrs
import numpy as np

from prm_judge.curves import stacked
from prm_judge.outcomes import SuccessRule
from prm_judge.plugin import Stages, option
from prm_judge.records import Measures, Notes
from prm_judge.results import CaseResult, Row, Run
from prm_judge_metrics_default import _formulas
from prm_judge_metrics_default._definitions import METRICS, success_rate
from prm_judge_metrics_default._events import FAILURE_KINDS, failure_kind, find_events, may_stall

_CONSTANTS = {
    "stagnation_delta": _formulas.STAGNATION_DELTA,
    "fns_weights": list(_formulas.WEIGHTS),
    "sqs_weights": list(_formulas.WEIGHTS),
    "drr_epsilon": _formulas.DRR_EPSILON,
    "drawdown_tolerance": _formulas.DRAWDOWN_TOLERANCE,
}


@attrs.frozen(kw_only=True)
class DefaultOptions:
    event_min_change: float = option(
        0.1, "The least change that counts as a drop or a recovery.", minimum=0.001, maximum=1
    )


class DefaultMetrics(Stages):
    metrics = METRICS

    def __init__(self, options: DefaultOptions) -> None:
        self._change = options.event_min_change

    def measure(self, run: Run) -> Measures:
        scored, threshold = run.scored, run.rule.threshold
        first_paper = run.rule.metric_version == "1.0"
        values = {metric.name: np.full(len(scored), np.nan) for metric in METRICS}
        curves = {i: r.unsmoothed if first_paper else r.curve for i, r in enumerate(scored)}
        for rows, block in stacked(curves):
            for name, column in _formulas.curve_metrics(block, first_paper=first_paper).items():
                values[name][rows] = column
        values["SR"] = np.array([_counts_in_sr(r, run.rule) for r in scored], np.float64)
        values["FNS"][values["SR"] != 0] = values["SQS"][values["SR"] != 1] = np.nan
        may_have_stalls = np.zeros(len(scored), bool)
        for rows, block in stacked({i: rollout.curve for i, rollout in enumerate(scored)}):
            may_have_stalls[rows] = may_stall(block)
        events = [
            find_events(rollout, self._change, threshold, with_stalls=with_stalls)
            for rollout, with_stalls in zip(scored, may_have_stalls.tolist(), strict=True)
        ]
        kinds = [
            failure_kind(r, self._change, threshold) if r.success is False else None for r in scored
        ]
        return Measures(
            {name: column.tolist() for name, column in values.items()},
            {"events": events, "failure_kind": kinds},
            Notes(config=_CONSTANTS),
        )

    def estimate(self, run: Run) -> Run:
        mixes: dict[tuple[str | None, ...], Counter[str | None]] = defaultdict(Counter)
        for rollout in run.scored:
            case, kind = rollout.case, rollout.details.get("failure_kind")
            for task in (None, case.task_name):
                mixes[case.benchmark, case.model, task][kind] += 1

        def with_mix(row: Row) -> Row:
            mix = mixes[row["benchmark"], row["model"], row.get("task")]
            return row | {"failure_kinds": {kind: mix[kind] for kind in FAILURE_KINDS}}

        groups, leaderboard = [*map(with_mix, run.groups)], [*map(with_mix, run.leaderboard)]
        metrics = [success_rate(run.rule) if m.name == "SR" else m for m in run.metrics]
        return attrs.evolve(run, groups=groups, leaderboard=leaderboard, metrics=tuple(metrics))


def _counts_in_sr(rollout: CaseResult, rule: SuccessRule) -> bool | None:
    """1.5's formula, which the rollout's outcome need not follow."""
    if rule.source == "judge":
        return rollout.outcome.judge_success
    if rule.source == "label" and rollout.label:
        return rollout.success
    is_unsmoothed = rule.source == "raw" or rule.metric_version == "1.0"
    return bool((rollout.unsmoothed if is_unsmoothed else rollout.curve).max() >= rule.threshold)
