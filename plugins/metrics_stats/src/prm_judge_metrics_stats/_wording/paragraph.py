"""How the figures were made, as a paragraph for a paper."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from prm_judge.outcomes import CALIBRATED
from prm_judge.results import CaseResult, Row, Run
from prm_judge.text import count, listed
from prm_judge_metrics_stats._options import StatisticsOptions
from prm_judge_metrics_stats._questions.standings import Benchmark
from prm_judge_metrics_stats._wording.breakdown import time_limit
from prm_judge_metrics_stats._wording.sentences import NAMES, held_out_accuracy

_ROLLOUTS_LOOKED_AT = 500
_REFERENCES = {
    "Agresti and Caffo, 2000": "Agresti, A. and Caffo, B. (2000). Simple and effective confidence "
    "intervals for proportions and differences of proportions result from adding two successes "
    "and two failures. The American Statistician, 54(4), 280-288.",
    "Angelopoulos et al., 2023": "Angelopoulos, A. N., Duchi, J. C. and Zrnic, T. (2023). PPI++: "
    "Efficient prediction-powered inference. arXiv:2311.01453.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6(2), 65-70.",
    "Manski, 1989": "Manski, C. F. (1989). Anatomy of the selection problem. Journal of Human "
    "Resources, 24(3), 343-360.",
    "Royston and Parmar, 2013": "Royston, P. and Parmar, M. K. B. (2013). Restricted mean survival "
    "time: an alternative to the hazard ratio for the design and analysis of randomized trials "
    "with a time-to-event outcome. BMC Medical Research Methodology, 13, 152.",
    "Waudby-Smith and Ramdas, 2024": "Waudby-Smith, I. and Ramdas, A. (2024). Estimating means of "
    "bounded random variables by betting. Journal of the Royal Statistical Society, Series B, "
    "86(1), 1-27.",
}


def methods(
    run: Run, benchmarks: Sequence[Benchmark], options: StatisticsOptions, found: Mapping[str, Any]
) -> Row:
    """The keys `methods` and `references` of the summary. `found` has its other keys."""
    text = " ".join([_paragraph(run, benchmarks, options.replicate), *_views(options, found)])
    cited = [reference for citation, reference in _REFERENCES.items() if citation in text]
    return {"methods": text, "references": cited}


def _paragraph(run: Run, benchmarks: Sequence[Benchmark], replicate: str | None) -> str:
    cases = [rollout.case for rollout in run.results]
    version = run.params.get("plugin_versions", {}).get("core")
    opening = (
        f"We evaluated {count(len(cases), 'rollout')} of "
        f"{count(len({case.model for case in cases}), 'policy', 'policies')} on "
        f"{count(len({(case.benchmark, case.task_name) for case in cases}), 'task')} with "
        f"prm-judge{f' {version}' if version else ''}."
    )
    judging = _judging(run) if run.scored else ()
    tests = _tests(benchmarks, replicate, is_watched=bool(run.params.get("sequential")))
    if run.unfair:
        opening += f" A further {len(run.unfair):,} were left out by reviewers as unfair trials."
    return " ".join(
        [opening, *_measures(run, benchmarks), *judging, *_success(run, benchmarks), *tests]
    )


def _views(options: StatisticsOptions, found: Mapping[str, Any]) -> Iterator[str]:
    if found.get("trend_tests"):
        yield f"A trend is the least-squares slope of the figures in the order of {options.over}."
    if found.get("agreement"):
        yield (
            f"Rankings under each {options.by} were compared by Kendall's τ-b, Pearson's r and the "
            "mean maximum rank violation."
        )


def _measures(run: Run, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    rubrics = dict.fromkeys(r.outcome.rubric for r in run.results if r.outcome.rubric.stages)
    measured = {name for benchmark in benchmarks for name in benchmark.measured}
    labels = [r.outcome.label for r in run.results if r.outcome.label]
    given = sum(label.credit is not None for label in labels)
    if rubrics:
        worths = (
            ", ".join(f"{s} {c:.2g}" for s, c in zip(one.stages, one.credits, strict=True))
            for one in rubrics
        )
        but = f", except for {given:,} whose label gave a credit of its own" if given else ""
        yield f"A rollout earned the credit of its furthest stage ({'; or '.join(worths)}){but}."
    elif "credit" in measured:
        who = "Each label" if given == len(labels) else f"{given:,} of the {len(labels):,} labels"
        yield f"{who} gave a credit from 0 to 1, where only 1 is a success."
    if "assisted" in measured:
        yield "A success with an intervention counted as a failure."
    timed = [b for b in benchmarks if any(standing.time is not None for standing in b.standings)]
    if timed:
        limit = time_limit(timed[0]) if len(timed) == 1 else "its task's time limit"
        yield (
            "Time to success is a restricted mean (Royston and Parmar, 2013), in which a failure "
            f"counts as {limit}."
        )
    if len(measured) > 1:
        deciding = dict.fromkeys(NAMES[benchmark.measure] for benchmark in benchmarks)
        yield f"The primary measure was {listed(list(deciding))}."


def _accuracy(rollouts: Sequence[CaseResult]) -> Iterator[str]:
    pairs = [(r.outcome.label_success, r.outcome.judge_success) for r in rollouts]
    if right := [label == call for label, call in pairs if None not in (label, call)]:
        yield f"Its calls agreed with {sum(right):,} of {count(len(right), 'label')}."


def _judging(run: Run) -> Iterator[str]:
    judge, scored, params = run.params["judge"], run.scored, run.params
    fingerprint = judge.get("fingerprint")
    weights = fingerprint.get("weights") if isinstance(fingerprint, dict) else fingerprint
    settings = {"weights": weights or judge["settings"].get("prm_path"), **judge["settings"]}
    shown = [f"{k.replace('_', ' ')} {v}" for k, v in settings.items() if v not in (None, [], "")]
    if judge["name"] == "recorded":
        yield "Progress curves were recorded beforehand."
    elif judge["name"] == "fitted":
        yield (
            "Progress and success were scored by a judge that was fitted to labelled rollouts: "
            "linear models of each task on the features of a frozen image encoder."
        )
        yield from held_out_accuracy(scored, of_stages=True)
        if held_out := sum(bool(r.trace and r.trace.metadata.get("held_out")) for r in scored):
            yield (
                f"It was cross-fitted: {held_out:,} of the rollouts were in its training data or "
                "shared a trial with it, and were scored by models fitted without them."
            )
    else:
        details = f" ({listed(shown, 20)})" if shown else ""
        yield f"Progress was scored by the {judge['name']} judge{details}."
    some = scored[:: max(1, len(scored) // _ROLLOUTS_LOOKED_AT)]
    traces = [rollout.trace for rollout in some if rollout.trace]
    unit = "s" if any(trace.timestamps for trace in traces) else "frames"
    clocks = ((trace.timestamps if unit == "s" else trace.frame_indices) or () for trace in traces)
    # The last step only reaches the final frame.
    steps = [float(np.median(np.diff(clock[:-1]))) for clock in clocks if len(clock) > 2]
    spacing = f", {statistics.median(steps):.3g} {unit} apart" if steps else ""
    points = statistics.median(len(rollout.curve) for rollout in scored)
    ranged = sum(not clip.is_whole for r in scored if (clip := r.case.clips.get("video")))
    ends = f", or for {ranged:,} of them at the end of a stated frame range" if ranged else ""
    yield f"A median rollout had {points:g} samples{spacing}."
    yield f"Rollouts ended with their recordings{ends}."
    steps_taken = []
    if params.get("outlier_method") == "local_median":
        far = params["outlier_threshold"]
        steps_taken.append(f"points over {far:g} from their neighbours' median were replaced by it")
    if params.get("smoothing") == "weighted_window":
        window = ", ".join(f"{weight:g}" for weight in params["smoothing_weights"])
        steps_taken.append(f"curves were smoothed with the centred weights {window}")
    yield f"After clipping to [0, 1], {listed(steps_taken) or 'curves were not smoothed'}."
    if rules := sorted({rule for rollout in scored if (rule := _call(rollout))}):
        yield f"The judge called a rollout a success if {' or '.join(rules)}."
    yield from _accuracy(scored)


def _call(rollout: CaseResult) -> str | None:
    if (call := rollout.outcome.call) is None or call.threshold is None:
        return None
    if CALIBRATED in rollout.details:
        return "a logistic regression on its task's labels, fitted out of fold, said so"
    if call.is_probability:
        return "its final probability of success was at least 0.5"
    return f"its unsmoothed progress reached {call.threshold:g} at some point"


def _success(run: Run, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    standings = [standing for benchmark in benchmarks for standing in benchmark.standings]
    for source in ("labels", "corrected", "judge"):
        if own := [s for s in standings if s.source == source and s.success is not None]:
            whose = (
                "Success rates" if all(len(b.measured) == 1 for b in benchmarks) else "The figures"
            )
            if len(own) < len(standings):
                whose += f" of {listed(list(dict.fromkeys(s.model for s in own)), 10)}"
            labels = sum(standing.labelled for standing in own)
            yield f"{whose} {_origin(source, labels, has_judge=bool(run.scored))}."
    if any(benchmark.measure == "progress" for benchmark in benchmarks):
        yield "Where nothing could tell the outcome, we compared the unsmoothed final progress."
    yield "Tasks weigh equally in these figures."
    if any(0 < standing.labelled < standing.rollouts for standing in standings):
        yield (
            "Where only some rollouts were labelled, an interval is the narrower of worst-case "
            "bounds (Manski, 1989) and that of any random labels; a lead on the latter needed "
            "p < 0.005, so its adjusted p is reported multiplied by 10, and its interval at "
            "99.5% or more."
        )
    if failed := sum(rollout.error is not None for rollout in run.results):
        yield (
            f"{count(failed, 'rollout')} could not be judged; unless labelled, they enter the "
            "intervals of success and of differences at their worst and their best."
        )


def _origin(source: str, labels: int, *, has_judge: bool) -> str:
    if source == "labels":
        return f"come from {count(labels, 'outcome label')}"
    if source == "corrected":
        text = f"come from {count(labels, 'label')}, with a random sample among them"
        if has_judge:
            text += (
                ", combined with the judge's scores by prediction-powered inference "
                "(PPI++; Angelopoulos et al., 2023)"
            )
        return text
    if labels:
        return f"are the judge's own, but for {count(labels, 'labelled rollout')}"
    return "are the judge's own, and were not corrected by labels"


def _tests(
    benchmarks: Sequence[Benchmark], replicate: str | None, *, is_watched: bool
) -> Iterator[str]:
    if is_watched:
        yield "Policies ran side by side in rounds of one trial a task, under a stopping rule."
        yield (
            f"Intervals of {NAMES[benchmarks[0].measure if benchmarks else 'success']} and of its "
            "differences are 95% confidence sequences by betting (Waudby-Smith and Ramdas, 2024), "
            "which hold at any stopping time. Other intervals do not allow for stopping."
        )
        return
    yield (
        "Intervals are 95% t intervals stratified by task, with repeats of a trial averaged and "
        "one pseudo-observation at each end of the scale (after Agresti and Caffo, 2000)."
    )
    if rows := [row for benchmark in benchmarks for row in benchmark.deciding]:
        paired = "unpaired"
        if any(row.paired_tasks for row in rows):
            paired = "paired by trial where trials matched"
        yield (
            f"Policies were compared on their shared tasks, weighted equally and {paired}, with "
            "two-sided tests at 5% and Holm's correction (Holm, 1979) over each benchmark's pairs."
        )
    if replicate:
        yield f"Intervals of success also cover a t interval over training runs ({replicate})."
