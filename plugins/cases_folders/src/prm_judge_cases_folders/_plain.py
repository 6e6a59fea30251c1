"""Any folder of videos, frame folders or arrays. Its names give the tasks and the trials."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from prm_judge.grouping import grouped
from prm_judge.plugin import parse_codes
from prm_judge.schema import Clip
from prm_judge_cases_folders._names import CONTAINERS, COUNTER, SEPARATORS, Name, read_names
from prm_judge_cases_folders._options import FolderOptions, camera_choices, pattern_parts
from prm_judge_cases_folders._rollouts import Found, Rollout
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES, Tree
from prm_judge_cases_folders._views import rollouts_among

PLAIN = "a plain folder"
_NUMBERED_TASK = re.compile(r"(?<![a-z])task[-_ =]?(?:id[-_ =]?)?\d+", re.I)
_DATE = re.compile(r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?:[-_.: T\d]*)")
_PREVIEWS = re.compile("gif|preview|thumb", re.I)
_BEFORE_COUNTER = re.compile(rf"(.*?)(?<![a-z])(?:{COUNTER})[-_ =]?\d", re.I)
_AFTER_NUMBER = re.compile(r"\D*\d[-_. \d]*[-_. ]([^\W\d_].*)")
_BEFORE_NUMBER = re.compile(r"(.*?)(?:(?<![a-z])[a-z])?\d+\D*$", re.I)


def read(tree: Tree, options: FolderOptions) -> Found:
    # Arrays and pictures beside videos are usually actions and plots.
    kinds = {"videos": tree.videos, "frame folders": tree.frame_folders, "arrays": tree.arrays}
    kind, paths = next(((kind, own) for kind, own in kinds.items() if own), ("videos", []))
    parts = [parts_of(path, tree, has_suffix=kind != "frame folders") for path in paths]
    names = read_names(parts, parse_codes(options.codes), are_all_there_is=not tree.side_files)
    files = dict(zip(names, paths, strict=True))
    cameras = [camera for _, camera in camera_choices(options.camera)]
    groups = [[name] for name in files]
    if options.join_views:
        groups = rollouts_among(files, cameras, compares=not tree.is_matched_by_file)
    rollouts: dict[Name, Rollout] = {}
    for group in groups:
        rollout = None
        for name in sorted(group, key=lambda name: not name.outcomes):
            if rollout is None or name.view in rollout.cameras:
                rollout = rollouts[name] = Rollout(name="", cameras={}, benchmark="rollouts")
            rollout.cameras[name.view] = Clip(files[name])
    identify(rollouts, tree)
    patterns = _as_policies(rollouts)
    return Found(f"{PLAIN} of {kind}", list(rollouts.values()), patterns_of_policies=patterns)


def _as_policies(rollouts: dict[Name, Rollout]) -> dict[str, list[str]]:
    """Nothing in a name tells a policy from a task."""
    tasks = {rollout.task: name for name, rollout in rollouts.items()}
    if len(tasks) < 2 or not all(tasks):
        return {}
    task, name = next(iter(tasks.items()))
    first, *deeper = task.split("/")
    if first not in name.bare[:-1]:
        stem = re.sub(r"[{}]", "", name.bare[-1]).replace(task, "{model}", 1)
        parts = [*name.written[:-1], re.sub(r"\d(?:[^{}]*\d)?", "{trial}", stem, count=1)]
        is_fit = not _NUMBERED_TASK.fullmatch(task) and _gives_the_tasks(parts, rollouts)
        return {"/".join(parts): list(tasks)} if is_fit else {}
    above = name.written[: (place := name.bare.index(first))]
    patterns = [[*above, "{model}"]]
    if deeper[:1] == name.bare[place + 1 : -1][:1] and all("/" in task for task in tasks):
        patterns.append([*above, "{task}", "{model}"])
    return {
        "/".join(parts): list(dict.fromkeys(task.split("/")[depth] for task in tasks))
        for depth, parts in enumerate(patterns)
    }


def _gives_the_tasks(pattern: list[str], rollouts: dict[Name, Rollout]) -> bool:
    if "{model}" not in pattern[-1]:
        return False
    [form] = pattern_parts(pattern[-1])
    return all(
        name.written[:-1] == pattern[:-1]
        and (match := form.fullmatch(name.bare[-1]))
        and match["model"] == rollout.task
        for name, rollout in rollouts.items()
    )


def parts_of(path: Path, tree: Tree, *, has_suffix: bool = True) -> list[str]:
    parts = path.parts[len(tree.root.parts) :] or (tree.root.name,)
    names = [*parts[:-1], path.stem if has_suffix else parts[-1]]
    return [name.strip() or "_" for name in names]


def without_copies(videos: list[Path]) -> list[Path]:
    """Of a video in several formats, the best. A folder of GIFs may hold copies too."""
    if len({video.suffix for video in videos}) < 2:
        return videos
    best: dict[Path, Path] = {}
    for video in sorted(videos, key=lambda path: VIDEO_SUFFIXES.index(path.suffix.lower())):
        best.setdefault(video.with_suffix(""), video)
    gifs, others = (
        [path for path in best.values() if (path.suffix.lower() == ".gif") == is_gif]
        for is_gif in (True, False)
    )
    stems, kept = {path.stem for path in others}, set(others)
    kept |= {gif for gif in gifs if gif.stem not in stems or not _PREVIEWS.search(gif.parent.name)}
    return [video for video in videos if video in kept]


def identify(rollouts: dict[Name, Rollout], tree: Tree) -> None:
    """Give each its name, its task, its trial and the outcomes that its path says."""
    places = {name: _telling_parts(name) for name in rollouts}
    folders = _task_folders(places)
    stems = {
        name: "/".join(name.bare[n] for n in places[name][len(own) :])
        for name, own in folders.items()
    }
    leads = {} if tree.is_matched_by_file else _tasks_in(stems, folders)
    shared = _shared_number(leads.values())
    for name, rollout in rollouts.items():
        own = [
            part
            for n, part in enumerate(name.written)
            if part != name.bare[n]
            or _DATE.fullmatch(part)
            or n in places[name][len(folders[name]) :]
        ]
        rest = stems[name].replace(lead := leads.get(name, ""), "", 1).strip(SEPARATORS)
        numbers = re.findall(r"\d+", rest)
        rollout.name = "/".join(own) or next(filter(None, name.written), tree.root.name)
        rollout.task = "/".join(filter(None, [*folders[name], lead.removesuffix(shared)]))
        rollout.trial = (
            int(numbers[0]) if len(numbers) == 1 and len(numbers[0]) < 19 else rest or None
        )
        rollout.outcomes = name.outcomes | rollout.outcomes
    for task in grouped(rollouts.values(), lambda rollout: rollout.task).values():
        # A number that starts again, as for each outcome, is no trial.
        if len({rollout.trial for rollout in task}) < len(task):
            for rollout in task:
                rollout.trial = None


def _telling_parts(name: Name) -> list[int]:
    """A folder named for its date tells no task."""
    parts = [n for n, part in enumerate(name.bare) if part and part.lower() not in CONTAINERS]
    return [n for n in parts if n == parts[-1] or not _DATE.fullmatch(name.bare[n])]


def _task_folders(places: dict[Name, list[int]]) -> dict[Name, list[str]]:
    """Not those that number an episode, nor those that sort one outcome by its causes."""
    # Only an outcome may be left of a file's name, as in lift/success.mp4.
    above = {
        name: own if name.written[-1] and not name.bare[-1] else own[:-1]
        for name, own in places.items()
    }
    folders = {name: [name.bare[n] for n in own] for name, own in above.items()}
    sharing = grouped(folders, lambda name: tuple(folders[name]))
    if all(len(own) == 1 and _is_an_episode(path, own[0]) for path, own in sharing.items()):
        return {name: own[:-1] for name, own in folders.items()}
    if all(len({tuple(name.outcomes.values()) for name in own}) == 1 for own in sharing.values()):
        for name, own in above.items():
            sorted_at = (n for n, part in enumerate(name.written[:-1]) if part and not name.bare[n])
            first = next(sorted_at, len(name.bare))
            folders[name] = [name.bare[n] for n in own if n < first]
    return folders


def _is_an_episode(folders: Sequence[str], name: Name) -> bool:
    is_numbered = folders and re.search(r"\d", _NUMBERED_TASK.sub("", folders[-1]))
    return bool(is_numbered) and not re.search(r"\d", name.bare[-1])


def _tasks_in(stems: dict[Name, str], folders: dict[Name, list[str]]) -> dict[Name, str]:
    """A task's number, or else words beside the episode's number that vary and recur."""
    numbered = {
        name: match for name, stem in stems.items() if (match := _NUMBERED_TASK.search(stem))
    }
    if numbered and all(re.search(r"\d", m.string.replace(m[0], "")) for m in numbered.values()):
        return {name: match[0] for name, match in numbered.items()}
    for word_in in (_first_words, _last_words):
        words = {name: word_in(stem) for name, stem in stems.items()}
        by_folder = grouped(words, lambda name: tuple(folders[name])).values()
        vary = any(len({words[name] for name in own}) > 1 for own in by_folder)
        if vary and all(words.values()) and 2 * len(set(words.values())) <= len(words):
            return words
    return {}


def _shared_number(tasks: Iterable[str]) -> str:
    """A checkpoint's, at the end of all tasks, would keep them apart from another's."""
    ends = {match[0] if (match := re.search(r"[-_ ][a-z]*\d+$", task)) else "" for task in tasks}
    return ends.pop() if len(ends) == 1 else ""


def _first_words(stem: str) -> str:
    match = _BEFORE_COUNTER.match(stem) or _BEFORE_NUMBER.match(stem)
    return re.sub(r"^[\d\W_]+|[\W_]+$", "", match[1]) if match else ""


def _last_words(stem: str) -> str:
    words = match[1] if (match := _AFTER_NUMBER.fullmatch(stem)) else ""
    return "" if re.search(rf"(?i)(?<![a-z])(?:{COUNTER})(?![a-z])", words) else words
