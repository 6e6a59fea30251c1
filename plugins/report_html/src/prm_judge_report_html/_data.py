"""An analysed run as the JSON that the page's scripts read. static/data.d.ts declares it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge.outcomes import Outcome
from prm_judge.results import CaseResult, Metric, Row, Run, Table
from prm_judge.schema import ProgressTrace
from prm_judge_report_html._alike import failure_groups
from prm_judge_report_html._links import Source
from prm_judge_report_html._measures import reason_of_group, reasons_of, shown_measures
from prm_judge_report_html._packing import Pool, pack
from prm_judge_report_html._strips import strips
from prm_judge_report_html._views import MOST_POLICIES, PALETTE, SHADES, View, views_of

_CONFIG = ("success_source", "success_threshold", "task_weighting")


def shown_metrics(run: Run) -> list[Metric]:
    """The headline metrics first, then the rest in the run's order."""
    has_judge = any(result.judged and not result.abstained for result in run.results)
    return sorted(run.metrics if has_judge else [], key=lambda metric: not metric.headline)


def page_data(run: Run, sources: list[dict[str, Source]]) -> dict[str, Any]:
    metrics, measures = shown_metrics(run), shown_measures(run)
    numbers = {result.key: number for number, result in enumerate(run.results)}

    said = run.verdicts[0].covers if len(run.verdicts) == 1 else ()

    def cases(keys: Iterable[str]) -> list[int]:
        return [numbers[key] for key in keys if key in numbers]

    def aggregates(rows: Iterable[Row]) -> list[Row]:
        return [_aggregate(run, row, metrics, measures) for row in rows]

    return {
        "config": {name: run.config.get(name) for name in _CONFIG},
        "strips": strips(run, sources),
        "alike": failure_groups(run, sources),
        "palette": PALETTE,
        "shades": SHADES,
        "mostCharted": MOST_POLICIES,
        "metrics": list(map(_described, metrics)),
        "measures": list(map(_described, measures)),
        "deciding": [[verdict.benchmark, verdict.measure] for verdict in run.verdicts],
        "leaderboard": aggregates(run.ranked(run.leaderboard)),
        "medians": aggregates(run.ranked(run.medians)),
        "groups": aggregates(run.groups),
        "warnings": [
            {"code": warning.code, "message": warning.message, "cases": cases(warning.cases)}
            | {"isSaid": warning.code in said}
            for warning in run.warnings
        ],
        "tables": [_table(run, table, numbers) for table in run.tables],
        **_cases(run, metrics, sources),
    }


def _described(metric: Metric) -> Row:
    fields = attrs.asdict(metric, filter=lambda field, _: field.name != "compute")
    return fields | {"arrow": metric.arrow}


def _aggregate(run: Run, row: Row, metrics: Sequence[Metric], measures: Sequence[Metric]) -> Row:
    """`figures` has each metric's value, count and, if there is one, interval."""
    intervals = row.get("intervals") or {}
    kept = ("benchmark", "model", "task", "num_cases", "num_errors", "rank_range", "letters")
    figures = [
        [row[m.name], row["counts"][m.name], *(intervals.get(m.name) or ())] for m in metrics
    ]
    return {
        **{key: row[key] for key in kept if key in row},
        "figures": figures,
        "outcomes": {
            measure.name: attrs.asdict(figure, filter=attrs.filters.exclude(*kept, "measure"))
            for measure in measures
            if (figure := run.figure_of(row, measure.name))
        },
    }


def _table(run: Run, table: Table, numbers: dict[str, int]) -> dict[str, Any]:
    columns = [column for column in table.columns if column.key != "cases"]
    return {
        "name": table.name,
        "title": table.title,
        "description": table.description,
        "section": table.section or "More tables",
        "columns": [attrs.asdict(column) for column in columns],
        "rows": [[row.get(column.key) for column in columns] for row in table.rows],
        "cases": [[numbers.get(key) for key in row.get("cases") or ()] for row in table.rows],
        "moments": [row.get("moments") for row in table.rows],
        "views": table.chart and list(map(_view, views_of(run, table))),
    }


def _view(view: View) -> Row:
    return {
        "name": view.chart,
        "rows": view.rows,
        "note": view.caption,
        "height": view.height,
        "values": view.parameters,
        "series": [{"name": name, "color": color} for name, color in view.colors.items()],
        "benchmark": view.benchmark,
        "part": view.part,
        "isByPolicy": view.is_by_policy,
    }


def _judged_moments(outcome: Outcome) -> dict[str, float]:
    """The judge's moments, where no label gives any, and as far as a label allows them."""
    label, call = outcome.label, outcome.call
    if call is None or (label and label.stage_times):
        return {}
    allowed = outcome.rubric.stages[: outcome.stages_reached or 0]
    moments = {stage: at for stage, at in call.stage_times.items() if stage in allowed}
    if label and label.success and (end := label.time_to_success) is not None:
        return {stage: at for stage, at in moments.items() if at <= end and stage != allowed[-1]}
    return moments


