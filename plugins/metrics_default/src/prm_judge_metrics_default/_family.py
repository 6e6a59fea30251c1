"""Decide each case's outcome, and fill in its metrics and events."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import Literal

import attrs
import numpy as np

from prm_judge.plugin import Analyser, option
from prm_judge.results import CaseResult, Run
from prm_judge_metrics_default import _formulas
from prm_judge_metrics_default._definitions import METRICS
from prm_judge_metrics_default._events import FAILURE_KINDS, failure_kind, find_events

_DEFAULT_THRESHOLD = 0.99
_CURVES_AT_ONCE = 1000


@attrs.frozen(kw_only=True)
class DefaultOptions:
    success_threshold: float = option(
        _DEFAULT_THRESHOLD, "The progress that counts as success.", minimum=0, maximum=1
    )
    success_source: Literal["progress", "label", "raw", "judge"] = option(
        "progress",
        "What decides success: the processed curve's peak, the label, the peak before "
        "smoothing, or the judge's own last success probability.",
    )
    metric_version: Literal["1.5", "1.0"] = option(
        "1.5", "1.0 gives the first paper's definitions, on unsmoothed curves."
    )
    event_min_change: float = option(
        0.1, "The least change that counts as a drop or a recovery.", minimum=0.001, maximum=1
    )


class DefaultMetrics(Analyser):
    metrics = METRICS

    def __init__(self, options: DefaultOptions) -> None:
        self._options = options
        self._first_paper = options.metric_version == "1.0"
        keeps_default = options.success_threshold == _DEFAULT_THRESHOLD
        self._threshold = 1.0 if self._first_paper and keeps_default else options.success_threshold

    def measure(self, run: Run) -> None:
        by_length: dict[int, list[CaseResult]] = defaultdict(list)
        for result in run.scored:
            by_length[len(result.curve)].append(result)
        for results in by_length.values():
            for start in range(0, len(results), _CURVES_AT_ONCE):
                self._measure_alike(results[start : start + _CURVES_AT_ONCE])
        run.config |= {
            "stagnation_delta": _formulas.STAGNATION_DELTA,
            "success_threshold": self._threshold,
            "success_source": self._options.success_source,
            "fns_weights": list(_formulas.WEIGHTS),
            "sqs_weights": list(_formulas.WEIGHTS),
            "drr_epsilon": _formulas.DRR_EPSILON,
            "drawdown_tolerance": _formulas.DRAWDOWN_TOLERANCE,
            "metric_version": self._options.metric_version,
        }
        self._warn(run)

    def summarize(self, run: Run) -> None:
        kinds: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for result in run.scored:
            if kind := result.details.get("failure_kind"):
                case = result.case
                kinds[case.benchmark, case.model][kind] += 1
                kinds[case.benchmark, case.model, case.task_name][kind] += 1
        for row in (*run.leaderboard, *run.groups):
            mix = kinds[tuple(row[key] for key in ("benchmark", "model", "task") if key in row)]
            row["failure_kinds"] = {kind: mix[kind] for kind in FAILURE_KINDS}

    def _measure_alike(self, results: list[CaseResult]) -> None:
        unsmoothed = np.stack([result.unsmoothed for result in results])
        curves = unsmoothed if self._first_paper else np.stack([r.curve for r in results])
        computed = _formulas.curve_metrics(curves, first_paper=self._first_paper)
        columns = {name: values.tolist() for name, values in computed.items()}
        raw_peaks = unsmoothed.max(axis=1).tolist()
        change = self._options.event_min_change
        for row, result in enumerate(results):
            self._decide(result, columns["MP"][row], raw_peaks[row])
            values = {name: column[row] for name, column in columns.items()}
            values["SR"] = None if result.success is None else float(result.success)
            values["DRR"] = None if math.isnan(values["DRR"]) else values["DRR"]
            values["FNS"] = values["FNS"] if result.success is False else None
            values["SQS"] = values["SQS"] if result.success else None
            result.metrics |= {metric.name: values[metric.name] for metric in METRICS}
            failed = result.success is False
            result.details["events"] = find_events(result, change, self._threshold)
            result.details["failure_kind"] = (
                failure_kind(result, change, self._threshold) if failed else None
            )

    def _decide(self, result: CaseResult, peak: float, raw_peak: float) -> None:
        source = self._options.success_source
        if source == "judge":
            probabilities = result.trace.success_probs if result.trace else None
            result.verdict = probabilities[-1] >= 0.5 if probabilities else None
        else:
            result.verdict = (raw_peak if source == "raw" else peak) >= self._threshold
        by_label = source == "label" and result.label is not None
        result.success = result.label == "success" if by_label else result.verdict

    def _warn(self, run: Run) -> None:
        source, scored = self._options.success_source, run.scored
        by_curve = scored if source == "progress" else []
        if source == "label" and (by_curve := [r for r in scored if r.label is None]):
            run.warn(
                "unlabelled_cases",
                f"{len(by_curve)} of {len(scored)} cases have no label, so their curves decide "
                "their success. Label them to use labels alone.",
                by_curve,
            )
        hidden = [r for r in by_curve if not r.success and r.unsmoothed.max() >= self._threshold]
        if hidden:
            run.warn(
                "smoothing_hides_success",
                f"In {len(hidden)} of {len(scored)} cases the curve reaches {self._threshold:g} "
                "only before smoothing, so the case counts as a failure. To count these as "
                "successes, use --success-source raw.",
                hidden,
            )
        if undecided := [result for result in scored if result.success is None]:
            run.warn(
                "no_success_probability",
                f"The judge gave no success probability for {len(undecided)} of {len(scored)} "
                "cases, so SR leaves them out. Use --success-source progress.",
                undecided,
            )
