"""`prmjudge gate`: is the new policy no worse than the old one, within a margin?"""

from pathlib import Path

import numpy as np

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import did_you_mean
from prm_judge.results import CaseResult, Row, Run
from prm_judge.schema import EvalCase
from prm_judge.text import listed, root_flag
from prm_judge_metrics_stats._gate_files import stamp_of
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._methods.race import Entry, race
from prm_judge_metrics_stats._options import GateOptions
from prm_judge_metrics_stats._questions.audit import common_errors, confusion
from prm_judge_metrics_stats._questions.fields import value_of
from prm_judge_metrics_stats._questions.gauges import (
    Gauge,
    deciding_measure,
    gap_in_own_unit,
    gauge_of,
)
from prm_judge_metrics_stats._questions.policies import Basis, Competitors, difference_in
from prm_judge_metrics_stats._questions.premises import broken_premises
from prm_judge_metrics_stats._questions.settings import differing_settings
from prm_judge_metrics_stats._questions.starts import starts_of

_Named = tuple[str, list[CaseResult]]
_OTHER_RATE = 1.25
_VIEWS = ("over", "by", "baseline")


def gate(options: GateOptions) -> Row:
    run = _opened(options.run_root, options)
    new = _named(run, options.new)
    old_run, old = _rival(run, new, options)
    _refuse_broken(run, new)
    _refuse_broken(old_run, old)
    differing = (setting["name"] for setting in differing_settings(run, old_run))
    if changed := [name for name in differing if name not in _VIEWS]:
        raise PrmJudgeError(
            f"{run.root} and {old_run.root} were judged differently ({listed(changed, 8)}), so a "
            "difference may be the judge's. Judge both alike; `prmjudge compare` says more."
        )
    ours = [rollout for rollout in run.results if rollout.case.model == new]
    _refuse_a_series(run, new, ours)
    theirs = [rollout for rollout in old_run.results if rollout.case.model == old]
    gauge = _gauge(run, old_run, ours + theirs, options)
    several = len({rollout.case.benchmark for rollout in ours + theirs}) > 1

    def task_of(case: EvalCase) -> str:
        return f"{case.benchmark}/{case.task_name}" if several else case.task_name

    def matched(a: list[CaseResult], b: list[CaseResult], *others: _Named) -> Competitors:
        named, pooled = [(new, a), (old, b), *others], map(run.params.get, ("over", "by"))
        return Competitors(named, run.params.get("replicate"), task_of, gauge, pooled)

    sides = [grouped(side, lambda rollout: task_of(rollout.case)) for side in (ours, theirs)]
    tasks = {task: [side.get(task, []) for side in sides] for task in sides[0] | sides[1]}
    if not any(all(sides) for sides in tasks.values()):
        raise PrmJudgeError(f"{new} and {old} have no task in common: {listed(list(tasks), 6)}.")
    is_watched = bool(run.params.get("sequential")) and old_run is run
    # The run's other policies share the slope, as they do in the verdict.
    others = grouped(
        (r for r in run.results if r.case.model not in (new, old)), lambda r: r.case.model
    )
    found, basis = _decision(matched(ours, theirs, *others.items()), is_watched, options)
    if basis != "labels" and options.trust_judge:
        _refuse_unlike_sampling(run, old_run)
    by_task: list[Row] = [
        {"task": task} | _change(matched(a, b), basis) for task, (a, b) in tasks.items() if a and b
    ]
    fell = [row for row in by_task if (row["difference"] or 0) < -max(options.margin, 1e-9)]
    not_run = [task for task, (own, _) in tasks.items() if not own]
    seconds = None if basis == "ends" else gauge.seconds
    return _in_own_unit(found, seconds) | {
        "outcome": "undecided" if not_run and found["outcome"] == "pass" else found["outcome"],
        "measure": "progress" if basis == "ends" else gauge.name,
        "by_judge": basis != "labels",
        "new": new,
        "against": old if old_run is run else f"{old} of {old_run.root.resolve().name}",
        "labels": sum(rollout.label is not None for rollout in ours + theirs),
        "unlabelled": sum(rollout.label is None for rollout in ours + theirs),
        "vague": int(np.isnan(gauge.read([r for r in ours + theirs if r.label]).labels).sum()),
        "margin": options.margin * (seconds or 1),
        "tasks": [_in_own_unit(row, seconds) for row in by_task],
        "fell": [row["task"] for row in sorted(fell, key=lambda row: row["difference"])],
        "not_run": not_run,
        "dates": len({value_of(rollout.case, "date") for rollout in ours} - {None}),
        "stamp": stamp_of(run),
    }