def _marks(run: Run, result: CaseResult, reason: str | None) -> Row | None:
    """What is known of a rollout beside its success. None keeps a large run's page small."""
    outcome = result.outcome
    judged = _judged_moments(outcome)
    marks = {
        "stage": outcome.stage,
        "stagesReached": outcome.stages_reached,
        "credit": outcome.credit if outcome.rubric or outcome.credit != 1 else None,
        "moments": list((judged or outcome.stage_times).items()) or None,
        "areMomentsJudged": bool(judged) or None,
        "time": outcome.time_to_success,
        "reason": reason,
        "isGroupReason": bool(reason and reason_of_group(run, result)) or None,
        "interventions": outcome.interventions,
        "isAssisted": outcome.is_assisted or None,
    }
    return {name: value for name, value in marks.items() if value is not None} or None


def _cases(run: Run, metrics: Sequence[Metric], sources: list[dict[str, Source]]) -> dict[str, Any]:
    """Cases go by column. Curves, clocks and texts go in pools that the columns point into."""
    groups = {(g["benchmark"], g["model"], g["task"]): n for n, g in enumerate(run.groups)}
    texts: Pool[str] = Pool()
    clocks: Pool[tuple[float, ...]] = Pool()
    frames: Pool[tuple[int, ...]] = Pool()
    curves: list[Any] = []
    maps: list[Any] = []
    reasons = reasons_of(run)
    columns: dict[str, list[Any]] = defaultdict(list)
    for result in run.results:
        case, trace = result.case, result.trace if result.error is None else None
        extras = _extra_curves(trace) if trace else {}
        evidence = _evidence(trace) if trace and result.success is False else None
        row = {
            "id": case.case_id,
            "group": groups[case.benchmark, case.model, case.task_name],
            "instruction": texts.number(case.task),
            "trial": case.trial,
            "label": result.label,
            "corrected": result.details.get("review", {}).get("settles"),
            "success": result.success,
            "call": result.outcome.judge_success,
            "marks": _marks(run, result, reasons.get(result.key)),
            "error": result.error,
            "kind": result.details.get("failure_kind"),
            "events": _events(result),
            # The processed curve, the raw one, then the extra ones.
            "curve": trace and len(curves),
            "extras": [texts.number(name) for name in extras],
            "clock": clocks.number(tuple(trace.timestamps)) if trace and trace.timestamps else None,
            "frames": (
                frames.number(tuple(trace.frame_indices)) if trace and trace.frame_indices else None
            ),
            "reasons": [*map(texts.number, trace.reasons)] if trace and trace.reasons else None,
            "gaps": trace
            and [[g.frame_index, g.timestamp, texts.number(g.reason)] for g in trace.gaps],
            # Which map, and how many cells it is wide.
            "evidence": None if evidence is None else [len(maps), evidence.shape[1]],
        }
        if evidence is not None:
            maps.append(evidence.ravel())
        if trace:
            curves += [result.curve, result.unsmoothed, *extras.values()]
        for name, value in row.items():
            columns[name].append(value)
    if not maps:
        columns.pop("evidence", None)
    values = [[result.metrics.get(metric.name) for metric in metrics] for result in run.results]
    return {
        "cases": {**columns, "views": sources, "values": np.array(values, np.float64).round(6)},
        "texts": texts.values,
        "curves": pack(curves, 10_000),
        "clocks": pack(clocks.values, 10_000),
        "frames": pack(frames.values, 1),
        "maps": pack(maps, 100),
    }


def _evidence(trace: ProgressTrace) -> NDArray[np.float32] | None:
    """Any judge may give one, so what is no grid is passed over."""
    rows = trace.evidence
    if not rows or not rows[0] or len(set(map(len, rows))) > 1:
        return None
    return np.nan_to_num(np.array(rows, np.float32)).clip(0, 1)


def _events(result: CaseResult) -> list[list[Any]]:
    events = result.details.get("events") or ()
    return [[event["kind"], event["start"], event["point"], event["end"]] for event in events]


def _extra_curves(trace: ProgressTrace) -> dict[str, Any]:
    """`metadata` is the judge's own, so only what really is a curve is taken from it."""
    curves = trace.metadata.get("curves")
    named = dict(curves) if isinstance(curves, dict) else {}
    if trace.success_probs:
        named["success probability"] = trace.success_probs
    return {
        str(name): values
        for name, values in named.items()
        if isinstance(values, list)
        and len(values) == len(trace.progress)
        and set(map(type, values)) <= {float, int, type(None)}
    }
