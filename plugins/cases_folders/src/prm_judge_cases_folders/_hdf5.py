"""HDF5 episodes, with the names, tasks and trials that their files give them."""

from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge_cases_folders._hdf5_episodes import episodes_in
from prm_judge_cases_folders._labels import numbers_count
from prm_judge_cases_folders._plain import named_rollout
from prm_judge_cases_folders._rollouts import Found, Rollout, damage, number_trials
from prm_judge_cases_folders._tree import Tree


def read(tree: Tree, *, is_forced: bool) -> Found:
    problems: list[str] = []
    rollouts: list[Rollout] = []
    counted = numbers_count([path.stem for path in tree.hdf5_files])
    for path in tree.hdf5_files:
        rollouts += _episodes(path, tree, counted, problems)
    if not is_forced and tree.videos and len(tree.videos) >= sum(bool(r.cameras) for r in rollouts):
        return Found("")  # the videos are the rollouts, and these files their actions
    if problems and not rollouts:
        raise PrmJudgeError(problems[0])
    return Found("HDF5 episodes", rollouts, damage(problems))


def _episodes(path: Path, tree: Tree, counted: bool, problems: list[str]) -> list[Rollout]:
    folders = list(path.parent.relative_to(tree.root).parts)
    rollouts = []
    for name, rollout in episodes_in(path, problems):
        parts = [path.stem.removesuffix("_demo"), name] if name else [path.stem]
        named = named_rollout([*folders, *parts], tree, counted)
        rollout.name, rollout.task, rollout.trial = named.name, named.task, named.trial
        rollout.outcomes = named.outcomes | rollout.outcomes
        if name and tree.hdf5_files == [path]:
            # One file is one policy, whose name must not keep its task apart from another's.
            rollout.task = rollout.instruction
        rollouts.append(rollout)
    if len({rollout.trial for rollout in rollouts}) < len(rollouts):
        number_trials(rollouts)
    return rollouts
