"""The comparisons as tables, and what they had to leave out or can't vouch for."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from prm_judge.grouping import grouped
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Metric, Row, Table
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.comparisons import Comparison
from prm_judge_metrics_stats._questions.policies import SUCCESS
from prm_judge_metrics_stats._questions.standings import MOST_POLICIES, Benchmark
from prm_judge_metrics_stats._questions.verdicts import overridden
from prm_judge_metrics_stats._wording import sentences
from prm_judge_metrics_stats._wording.verdicts import order_overridden

SECTION = "Comparisons"


def comparison_notes(
    benchmarks: Sequence[Benchmark], metrics: Sequence[Metric], margin: float, stopped_early: bool
) -> Notes:
    rows: dict[Metric, list[Row]] = {metric: [] for metric in metrics}
    for benchmark, metric in itertools.product(benchmarks, metrics):
        doubted = {row.pair for row in benchmark.comparisons[SUCCESS] if row.contradicts_judge}
        family = benchmark.comparisons.get(metric.name, ())
        for row in family:
            text = sentences.sentence(row, metric, len(family), margin)
            if metric.name == SUCCESS:
                text += f" {sentences.going_by(row.source, row.labels)}"
                text = _sequential(row) if stopped_early else text
            elif stopped_early:
                text += " Not adjusted for stopping early."
            elif row.pair in doubted:
                text += " The labels contradict the judge on this pair."
            rows[metric].append(attrs.asdict(row) | {"sentence": text})
    everything = sorted(itertools.chain(*rows.values()), key=lambda row: row["benchmark"])
    notes = Notes(
        tables=[_table(metric, own) for metric, own in rows.items() if own],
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
        Column("ci_low", "95% low", unit),
        Column("ci_high", "95% high", unit),
        Column("p_adjusted", "p (Holm)"),
        Column("paired", "Paired"),
        Column("num_tasks", "Tasks"),
        Column("sentence", "Verdict"),
    ]
    subject = (
        "success"
        if metric.name == SUCCESS
        else f"{metric.name} ({metric.label.lower()}), by the judge"
    )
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
    low, high = (None if end is None else 0 - end for end in (row["ci_high"], row["ci_low"]))
    names = {"model_a": row["model_b"], "model_b": row["model_a"]}
    return row | names | {"difference": -row["difference"], "ci_low": low, "ci_high": high}


def _warnings(benchmarks: Sequence[Benchmark]) -> Iterator[Notes]:
    lacking: dict[str, set[str]] = defaultdict(set)
    failed: dict[str, int] = {}
    for benchmark in benchmarks:
        place = f" ({benchmark.name})" if len(benchmarks) > 1 else ""
        if len(benchmark.policies) > MOST_POLICIES:
            yield Notes.warning(
                "too_many_policies",
                f"{benchmark.name} has {len(benchmark.policies)} policies, and at most "
                f"{MOST_POLICIES} are compared. Choose some with --model-filter.",
            )
        if doubted := [row for row in benchmark.comparisons[SUCCESS] if row.contradicts_judge]:
            row = max(doubted, key=lambda row: abs(row.difference - (row.judge_difference or 0)))
            message = sentences.contradiction(row)
            if len(doubted) > 1:
                message += f" They differ on {count(len(doubted) - 1, 'more pair')}."
            yield Notes.warning("labels_contradict_judge", message + place)
        if pair := overridden(benchmark):
            yield Notes.warning("order_overridden", order_overridden(*pair) + place)
        for a, b, pairing in benchmark.pairings:
            for policy, rival in ((a, b), (b, a)):
                own = (policy.design.rollouts_by_task > 0) & ~pairing.shared
                lacking[rival.name + place].update(
                    itertools.compress(benchmark.competitors.tasks, own)
                )
                failed[policy.name + place] = policy.failed
    if gaps := [f"{name} lacks {listed(sorted(t), 2)}" for name, t in sorted(lacking.items()) if t]:
        if len(gaps) > 3:
            gaps[3:] = ["and so on"]
        yield Notes.warning(
            "unequal_tasks",
            "The policies were not scored on the same tasks: "
            f"{'; '.join(gaps)}. Each comparison uses only "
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
    unmatched: dict[CaseResult, None] = {}
    handlings = set()
    for a, b, pairing in (one for benchmark in benchmarks for one in benchmark.pairings):
        for policy, lone in ((a, pairing.unmatched_a), (b, pairing.unmatched_b)):
            if lone.any():
                unmatched |= dict.fromkeys(itertools.compress(policy.rollouts, lone))
                is_paired = pairing.paired[policy.design.task[lone]]
                if is_paired.any():
                    handlings.add("Paired comparisons leave them out.")
                if not is_paired.all():
                    handlings.add(
                        "Tasks where under half of the trials match are compared unpaired."
                    )
    if not unmatched:
        return Notes()
    handling = " ".join(sorted(handlings))
    groups = grouped(unmatched, lambda r: (r.case.benchmark, r.case.model, r.case.task_name))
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


def _trials(rollouts: list[CaseResult]) -> str:
    trials = ("none given" if r.case.trial is None else str(r.case.trial) for r in rollouts)
    return listed(list(dict.fromkeys(trials)), 20)
