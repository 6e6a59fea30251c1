"""Every chart, as a Vega-Lite specification with no data in it.

Whoever draws one fills in its named datasets and its parameters. `names` is the legend, coloured
by the configuration's category range. A row's `tip` is its tooltip. Names are never cut here:
`rowLines`, `columnLines` and `legendLines` hold the lines of those that have to be wrapped.
"""

from typing import Any

import altair as alt

_GOOD, _BAD, _IDLE, _GREY = "#2a9d68", "#d1493a", "#d9a021", "#8a929c"
_FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
_DOTS, _DASHES = [1.5, 3], [6, 3]
_LINE = 13
_UNIT = alt.Scale(domain=[0, 1])
_QUARTERS = [0, 0.25, 0.5, 0.75, 1]
_PARAMETERS: dict[str, Any] = {
    "names": [],
    "legendColumns": 4,
    "rowLines": {},
    "columnLines": {},
    "legendLines": {},
    "columnDepth": 0,
    "withCounts": False,
    "labelTilt": 0,
    "across": "",
    "up": "",
    "unit": "rate",
    "most": 1,
    "shades": [],
    "duration": 1,
    "threshold": -1,
    "playhead": 0,
    "level": 0,
    "ink": "#1b1f24",
}


def specifications() -> dict[str, Any]:
    charts = {
        "ranking": _ranking(),
        "success": _success(),
        "heatMap": _heat_map(),
        "milestones": _milestones(),
        "meanCurves": _mean_curves(),
        "trend": _trend(alt.X("x:Q", scale=alt.Scale(zero=False, nice=False, padding=12))),
        "namedTrend": _trend(alt.X("x:N", sort=None)),
        "funnel": _funnel(),
        "timeline": _timeline(),
        "counts": _counts(),
        "scatter": _scatter(),
        "profile": _profile(),
        "failureMix": _failure_mix(),
        "histogram": _histogram(),
        "playback": _playback(_time("Time (s)")),
        "timedPlot": _case_plot(_time("Time (s)")),
        "untimedPlot": _case_plot(_time("Sample", tickMinStep=1, format="d")),
    }
    parameters = [alt.param(name, value) for name, value in _PARAMETERS.items()]
    return {
        "charts": {name: chart.add_params(*parameters).to_dict() for name, chart in charts.items()},
        "themes": {
            "light": _theme(ink="#1b1f24", muted="#525b66", line="#e6e8eb"),
            "dark": _theme(ink="#e7e9ec", muted="#a6aeb9", line="#30353d"),
        },
    }


def _theme(*, ink: str, muted: str, line: str) -> dict[str, Any]:
    text = {"labelColor": muted, "labelFontSize": 12, "titleColor": muted, "titleFontSize": 12}
    text |= {"labelLimit": 0}
    return {
        "font": _FONT,
        "view": {"stroke": None},
        "axis": text
        | {
            "gridColor": line,
            "domain": False,
            "ticks": False,
            "labelPadding": 6,
            "labelLineHeight": _LINE,
        },
        "axisQuantitative": {"titleFontWeight": "normal", "titlePadding": 8},
        "axisDiscrete": {"labelColor": ink},
        "legend": text | {"labelColor": ink, "columnPadding": 16, "symbolOpacity": 1},
        "title": {"color": ink, "subtitleColor": muted, "anchor": "start", "offset": 12},
        "text": {"color": ink, "fontSize": 12, "lineHeight": _LINE},
    }


def _data(name: str = "rows") -> alt.Chart:
    return alt.Chart(alt.NamedData(name))


def _clickable(name: str = "rows") -> alt.Chart:
    return _data(name).encode(tooltip="tip:N", description="tip:N")


def _wrapped(lines: str) -> str:
    return f"{lines}[datum.value] || datum.label"


def _depth(lines: str) -> str:
    """What a label's further lines add to its height."""
    return f"{_LINE} * (length({lines}[datum.value] || [0]) - 1)"


