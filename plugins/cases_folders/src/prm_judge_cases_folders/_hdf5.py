"""HDF5 episodes, with the names, tasks and trials that their files give them."""

from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import parse_codes
from prm_judge_cases_folders._hdf5_episodes import episodes_in
from prm_judge_cases_folders._names import read_names
from prm_judge_cases_folders._options import FolderOptions
from prm_judge_cases_folders._plain import identify, parts_of
from prm_judge_cases_folders._rollouts import Found, damage, number_trials
from prm_judge_cases_folders._tree import Tree


def read(tree: Tree, options: FolderOptions) -> Found:
    problems: list[str] = []
    episodes = [(path, one.name, one) for path, one in episodes_in(tree.hdf5_files, problems)]
    rollouts = [rollout for _, _, rollout in episodes]
    filmed = sum(bool(rollout.cameras) for rollout in rollouts)
    if options.layout != "hdf5" and tree.videos and len(tree.videos) >= filmed:
        return Found("")  # the videos are the rollouts, and these files their actions
    if problems and not rollouts:
        raise PrmJudgeError(problems[0])
    paths = []
    for path, inner, _ in episodes:
        *folders, stem = parts_of(path, tree)
        paths.append([*folders, stem.removesuffix("_demo"), inner] if inner else [*folders, stem])
    names = read_names(paths, parse_codes(options.codes))
    identify(dict(zip(names, rollouts, strict=True)), tree)
    has_one_file = len({tuple(name.bare[:-1]) for name in names}) == 1
    if has_one_file and all(inner for _, inner, _ in episodes):
        # The file is the policy's, so its name must not keep its task apart from another's.
        for rollout in rollouts:
            rollout.task = rollout.instruction
    for own in grouped(episodes, lambda episode: episode[2].task).values():
        if len({path for path, _, _ in own}) == 1 and any(r.trial is None for _, _, r in own):
            number_trials([rollout for _, _, rollout in own])
    return Found("HDF5 episodes", rollouts, damage(problems))
