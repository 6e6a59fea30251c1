"""What each chart of a run shows, for the page, a paper and a notebook to draw."""

import colorsys
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter

import attrs

from prm_judge.grouping import grouped
from prm_judge.results import Column, Row, Run, Table
from prm_judge.text import count, one_line
from prm_judge_report_html._measures import MEASURES


def _further_color(number: int) -> str:
    """A golden angle from the one before, and deeper than the first ten."""
    parts = colorsys.hls_to_rgb((0.8 + number * 0.381966) % 1, (0.42, 0.32)[number % 2], 0.85)
    return "#" + bytes(round(255 * part) for part in parts).hex()


# Okabe and Ito's colours, which colour-blind readers can tell apart, then more, so that no two
# policies share one.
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
    *map(_further_color, range(190)),
]
SHADES = ["#eef3f9", "#86b3dd", "#16488c"]
"""Of a heat map, from worst to best."""
MOST_POLICIES = 8
_MOST_REASONS = 8
_INTERVALS = "Bars are 95% intervals."


@attrs.frozen(kw_only=True)
class View:
    """One chart. A mark's `place` is that of its row in the table that it comes from, or -1.

    Its `label` names the rollouts that it opens, and `about` has its benchmark and policy.
    """

    chart: str
    """The name of its specification in `_charts.py`."""
    rows: list[Row]
    note: str
    height: int = 260
    across: str = ""
    """The title of the horizontal axis, as `up` is that of the vertical one."""
    up: str = ""
    unit: str = "rate"
    is_unchecked: bool = False
    benchmark: str | None = None
    """None if it shows all of them."""
    part: str = ""
    """What tells it from its table's other charts."""

    @functools.cached_property
    def colors(self) -> dict[str, str]:
        """By series, in the leaderboard's order."""
        places = sorted({(row["policy"], row["series"]) for row in self.rows})
        return {name: PALETTE[place % len(PALETTE)] for place, name in places}

    @property
    def most(self) -> float:
        """The upper end of the measure's axis."""
        if self.unit != "s":
            return 1
        keys = ("value", "high", "x_high")
        return max(row.get(key) or 0 for row in self.rows for key in keys) or 1

    @property
    def parameters(self) -> Row:
        values = {"across": self.across, "up": self.up, "unit": self.unit, "most": self.most}
        return values | {"names": list(self.colors), "shades": SHADES}

    @property
    def caption(self) -> str:
        if not self.is_unchecked:
            return self.note
        return f"{self.note} By the judge where there is no label, unchecked."

    @property
    def is_by_policy(self) -> bool:
        """Whether it sets policies side by side, so that only a few fit."""
        return self.chart in ("funnel", "timeline", "counts")


def named_views(run: Run) -> dict[str, tuple[str, View]]:
    """Each chart with its title, by a name fit for a file, and with only the policies that fit."""
    titled = [(name, MEASURES[name].label, views) for name, views in _verdicts(run).items()]
    titled += [(table.name, one_line(table.title), views_of(run, table)) for table in run.tables]
    return {
        name if number == 1 else f"{name}-{number}": (title, _standing_alone(view))
        for name, title, views in titled
        for number, view in enumerate(views, 1)
    }


def views_of(run: Run, table: Table) -> list[View]:
    if table.chart is None:
        return []
    build, figure, split_by = _KINDS[table.chart]
    columns = {c.key: attrs.evolve(c, label=one_line(c.label)) for c in table.columns}
    places = _places(run)
    for row in table.rows:
        places.setdefault((row["benchmark"], row["model"]), len(places))
    is_mixed = not split_by and len({row["benchmark"] for row in table.rows}) > 1
    rows: list[Row] = [
        row
        | {"table_row": number, "policy": places[row["benchmark"], row["model"]]}
        | {"name": one_line(f"{row['model']} · {row['benchmark']}" if is_mixed else row["model"])}
        for number, row in enumerate(table.rows)
        if row[figure] is not None or table.chart == "heat_map"
    ]
    parts = grouped(rows, lambda row: tuple(row.get(key) for key in split_by))
    telling = [key for key in split_by if len({row.get(key) for row in rows}) > 1]
    return [
        attrs.evolve(
            build(own, columns),
            is_unchecked=any(row.get("source") == "judge" for row in own),
            benchmark=own[0]["benchmark"] if split_by else None,
            part=one_line(" · ".join(str(own[0][key]) for key in telling if own[0][key] != "")),
        )
        for own in parts.values()
        if any(row[figure] is not None for row in own)
    ]


def _places(run: Run) -> dict[tuple[str, str], int]:
    ranked = run.ranked(run.leaderboard)
    return {(row["benchmark"], row["model"]): place for place, row in enumerate(ranked)}