def _counts_beside(base: alt.Chart) -> Any:
    """A saved figure has no tooltips to tell them."""
    counted = base.transform_filter("withCounts && datum.basis && datum.basis != datum.from")
    return counted.mark_text(align="left", dx=10).encode(
        text="basis:N", x=alt.value("width"), color=alt.value(alt.ExprRef("ink"))
    )


def _series(symbol: str = "circle", **look: Any) -> alt.Color:
    scale = alt.Scale(domain=alt.ExprRef("names"))
    columns = alt.ExprRef("legendColumns")
    below_title = alt.ExprRef("across ? 32 : 18")
    legend = alt.Legend(
        orient="bottom",
        offset=below_title,
        columns=columns,
        symbolType=symbol,
        labelExpr=_wrapped("legendLines"),
        **look,
    )
    return alt.Color("series:N", scale=scale, legend=legend, title=None)


def _percent(field: str, title: str | None, channel: Any = alt.Y, **axis: Any) -> Any:
    percent_axis = alt.Axis(format="%", values=_QUARTERS, **axis)
    return channel(f"{field}:Q", scale=_UNIT, axis=percent_axis, title=title)


def _measure(field: str, channel: Any = alt.Y) -> Any:
    """A share or, where the `unit` says so, seconds."""
    labels = "unit == 's' ? datum.label + ' s' : format(datum.value, '.0%')"
    scale = alt.Scale(domain=alt.ExprRef("[0, most]"), nice=True)
    axis = alt.Axis(labelExpr=labels, tickCount=5)
    return channel(f"{field}:Q", scale=scale, axis=axis, title=None)


def _titles() -> list[Any]:
    """An axis's own title can't come from a parameter."""
    once = alt.Chart({"values": [{}]})
    return [
        once.transform_filter("across != ''").mark_text(
            text=alt.ExprRef("across"),
            x=alt.ExprRef("width / 2"),
            y=alt.ExprRef("height + 34 + columnDepth"),
        ),
        once.transform_filter("up != ''").mark_text(
            text=alt.ExprRef("up"), x=-52, y=alt.ExprRef("height / 2"), angle=270
        ),
    ]


def _row_labels() -> alt.Y:
    axis = alt.Axis(
        labelExpr=_wrapped("rowLines"), labelOffset=alt.ExprRef(f"-{_depth('rowLines')} / 2")
    )
    return alt.Y("row:N", sort=None, title=None, axis=axis)


def _column_labels() -> alt.X:
    return alt.X("column:N", sort=None, title=None, axis=alt.Axis(labelAngle=0))


def _ranking() -> Any:
    offset = alt.YOffset("series:N", sort=None)
    rows = _row_labels().scale(paddingInner=0.35, paddingOuter=0.15)
    base = _clickable().encode(y=rows, yOffset=offset, color=_series())
    title = "Mean, with its 95% interval"
    return alt.layer(
        base.mark_rule(strokeWidth=2, strokeCap="round").encode(
            x=_percent("low", title, alt.X), x2="high:Q"
        ),
        base.mark_circle(size=80, opacity=1, cursor="pointer").encode(
            x=_percent("value", title, alt.X)
        ),
        _counts_beside(base),
    )


def _success() -> Any:
    base = _clickable().encode(y=_row_labels())
    blue = "#2f74c0"
    return alt.layer(
        base.mark_rule(strokeWidth=3, strokeCap="round", color=blue).encode(
            x=_measure("low", alt.X), x2="high:Q"
        ),
        base.mark_circle(size=130, opacity=1, cursor="pointer", color=blue).encode(
            x=_measure("value", alt.X)
        ),
        _counts_beside(base),
        *_titles(),
    )


