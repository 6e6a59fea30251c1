"""Which tables a run has for a paper, and what each of them holds."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs

from prm_judge.grouping import grouped
from prm_judge.results import Metric, Row, Run, Table
from prm_judge.text import natural_order
from prm_judge_report_tables import _measures
from prm_judge_report_tables._grid import DASH, SIGNIFICANT, UNCHECKED, Cell, Grid, Line
from prm_judge_report_tables._leaderboard import number
from prm_judge_report_tables._measures import MEASURES
from prm_judge_report_tables._paper_figures import Benchmark, benchmarks

_REACHED = "reached:"
_MOST_ACROSS = 5
# Past these nobody reads the table, and only its CSV has everything.
_MOST_CELLS, _MOST_PAIRS, _MOST_REASONS = 2000, 45, 20
_TEST_KEYS = (
    *("model_a", "model_b", "difference", "ci_low", "ci_high", "level", "p_value", "p_adjusted"),
    *("leader", "paired", "num_tasks", "source"),
)
_CONDITION_KEYS = (
    *("benchmark", "model", "value", "success", "ci_low", "ci_high"),
    *("change", "change_low", "change_high", "marked", "source"),
)
_CONDITION_NAMES = {"value": "condition", "success": "value", "marked": "significant"}
_OPTIONAL = ("successes", "median_of_successes", "leads", "behind")

Part = tuple[Grid, list[Row]] | None
"""One benchmark's share of a table, if it has any."""


@attrs.frozen
class PaperTable:
    name: str
    grids: list[Grid]
    rows: list[Row]
    """For CSV. All have the same keys."""


def paper_tables(run: Run) -> Iterator[PaperTable]:
    builders: dict[str, Callable[[Benchmark], Part]] = {
        **{name: functools.partial(_by_task, name) for name in _measures.measures_of(run)},
        "conditions": functools.partial(_conditions, _table(run, "conditions"), run.config),
        "interventions": _interventions,
        "stages": _stages,
        "reasons": functools.partial(_reasons, *_reasons_of(run)),
        "tests": functools.partial(_tests, bool(run.params.get("sequential"))),
    }
    found = benchmarks(run)
    for name, build in builders.items():
        if parts := [part for part in map(build, found) if part]:
            rows = [row for _, own in parts for row in own]
            blank = {key for key in _OPTIONAL if all(row.get(key) is None for row in rows)}
            rows = [{key: row[key] for key in row if key not in blank} for row in rows]
            yield PaperTable(name, [grid for grid, _ in parts], rows)


def _table(run: Run, name: str) -> Table | None:
    return next((table for table in run.tables if table.name == name), None)


def _by_task(measure: str, benchmark: Benchmark) -> Part:
    figures, models = benchmark.figures.get(measure, {}), benchmark.models
    has_value = any(figure.value is not None for figure in figures.values())
    if not figures or not (has_value or measure == benchmark.deciding):
        return None
    tasks = sorted({task for _, task in figures if task is not None})
    tasks.sort(key=lambda task: natural_order(task.casefold()))
    metric, heading = MEASURES[measure], "Mean"
    legend = [_measures.TIME_RULE] if measure == "time" else []
    if len(tasks) == 1:
        # The mean is that task's figure, and has the marks.
        heading = metric.name if (task := tasks.pop()) == "default" else task
    else:
        legend.append("The mean weighs tasks equally.")
    if tasks and benchmark.verdict and len(figures) < len(models) * (len(tasks) + 1):
        legend.append(
            "It covers the tasks that the policies share, or a policy's own if it lacks some."
        )
    if len(tasks) * len(models) > _MOST_CELLS:
        legend.append(f"{measure}.csv has each of the {len(tasks):,} tasks.")
        tasks = []
    columns = [(task, [benchmark.cell(figures.get((m, task))) for m in models]) for task in tasks]
    counts = {cell.count for _, cells in columns for cell in cells}
    if len(counts) == 1 and (size := counts.pop()).startswith("n="):
        legend.append(f"On each task, {size}.")
        columns = [(task, [attrs.evolve(c, count="") for c in cells]) for task, cells in columns]
    totals = [(heading, benchmark.means(measure))]
    if measure == "time":
        means = (figures.get((model, None)) for model in models)
        medians = (mean.median if mean and mean.value is not None else None for mean in means)
        totals.append(
            ("Median of successes", [Cell(number(m, MEASURES["time"]) or DASH) for m in medians])
        )
    legend += benchmark.legend([figures.get((m, task)) for task in (*tasks, None) for m in models])
    legend += benchmark.test_legend(measure)
    title = f"{metric.label}{benchmark.suffix}, {_unit(metric)}"
    return _fitted(title, legend, models, "Task", columns, totals), [*benchmark.rows(measure)]


