"""The comparisons as tables, and what they had to leave out or can't vouch for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from prm_judge.records import Notes
from prm_judge.results import Column, Metric, Row, Table
from prm_judge.text import listed
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.policies import SUCCESS, metric_of
from prm_judge_metrics_stats._questions.standings import MOST_POLICIES, Benchmark
from prm_judge_metrics_stats._wording import sentences

SECTION = "Comparisons"
_SUCCESS = Metric(SUCCESS, "Success", "By each rollout's outcome.", unit="rate")
_SUBJECTS = {
    SUCCESS: "success",
    "credit": "credit",
    "time": "time to success",
    "progress": "final progress, by the judge",
}


def comparison_notes(
    benchmarks: Sequence[Benchmark], metrics: Sequence[Metric], stopped_early: bool
) -> Notes:
    everything, tables = list[Row](), defaultdict[Metric, list[Row]](list)
    for benchmark in benchmarks:
        measures = {metric_of(m) for m, own in benchmark.measured.items() if own.measure == m}
        doubted = {row.pair for row in benchmark.deciding if row.contradicts_judge}
        own = (sentences.PROGRESS, sentences.CREDIT, sentences.TIME)
        named = {metric.name: metric for metric in (*own, *metrics)}
        named.setdefault(SUCCESS, _SUCCESS)
        for metric in sorted(named.values(), key=lambda m: m.name != metric_of(benchmark.measure)):
            for row in benchmark.comparisons.get(metric.name, ()):
                text = sentences.sentence(row, metric)
                is_deciding = metric.name == metric_of(benchmark.measure)
                if stopped_early:
                    text = (
                        _sequential(row)
                        if is_deciding
                        else f"{text} Not adjusted for stopping early."
                    )
                elif is_deciding or metric.name in measures:
                    text += f" {sentences.going_by(row.source, row.labels)}"
                elif row.pair in doubted:
                    text += " The labels contradict the judge on this pair."
                everything.append(row.as_json() | {"sentence": text})
                # A table of the metric SR would be read as one of success.
                if metric.name != SUCCESS or SUCCESS in measures:
                    tables[metric].append(everything[-1])
    notes = Notes(
        tables=[_table(metric, rows) for metric, rows in tables.items()],
        summary={"comparisons": everything},
    )
    return sum(_warnings(benchmarks), notes)


def _sequential(row: Comparison) -> str:
    first, second, lead = sentences.sides(row)
    verb = "leads" if row.leader else "is not shown to lead"
    return f"{first} {verb} {second}: {lead}, by an interval that allows for stopping early."


def _table(metric: Metric, rows: list[Row]) -> Table:
    unit = "points" if metric.is_percent else metric.unit
    columns = [
        Column("benchmark", "Benchmark"),
        Column("model_a", "Higher"),
        Column("model_b", "Lower"),
        Column("difference", "Gap", unit),
        Column("ci_low", "Low", unit),
        Column("ci_high", "High", unit),
        Column("level", "Level", "fraction"),
        Column("p_adjusted", "Adjusted p"),
        Column("paired", "Paired"),
        Column("num_tasks", "Tasks"),
        Column("sentence", "Finding"),
    ]
    subject = _SUBJECTS.get(metric.name, f"{metric.name} ({metric.label.lower()}), by the judge")
    description = (
        "Over the shared tasks, weighted equally. Each interval is the one that decides, so its "
        "level allows for all pairs of the benchmark, and for a sample of labels."
    )
    title = f"Differences in {subject}"
    return Table(
        f"comparisons_{metric.name}",
        title,
        columns,
        [*map(_higher_first, rows)],
        description,
        SECTION,
    )


def _higher_first(row: Row) -> Row:
    """So that the figures have the sign that the sentence gives them."""
    if row["difference"] >= 0:
        return row
    low, high = (None if end is None else 0 - end for end in (row["ci_high"], row["ci_low"]))
    names = {"model_a": row["model_b"], "model_b": row["model_a"]}
    return row | names | {"difference": -row["difference"], "ci_low": low, "ci_high": high}


def _warnings(benchmarks: Sequence[Benchmark]) -> Iterator[Notes]:
    lacking: dict[str, list[str]] = {}
    for benchmark in benchmarks:
        place = f" ({benchmark.name})" if len(benchmarks) > 1 else ""
        if len(benchmark.policies) > MOST_POLICIES:
            yield Notes.warning(
                "too_many_policies",
                f"{benchmark.name} has {len(benchmark.policies)} policies, and at most "
                f"{MOST_POLICIES} are compared. Choose some with --model-filter.",
            )
        lacking |= {model + place: tasks for model, tasks in benchmark.missing_tasks.items()}
    if gaps := [f"{name} lacks {listed(tasks, 2)}" for name, tasks in sorted(lacking.items())]:
        if len(gaps) > 3:
            gaps[3:] = ["and so on"]
        yield Notes.warning(
            "unequal_tasks",
            "The policies were not scored on the same tasks: "
            f"{'; '.join(gaps)}. The comparisons use only shared tasks, but the "
            "leaderboard's other figures cover each policy's own.",
        )
