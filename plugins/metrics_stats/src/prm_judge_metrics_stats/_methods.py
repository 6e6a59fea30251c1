"""How the figures were made, as a paragraph for a paper."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

from prm_judge._kit.words import count, listed
from prm_judge.records import Study
from prm_judge_metrics_stats._curve_checks import steps_of
from prm_judge_metrics_stats._policies import SUCCESS
from prm_judge_metrics_stats._standings import Benchmark

_ROLLOUTS_LOOKED_AT = 500
_STOPPING = (
    "Policies ran side by side in rounds of one trial a task, under a sequential stopping rule.",
    "Intervals of success and of its differences are 95% confidence sequences by betting "
    "(Waudby-Smith and Ramdas), which hold at any stopping time.",
)
_RULES = {
    "progress": "its processed progress reached {:g} at some point",
    "label": "its processed progress reached {:g} at some point",
    "raw": "its unsmoothed progress reached {:g} at some point",
    "judge": "its final probability of success was at least 0.5",
}


def methods(study: Study, benchmarks: Sequence[Benchmark], replicate: str | None) -> str:
    cases = [rollout.case for rollout in study.rollouts]
    version = study.params.get("plugin_versions", {}).get("core")
    opening = (
        f"We evaluated {count(len(cases), 'rollout')} of "
        f"{count(len({case.model for case in cases}), 'policy', 'policies')} on "
        f"{count(len({(case.benchmark, case.task_name) for case in cases}), 'task')} with "
        f"prm-judge{f' {version}' if version else ''}."
    )
    judging = _judging(study) if study.scored else ()
    tests = _STOPPING if study.params.get("sequential") else _tests(benchmarks, replicate)
    if study.unfair:
        opening += f" A further {len(study.unfair):,} were left out by reviewers as unfair trials."
    return " ".join([opening, *judging, *_success(study, benchmarks), *tests])


def _judging(study: Study) -> Iterator[str]:
    judge, scored, params = study.params["judge"], study.scored, study.params
    fingerprint = judge.get("fingerprint")
    weights = fingerprint.get("weights") if isinstance(fingerprint, dict) else fingerprint
    settings = {"weights": weights or judge["settings"].get("prm_path"), **judge["settings"]}
    shown = [f"{k.replace('_', ' ')} {v}" for k, v in settings.items() if v not in (None, [], "")]
    if judge["name"] == "recorded":
        yield "Progress curves were recorded beforehand."
    else:
        details = f" ({listed(shown, 20)})" * bool(shown)
        yield f"Progress was scored by the {judge['name']} judge{details}."
    some = scored[:: max(1, len(scored) // _ROLLOUTS_LOOKED_AT)]
    clocks = [found for rollout in some if (found := steps_of(rollout))]
    steps = [statistics.median(own) for unit, own in clocks if unit == clocks[0][0]]
    spacing = f", {statistics.median(steps):.3g} {clocks[0][0]} apart" if steps else ""
    points = statistics.median(len(rollout.curve) for rollout in scored)
    ranged = sum(not clip.is_whole for r in scored if (clip := r.case.clips.get("video")))
    ends = f", or for {ranged:,} of them at the end of a stated frame range" * bool(ranged)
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
    rule = study.rule
    source = "raw" if rule.metric_version == "1.0" and rule.source != "judge" else rule.source
    yield f"The judge called a rollout a success if {_RULES[source].format(rule.threshold)}."


def _success(study: Study, benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    standings = [standing for benchmark in benchmarks for standing in benchmark.standings]
    fixed = sum(int(p.is_corrected.sum()) for b in benchmarks for p in b.policies.values())
    unchecked = "and were not corrected by labels"
    if fixed:
        unchecked = f"but for {count(fixed, 'verdict')} that reviewers corrected"
    for source in ("labels", "corrected", "judge"):
        if own := [s for s in standings if s.source == source and s.success is not None]:
            names = listed(list(dict.fromkeys(s.model for s in own)), 10)
            whose = "Success rates" + f" of {names}" * (len(own) < len(standings))
            labels = sum(standing.labelled for standing in own)
            yield {
                "labels": f"{whose} come from {count(labels, 'outcome label')}.",
                "corrected": f"{whose} come from {count(labels, 'label')} of random rollouts"
                + ", combined with the judge's scores by prediction-powered inference (PPI++)"
                * bool(study.scored)
                + ".",
                "judge": f"{whose} are the judge's own, {unchecked}.",
            }[source]
    yield f"{'Tasks' if study.equal_tasks else 'Rollouts'} weigh equally in a policy's figures."
    if failed := sum(rollout.error is not None for rollout in study.rollouts):
        yield (
            f"{count(failed, 'rollout')} could not be judged; unless labelled, they enter the "
            "intervals of success and of differences at their worst and their best."
        )


def _tests(benchmarks: Sequence[Benchmark], replicate: str | None) -> Iterator[str]:
    yield (
        "Intervals are 95% t intervals stratified by task, with repeats of a trial averaged and "
        "one pseudo-observation at each end of the range (after Agresti and Caffo)."
    )
    if rows := [row for benchmark in benchmarks for row in benchmark.comparisons[SUCCESS]]:
        paired = "paired by trial" + " where trials matched" * (not all(r.paired for r in rows))
        paired = paired if any(row.paired_tasks for row in rows) else "unpaired"
        yield (
            f"Policies were compared on their shared tasks, weighted equally and {paired}, with "
            "two-sided tests at 5% and Holm's correction over each benchmark's pairs."
        )
    if replicate:
        yield f"Intervals of success also cover a t interval over training runs ({replicate})."
