"""Success rates corrected for the judge's bias, from a random labelled subset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from prm_judge._kit.words import count, listed
from prm_judge.results import CaseResult, Column, Row, Run, Table
from prm_judge_metrics_stats._audit import peak
from prm_judge_metrics_stats._audit_tables import SECTION
from prm_judge_metrics_stats._estimates import corrected_rate, wilson
from prm_judge_metrics_stats._ranks import correlation

_ENOUGH_LABELS = 30
_SCORES: dict[str, Callable[[CaseResult], float]] = {
    "verdict": lambda result: float(bool(result.verdict)),
    "MP": peak,
}
_COLUMNS = [
    Column("benchmark", "Benchmark"),
    Column("model", "Model"),
    Column("rate", "Corrected rate", "rate"),
    Column("ci_low", "95% low", "rate"),
    Column("ci_high", "95% high", "rate"),
    Column("judge_rate", "Judge alone", "rate"),
    Column("label_rate", "Labels alone", "rate"),
    Column("labelled", "Random labels"),
    Column("num_cases", "Cases"),
]


def correct_rates(run: Run, *, manifest_is_random: bool) -> None:
    def is_random(result: CaseResult) -> bool:
        drawn = result.details.get("review", {}).get("drawn")
        return drawn == "random" or (manifest_is_random and result.case.label is not None)

    judged = [result for result in run.scored if result.verdict is not None]
    if not (sample := [result for result in judged if is_random(result)]):
        if 0 < sum(result.case.label is not None for result in judged) < len(judged):
            run.findings.append(
                "If the manifest's labels are a random subset, --random-labels corrects each "
                "success rate for the judge's bias."
            )
        return
    score = _best_score(sample)
    policies: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for result in judged:
        policies[result.case.benchmark, result.case.model].append(result)
    rows: list[Row] = []
    for (benchmark, model), results in policies.items():
        # When every case has a label, it no longer matters how they were drawn.
        is_complete = all(result.label is not None for result in results)
        drawn = [is_complete or is_random(result) for result in results]
        if any(drawn):
            rows.append({"benchmark": benchmark, "model": model} | _figures(results, drawn, score))
    rows.sort(key=lambda row: (row["benchmark"], -row["rate"], row["model"]))
    run.summary["audit"]["corrected_rates"] = rows
    description = (
        "The judge's scores on all cases, corrected by the labels of a random subset "
        "(prediction-powered inference). Every episode weighs the same."
    )
    title = "Success rates corrected for the judge's bias"
    run.tables.append(Table("corrected_rates", title, _COLUMNS, rows, description, SECTION))
    _tell(run, rows, unlabelled=len(policies) - len(rows))


def _best_score(sample: Sequence[CaseResult]) -> str:
    """A badly set threshold makes the verdict useless while MP still informs. The choice is made
    once for the run, so that it adds little noise to any one policy."""
    labels = np.array([result.label == "success" for result in sample], float)
    return max(
        _SCORES, key=lambda name: correlation(labels, np.array([*map(_SCORES[name], sample)])) or 0
    )


def _figures(results: list[CaseResult], drawn: list[bool], score: str) -> Row:
    in_sample = np.array(drawn)
    labels = np.array([result.label == "success" for result in results], float)[in_sample]
    scores = np.array([*map(_SCORES[score], results)])
    rate, low, high = corrected_rate(labels, scores[in_sample], scores[~in_sample])
    return {
        "rate": rate,
        "ci_low": low,
        "ci_high": high,
        "judge_rate": sum(bool(result.verdict) for result in results) / len(results),
        "label_rate": float(labels.mean()),
        "label_interval": [float(end) for end in wilson(labels.mean(), len(labels))],
        "labelled": len(labels),
        "num_cases": len(results),
        "score": score,
    }


def _tell(run: Run, rows: list[Row], unlabelled: int) -> None:
    several = len({row["benchmark"] for row in run.leaderboard}) > 1

    def name(row: Row) -> str:
        return f"{row['model']} on {row['benchmark']}" if several else str(row["model"])

    rates = [
        f"{name(row)} {row['rate']:.0%} ({100 * row['ci_low']:.0f} to {100 * row['ci_high']:.0f})"
        for row in rows
    ]
    labels = count(sum(row["labelled"] for row in rows), "label")
    run.findings.append(f"Success rates corrected with {labels}: {listed(rates, 5)}.")
    few = [
        f"{name(row)} has {row['labelled']}"
        for row in rows
        if row["labelled"] < min(_ENOUGH_LABELS, row["num_cases"])
    ]
    if unlabelled:
        few.insert(0, f"{count(unlabelled, 'policy has', 'policies have')} none")
    if few:
        run.warn(
            "few_labels",
            f"A corrected rate is rough below {_ENOUGH_LABELS} random labels: {listed(few)}. "
            "Label more under `prmjudge serve`.",
        )
