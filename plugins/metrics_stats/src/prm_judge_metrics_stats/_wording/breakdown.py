"""The stages, the times and the reasons as tables, each with what it shows in a sentence."""

import itertools
import shlex
from collections.abc import Iterator, Sequence

from prm_judge.grouping import grouped
from prm_judge.records import Notes
from prm_judge.results import Column, Row, Run, Table
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions import breakdown
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._wording import sentences

SECTION = "Where they differ"
_MOST_NAMED = 4


def breakdown_notes(run: Run, benchmarks: Sequence[Benchmark]) -> Notes:
    tables = [_funnel(benchmarks), _timeline(run, benchmarks), _reasons(run, benchmarks)]
    found = Notes(tables=[table for table in tables if table.rows])
    return sum(_missing_rubric(run), found)


def time_limit(benchmark: Benchmark) -> str:
    gauge = benchmark.measured["time"].gauge
    least, most = min(gauge.time_limits.values()), max(gauge.time_limits.values())
    text = f"its task's time limit, of {least:.4g} to {most:.4g} s"
    text = f"the time limit of {most:.4g} s" if least == most else text
    return f"{text}, which is the slowest success's time" if gauge.stretch else text


def _by_policy(rows: Sequence[Row]) -> Iterator[tuple[str, list[Row]]]:
    """The first few policies."""
    several = len({row["benchmark"] for row in rows}) > 1
    policies = grouped(rows, lambda row: (row["benchmark"], row["model"])).items()
    for (benchmark, model), own in itertools.islice(policies, _MOST_NAMED):
        yield f"{model} ({benchmark})" if several else model, own


def _funnel(benchmarks: Sequence[Benchmark]) -> Table:
    rows = [row for benchmark in benchmarks for row in breakdown.funnel(benchmark)]
    parts = []
    for name, own in _by_policy(rows):
        steps = [(row, after) for row, after in itertools.pairwise(own) if after["place"]]
        row, after = max(steps, key=lambda step: step[0]["share"] - step[1]["share"])
        if row["share"] - after["share"] > 1e-9:
            where = f"after {row['stage']}" if row["place"] else f"before {after['stage']}"
            parts.append(f"{name} {where} ({row['share'] - after['share']:.0%})")
    columns = [
        *sentences.POLICY,
        *([Column("tasks", "Tasks")] if any(row["tasks"] for row in rows) else []),
        Column("stage", "Stage"),
        Column("share", "Reached", "rate"),
        *sentences.RATE_ENDS,
        Column("stopped", "Ended here"),
    ]
    answer = (
        f"Where most rollouts are lost: {'; '.join(parts)}." if parts else "No rollout is lost."
    )
    return Table(
        "stages", "The share that reaches each stage", columns, rows, answer, SECTION, "funnel"
    )


def _timeline(run: Run, benchmarks: Sequence[Benchmark]) -> Table:
    rows = [row for benchmark in benchmarks for row in breakdown.timeline(benchmark)]
    figures = ((name, run.figure_of(own[0], "time")) for name, own in _by_policy(rows))
    parts = [
        f"{name} {one.median:.1f} s" for name, one in figures if one and one.median is not None
    ]
    answer = (
        f"The median time of a success, over all tasks: {'; '.join(parts)}."
        if parts
        else "None succeeds."
    )
    columns = [
        *sentences.POLICY,
        Column("seconds", "Time", "s"),
        Column("share", "Succeeded", "rate"),
    ]
    answer = sentences.marked_if_unchecked(answer, rows)
    title = "The share that has succeeded by each second"
    return Table("time_to_success", title, columns, rows, answer, SECTION, "timeline")


def _reasons(run: Run, benchmarks: Sequence[Benchmark]) -> Table:
    files = run.label_files.values()
    rows = [row for benchmark in benchmarks for row in breakdown.reasons(benchmark, files)]
    unlabelled = sum(row.get("unlabelled", 0) for row in rows)
    parts = [
        f'{name} "{top["reason"]:.60}" ({top["count"]:,} of {count(top["failures"], "failure")})'
        for name, own in _by_policy(rows)
        for top in [max(own, key=lambda row: row["count"])]
    ]
    columns = [
        *sentences.POLICY,
        Column("reason", "Reason"),
        Column("count", "Rollouts"),
        Column("failures", "Of failures" if unlabelled else "Of labelled failures"),
    ]
    answer = f"The commonest reason: {'; '.join(parts)}."
    if unlabelled:
        named = count(unlabelled, "rollout was", "rollouts were")
        answer += f" {named} named with a group, and failed by the judge alone."
    return Table("reasons", "Why rollouts fail", columns, rows, answer, SECTION, "counts")


def _missing_rubric(run: Run) -> Iterator[Notes]:
    """A field called stage may as well be one of training, so its order is never guessed."""
    if "stage" in (run.params.get("by"), run.params.get("over")):
        return
    marked = [(r, r.outcome.label or r.case.marks) for r in run.results if not r.outcome.rubric]
    if not (staged := [(r, marks) for r, marks in marked if marks.stage or marks.stage_times]):
        return
    moments = max((marks.stage_times or {} for _, marks in staged), key=len)
    names = sorted({marks.stage for _, marks in staged if marks.stage})
    how = f"Give --stages with {listed(names, 9)} in their order, less any that means no stage."
    if set(names) - {"none"} <= moments.keys():
        how = f"Give --stages {shlex.quote(','.join(sorted(moments, key=moments.__getitem__)))}."
    yield Notes.warning(
        "stages_without_rubric",
        f"{count(len(staged), 'rollout has', 'rollouts have')} a stage, but no rubric says what it "
        f"is worth, so it earns no credit yet. {how}",
    )