def _conditions(table: Table | None, config: Mapping[str, object], benchmark: Benchmark) -> Part:
    """The answer to `--by`, with the marks of its own tests."""
    rows = [row for row in table.rows if row["benchmark"] == benchmark.name] if table else []
    if table is None or not rows:
        return None
    field, baseline = str(config["by"]), config["baseline"]
    unit = next(column.unit for column in table.columns if column.key == "success")
    metric = MEASURES["time" if unit == "s" else "success"]

    def cell(row: Row | None) -> Cell:
        if row is None or row["success"] is None:
            return Cell(DASH)
        ends = number(row["ci_low"], metric), number(row["ci_high"], metric)
        marks = SIGNIFICANT * bool(row["marked"]) + UNCHECKED * (row["source"] == "judge")
        size = f"n={len(row['cases'])}"
        return Cell(number(row["success"], metric), size, ends if all(ends) else None, marks)

    found = {(row["model"], row["value"]): row for row in rows}
    # Where each policy has one value, the answer takes them for one policy with another name.
    named = dict.fromkeys(model for model, _ in found)
    models = [*dict.fromkeys(model for model in (*benchmark.models, *named) if model in named)]
    values = [*dict.fromkeys(value for _, value in found)]
    legend = ["Tasks weigh equally. Brackets hold 95% intervals. n counts rollouts."]
    legend += [_measures.TIME_RULE] if not metric.is_percent else []
    if any(row["marked"] for row in rows):
        legend.append(
            f"{SIGNIFICANT} Significantly different from the same policy under {baseline} "
            "(p < 0.05, adjusted for its conditions)."
        )
    if any(row["source"] == "judge" for row in rows):
        legend.append(f"{UNCHECKED} Unchecked: it rests on the judge, not on labels.")
    if len(found) > _MOST_CELLS:
        legend.append(f"conditions.csv has all {len(values):,} conditions.")
        values = values[: max(1, _MOST_CELLS // len(models))]
    cells = [(str(v), [cell(found.get((model, v))) for model in models]) for v in values]
    title = f"{table.title}{benchmark.suffix}, {_unit(metric)}"
    return _fitted(title, legend, models, field, cells, []), [
        {_CONDITION_NAMES.get(key, key): row[key] for key in _CONDITION_KEYS} for row in rows
    ]


def _unit(metric: Metric) -> str:
    return "in percent" if metric.is_percent else "in seconds (lower is better)"


def _interventions(benchmark: Benchmark) -> Part:
    if "assisted" not in benchmark.figures:
        return None
    headings = {"success": "Unaided", "assisted": "With or without help"}
    note = "A success with an intervention is not counted as the policy's."
    return _of_means(benchmark, "Success and interventions", "Success", headings, note)


def _stages(benchmark: Benchmark) -> Part:
    stages = [name for name in benchmark.figures if name.startswith(_REACHED)]
    note = "A stage implies those before it."
    if len({len(benchmark.figures[stage]) for stage in stages}) > 1:
        note += " Its share is over the tasks that have it."
    headings = {stage: stage.removeprefix(_REACHED) for stage in stages}
    return _of_means(benchmark, "Rollouts that reach each stage", "Stage", headings, note)


def _of_means(
    benchmark: Benchmark, title: str, kind: str, headings: Mapping[str, str], note: str
) -> Part:
    """A column for each measure in `headings`."""
    models = benchmark.models
    means = {m: [benchmark.figures[m].get((model, None)) for model in models] for m in headings}
    everything = [figure for own in means.values() for figure in own]
    if not any(figure and figure.value is not None for figure in everything):
        return None
    columns = [(headings[m], [*map(benchmark.cell, own)]) for m, own in means.items()]
    legend = [note, "Tasks weigh equally.", *benchmark.legend(everything)]
    grid = _fitted(f"{title}{benchmark.suffix}, in percent", legend, models, kind, columns, [])
    return grid, [row for measure in headings for row in benchmark.rows(measure)]


def _fitted(
    title: str,
    legend: Sequence[str],
    models: Sequence[str],
    kind: str,
    columns: Sequence[tuple[str, Sequence[Cell]]],
    totals: Sequence[tuple[str, Sequence[Cell]]],
) -> Grid:
    """A line for each policy, unless the table is narrower with the policies across."""
    columns, text = [*columns, *totals], " ".join(legend)
    if len(columns) > max(_MOST_ACROSS, len(models)):
        lines = [Line([name], cells) for name, cells in columns]
        return Grid(title, text, [kind], models, lines, len(totals))
    lines = [Line([model], [cells[y] for _, cells in columns]) for y, model in enumerate(models)]
    return Grid(title, text, ["Policy"], [name for name, _ in columns], lines)


def _reasons_of(run: Run) -> tuple[dict[str, list[Row]], Counter[tuple[str, str]]]:
    """The counts by benchmark, and the labelled failures by benchmark and policy."""
    rows = table.rows if (table := _table(run, "reasons")) else []
    failed = (r.case for r in run.results if rows and r.outcome.label_success is False)
    failures = Counter((case.benchmark, case.model) for case in failed)
    return grouped(rows, lambda row: row["benchmark"]), failures


def _reasons(
    counts: Mapping[str, list[Row]], failures: Counter[tuple[str, str]], benchmark: Benchmark
) -> Part:
    if not (rows := counts.get(benchmark.name)):
        return None
    reasons = [*grouped(rows, lambda row: row["reason"]).items()]
    groups = reasons[:_MOST_REASONS]
    if rare := [row for _, own in reasons[_MOST_REASONS:] for row in own]:
        groups.append(("Other reasons", rare))
    tallies = [(name, Counter[str]()) for name, _ in groups]
    for (_, tally), (_, own) in zip(tallies, groups, strict=True):
        for row in own:
            tally[row["model"]] += row["count"]
    totals = Counter({model: failures[benchmark.name, model] for model in benchmark.models})
    if unexplained := totals - sum((tally for _, tally in tallies), Counter[str]()):
        tallies.append(("No reason given", unexplained))
    lines = [
        Line([name], [Cell(str(tally[model])) for model in benchmark.models])
        for name, tally in [*tallies, ("All labelled failures", totals)]
    ]
    title, legend = f"Why rollouts fail{benchmark.suffix}", "Counts of labelled failures."
    keys = ("benchmark", "model", "reason", "count", "failures")
    grid = Grid(title, legend, ["Reason"], benchmark.models, lines, totals=1)
    return grid, [{key: row[key] for key in keys} for row in rows]


def _tests(is_sequential: bool, benchmark: Benchmark) -> Part:
    if not benchmark.tests:
        return None
    measures = sorted(benchmark.tests, key=lambda measure: measure != benchmark.deciding)
    tests = [(measure, test) for measure in measures for test in benchmark.tests[measure]]
    rows = [
        {"benchmark": benchmark.name, "measure": measure} | {key: test[key] for key in _TEST_KEYS}
        for measure, test in tests
    ]
    gaps = "points, or for time in seconds saved" if "time" in measures else "points"
    legend = [
        f"Gaps are in {gaps}, over the tasks that both policies ran.",
        "Each p and each interval is adjusted for all pairs in its measure.",
        f"{SIGNIFICANT} Significant: p < 0.05, and the interval excludes 0.",
        f"The measure that decides is {_measures.NAMES[benchmark.deciding]}.",
    ]
    if any(test["source"] == "corrected" for _, test in tests):
        legend.append("A p that rests on a sample of labels is also multiplied by 10.")
    if is_sequential and len(measures) > 1:
        legend.append("Only its tests allow for stopping early.")
    if any(test["source"] == "judge" for _, test in tests):
        legend.append(f"{UNCHECKED} Unchecked: it rests on the judge, not on labels.")
    if max(map(len, benchmark.tests.values())) > _MOST_PAIRS:
        first = benchmark.models[0]
        tests = [(m, test) for m, test in tests if first in (test["model_a"], test["model_b"])]
        legend.append(f"These are the pairs with {first}; tests.csv has all.")
    title, names = f"Pairwise tests{benchmark.suffix}", ["Measure", "Ahead", "Behind"]
    lines = [_test_line(*one) for one in tests]
    return Grid(title, " ".join(legend), names, ["Gap", "Level", "Adjusted p"], lines), rows


def _test_line(measure: str, test: Row) -> Line:
    metric, names = MEASURES[measure], [test["model_a"], test["model_b"]]
    sign = -1 if test["difference"] < 0 else 1
    if (sign > 0) != (metric.better == "higher"):
        names.reverse()
    low, high = sorted(sign * test[end] + 0.0 for end in ("ci_low", "ci_high"))
    gap = Cell(
        number(abs(test["difference"]), metric),
        interval=(number(low, metric), number(high, metric)),
        marks=UNCHECKED if test["source"] == "judge" else "",
    )
    p = "<0.001" if test["p_adjusted"] < 0.001 else f"{test['p_adjusted']:.3f}"
    level = Cell(f"{100 * test['level']:.5g}%" if test["level"] > 0.999 else f"{test['level']:.1%}")
    return Line(
        [metric.name, *names], [gap, level, Cell(p, marks=SIGNIFICANT if test["leader"] else "")]
    )