def _heat_map() -> Any:
    axis = alt.Axis(
        orient="top",
        labelAngle=0,
        labelExpr=_wrapped("columnLines"),
        labelPadding=alt.ExprRef(f"6 + {_depth('columnLines')}"),
    )
    base = _clickable().encode(
        alt.X("column:N", title=None, axis=axis).scale(
            domain=alt.ExprRef("names"), paddingInner=0.03
        ),
        _row_labels().scale(paddingInner=0.08),
    )
    shades = alt.Scale(domain=[0, 0.5, 1], range=[alt.ExprRef(f"shades[{n}]") for n in range(3)])
    blank = alt.when("datum.blank")
    fill = blank.then(alt.value(f"{_GREY}22")).otherwise(
        alt.Fill("shade:Q", scale=shades, legend=None)
    )
    ink = (
        blank.then(alt.value(alt.ExprRef("ink")))
        .when("datum.shade > 0.66")
        .then(alt.value("white"))
    )
    cursor = alt.ExprRef("datum.where ? 'pointer' : 'default'")
    middle = alt.ExprRef(f"isArray(datum.text) ? -{_LINE} * (length(datum.text) - 1) / 2 : 0")
    return alt.layer(
        base.mark_rect(cursor=cursor, cornerRadius=3).encode(fill=fill),
        base.mark_text(cursor=cursor, dy=middle).encode(
            text="text:N", color=ink.otherwise(alt.value("#16202c"))
        ),
    )


def _milestones() -> Any:
    base = _clickable().encode(
        _column_labels().scale(paddingInner=0.85, paddingOuter=0.2),
        _percent("value", "Share of rollouts"),
        _series(),
        # Side by side, so that no policy hides another with the same figure.
        alt.XOffset("series:N", sort=None),
    )
    return alt.layer(
        base.mark_line(strokeWidth=2), base.mark_circle(size=80, opacity=1, cursor="pointer")
    )


def _mean_curves() -> Any:
    base = _clickable().encode(_percent("x", "Share of the rollout", alt.X, grid=False), _series())
    return alt.layer(
        base.mark_area(opacity=0.14).encode(y=_percent("low", "Progress"), y2="high:Q"),
        base.mark_line(strokeWidth=2.5, cursor="pointer").encode(y=_percent("value", "Progress")),
    )


def _trend(across: alt.X) -> Any:
    axis = alt.Axis(
        grid=False,
        labelAngle=0,
        labelOverlap=True,
        tickCount=7,
        title=None,
        labelExpr=_wrapped("columnLines"),
    )
    base = _clickable().encode(across.axis(axis), _series())
    figure = _measure("value")
    return alt.layer(
        base.mark_area(opacity=0.14).encode(y=_measure("low"), y2="high:Q"),
        base.mark_line(strokeWidth=2.5).encode(figure),
        base.mark_circle(opacity=1, cursor="pointer").encode(
            figure, size=alt.when("datum.marked").then(alt.value(170)).otherwise(alt.value(40))
        ),
        *_titles(),
    )


def _policy_offset(channel: Any) -> Any:
    """Side by side in the legend's order, so that no policy hides another."""
    return channel("series:N", scale=alt.Scale(domain=alt.ExprRef("names")))


def _funnel() -> Any:
    axis = alt.Axis(
        labelAngle=alt.ExprRef("labelTilt"),
        labelAlign=alt.ExprRef("labelTilt ? 'left' : 'center'"),
        labelExpr=_wrapped("columnLines"),
    )
    stages = alt.X("column:N", sort=None, title=None, axis=axis)
    base = _clickable().encode(
        stages.scale(paddingInner=0.65, paddingOuter=0.2), _series(), _policy_offset(alt.XOffset)
    )
    return alt.layer(
        base.mark_line(strokeWidth=2).encode(_measure("value")),
        base.mark_rule(opacity=0.6).encode(_measure("low"), y2="high:Q"),
        base.mark_circle(size=90, opacity=1, cursor="pointer").encode(_measure("value")),
        *_titles(),
    )


def _timeline() -> Any:
    axis = alt.Axis(grid=False, tickCount=7)
    seconds = alt.X("x:Q", title=None, axis=axis, scale=alt.Scale(nice=False))
    base = _clickable().encode(seconds, _measure("value"), _series())
    return alt.layer(
        base.mark_line(strokeWidth=2, interpolate="step-after"),
        base.transform_filter("datum.marked").mark_circle(size=45, opacity=1, cursor="pointer"),
        *_titles(),
    )


