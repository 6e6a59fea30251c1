"""A run and a dry run in a screen of text."""

from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

from prm_judge.grouping import grouped
from prm_judge.notices import PLUGIN_FAILED
from prm_judge.results import OutcomeFigure, Row, Run, Table, Verdict
from prm_judge.schema import Notice
from prm_judge.sessions import CheckedCase, DryRun
from prm_judge.text import count, listed
from prm_judge_markup import format_value
from prm_judge_report_terminal._layout import aligned, capped, fitted, shortened, wrapped

_SCREEN_LINES = 20
_LINES_OF_A_PROBLEM, _MOST_CAUSES, _MOST_ANSWERS, _MOST_ROWS = 3, 3, 5, 40
# The report may not tell of these, so they can't be left to it.
_ALWAYS_SHOWN = (PLUGIN_FAILED, "bundle_incomplete")
_URGENCY = ("mend", "resume", "label", "fit", "run_trials", "done")
_HEADINGS = {
    "credit": ("Credit", "fraction"),
    "success": ("Success", "rate"),
    "assisted": ("Success with help", "rate"),
    "time": ("Time to success", "s"),
}
_ENDINGS = {
    "funnel": ("Most fail after", "stage", "stopped"),
    "counts": ("Commonest reason", "reason", "count"),
}
_SOURCES = {"judge": "judge, unchecked", "corrected": "random labels", "labels": "labels"}


def run_lines(run: Run) -> Iterator[str]:
    """One answer, what it rests on, one table and the next step. The rest is in the report."""
    answer = [*_answer(run), "", *capped(list(_leaderboard(run)), _MOST_ROWS, "the report")]
    if views := [table for table in run.tables if table.chart in ("heat_map", "curves", "scatter")]:
        answer = [*(line for table in views for line in (*_view(table), "")), *_answer(run)]
    if run.params.get("sequential") and not run.results:
        answer = ["No rollout has arrived yet. Next: run the first trial of each policy."]
    pages = [path for path in run.reports if path.suffix == ".html"]
    others = [path.name for path in run.reports if path not in pages]
    closing = [""]
    if run.verdicts:
        closing += wrapped(f"Next: {_most_doubtful(run).next_step}")
    closing.append(f"Run folder: {run.root}")
    if others:
        closing += wrapped(f"Also written: {listed(others, 9)}")
    closing += [f"Report: {page}" for page in pages]
    # Further policies make the table longer, not the list of problems shorter.
    room = _SCREEN_LINES - len(answer) - len(closing) + max(0, len(run.leaderboard) - 3)
    if problems := list(_problems(run, room - 1)):
        yield from (*problems, "")
    yield from (*answer, *closing)


def dry_run_lines(found: DryRun) -> Iterator[str]:
    yield from aligned([[c.case.key, _outlook(c)] for c in found.cases], left=2)
    for warning in found.warnings:
        yield from ("", *wrapped(_warning(warning)))
    totals = "".join(f", {number:,} {name}" for name, number in found.counts.items())
    points = sum(check.plan.points or 0 for check in found.cases)
    yield f"\nChecked {count(len(found.cases), 'rollout')}: {count(points, 'point')}{totals}."
    if found.manifest:
        yield f"As a manifest to edit and run: {found.manifest}"
    if not found.problems:
        yield "No problems found."


def _outlook(check: CheckedCase) -> str:
    if check.problems:
        return "has a problem"
    sizes = ((check.frames, "frame"), (check.plan.points, "point"))
    parts = [count(number, noun) for number, noun in sizes if number is not None]
    return " ".join([", ".join(parts), check.plan.note]).strip() or "ok"


def _warning(warning: Notice) -> str:
    text = f"Warning [{warning.code}]: {warning.message}"
    if names := [key.rpartition("/")[2] for key in warning.cases]:
        text += f" Rollouts: {listed(names)}."
    return text


