"""`prmjudge gate`: is the new policy no worse than the old one, within a margin?"""

from pathlib import Path

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import did_you_mean
from prm_judge.results import CaseResult, Row, Run
from prm_judge.schema import EvalCase
from prm_judge.text import listed
from prm_judge_metrics_stats._methods.design import Pairing
from prm_judge_metrics_stats._options import GateOptions
from prm_judge_metrics_stats._questions.policies import Competitors, success_difference
from prm_judge_metrics_stats._questions.sequential import Sequential
from prm_judge_metrics_stats._questions.settings import differing_settings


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
    ours = [rollout for rollout in run.results if rollout.case.model == new]
    theirs = [rollout for rollout in old_run.results if rollout.case.model == old]
    several = len({rollout.case.benchmark for rollout in ours + theirs}) > 1

    def task_of(case: EvalCase) -> str:
        return f"{case.benchmark}/{case.task_name}" if several else case.task_name

    def compared(a: list[CaseResult], b: list[CaseResult]) -> Row:
        competitors = Competitors(a + b, run.params.get("replicate"), run.equal_tasks, task_of)
        one, other = competitors.policy(new, a), competitors.policy(old, b)
        found, source = success_difference(Pairing.of(one.design, other.design), one, other)
        return dict(zip(_FIGURES, found.ends(), strict=True)) | {"source": source}

    sides = [grouped(side, lambda rollout: task_of(rollout.case)) for side in (ours, theirs)]
    tasks = {task: [side.get(task, []) for side in sides] for task in sides[0] | sides[1]}
    if not any(all(sides) for sides in tasks.values()):
        raise PrmJudgeError(f"{new} and {old} have no task in common: {listed(list(tasks), 6)}.")
    found = compared(ours, theirs)
    if run.params.get("sequential") and old_run is run:
        sequential = Sequential.of(run, run.params["margin"])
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
        "labels": sum(rollout.label is not None for rollout in ours + theirs),
        "margin": options.margin,
        "tasks": by_task,
        "fell": [row["task"] for row in sorted(fell, key=lambda row: row["difference"])],
        "not_run": [task for task, (own, _) in tasks.items() if not own],
    }
    return found | {"outcome": _outcome(found)}


_FIGURES = ("difference", "ci_low", "ci_high")


def _outcome(found: Row) -> str:
    if found["difference"] is None:
        return "undecided"
    if found["ci_high"] < -found["margin"]:
        return "fail"
    return "pass" if found["ci_low"] > -found["margin"] and not found["not_run"] else "undecided"


def _named(run: Run, name: str) -> str:
    models = list(dict.fromkeys(result.case.model for result in run.results))
    if name.strip() not in models:
        raise PrmJudgeError(
            f"{run.root} has no policy {name}.{did_you_mean(name, models)} "
            f"It has {listed(models, 12)}."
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
