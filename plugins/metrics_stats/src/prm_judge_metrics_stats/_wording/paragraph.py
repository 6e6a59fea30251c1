"""How the figures were made, as a paragraph for a paper."""

import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from prm_judge.outcomes import CALIBRATED
from prm_judge.results import CaseResult, Run
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.standings import Benchmark

_ROLLOUTS_LOOKED_AT = 500
_STOPPING = (
    "Policies ran side by side in rounds of one trial a task, under a sequential stopping rule.",
    "Intervals of success and of its differences are 95% confidence sequences by betting "
    "(Waudby-Smith and Ramdas), which hold at any stopping time.",
)


def methods_paragraph(run: Run, benchmarks: Sequence[Benchmark], replicate: str | None) -> str:
    cases = [rollout.case for rollout in run.results]
    version = run.params.get("plugin_versions", {}).get("core")
    opening = (
        f"We evaluated {count(len(cases), 'rollout')} of "
        f"{count(len({case.model for case in cases}), 'policy', 'policies')} on "
        f"{count(len({(case.benchmark, case.task_name) for case in cases}), 'task')} with "
        f"prm-judge{f' {version}' if version else ''}."
    )
    judging = _judging(run) if run.scored else ()
    tests = _STOPPING if run.params.get("sequential") else _tests(benchmarks, replicate)
    if run.unfair:
        opening += f" A further {len(run.unfair):,} were left out by reviewers as unfair trials."
    return " ".join([opening, *judging, *_success(run, benchmarks), *tests])


def _judging(run: Run) -> Iterator[str]:
    judge, scored, params = run.params["judge"], run.scored, run.params
    fingerprint = judge.get("fingerprint")
    weights = fingerprint.get("weights") if isinstance(fingerprint, dict) else fingerprint
    settings = {"weights": weights or judge["settings"].get("prm_path"), **judge["settings"]}
    shown = [f"{k.replace('_', ' ')} {v}" for k, v in settings.items() if v not in (None, [], "")]
    if judge["name"] == "recorded":
        yield "Progress curves were recorded beforehand."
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
    yield f"Episodes ended with their recordings{ends}."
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
            whose = "Success rates"
            if len(own) < len(standings):
                whose += f" of {listed(list(dict.fromkeys(s.model for s in own)), 10)}"
            labels = sum(standing.labelled for standing in own)
            yield f"{whose} {_origin(source, labels, has_judge=bool(run.scored))}."
    if any(benchmark.measure == "progress" for benchmark in benchmarks):
        yield "Where nothing could tell success, we compared the unsmoothed final progress."
    yield "Tasks weigh equally in these figures."
    if any(0 < standing.labelled < standing.rollouts for standing in standings):
        yield (
            "Where only some rollouts were labelled, an interval is the narrower of Manski's "
            "bounds and that of any random labels; a lead on the latter needed p < 0.005."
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
            text += ", combined with the judge's scores by prediction-powered inference (PPI++)"
        return text
    if labels:
        return f"are the judge's own, but for {count(labels, 'labelled rollout')}"
    return "are the judge's own, and were not corrected by labels"


def _tests(benchmarks: Sequence[Benchmark], replicate: str | None) -> Iterator[str]:
    yield (
        "Intervals are 95% t intervals stratified by task, with repeats of a trial averaged and "
        "one pseudo-observation at each end of the range (after Agresti and Caffo)."
    )
    if rows := [row for benchmark in benchmarks for row in benchmark.deciding]:
        paired = "unpaired"
        if any(row.paired_tasks for row in rows):
            paired = "paired by trial where trials matched"
        yield (
            f"Policies were compared on their shared tasks, weighted equally and {paired}, with "
            "two-sided tests at 5% and Holm's correction over each benchmark's pairs."
        )
    if replicate:
        yield f"Intervals of success also cover a t interval over training runs ({replicate})."