def _counts() -> Any:
    base = _clickable().encode(
        alt.X("value:Q", title=None, axis=alt.Axis(tickMinStep=1, tickCount=5, format=",d")),
        _row_labels().scale(paddingInner=0.25),
        _policy_offset(alt.YOffset),
    )
    return alt.layer(
        base.mark_bar(cursor="pointer").encode(_series("square")),
        base.mark_text(align="left", dx=4, fontSize=11, cursor="pointer").encode(text="value:Q"),
        *_titles(),
    )


def _scatter() -> Any:
    base = _clickable().encode(_series())
    across, up = _measure("x", alt.X), _measure("value")
    diagonal = alt.Chart({"values": [{}]}).encode(
        x=alt.value(0), y=alt.value("height"), x2=alt.value("width"), y2=alt.value(0)
    )
    return alt.layer(
        diagonal.mark_rule(color=_GREY, strokeDash=_DASHES),
        base.mark_rule(opacity=0.6).encode(_measure("x_low", alt.X), up, x2="x_high:Q"),
        base.mark_rule(opacity=0.6).encode(across, _measure("low"), y2="high:Q"),
        base.mark_circle(size=110, opacity=1, cursor="pointer").encode(across, up),
        *_titles(),
    )


def _profile() -> Any:
    base = _clickable().encode(
        _column_labels().scale(paddingInner=0.2),
        _percent("value", "Mean"),
        alt.XOffset("series:N", sort=None).scale(paddingInner=0.08),
    )
    is_narrow = "bandwidth('xOffset') < 22"
    faint = alt.when("datum.few").then(alt.value(0.45)).otherwise(alt.value(1))
    return alt.layer(
        base.mark_bar(cursor="pointer").encode(_series("square"), opacity=faint),
        base.mark_text(
            angle=alt.ExprRef(f"{is_narrow} ? 270 : 0"),
            align=alt.ExprRef(f"{is_narrow} ? 'left' : 'center'"),
            dx=alt.ExprRef(f"{is_narrow} ? 3 : 0"),
            dy=alt.ExprRef(f"{is_narrow} ? 0 : -7"),
            fontSize=alt.ExprRef("min(11, bandwidth('xOffset'))"),
        ).encode(text="text:N"),
    )


def _failure_mix() -> Any:
    base = _clickable().encode(_row_labels().scale(paddingInner=0.22))
    title = "Share of rollouts"
    return alt.layer(
        base.mark_bar(cursor="pointer").encode(
            _percent("low", title, alt.X), alt.X2("high:Q"), _series("square")
        ),
        base.transform_filter("(datum.high - datum.low) * width > 8 * length(datum.text) + 4")
        .transform_calculate(middle="(datum.low + datum.high) / 2")
        .mark_text(cursor="pointer")
        .encode(
            _percent("middle", title, alt.X), text="text:N", color=alt.Color("ink:N", scale=None)
        ),
        _counts_beside(base),
    ).resolve_scale(color="independent")


def _histogram() -> Any:
    def across(field: str) -> alt.X:
        axis = alt.Axis(format="%", grid=False, tickCount=5)
        return alt.X(f"{field}:Q", scale=_UNIT, axis=axis, title="Max progress")

    failures = alt.Y("count:Q", title="Failures", axis=alt.Axis(tickMinStep=1, tickCount=4))
    bars = _clickable().mark_bar(cursor="pointer", binSpacing=2, orient="vertical")
    mean = _data("mean").encode(across("value"))
    recovery = _clickable("recovery").encode(
        across("middle"), _percent("value", "Mean recovery (DRR)", orient="right", grid=False)
    )
    return alt.layer(
        bars.encode(across("low").bin("binned"), failures, _series(), x2="high:Q"),
        mean.mark_rule(strokeDash=[5, 4], color=alt.ExprRef("ink")),
        mean.mark_text(dy=-14).encode(text="text:N", y=alt.value(0)),
        recovery.mark_circle(size=90, opacity=1, cursor="pointer").encode(_series()),
    ).resolve_scale(y="independent")


def _time(title: str, **look: Any) -> alt.X:
    scale = alt.Scale(domain=alt.ExprRef("[0, duration]"), nice=False)
    ticks = alt.ExprRef("ceil(width / 70)")
    axis = alt.Axis(grid=False, tickCount=ticks, title=title, **look)
    return alt.X("t:Q", scale=scale, axis=axis)