def _standing_alone(view: View) -> View:
    """Away from the page's menus, the note has to say what is shown."""
    note = f"For {view.part}. {view.note}" if view.part else view.note
    names = list(view.colors)
    if not view.is_by_policy or len(names) <= MOST_POLICIES:
        return attrs.evolve(view, note=note)
    rows = [row for row in view.rows if row["series"] in names[:MOST_POLICIES]]
    note += f" The first {MOST_POLICIES} of {len(names)} policies."
    return attrs.evolve(view, rows=rows, note=note)


def _verdicts(run: Run) -> dict[str, list[View]]:
    """By measure, a chart for each benchmark that it decides."""
    views: dict[str, list[View]] = {}
    places, policies = _places(run), grouped(run.ranked(run.leaderboard), lambda r: r["benchmark"])
    for verdict in run.verdicts:
        measure = MEASURES[verdict.measure]
        found = (run.figure_of(row, measure.name) for row in policies.get(verdict.benchmark, ()))
        if not (figures := [one for one in found if one and one.value is not None]):
            continue
        rows = [
            {"policy": places[one.benchmark, one.model], "series": name, "row": name}
            | {"value": one.value, "low": one.ci_low, "high": one.ci_high}
            | {"tip": f"{name}: {_with_interval(one.value, one.ci_low, one.ci_high, measure.unit)}"}
            for one in figures
            for name in [one_line(one.model)]
        ]
        note = _INTERVALS
        if measure.name == "time":
            note += " A failure counts as the time limit."
        view = View(
            chart="success",
            rows=rows,
            note=note,
            height=max(70, 30 * len(rows)),
            across=measure.label,
            unit=measure.unit,
            is_unchecked=any(one.source == "judge" for one in figures),
            part=one_line(verdict.benchmark) if len(run.verdicts) > 1 else "",
        )
        views.setdefault(measure.name, []).append(view)
    return views


def _datum(row: Row, label: str, tip: str, /, **fields: object) -> Row:
    own = {"place": row["table_row"], "policy": row["policy"], "series": row["name"]}
    own |= {"label": label, "about": {"benchmark": row["benchmark"], "policy": row["model"]}}
    return own | {"low": row.get("ci_low"), "high": row.get("ci_high"), "tip": tip} | fields


def _amount(value: float | None, unit: str) -> str:
    return f"{value:.1f} s" if unit == "s" else f"{value:.0%}"


def _with_interval(value: float | None, low: float | None, high: float | None, unit: str) -> str:
    if low is None or high is None:
        return _amount(value, unit)
    return f"{_amount(value, unit)}\n95% interval: {_amount(low, unit)} to {_amount(high, unit)}"


def _heading(row: Row, field: Column) -> str:
    return f"{row['name']}, {field.label} {one_line(str(row['value']))}"


def _blank_cell(row: Row, field: Column, why: str) -> Row:
    heading, value = _heading(row, field), one_line(str(row["value"]))
    cell = {"column": row["name"], "row": value, "text": why, "shade": 0, "blank": True}
    return _datum(row, heading, f"{heading}: {why}", **cell)


def _cells(rows: Sequence[Row], columns: dict[str, Column]) -> Iterator[Row]:
    """Of a measure under each value of a field."""
    field, measure = columns["value"], columns["success"]
    best, worst = (pick(row["success"] for row in rows) for pick in (min, max))
    for row in rows:
        value, figure, change = one_line(str(row["value"])), row["success"], ""
        if row.get("change") is not None:
            size = f"{row['change']:+.1f}" if measure.unit == "s" else f"{100 * row['change']:+.0f}"
            change = f" ({size}{'*' if row['marked'] else ''})"
        amount = _with_interval(figure, row["ci_low"], row["ci_high"], measure.unit)
        first, *rest = amount.splitlines()
        heading = _heading(row, field)
        yield _datum(
            row,
            heading,
            "\n".join([heading, f"{measure.label}: {first}{change}", *rest]),
            column=row["name"],
            row=value,
            x=value if isinstance(row["value"], str) else row["value"],
            value=figure,
            shade=(worst - figure) / (worst - best or 1) if measure.unit == "s" else figure,
            marked=row["marked"],
            text=first + change,
        )