def _opened(root: Path, options: GateOptions) -> Run:
    return prm_judge.open_run(root, stages=options.stages)


def _gauge(run: Run, old_run: Run, compared: list[CaseResult], options: GateOptions) -> Gauge:
    """As the run's own verdict has it, unless the gate is told otherwise."""
    measure = deciding_measure(compared, options.measure or run.params.get("measure"))
    rubrics = grouped(compared, lambda rollout: rollout.case.task_name).items()
    differing = [task for task, own in rubrics if len({r.outcome.rubric for r in own}) > 1]
    if measure == "credit" and differing:
        raise PrmJudgeError(
            f"{run.root} and {old_run.root} have different rubrics for {listed(differing)}. Give "
            "--stages for both, or --measure success."
        )
    everyone = [*run.results, *compared] if old_run is not run else run.results
    gauge = gauge_of(measure, everyone, options.time_limit or run.params.get("time_limit"))
    if not gauge.has_scale:
        raise PrmJudgeError("No rollout has a time. Give each success its time_to_success.")
    return gauge


def _in_own_unit(row: Row, seconds: float | None) -> Row:
    keys = ("difference", "ci_low", "ci_high")
    return row | dict(zip(keys, gap_in_own_unit(tuple(map(row.get, keys)), seconds), strict=True))


def _refuse_broken(run: Run, model: str) -> None:
    if run.unfinished:
        raise PrmJudgeError(f"{run.root} is not finished. Resume it before the gate.")
    if run.missing_shards:
        raise PrmJudgeError(f"{run.root} lacks some shards. Merge them all before the gate.")
    for (_, policy), warning in broken_premises(run).items():
        if policy == model:
            raise PrmJudgeError(f"{model} has no figures. {warning.message}")


def _refuse_a_series(run: Run, model: str, rollouts: list[CaseResult]) -> None:
    """Good nights or checkpoints would carry a bad last one through."""
    over = run.params.get("over")
    values = {value_of(rollout.case, over) for rollout in rollouts} - {None} if over else ()
    if len(values) > 1:
        raise PrmJudgeError(
            f"{run.root} follows {model} over {len(values):,} values of {over}, and the gate tests "
            "one policy as it is now. Give the rollouts to gate a run of their own. To pool them "
            f'all, first run `prmjudge report {root_flag(run.root)} --over ""`.'
        )


def _refuse_unlike_sampling(run: Run, other: Run) -> None:
    """Each run chose its own steps, which labels don't mind but a judge may."""
    ours, theirs = (one.params.get("sampling_steps", {}) for one in (run, other))
    for task in ours.keys() & theirs.keys():
        if max(ours[task], theirs[task]) > _OTHER_RATE * min(ours[task], theirs[task]):
            raise PrmJudgeError(
                f"{task} was sampled every {ours[task]:.2g} s in {run.root}, and every "
                f"{theirs[task]:.2g} s in {other.root}. Judge both with one --frame-interval."
            )


