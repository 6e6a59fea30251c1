"""The `compare` command: two judges' runs of the same cases, side by side."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import prm_judge
from prm_judge.grouping import grouped
from prm_judge.results import CaseResult, Row, Run
from prm_judge_metrics_stats._methods.moments import ALPHA, Array
from prm_judge_metrics_stats._methods.ranks import correlation, kendall, midranks, ranks_alike
from prm_judge_metrics_stats._methods.thresholds import auroc, auroc_difference
from prm_judge_metrics_stats._options import CompareOptions
from prm_judge_metrics_stats._questions.settings import differing_settings

_Pair = tuple[CaseResult, CaseResult]


def compare_runs(options: CompareOptions) -> Row:
    a, b = (
        prm_judge.open_run(root, labels=options.labels) for root in (options.run_a, options.run_b)
    )
    in_b = {result.key: result for result in b.results}
    shared = [(result, in_b[result.key]) for result in a.results if result.key in in_b]
    pairs = [pair for pair in shared if all(result.is_scored for result in pair)]
    if not shared:
        raise prm_judge.PrmJudgeError(
            f"{a.root} and {b.root} have no rollout in common: one has {a.results[0].key}, the "
            f"other {b.results[0].key}. Rollouts match by benchmark, policy, task name and case_id."
        )
    if not pairs:
        raise prm_judge.PrmJudgeError(
            f"Every rollout that {a.root} and {b.root} share lacks a score in one of them. "
            "Judge them."
        )
    cases = sorted(map(_case, pairs), key=lambda row: (-row["mean_difference"], row["key"]))
    headline = [metric.name for metric in a.headline]
    shared_keys = {first.key for first, _ in shared}
    return {
        "run_a": _side(a, shared_keys),
        "run_b": _side(b, shared_keys),
        "cases_compared": len(pairs),
        "settings": differing_settings(a, b),
        "curves": {
            "mean_difference": statistics.fmean(row["mean_difference"] for row in cases),
            "median_correlation": _median(row["correlation"] for row in cases),
            "sampled_differently": sum(not _same_samples(*pair) for pair in pairs),
        },
        "verdicts": _calls(pairs),
        "auroc": _aurocs(pairs),
        "metrics": {name: _metric(pairs, name) for name in headline if _defined(pairs, name)},
        "rankings": list(_rankings(pairs, headline, equal_tasks=a.equal_tasks)),
        "largest_differences": cases[: options.top],
    }


def _side(run: Run, shared: set[str]) -> Row:
    return {
        "root": str(run.root),
        "judge": run.params["judge"]["name"],
        "only_here": [result.key for result in run.results if result.key not in shared],
        "failed": [result.key for result in run.failed if result.key in shared],
    }


def _case(pair: _Pair) -> Row:
    a, b = pair
    first, second = _aligned(a, b)
    return {
        "key": a.key,
        "case_id": a.case.case_id,
        "mean_difference": float(np.abs(first - second).mean()),
        "correlation": correlation(first, second),
        "peak_a": float(a.curve.max()),
        "peak_b": float(b.curve.max()),
        "verdict_a": a.outcome.judge_success,
        "verdict_b": b.outcome.judge_success,
    }


def _aligned(a: CaseResult, b: CaseResult) -> tuple[Array, Array]:
    """Both curves at every moment that either sampled, within the span that both cover."""
    for clock in ("timestamps", "frame_indices"):
        one, other = getattr(a.trace, clock), getattr(b.trace, clock)
        if one and other and max(one[0], other[0]) < min(one[-1], other[-1]):
            break
    else:
        one, other = (np.linspace(0, 1, len(result.curve)) for result in (a, b))
    moments = np.union1d(one, other)
    if len(one) > 1 and len(other) > 1:
        moments = moments[(moments >= max(one[0], other[0])) & (moments <= min(one[-1], other[-1]))]
    return np.interp(moments, one, a.curve), np.interp(moments, other, b.curve)


def _same_samples(a: CaseResult, b: CaseResult) -> bool:
    assert a.trace and b.trace
    if a.trace.frame_indices and b.trace.frame_indices:
        return a.trace.frame_indices == b.trace.frame_indices
    return len(a.curve) == len(b.curve)


def _calls(pairs: Sequence[_Pair]) -> Row:
    decided = [pair for pair in pairs if all(r.outcome.judge_success is not None for r in pair)]
    labelled = [
        (a.outcome.judge_success, b.outcome.judge_success, y)
        for a, b in decided
        if (y := _label((a, b))) is not None
    ]
    return {
        "compared": len(decided),
        "agree": sum(a.outcome.judge_success == b.outcome.judge_success for a, b in decided),
        "labelled": len(labelled),
        "a_matches_labels": sum(a == label for a, _, label in labelled),
        "b_matches_labels": sum(b == label for _, b, label in labelled),
    }


def _aurocs(pairs: Sequence[_Pair]) -> Row | None:
    """Which judge tells the labelled successes from the failures better, whatever its threshold."""
    labelled = [
        ((a.outcome.call.score, b.outcome.call.score), label)
        for a, b in pairs
        if a.outcome.call and b.outcome.call and (label := _label((a, b))) is not None
    ]
    success = np.array([label for _, label in labelled], bool)
    if success.all() or not success.any():
        return None
    scores = np.array([scores for scores, _ in labelled]).clip(0, 1)
    found = auroc_difference(scores, success)
    difference, low, high = found.ends()
    return {
        "a": auroc(scores[:, 0], success),
        "b": auroc(scores[:, 1], success),
        "difference": difference,
        "ci_low": low,
        "ci_high": high,
        "labelled": len(labelled),
        "better": ("a" if found.value[0] > 0 else "b") if found.p[0] < ALPHA else None,
    }


def _label(pair: _Pair) -> bool | None:
    """Where the runs disagree on a label, the case counts for neither."""
    labels = {result.outcome.label_success for result in pair} - {None}
    return labels == {True} if len(labels) == 1 else None


def _defined(pairs: Sequence[_Pair], name: str) -> list[_Pair]:
    return [pair for pair in pairs if all(r.metrics.get(name) is not None for r in pair)]


def _metric(pairs: Sequence[_Pair], name: str) -> Row:
    a, b = np.array([[r.metrics[name] for r in pair] for pair in _defined(pairs, name)]).T
    return {
        "mean_a": float(a.mean()),
        "mean_b": float(b.mean()),
        "spearman": correlation(midranks(a), midranks(b)),
    }


def _rankings(pairs: Sequence[_Pair], headline: list[str], *, equal_tasks: bool) -> Iterator[Row]:
    """From the shared cases alone, so that only the judges differ."""

    def means(own: list[_Pair], name: str) -> Array:
        strata = grouped(own, lambda pair: pair[0].case.task_name if equal_tasks else "").values()
        values = ([[r.metrics[name] for r in pair] for pair in stratum] for stratum in strata)
        return np.asarray(np.mean([np.array(v, float).mean(axis=0) for v in values], axis=0))

    for name in headline:
        benchmarks = grouped(_defined(pairs, name), lambda pair: pair[0].case.benchmark)
        for benchmark, own in sorted(benchmarks.items()):
            policies = grouped(own, lambda pair: pair[0].case.model)
            if len(policies) > 1:
                by_a, by_b = np.transpose([means(one, name) for one in policies.values()]).tolist()
                yield {
                    "benchmark": benchmark,
                    "metric": name,
                    "alike": ranks_alike(by_a, by_b),
                    "kendall_tau": kendall(by_a, by_b),
                    "by_a": dict(zip(policies, by_a, strict=True)),
                    "by_b": dict(zip(policies, by_b, strict=True)),
                }


def _median(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return statistics.median(defined) if defined else None