def _problems(run: Run, room: int) -> Iterator[str]:
    """As many as fit, what failed first. The others are named."""
    said = run.verdicts[0].covers if len(run.verdicts) == 1 else ()
    warnings = sorted(
        (w for w in run.warnings if w.code not in said), key=lambda w: w.code not in _ALWAYS_SHOWN
    )
    problems = [(warning.code, _warning(warning)) for warning in warnings]
    if causes := {result.error: result.key for result in reversed(run.failed)}:
        cause, *others = (f"{key}: {error}" for error, key in reversed(causes.items()))
        failed = count(len(run.failed), "rollout")
        opening = f"{failed} failed, so they count only by their labels. {cause}"
        problems[:0] = [("", opening), *(("", f"Also {text}") for text in others[:_MOST_CAUSES])]
    last_needed = max(
        (n for n, (code, _) in enumerate(problems) if code in _ALWAYS_SHOWN), default=0
    )
    for position, (_, text) in enumerate(problems):
        lines = wrapped(text, _LINES_OF_A_PROBLEM)
        if position > last_needed and len(lines) + (position < len(problems) - 1) > room:
            codes = dict.fromkeys(code or "failed rollouts" for code, _ in problems[position:])
            yield from wrapped(f"More in the report: {listed(list(codes), 4)}.", 1)
            return
        room -= len(lines)
        yield from lines


def _most_doubtful(run: Run) -> Verdict:
    def doubt(verdict: Verdict) -> tuple[int, int]:
        return _URGENCY.index(verdict.next_step.kind), list(_SOURCES).index(verdict.source)

    return min(run.verdicts, key=doubt)


def _answer(run: Run) -> Iterator[str]:
    if len(run.verdicts) == 1:
        yield from wrapped(run.verdicts[0].sentence)
        if basis := run.verdicts[0].basis:
            yield from wrapped(basis)
    elif contests := [verdict for verdict in run.verdicts if len(verdict.policies) > 1]:
        for verdict in contests[:_MOST_ANSWERS]:
            yield from wrapped(f"{verdict.benchmark}: {verdict.sentence}")
    elif run.params.get("prm") == "none":
        labelled = sum(result.label is not None for result in run.results)
        yield f"Read {count(len(run.results), 'rollout')}, {labelled:,} labelled. No judge was run."
    else:
        total = count(len(run.results) + run.unfinished, "rollout")
        yield f"Scored {len(run.scored):,} of {total}."


def _view(table: Table) -> Iterator[str]:
    """A row for each value, and a column for each policy."""
    if table.chart == "scatter":
        yield from wrapped(table.description)
        return
    labels = {column.key: column.label for column in table.columns}
    unit = next(column.unit for column in table.columns if column.key == "success")
    several = len({row["benchmark"] for row in table.rows}) > 1
    cells: dict[str, dict[str, str]] = {}
    for row in table.rows:
        text = _figure(row["success"], unit, row["ci_low"], row["ci_high"])
        if table.chart == "heat_map":
            change = ""
            if (gap := row["change"]) is not None:
                change = f"({gap:+.1f})" if unit == "s" else f"({100 * gap:+.0f})"
            text = f"{_figure(row['success'], unit)} {change:>6}"
        name = f"{row['model']} ({row['benchmark']})" if several else row["model"]
        mark = "*" if row["marked"] else " "
        cells.setdefault(name, {})[str(row["value"])] = text + mark
    values = list(dict.fromkeys(value for own in cells.values() for value in own))
    columns = {labels["value"]: shortened(values)} | {
        f"{name} ": [own.get(value, "") for value in values]
        for name, own in zip(shortened(cells), cells.values(), strict=True)
    }
    yield from (*wrapped(table.description), "")
    yield from capped(list(fitted(columns, left=1)), _MOST_ROWS, "the report")
    change = f" (in brackets: {labels['change'].lower()})" if "change" in labels else ""
    yield from wrapped(f"{table.title}{change}. * {labels['marked']}.")


