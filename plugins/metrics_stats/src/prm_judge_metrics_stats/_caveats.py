"""The comparisons as tables, and what they had to leave out or can't vouch for."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from prm_judge._kit.words import count, listed
from prm_judge.records import Notes, Rollout
from prm_judge.results import Column, Metric, Row, Table
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._policies import SUCCESS
from prm_judge_metrics_stats._standings import MOST_POLICIES, Benchmark
from prm_judge_metrics_stats._verdicts import overridden

SECTION = "Comparisons"


def comparison_notes(benchmarks: Sequence[Benchmark], metrics: Sequence[Metric]) -> Notes:
    rows = {
        metric: [
            attrs.asdict(row) for b in benchmarks for row in b.comparisons.get(metric.name, ())
        ]
        for metric in metrics
    }
    everything = sorted(itertools.chain(*rows.values()), key=lambda row: row["benchmark"])
    notes = Notes(
        tables=[_table(metric, own) for metric, own in rows.items() if own],
        summary={"comparisons": everything},
    )
    return sum(_warnings(benchmarks), notes)


def _table(metric: Metric, rows: list[Row]) -> Table:
    unit = "points" if metric.is_percent else metric.unit
    columns = [
        Column("benchmark", "Benchmark"),
        Column("model_a", "Higher"),
        Column("model_b", "Lower"),
        Column("difference", "Gap", unit),
        Column("ci_low", "95% low", unit),
        Column("ci_high", "95% high", unit),
        Column("p_adjusted", "p (Holm)"),
        Column("paired", "Paired"),
        Column("num_tasks", "Tasks"),
        Column("sentence", "Verdict"),
    ]
    subject = "success" if metric.name == SUCCESS else f"{metric.name} ({metric.label.lower()})"
    description = (
        "Over the tasks that both policies ran, weighted equally. Each interval is for its own "
        "pair; the p-value and the verdict allow for all pairs of the benchmark."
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
    low, high = (end and -end for end in (row["ci_high"], row["ci_low"]))
    names = {"model_a": row["model_b"], "model_b": row["model_a"]}
    return row | names | {"difference": -row["difference"], "ci_low": low, "ci_high": high}


def _warnings(benchmarks: Sequence[Benchmark]) -> Iterator[Notes]:
    lacking: dict[str, set[str]] = defaultdict(set)
    failed: dict[str, int] = {}
    for benchmark in benchmarks:
        place = f" ({benchmark.name})" * (len(benchmarks) > 1)
        if len(benchmark.policies) > MOST_POLICIES:
            yield Notes.warning(
                "too_many_policies",
                f"{benchmark.name} has {len(benchmark.policies)} policies, and at most "
                f"{MOST_POLICIES} are compared. Choose some with --model-filter.",
            )
        if doubted := [row for row in benchmark.comparisons[SUCCESS] if row.contradicts_judge]:
            row = max(doubted, key=lambda row: abs(row.difference - (row.judge_difference or 0)))
            more = f" They differ on {count(len(doubted) - 1, 'more pair')}." * (len(doubted) > 1)
            yield Notes.warning(
                "labels_contradict_judge", _sentences.contradiction(row) + more + place
            )
        if reason := overridden(benchmark):
            yield Notes.warning("order_overridden", reason + place)
        for a, b, pairing in benchmark.pairings:
            for policy, rival in ((a, b), (b, a)):
                own = (policy.design.rollouts_by_task > 0) & ~pairing.shared
                lacking[rival.name + place].update(itertools.compress(benchmark.field.tasks, own))
                failed[policy.name + place] = policy.failed
    if gaps := [f"{name} lacks {listed(sorted(t), 2)}" for name, t in sorted(lacking.items()) if t]:
        yield Notes.warning(
            "unequal_tasks",
            "The policies were not scored on the same tasks: "
            f"{'; '.join(gaps[:3] + ['and so on'] * (len(gaps) > 3))}. Each comparison uses only "
            "the tasks that both ran, but the leaderboard's figures cover different tasks.",
        )
    yield _unmatched(benchmarks)
    if counts := [f"{number:,} of {name}" for name, number in failed.items() if number]:
        yield Notes.warning(
            "failed_cases_not_compared",
            f"Some cases could not be judged: {listed(counts)}. The comparisons allow for their "
            "best and their worst outcome, which widens the intervals. Rerun or label them.",
        )


def _unmatched(benchmarks: Sequence[Benchmark]) -> Notes:
    unmatched: dict[Rollout, None] = {}
    some_paired = some_unpaired = False
    for a, b, pairing in (one for benchmark in benchmarks for one in benchmark.pairings):
        for policy, lone in ((a, pairing.unmatched_a), (b, pairing.unmatched_b)):
            if lone.any():
                unmatched |= dict.fromkeys(itertools.compress(policy.rollouts, lone))
                is_paired = pairing.paired[policy.design.task[lone]]
                some_paired |= bool(is_paired.any())
                some_unpaired |= not is_paired.all()
    if not unmatched:
        return Notes()
    handling = " ".join(
        ["Paired comparisons leave them out."] * some_paired
        + ["Tasks where under half of the trials match are compared unpaired."] * some_unpaired
    )
    groups: dict[tuple[str, str, str], list[Rollout]] = defaultdict(list)
    for rollout in unmatched:
        groups[rollout.case.benchmark, rollout.case.model, rollout.case.task_name].append(rollout)
    columns = [Column(key, key.title()) for key in ("benchmark", "model", "task", "trials")]
    rows = [
        {"benchmark": benchmark, "model": model, "task": task}
        | {"trials": _trials(members), "cases": [rollout.key for rollout in members]}
        for (benchmark, model, task), members in sorted(groups.items())
    ]
    message = (
        f"For {count(len(unmatched), 'rollout')}, another policy has none with the same trial."
    )
    table = Table("unmatched_trials", "Unmatched trials", columns, rows, handling, SECTION)
    warning = Notes.warning("unmatched_trials", f"{message} {handling}", unmatched)
    return warning + Notes(tables=[table])


def _trials(rollouts: list[Rollout]) -> str:
    trials = ("none given" if r.case.trial is None else str(r.case.trial) for r in rollouts)
    return listed(list(dict.fromkeys(trials)), 20)