def _heat_map(rows: Sequence[Row], columns: dict[str, Column]) -> View:
    measure, change = columns["success"], columns["change"].label
    note = (
        f"{measure.label}; darker is better. In brackets: the {change[:1].lower()}{change[1:]}, in "
        f"{'seconds' if measure.unit == 's' else 'points'}; * is more than luck."
    )
    field, policies = (
        columns["value"],
        grouped(sorted(rows, key=itemgetter("policy")), itemgetter("name")),
    )
    found = [
        *_cells([row for row in rows if row["success"] is not None], columns),
        *(_blank_cell(row, field, "no figure") for row in rows if row["success"] is None),
    ]
    by_place = {(cell["row"], cell["column"]): cell for cell in found}
    values = dict.fromkeys(one_line(str(row["value"])) for row in rows)
    cells = [
        by_place.get((value, name))
        or _blank_cell(own[0] | {"value": value, "table_row": -1}, field, "not run")
        for value in values
        for name, own in policies.items()
    ]
    height = 40 * len(values)
    return View(chart="heatMap", rows=cells, note=note, height=height, unit=measure.unit)


def _curves(rows: Sequence[Row], columns: dict[str, Column]) -> View:
    return View(
        chart="namedTrend" if any(isinstance(row["value"], str) for row in rows) else "trend",
        rows=list(_cells(rows, columns)),
        note="Bands are 95% intervals. Large dots can't be told from the best.",
        across=columns["value"].label,
        up=columns["success"].label,
        unit=columns["success"].unit,
    )


def _scatter(rows: Sequence[Row], columns: dict[str, Column]) -> View:
    across, up = columns["x"], columns["y"]
    points = [
        _datum(
            row,
            row["name"],
            f"{row['name']}\n{across.label}: {_amount(row['x'], across.unit)}\n"
            f"{up.label}: {_amount(row['y'], up.unit)}",
            **{key: row[key] for key in ("x", "x_low", "x_high")},
            value=row["y"],
            low=row["y_low"],
            high=row["y_high"],
        )
        for row in rows
    ]
    note = f"{_INTERVALS} On the diagonal, the two are equal."
    return View(
        chart="scatter",
        rows=points,
        note=note,
        height=320,
        across=across.label,
        up=up.label,
        unit=up.unit,
    )


def _funnel(rows: Sequence[Row], _: dict[str, Column]) -> View:
    points = []
    for row in rows:
        stage = one_line(row["stage"]) if row["place"] else "(start)"
        share = _with_interval(row["share"], row["ci_low"], row["ci_high"], "rate")
        ending = count(row["stopped"], "rollout ends", "rollouts end")
        tip = f"{row['name']}, {stage}: {share}\n{ending} here"
        label = f"{row['name']}: " + (f"ended at {stage}" if row["place"] else "reached no stage")
        points.append(_datum(row, label, tip, column=stage, value=row["share"]))
    return View(chart="funnel", rows=points, note=_INTERVALS, up="Reached the stage")


def _timeline(rows: Sequence[Row], _: dict[str, Column]) -> View:
    points = [
        _datum(
            row,
            f"{row['name']}: succeeded at {row['seconds']:.4g} s",
            f"{row['name']}: {row['share']:.0%} by {row['seconds']:.4g} s\n"
            f"{count(len(row['cases']), 'rollout succeeds', 'rollouts succeed')} here",
            x=row["seconds"],
            value=row["share"],
            marked=bool(row["cases"]),
        )
        for row in rows
    ]
    note = "A line ends at the time limit."
    return View(chart="timeline", rows=points, note=note, across="Time (s)", up="Succeeded so far")


def _counts(rows: Sequence[Row], _: dict[str, Column]) -> View:
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row["reason"]] += row["count"]
    commonest = [reason for reason, _ in totals.most_common(_MOST_REASONS)]
    bars = [
        _datum(
            row,
            f"{row['name']}: {reason}",
            f"{row['name']}: {reason}\n{row['count']:,} of {count(row['failures'], 'failure')}",
            row=one_line(reason),
            value=row["count"],
        )
        for reason in commonest
        for row in rows
        if row["reason"] == reason
    ]
    whose = "Failures" if any(row.get("unlabelled") for row in rows) else "Labelled failures"
    note = f"{whose}, by the reason given."
    if len(totals) > len(commonest):
        note = f"The {len(commonest)} commonest of {len(totals):,} reasons."
    policies = min(MOST_POLICIES, len({bar["series"] for bar in bars}))
    height = len(commonest) * (12 * policies + 12)
    return View(chart="counts", rows=bars, note=note, height=height, across="Failures", unit="")


# Each kind's builder, the key without which a row is not drawn, and the keys that split its rows
# into charts.
_KINDS = {
    "heat_map": (_heat_map, "success", ()),
    "curves": (_curves, "success", ()),
    "scatter": (_scatter, "y", ("benchmark", "value")),
    "funnel": (_funnel, "share", ("benchmark", "tasks")),
    "timeline": (_timeline, "share", ("benchmark",)),
    "counts": (_counts, "count", ("benchmark",)),
}
