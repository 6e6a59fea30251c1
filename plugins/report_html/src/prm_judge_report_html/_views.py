"""The charts of tables that ask for one: for the page, and as files for a paper."""

from pathlib import Path
from typing import Any

import orjson

from prm_judge.files import write_file
from prm_judge.results import Row, Run, Table
from prm_judge.text import one_line
from prm_judge_report_html import _assets

# Okabe and Ito's colours, which colour-blind readers can tell apart, then a few more.
PALETTE = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#8a6fd1",
    "#8c8c3a",
    "#8a929c",
    "#a5653f",
]


def chart_of(table: Table) -> dict[str, Any]:
    """What static/chart.js draws. A datum's `place` is its row's in the table."""
    labels = {column.key: one_line(column.label) for column in table.columns}
    several = len({row["benchmark"] for row in table.rows}) > 1
    rows = [
        _datum(row, labels, _name(row, several)) | {"place": place}
        for place, row in enumerate(table.rows)
        if row["success"] is not None
    ]
    names = list(dict.fromkeys(row["series"] for row in rows))
    is_unchecked = any(row.get("source") == "judge" for row in table.rows)
    chart = {"datasets": {"rows": rows}, "values": {"names": names, "across": labels["value"]}}
    caveat = " By the judge where there is no label, unchecked." if is_unchecked else ""
    if table.chart == "heat_map":
        note = f"In brackets: the {labels['change'].lower()}, in points; * is more than luck."
        height = 40 * len({row["row"] for row in rows})
        return chart | {
            "name": "heatMap",
            "height": height,
            "maxWidth": 200 + 170 * len(names),
            "note": note + caveat,
        }
    is_numeric = not any(isinstance(row["x"], str) for row in rows)
    return chart | {
        "name": "trend" if is_numeric else "namedTrend",
        "height": 280,
        "series": [
            {"name": name, "color": PALETTE[i % len(PALETTE)]} for i, name in enumerate(names)
        ],
        "note": f"Bands are 95% intervals. Large dots can't be told from the best.{caveat}",
    }


def write_figures(run: Run) -> list[Path]:
    paths = []
    # Where the bundler crashes, so would this, and the run with it.
    for table in (
        table
        for table in run.tables
        if table.chart in ("heat_map", "curves") and _assets.chart_library()
    ):
        import vl_convert

        drawing, chart = orjson.loads(_assets.chart_specifications()), chart_of(table)
        specification = drawing["charts"][chart["name"]]
        colors = [series["color"] for series in chart.get("series", ())]
        filled = specification | {
            "config": drawing["themes"]["light"] | {"range": {"category": colors}},
            "width": chart.get("maxWidth", 760) - 200,
            "height": chart["height"],
            "padding": 14,
            "title": {"text": one_line(table.title), "subtitle": chart["note"]},
            "params": [
                p | {"value": ({"labelWidth": 0} | chart["values"]).get(p["name"], p["value"])}
                for p in specification["params"]
            ],
            "datasets": specification.get("datasets", {}) | chart["datasets"],
        }
        svg = vl_convert.vegalite_to_svg(filled, _assets.VEGA_LITE, allowed_base_urls=[])
        for suffix, content in ((".svg", svg.encode()), (".pdf", vl_convert.svg_to_pdf(svg))):
            paths.append(run.report_dir / f"{Path(table.name).name}{suffix}")
            write_file(paths[-1], content)
    return paths


def _name(row: Row, with_benchmark: bool) -> str:
    return one_line(f"{row['model']} · {row['benchmark']}" if with_benchmark else row["model"])


def _datum(row: Row, labels: dict[str, str], name: str) -> Row:
    value, rate = one_line(str(row["value"])), f"{row['success']:.0%}"
    change = ""
    if row.get("change") is not None:
        change = f" ({100 * row['change']:+.0f}{'*' if row['marked'] else ''})"
    return {
        "series": name,
        "column": name,
        "row": value,
        "x": value if isinstance(row["value"], str) else row["value"],
        "value": row["success"],
        "shade": row["success"],
        "low": row["ci_low"],
        "high": row["ci_high"],
        "marked": row["marked"],
        "text": rate + change,
        "tip": f"{name}, {labels['value']} {value}\n{labels['success']}: {rate}{change}\n"
        f"95% interval: {row['ci_low']:.0%} to {row['ci_high']:.0%}",
    }
