"""Compare every pair of policies in each benchmark, and rank them."""

from __future__ import annotations

import difflib
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from prm_judge.results import CaseResult, Column, Metric, Row, Run, Table
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._caveats import SECTION, Caveats
from prm_judge_metrics_stats._difference import Difference, difference
from prm_judge_metrics_stats._moments import ALPHA, Scales, matrix
from prm_judge_metrics_stats._pairing import Benchmark, Pairing
from prm_judge_metrics_stats._ranks import holm, letters

MOST_POLICIES = 100
_POWER = 0.8
_MOST_ROLLOUTS = 100_000


def compare_policies(run: Run, names: Sequence[str]) -> None:
    run.summary["comparisons"] = []
    if not (metrics := _chosen_metrics(run, names) if names else run.headline):
        return
    benchmarks: dict[str, list[CaseResult]] = defaultdict(list)
    for result in run.results:
        benchmarks[result.case.benchmark].append(result)
    caveats, standings = Caveats(), []
    for name, results in sorted(benchmarks.items()):
        rows = [row for row in run.ranked(run.leaderboard) if row["benchmark"] == name]
        if len(rows) > MOST_POLICIES:
            run.warn(
                "too_many_policies",
                f"{name} has {len(rows)} policies, and at most {MOST_POLICIES} are compared. "
                "Choose some with --model-filter.",
            )
        elif len(rows) > 1:
            by_metric = _compare_benchmark(name, results, metrics, caveats)
            for metric, comparisons in zip(metrics, by_metric, strict=True):
                if comparisons:
                    standings.append(_rank(rows, metric, comparisons))
                    run.summary["comparisons"] += comparisons
    run.findings += _sentences.findings(standings, name_benchmark=len(benchmarks) > 1)
    run.tables += _tables(run.summary["comparisons"], metrics)
    caveats.report(run)


def _chosen_metrics(run: Run, names: Sequence[str]) -> list[Metric]:
    known = {metric.name: metric for metric in run.metrics}
    folded = {name.lower(): metric for name, metric in known.items()}
    chosen: dict[str, Metric] = {}
    for name in names:
        if metric := known.get(name) or folded.get(name.lower()):
            chosen[metric.name] = metric
        else:
            close = difflib.get_close_matches(name.lower(), folded, 1)
            hint = f" Did you mean {folded[close[0]].name}?" if close else ""
            run.warn(
                "unknown_compare_metric",
                f"--compare-metrics names {name}, which this run lacks.{hint} "
                f"Its metrics: {', '.join(known) or 'none'}.",
            )
    return list(chosen.values())


def _compare_benchmark(
    name: str, results: list[CaseResult], metrics: list[Metric], caveats: Caveats
) -> list[list[Row]]:
    """Each metric's comparisons, which are one family for Holm's adjustment."""
    benchmark = Benchmark(results, metrics)
    scales = Scales.of(matrix(results, metrics), metrics)
    families: list[list[tuple[Row, Difference]]] = [[] for _ in metrics]
    for a, b in itertools.combinations(benchmark.policies, 2):
        pairing = benchmark.pair(a, b)
        left_out = caveats.note(name, benchmark.tasks, pairing)
        side_a, side_b = (policy.by_task.only(pairing.unpaired) for policy in (a, b))
        found = difference(side_a, side_b, pairing.differences, scales)
        for i in np.flatnonzero(found.tasks).tolist():
            names = {"benchmark": name, "metric": metrics[i].name}
            families[i].append((names | _figures(pairing, found, i) | left_out, found))
    for i, (metric, family) in enumerate(zip(metrics, families, strict=True)):
        adjusted = holm(np.array([row["p_value"] for row, _ in family])).tolist()
        for (row, found), p in zip(family, adjusted, strict=True):
            a_is_ahead = (row["difference"] > 0) == (metric.better == "higher")
            row["p_adjusted"] = p
            row["leader"] = row["model_a" if a_is_ahead else "model_b"] if p < ALPHA else None
            row["more_rollouts"] = None if p < ALPHA else _more_rollouts(found, i, len(family))
            row["sentence"] = _sentences.sentence(row, metric, len(family))
    return [[row for row, _ in family] for family in families]


def _figures(pairing: Pairing, found: Difference, i: int) -> Row:
    low, high = (float(e[i]) if np.isfinite(e[i]) else None for e in (found.low, found.high))
    paired_tasks = int(np.count_nonzero(pairing.differences.count[:, i]))
    return {
        "model_a": pairing.a.name,
        "model_b": pairing.b.name,
        "difference": float(found.estimate[i]),
        "ci_low": low,
        "ci_high": high,
        "p_value": float(found.p[i]),
        "paired": paired_tasks == int(found.tasks[i]),
        "num_tasks": int(found.tasks[i]),
        "paired_tasks": paired_tasks,
        "rollouts": int(found.size[i]),
    }


def _more_rollouts(found: Difference, i: int, family: int) -> int | None:
    """For each policy, to resolve the observed difference four times in five. None if too many."""
    if not found.estimate[i]:
        return None
    reach = special.ndtri(1 - ALPHA / 2 / family) + special.ndtri(_POWER)
    factor = (reach * found.error[i] / found.estimate[i]) ** 2
    more = math.ceil(max(found.size[i] * (factor - 1), found.tasks[i]))
    return round(more, 2 - len(str(more))) if more <= _MOST_ROLLOUTS else None


def _rank(rows: list[Row], metric: Metric, comparisons: list[Row]) -> _sentences.Standing:
    sign = -1 if metric.better == "higher" else 1
    ranked = [row for row in rows if row[metric.name] is not None]
    ranked.sort(key=lambda row: sign * row[metric.name])
    place = {row["model"]: i for i, row in enumerate(ranked)}
    wins = [
        (place[c["leader"]], place[c["model_a"]] + place[c["model_b"]] - place[c["leader"]])
        for c in comparisons
        if c["leader"] is not None
    ]
    for i, (row, group) in enumerate(zip(ranked, letters(len(ranked), wins), strict=True)):
        above, below = sum(loser == i for _, loser in wins), sum(winner == i for winner, _ in wins)
        row.setdefault("rank_range", {})[metric.name] = [1 + above, len(ranked) - below]
        row.setdefault("letters", {})[metric.name] = group
    return _sentences.Standing(metric, list(place), comparisons)


def _tables(comparisons: list[Row], metrics: list[Metric]) -> Iterator[Table]:
    for metric in metrics:
        unit = "points" if metric.is_percent else metric.unit
        columns = [
            Column("benchmark", "Benchmark"),
            Column("model_a", "A"),
            Column("model_b", "B"),
            Column("difference", "A − B", unit),
            Column("ci_low", "95% low", unit),
            Column("ci_high", "95% high", unit),
            Column("p_adjusted", "p (Holm)"),
            Column("paired", "Paired"),
            Column("num_tasks", "Tasks"),
            Column("sentence", "Verdict"),
        ]
        if rows := [row for row in comparisons if row["metric"] == metric.name]:
            yield Table(
                f"comparisons_{metric.name}",
                f"Differences in {metric.name} ({metric.label.lower()})",
                columns,
                rows,
                "Over the tasks that both policies ran, weighted equally. Each interval is for its "
                "own pair; the p-value and the verdict allow for all pairs of the benchmark.",
                SECTION,
            )
