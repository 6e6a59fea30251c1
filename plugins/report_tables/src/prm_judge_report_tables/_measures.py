"""Success, credit, time and progress: which of them a run has, and what its tests say of them."""

from collections import Counter
from collections.abc import Iterable

from prm_judge.grouping import grouped
from prm_judge.results import Metric, OutcomeFigure, Row, Run, Standing, Verdict

MEASURES = {
    "success": Metric("Success", "Success rate", ""),
    "credit": Metric("Credit", "Partial credit", ""),
    "time": Metric("Time", "Mean time to success", "", "lower", "s"),
    "progress": Metric("Progress", "Where the judge's curves end", ""),
}
NAMES = {measure: measure for measure in MEASURES} | {"time": "time to success"}
TIME_RULE = "A failure counts as the time limit."


def deciding(run: Run) -> list[str]:
    """One measure, unless only the judge can speak for some benchmarks."""
    return list(dict.fromkeys(verdict.measure for verdict in run.verdicts)) or ["success"]


def measures_of(run: Run) -> list[str]:
    """Those that decide, then the others that have a figure."""
    known = {figure.measure for figure in run.outcomes if figure.value is not None}
    return list(dict.fromkeys([*deciding(run), *(name for name in MEASURES if name in known)]))


def has_judge(run: Run) -> bool:
    return any(result.judged and not result.abstained for result in run.results)


def going_by(figure: OutcomeFigure | Standing) -> str:
    if figure.source == "judge":
        return f"{'labels and the judge' if figure.labelled else 'the judge alone'} (unchecked)"
    return "the labels" if figure.source == "labels" else "random labels with the judge"


def tests_of(run: Run) -> dict[tuple[str, str], list[Row]]:
    """By benchmark and measure, the verdict's comparisons. One with no answer has none."""
    answered = {v.benchmark: v.measure for v in run.verdicts if _has_answer(run, v)}
    metrics = {"SR" if measure == "success" else measure: measure for measure in MEASURES}

    def is_of_the_verdict(test: Row) -> bool:
        if test["benchmark"] not in answered or test["metric"] not in metrics:
            return False
        # Where nothing can tell success, the entries for SR are of the judge's metric.
        if test["metric"] == "SR" and answered[test["benchmark"]] == "progress":
            return False
        sides = (run.standings[test["benchmark"], test[side]] for side in ("model_a", "model_b"))
        return all(getattr(side, metrics[test["metric"]]) is not None for side in sides)

    tests = filter(is_of_the_verdict, run.summary.get("comparisons", ()))
    return grouped(tests, lambda test: (test["benchmark"], metrics[test["metric"]]))


def wins(tests: Iterable[Row]) -> list[tuple[str, str]]:
    """Each resolved pair, with its leader first."""
    return [
        (leader, test["model_b" if leader == test["model_a"] else "model_a"])
        for test in tests
        if (leader := test["leader"])
    ]


def rank_ranges(tests: list[Row]) -> dict[str, tuple[int, int]]:
    models = {test[side] for test in tests for side in ("model_a", "model_b")}
    won, lost = (Counter(pair[side] for pair in wins(tests)) for side in (0, 1))
    return {model: (1 + lost[model], len(models) - won[model]) for model in models}


def _has_answer(run: Run, verdict: Verdict) -> bool:
    is_partial = (run.unfinished or run.missing_shards) and not run.params.get("allow_partial")
    return not is_partial and verdict.next_step.kind != "mend"