def _leaderboard(run: Run) -> Iterator[str]:
    board = run.ranked(run.leaderboard)
    metrics = [metric for metric in run.headline or run.metrics[:3] if metric.name != "SR"]
    columns = {"Benchmark": [row["benchmark"] for row in board]}
    columns = columns if len({*columns["Benchmark"]}) > 1 else {}
    columns["Policy"] = shortened(row["model"] for row in board)
    left = len(columns)
    columns["Rollouts"] = [_rollouts(row) for row in board]
    deciding = [verdict.measure for verdict in run.verdicts if verdict.measure != "progress"]
    by_progress = len(deciding) < len(run.verdicts)
    shown: dict[str, list[OutcomeFigure | None]] = {}
    for measure in dict.fromkeys([*deciding, *_HEADINGS]):
        figures = [run.figure_of(row, measure) for row in board]
        if any(one and one.value is not None for one in figures) or measure in deciding:
            shown[measure] = figures
    if not shown and not by_progress:
        shown["success"] = [run.success_of(row) for row in board]
    for measure, figures in shown.items():
        heading, unit = _HEADINGS[measure]
        heading += " [95% interval]" if run.verdicts and len(columns) == left + 1 else ""
        columns[heading] = [
            _figure(f.value, unit, f.ci_low, f.ci_high) if f else "-" for f in figures
        ]
    if by_progress:
        columns["Final progress [95% interval]"] = [
            _figure(one.progress, "fraction", one.progress_low, one.progress_high)
            for one in run.standings.values()
        ]
    own = [one for one in next(iter(shown.values()), ()) if one]
    if len(own) == len(board) and (len(run.verdicts) != 1 or len({f.source for f in own}) > 1):
        columns["Going by"] = [_going_by(one) for one in own]
    failures = _how_they_fail(run, board)
    columns |= failures
    if run.scored and 2 * sum(result.judged for result in run.results) >= len(run.results):
        columns |= {m.label: [_figure(row[m.name], m.unit) for row in board] for m in metrics}
        mixes = [(+Counter[str](row.get("failure_kinds", {}))).most_common(1) for row in board]
        if any(mixes) and not failures:
            columns["Curve of most failures"] = [
                mix[0][0].replace("_", " ") if mix else "-" for mix in mixes
            ]
    return fitted(columns, left=left)


def _how_they_fail(run: Run, board: list[Row]) -> dict[str, list[str]]:
    """By the labels of each policy's failures."""
    columns = {}
    for table in run.tables:
        if table.chart in _ENDINGS:
            heading, name, number = _ENDINGS[table.chart]
            # A funnel's last stage is success.
            rows = [
                row
                for row, after in zip(table.rows, [*table.rows[1:], {}], strict=True)
                if table.chart == "counts" or after.get("place")
            ]
            by_policy = grouped(rows, lambda row: (row["benchmark"], row["model"]))
            tops = []
            for row in board:
                own = [r for r in by_policy.get((row["benchmark"], row["model"]), ()) if r[number]]
                tops.append(max(own, key=itemgetter(number), default={}))
            if any(tops):
                names = shortened(top.get(name, "-") for top in tops)
                columns[heading] = [n + _if_rare(top) for n, top in zip(names, tops, strict=True)]
    return columns


def _if_rare(row: Row) -> str:
    """The commonest reason may be rare, where few failures have one."""
    is_rare = "failures" in row and 2 * row["count"] < row["failures"]
    return f" ({row['count']} of {row['failures']})" if is_rare else ""


def _going_by(figure: OutcomeFigure) -> str:
    if figure.value is None:
        return "-"
    if figure.source == "judge" and figure.labelled:
        return "labels and judge, unchecked"
    return _SOURCES[figure.source]


def _rollouts(row: Row) -> str:
    if row["num_errors"]:
        return f"{row['num_cases']:,} (+{row['num_errors']:,} failed)"
    return f"{row['num_cases']:,}"


def _figure(
    value: float | None, unit: str, low: float | None = None, high: float | None = None
) -> str:
    if value is None:
        return "-"
    if unit == "s" and low is not None and high is not None:
        return f"{value:.1f} s {f'[{low:.1f}, {high:.1f}]':>12}"
    text = f"{value:.0%}" if unit in ("rate", "fraction") else format_value(value, unit)
    if low is None or high is None:
        return text
    interval = f"[{100 * low:.0f}, {100 * high:.0f}]"
    return f"{text} {interval:>9}"
