"""Fields from the names of folders and files, by `--path-pattern`."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import attrs

from prm_judge import PrmJudgeError
from prm_judge.plugin import parse_codes
from prm_judge.supplied import absolute
from prm_judge.text import count, natural_order
from prm_judge_cases_folders._layouts import read_tree
from prm_judge_cases_folders._names import read_names
from prm_judge_cases_folders._options import FolderOptions, pattern_parts
from prm_judge_cases_folders._rollouts import Caveat, Found, Rollout, noted, some
from prm_judge_cases_folders._side_files import read_side_files
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES, is_source, scan

_Fields = dict[str, str]


def read_by_pattern(folder: Path, options: FolderOptions) -> Found:
    """What lies below each match is read as a folder of its own."""
    root = absolute(folder)
    matches, others = _matches(
        root, pattern_parts(options.path_pattern), parse_codes(options.codes)
    )
    sources: dict[Path, dict[Path, _Fields]] = defaultdict(dict)
    for path, fields in matches.items():
        sources[path if is_source(path) else path.parent][path] = fields
    found, problems = Found(""), list[str]()
    for source, own in sources.items():
        with noted(problems):
            tree = attrs.evolve(scan(source), is_matched_by_file=source not in own)
            below = read_tree(tree, options)
            found.passed_over += below.passed_over
            found.layout = below.layout
            found.caveats += below.caveats
            for rollout in below.rollouts:
                if (named := own.get(source, own.get(rollout.path))) is not None:
                    found.rollouts.append(_described(rollout, named))
    left_out = [str(path.relative_to(root)) for path in others]
    if not found.rollouts:
        cause = problems[0] if problems else f"It does not fit {some(left_out) or 'anything'}."
        raise PrmJudgeError(f"--path-pattern finds no rollout in {folder}. {cause}")
    if left_out:
        message = f"left out what does not fit --path-pattern: {some(left_out)}."
        found.caveats.append(Caveat("outside_pattern", message))
    if problems:
        message = f"left out {count(len(problems), 'folder')}. {problems[0]}"
        found.caveats.append(Caveat("damaged_files", message))
    read_side_files(found, scan(root), options)
    return found


def _matches(
    root: Path, parts: list[re.Pattern[str]], codes: Collection[str]
) -> tuple[dict[Path, _Fields], list[Path]]:
    """The paths that fit, with their fields, and the folders and videos that don't."""
    matches: dict[Path, _Fields] = {root: {}}
    others = []
    for part in parts:
        above, matches = matches, {}
        for folder, fields in above.items():
            listing = sorted(folder.glob("[!.]*"), key=lambda path: natural_order(path.name))
            videos = [path for path in listing if path.suffix.lower() in VIDEO_SUFFIXES]
            read = read_names([[path.stem] for path in videos], codes)
            # The outcome is no part of a policy, a task or a trial.
            bare = {path: name.bare[0] for path, name in zip(videos, read, strict=True)}
            for path in listing:
                if _is_ours(path):
                    continue
                if not is_source(path) and path not in bare:
                    continue
                names = (
                    [path.name]
                    if path.is_dir()
                    else [bare.get(path, path.stem), path.stem, path.name]
                )
                match = next(filter(None, map(part.fullmatch, names)), None)
                if match and (path.is_dir() or part is parts[-1]):
                    matches[path] = fields | match.groupdict()
                else:
                    others.append(path)
    return matches, others


def _is_ours(path: Path) -> bool:
    """A run, or a folder of nothing but runs, such as eval/results."""
    if (path / "run_params.json").exists():
        return True
    return any(path.glob("*/run_params.json")) and not scan(path).videos


def _described(rollout: Rollout, fields: _Fields) -> Rollout:
    values = {name: int(v) if re.fullmatch("[0-9]{1,18}", v) else v for name, v in fields.items()}
    rollout.policy = fields.get("model", rollout.policy)
    rollout.task = fields.get("task", rollout.task)
    rollout.trial = values.get("trial", rollout.trial)
    own = {name: value for name, value in values.items() if name not in ("model", "task")}
    rollout.name = "/".join([*(f"{name}={value}" for name, value in own.items()), rollout.name])
    rollout.metadata |= {name: value for name, value in own.items() if name != "trial"}
    return rollout
