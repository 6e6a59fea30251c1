"""A run in a notebook: its answer as HTML, and its charts as Altair objects."""

from typing import TYPE_CHECKING

import orjson

from prm_judge.results import Metric, Row, Run
from prm_judge_markup import format_value
from prm_judge_report_html import _assets
from prm_judge_report_html._measures import shown_measures
from prm_judge_report_html._page import render_template
from prm_judge_report_html._svg import wrapped_apart
from prm_judge_report_html._views import View, named_views

if TYPE_CHECKING:
    import altair as alt

_HEADING_WIDTH = 68
"""What fits over a cell of a heat map, in a paper's points."""


def run_html(run: Run) -> str:
    measures = shown_measures(run)
    rows = [
        {
            "benchmark": row["benchmark"],
            "model": row["model"],
            "rollouts": run.success_of(row).rollouts,
            "cells": [_cell(run, row, measure) for measure in measures],
        }
        for row in run.ranked(run.leaderboard)
    ]
    verdicts = {verdict.benchmark: verdict for verdict in run.verdicts}
    return render_template(
        "notebook.html", run=run, verdicts=verdicts, measures=measures, rows=rows
    )


def _cell(run: Run, row: Row, measure: Metric) -> str:
    figure = run.figure_of(row, measure.name)
    if figure is None or figure.value is None:
        return "\N{EN DASH}"
    value, low, high = (
        f"{part:.1f} s"
        if part is not None and measure.unit == "s"
        else format_value(part, measure.unit)
        for part in (figure.value, figure.ci_low, figure.ci_high)
    )
    text = f"{value} [{low}, {high}]" if low else value
    return f"{text}, unchecked" if figure.source == "judge" else text


def run_charts(run: Run) -> dict[str, "alt.LayerChart"]:
    import altair as alt

    drawing = orjson.loads(_assets.chart_specifications())
    return {
        name: alt.LayerChart.from_dict(_filled(drawing, title, view))
        for name, (title, view) in named_views(run).items()
    }


def _filled(drawing: Row, title: str, view: View) -> Row:
    chart: Row = drawing["charts"][view.chart]
    colors = {"range": {"category": list(view.colors.values())}}
    values = view.parameters
    if view.chart == "heatMap":
        values |= {"columnLines": wrapped_apart(view.colors, _HEADING_WIDTH)}
    return chart | {
        "config": drawing["themes"]["light"] | colors,
        "width": 110 * len(view.colors) if view.chart == "heatMap" else 420,
        "height": view.height,
        "title": {"text": title, "subtitle": view.caption},
        "params": [p | {"value": values.get(p["name"], p["value"])} for p in chart["params"]],
        "datasets": chart.get("datasets", {}) | {"rows": view.rows},
    }