def _curve_layers(time: alt.X, dashes: dict[str, Any]) -> list[Any]:
    """What a case's chart shows both in the explorer and as a file."""
    kinds = alt.Scale(domain=["stall", "drop", "recovery"], range=[_IDLE, _BAD, _GOOD])
    events = _data("events").encode(time)
    threshold = (
        alt.Chart({"values": [{}]})
        .transform_calculate(value="threshold")
        .transform_filter("threshold >= 0")
        .encode(_percent("value", "Progress"))
    )
    dash = alt.StrokeDash(
        "style:N", scale=alt.Scale(domain=list(dashes), range=list(dashes.values())), legend=None
    )
    legend_dash = alt.ExprRef(
        f"datum.value == 'raw' ? {_DOTS} : test(/^threshold/, datum.value) ? {_DASHES} : [1, 0]"
    )
    return [
        events.mark_rect(opacity=0.13).encode(
            x2="end:Q", fill=alt.Fill("kind:N", scale=kinds, legend=None)
        ),
        events.transform_filter("(datum.end - datum.t) / duration * width > 6 * length(datum.text)")
        .transform_calculate(t="(datum.t + datum.end) / 2")
        .mark_text(dy=-7, fontSize=11, opacity=0.75)
        .encode(text="text:N", y=alt.value(0)),
        threshold.mark_rule(color=_GREY, strokeDash=_DASHES),
        _data("gaps")
        .mark_point(shape="cross", angle=45, filled=True, color=_BAD, size=70, opacity=1)
        .encode(time, y=alt.value(alt.ExprRef("height")), tooltip="tip:N"),
        _data()
        .mark_line(invalid="break-paths-show-domains")
        .encode(
            time,
            _percent("value", "Progress"),
            _series("stroke", symbolSize=500, symbolStrokeWidth=2, symbolDash=legend_dash),
            dash,
            strokeWidth=alt.StrokeWidth("width:Q", scale=None),
        ),
    ]


def _playback(time: alt.X) -> Any:
    trends = alt.Scale(domain=["Progress", "Stall", "Regress"], range=[_GOOD, _IDLE, _BAD])
    elapsed = (
        _data("steps")
        .transform_filter("datum.t < playhead")
        .transform_calculate(
            stop="min(datum.end, playhead)", to="datum.end > playhead ? level : datum.next"
        )
        .mark_rule(strokeWidth=3, strokeCap="round")
        .encode(
            time,
            _percent("value", "Progress"),
            x2="stop:Q",
            y2="to:Q",
            stroke=alt.Stroke("trend:N", scale=trends, legend=None),
        )
    )
    head = alt.Chart({"values": [{}]}).transform_calculate(t="playhead", value="level").encode(time)
    ink, stages = alt.ExprRef("ink"), _data("stages").encode(time)
    return alt.layer(
        *_curve_layers(time, {"main": [6, 4], "raw": _DOTS, "extra": [1, 0]}),
        elapsed,
        stages.mark_rule(color=ink, strokeDash=_DOTS, opacity=0.7),
        stages.mark_text(angle=270, align="left", dx=4, dy=-7, fontSize=11, limit=120).encode(
            text="text:N", y=alt.value(alt.ExprRef("height"))
        ),
        head.mark_rule(color=ink, opacity=0.6).encode(
            y=alt.value(-14), y2=alt.value(alt.ExprRef("height"))
        ),
        head.mark_circle(size=90, opacity=1, color=ink).encode(_percent("value", "Progress")),
    )


def _case_plot(time: alt.X) -> Any:
    points = _data("points").encode(time, _percent("value", "Progress"))
    return alt.layer(
        *_curve_layers(time, {"main": [1, 0], "raw": _DOTS}),
        points.mark_circle(size=70, opacity=1, color=alt.ExprRef("ink")),
        points.mark_text(align="left", dx=8, dy=alt.ExprRef("datum.dy")).encode(text="text:N"),
    )