def _decision(pair: Competitors, is_watched: bool, options: GateOptions) -> tuple[Row, Basis]:
    """The labels decide. Where they leave it open, a judge that the user trusts may, unless they
    speak against it."""
    new, old = pair.policies[:2]
    has_calls = all(np.isnan(policy.calls).mean() <= 0.5 for policy in (new, old))
    if not (new.labelled or old.labelled):
        basis: Basis = "calls" if has_calls else "ends"
        by_judge = _decided(pair, basis, is_watched, options.margin)
        return by_judge if options.trust_judge else by_judge | {"outcome": "undecided"}, basis
    by_labels = _decided(pair, "labels", is_watched, options.margin)
    is_fooled = bool(common_errors(confusion([*new.rollouts, *old.rollouts])))
    if by_labels["outcome"] == "undecided" and options.trust_judge and has_calls and not is_fooled:
        by_judge = _decided(pair, "outcomes", is_watched, options.margin)
        looks_worse = (by_labels["difference"] or 0) < -options.margin
        if by_judge["outcome"] == ("fail" if looks_worse else "pass"):
            return by_judge, "outcomes"
    return by_labels, "labels"


def _decided(pair: Competitors, basis: Basis, is_watched: bool, margin: float) -> Row:
    found = _change(pair, basis)
    if is_watched:
        starts = starts_of([one.case for policy in pair.policies for one in policy.rollouts])
        entries = [
            Entry(policy.name, rollout.case.task_name, starts[rollout.key], known, (least, most))
            for policy in pair.policies[:2]
            for values in [
                np.hstack(np.broadcast_arrays(policy.known(basis), *policy.limits(basis)))
            ]
            for rollout, (known, least, most) in zip(policy.rollouts, values, strict=True)
        ]
        names = [policy.name for policy in pair.policies[:2]]
        low, high = race(entries, names, margin).between(*names).ends()
        if (value := found["difference"]) is not None:
            low, high = min(low, value), max(high, value)
        if found["turns_on_limit"] or found["mixed_over"]:
            low, high = min(low, found["ci_low"]), max(high, found["ci_high"])
        found |= {"ci_low": low, "ci_high": high}
    if found["ci_high"] < -margin:
        return found | {"outcome": "fail"}
    return found | {"outcome": "pass" if found["ci_low"] > -margin else "undecided"}


def _change(pair: Competitors, basis: Basis) -> Row:
    """The bounds stand even where too few outcomes are known for a figure."""
    new, old = pair.policies[:2]
    found = difference_in(basis, Pairing.of(new.design, old.design), new, old)
    measure = "progress" if basis == "ends" else pair.gauge.name
    has_figures = new.has_figure(measure) and old.has_figure(measure)
    return {
        "difference": found.interval.ends()[0] if has_figures else None,
        "ci_low": float(found.interval.low[0]) + 0,
        "ci_high": float(found.interval.high[0]) + 0,
        "source": found.source,
        "turns_on_limit": found.turns_on_limit,
        "mixed_over": found.mixed_over,
    }


def _named(run: Run, name: str) -> str:
    models = list(dict.fromkeys(result.case.model for result in run.results))
    if name.strip() not in models:
        raise PrmJudgeError(
            f"{run.root} has no policy {name}.{did_you_mean(name, models)} "
            f"It has {listed(models, 12)}."
        )
    return name.strip()


def _rival(run: Run, new: str, options: GateOptions) -> tuple[Run, str]:
    """In another run: the policy that is named, or its only one, or the new one's namesake."""
    against = options.against
    name, _, path = against.partition("=")
    name, path = (name, path) if path and not Path(against).is_dir() else ("", against)
    is_here = any(result.case.model == against.strip() for result in run.results)
    if is_here or not Path(path).expanduser().is_dir():
        if _named(run, against) == new:
            raise PrmJudgeError("--new and --against name the same policy.")
        return run, against.strip()
    other = _opened(Path(path), options)
    models = {result.case.model for result in other.results}
    if not name and len(models) > 1 and new not in models:
        raise PrmJudgeError(
            f"{path} has {listed(sorted(models), 12)}. Choose with --against POLICY=RUN."
        )
    return other, _named(other, name or (new if new in models else min(models)))
