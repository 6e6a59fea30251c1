"""`prmjudge gate`: is the new policy no worse than the old one, within a margin?"""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any, cast

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge._kit.words import listed
from prm_judge.records import Rollout, Study, SuccessRule
from prm_judge.results import CaseResult, Row, Run
from prm_judge.reviews import Label
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._commands import GateOptions
from prm_judge_metrics_stats._design import Pairing
from prm_judge_metrics_stats._fields import closest
from prm_judge_metrics_stats._gate_files import write_files
from prm_judge_metrics_stats._policies import Field, success_difference
from prm_judge_metrics_stats._sequential import Sequential
from prm_judge_metrics_stats._settings import differing_settings


def gate(options: GateOptions) -> Row:
    run = prm_judge.open_run(options.run_root)
    new = _named(run, options.new)
    old_run, old = _rival(run, new, options.against)
    for one in (run, old_run):
        if one.unfinished:
            raise PrmJudgeError(f"{one.root} is not finished. Resume it before the gate.")
    if changed := [setting["name"] for setting in differing_settings(run, old_run)]:
        raise PrmJudgeError(
            f"{run.root} and {old_run.root} were judged differently ({listed(changed, 8)}), so a "
            "difference may be the judge's. Judge both alike; `prmjudge compare` says more."
        )
    study, old_study = _study(run), _study(old_run)
    ours = [rollout for rollout in study.rollouts if rollout.case.model == new]
    theirs = [rollout for rollout in old_study.rollouts if rollout.case.model == old]
    several = len({rollout.case.benchmark for rollout in ours + theirs}) > 1

    def task_of(case: EvalCase) -> str:
        return f"{case.benchmark}/{case.task_name}" if several else case.task_name

    def compared(a: list[Rollout], b: list[Rollout]) -> Row:
        field = Field(study, a + b, run.params.get("replicate"), task_of)
        one, other = field.policy(new, a), field.policy(old, b)
        found, source = success_difference(Pairing.of(one.design, other.design), one, other)
        return dict(zip(_FIGURES, found.ends(), strict=True)) | {"source": source}

    tasks: dict[str, tuple[list[Rollout], list[Rollout]]] = defaultdict(lambda: ([], []))
    for side, rollouts in enumerate((ours, theirs)):
        for rollout in rollouts:
            tasks[task_of(rollout.case)][side].append(rollout)
    if not any(all(sides) for sides in tasks.values()):
        raise PrmJudgeError(f"{new} and {old} have no task in common: {listed(list(tasks), 6)}.")
    found = compared(ours, theirs)
    if run.params.get("sequential") and old_run is run:
        sequential = Sequential.of(study, run.params["margin"])
        stream = sequential.race.between(new, old)
        middle = float((stream.worst + stream.best).mean() / 2) if len(stream.worst) else None
        found = dict(zip(_FIGURES, (middle, *stream.ends()), strict=True)) | {
            "source": sequential.source
        }
    by_task: list[Row] = [
        {"task": task} | compared(*sides) for task, sides in tasks.items() if all(sides)
    ]
    fell = [row for row in by_task if (row["difference"] or 0) < -max(options.margin, 1e-9)]
    found |= {
        "new": new,
        "against": old if old_run is run else f"{old} of {old_run.root.resolve().name}",
        "margin": options.margin,
        "tasks": by_task,
        "fell": [row["task"] for row in sorted(fell, key=lambda row: row["difference"])],
        "not_run": [task for task, (own, _) in tasks.items() if not own],
    }
    found["outcome"] = _outcome(found)
    found["lines"] = _lines(found)
    found["lines"] += [f"Wrote: {path}" for path in write_files(found, options)]
    return found


_FIGURES = ("difference", "ci_low", "ci_high")


def _outcome(found: Row) -> str:
    if found["difference"] is None:
        return "undecided"
    if found["ci_high"] < -found["margin"]:
        return "fail"
    return "pass" if found["ci_low"] > -found["margin"] and not found["not_run"] else "undecided"


def _lines(found: Row) -> list[str]:
    new, old, margin = found["new"], found["against"], _sentences.points(found["margin"])
    lines = [
        {
            "pass": f"Pass: {new} is not over {margin} worse than {old}.",
            "fail": f"Fail: {new} is over {margin} worse than {old}.",
            "undecided": f"Undecided: {new} may or may not be over {margin} worse than {old}.",
        }[found["outcome"]]
    ]
    if found["difference"] is not None:
        change = _sentences.points(*(found[key] for key in _FIGURES))
        lines.append(f"Its success changed by {change}.{_sentences.SOURCES[found['source']]}")
    by_task = {row["task"]: row for row in found["tasks"]}
    if fell := [f"{task} ({100 * by_task[task]['difference']:.0f})" for task in found["fell"]]:
        lines.append(f"Tasks that fell by more, in points: {listed(fell, 8)}.")
    if found["not_run"]:
        lines.append(f"{new} did not run {listed(found['not_run'], 8)}, so it can't pass.")
    elif found["outcome"] == "undecided":
        lines.append("Next: run more trials; `prmjudge plan` says about how many.")
    return lines


def _named(run: Run, name: str) -> str:
    models = list(dict.fromkeys(result.case.model for result in run.results))
    if name.strip() not in models:
        raise PrmJudgeError(
            f"{run.root} has no policy {name}.{closest(name, models)} It has {listed(models, 12)}."
        )
    return name.strip()


def _rival(run: Run, new: str, against: str) -> tuple[Run, str]:
    """In another run: the policy that is named, or its only one, or the new one's namesake."""
    name, _, path = against.partition("=")
    name, path = (name, path) if path and not Path(against).is_dir() else ("", against)
    is_here = any(result.case.model == against.strip() for result in run.results)
    if is_here or not Path(path).expanduser().is_dir():
        if _named(run, against) == new:
            raise PrmJudgeError("--new and --against name the same policy.")
        return run, against.strip()
    other = prm_judge.open_run(path)
    models = {result.case.model for result in other.results}
    if not name and len(models) > 1 and new not in models:
        raise PrmJudgeError(
            f"{path} has {listed(sorted(models), 12)}. Choose with --against POLICY=RUN."
        )
    return other, _named(other, name or (new if new in models else min(models)))


def _study(run: Run) -> Study:
    config = run.config
    rule = SuccessRule(
        source=config["success_source"],
        threshold=config["success_threshold"],
        metric_version=config["metric_version"],
    )
    return Study(
        root=run.root,
        params=run.params,
        rule=rule,
        equal_tasks=config["task_weighting"] == "tasks",
        unfinished=run.unfinished,
        rollouts=[_rollout(result, run.params["random_labels"]) for result in run.results],
    )


def _rollout(result: CaseResult, unstated_is_random: bool) -> Rollout:
    review = result.details.get("review", {})
    drawn = review.get("drawn", "random" if unstated_is_random else None)
    settles = review.get("settles", False)
    shared = ("case", "key", "folder", "trace", "error", "curve", "verdict", "metrics")
    label = Label(cast(Any, result.label), drawn, settles=settles) if result.label else None
    return Rollout(label=label, **{name: getattr(result, name) for name in shared})
