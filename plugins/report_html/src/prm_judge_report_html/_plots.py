"""One PNG for each case's curve, with the two files that list them."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import vl_convert
from tqdm import tqdm

from prm_judge.files import write_file
from prm_judge.results import CaseResult, Run
from prm_judge_markup import csv_text, format_value
from prm_judge_report_html import _assets
from prm_judge_report_html._page import render_template

_SERIES = {"processed": "#2f74c0", "raw": "#8a929c"}
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def write_plots(run: Run, max_cases: int) -> Path:
    drawing = orjson.loads(_assets.chart_specifications())
    threshold, judge = run.rule.threshold, run.params.get("prm") or ""
    rows = [["case_id", "task_name", "prm_backend", "policy_model", "path"]]
    results = run.scored[: max_cases or None]
    for number, result in enumerate(tqdm(results, "Plotting", unit="rollout", disable=None), 1):
        case = result.case
        name = re.sub(r"[^A-Za-z0-9._-]+", "_", case.case_id).strip("_")[:100] or "sample"
        path = run.report_dir / "cases" / f"{number:04d}_{name}.png"
        image = vl_convert.vegalite_to_png(
            _filled(drawing, result, threshold), _assets.VEGA_LITE, scale=2, allowed_base_urls=[]
        )
        write_file(path, image)
        rows.append([case.case_id, case.task_name, judge, case.model, str(path)])
    write_file(run.report_dir / "case_plots.csv", csv_text(rows).encode())
    summary = run.report_dir / "visualization_report.md"
    known = [result.success for result in run.results if result.success is not None]
    successes = str(sum(known)) if known else "unknown"
    if 0 < len(known) < len(run.scored):
        successes += f" of the {len(known)} with an outcome"
    text = render_template(summary.name, run=run, plots=len(results), successes=successes)
    return write_file(summary, text.encode())


def _filled(drawing: dict[str, Any], result: CaseResult, threshold: float) -> dict[str, Any]:
    assert result.trace is not None
    case, curve, clock = result.case, result.curve, result.trace.timestamps
    chart: dict[str, Any] = drawing["charts"]["timedPlot" if clock else "untimedPlot"]
    times = clock or list(range(len(curve)))
    series = _SERIES | {f"threshold ({threshold:g})": "#8a929c"}
    if drawdowns := _largest_drawdown(result):
        series["largest drawdown"] = "#eeb4ae"
    values = {"names": list(series), "duration": times[-1] or 1, "threshold": threshold}
    lines = (("raw", "raw", 1.5, result.unsmoothed), ("processed", "main", 2.5, curve))
    peak = int(curve.argmax())
    marked = (("peak", peak, -9), ("final", len(curve) - 1, 7))
    facts = (case.model, case.task_name, _outcome(result))
    return chart | {
        "config": drawing["themes"]["light"] | {"range": {"category": list(series.values())}},
        "width": 640,
        "height": 280,
        "padding": 14,
        "title": {
            "text": _NOT_IN_XML.sub(" ", case.case_id),
            "subtitle": _NOT_IN_XML.sub(" ", " · ".join(facts)),
            "limit": 680,
        },
        "params": [p | {"value": values.get(p["name"], p["value"])} for p in chart["params"]],
        "datasets": chart.get("datasets", {})
        | {
            "rows": [
                {"t": t, "value": value, "series": name, "style": style, "width": width}
                for name, style, width, line in lines
                for t, value in zip(times, line.tolist(), strict=True)
            ],
            "points": [
                {
                    "t": times[index],
                    "value": float(curve[index]),
                    "text": f"{name} {format_value(float(curve[index]), 'fraction')}",
                    "dy": offset,
                }
                for name, index, offset in marked
            ],
            "events": [
                {"t": times[start], "end": times[end], "kind": "drop", "text": ""}
                for start, end in drawdowns
            ],
            "gaps": [{"t": g.timestamp} for g in result.trace.gaps if clock and g.timestamp],
        },
    }


def _outcome(result: CaseResult) -> str:
    if result.success is None:
        return "no outcome"
    word = "success" if result.success else "failure"
    return f"{word}, by the {result.outcome.source}"


def _largest_drawdown(result: CaseResult) -> list[tuple[int, int]]:
    regret = np.maximum.accumulate(result.curve) - result.curve
    trough = int(regret.argmax())
    if regret[trough] <= 1e-12:
        return []
    return [(int(np.flatnonzero(regret[:trough] <= 1e-12)[-1]), trough)]
