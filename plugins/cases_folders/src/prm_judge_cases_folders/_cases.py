"""From a folder's rollouts and the flags to cases, warnings and a description."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import attrs

from prm_judge import PrmJudgeError
from prm_judge.plugin import LoadedCases, Question, parse_codes
from prm_judge.schema import Clip, EvalCase, Notice
from prm_judge.sessions import split_source
from prm_judge.supplied import Supplied, task_key
from prm_judge.text import count, listed
from prm_judge_cases_folders._cameras import (
    check_choices,
    choose_views,
    is_wrist,
    short_name,
    transform_of,
)
from prm_judge_cases_folders._hub import fetch
from prm_judge_cases_folders._labels import decode_outcomes, settle
from prm_judge_cases_folders._layouts import name_policies, read_folder
from prm_judge_cases_folders._options import FolderOptions, camera_choices, camera_transforms
from prm_judge_cases_folders._pattern import read_by_pattern
from prm_judge_cases_folders._rollouts import Caveat, Rollout, some

_INSTRUCTION_FLAGS = "--task-instruction TASK=TEXT or --instructions-file"


def load_folder(folder: Path, options: FolderOptions) -> LoadedCases:
    return _Source(folder, options).load()


class _Source:
    def __init__(self, folder: Path, options: FolderOptions) -> None:
        self._folder, self._options = folder, options
        self._transforms = camera_transforms(options.camera_transform)
        self._supplied = Supplied(options, self._successes)
        if str(folder).startswith("hf:") and not folder.exists():
            name, copy = fetch(str(folder), options)
            self._found = read_folder(copy, options)
            for rollout in self._found.rollouts:
                rollout.policy = name
        else:
            read = read_by_pattern if options.path_pattern else read_folder
            self._found = read(folder, options)
            name_policies(self._found, folder, options)
        if options.scores and not any(rollout.progress for rollout in self._found.rollouts):
            raise PrmJudgeError(f"--scores is for LeRobot datasets, and {folder} is none.")
        try:
            self._decoded = decode_outcomes(self._found.rollouts, parse_codes(options.codes))
        except PrmJudgeError as error:
            raise PrmJudgeError(f"{folder}: {error}") from None
        self._caveats = self._found.caveats
        self._problems: list[str] = []

    def load(self) -> LoadedCases:
        views = self._views(self._without_duplicates(self._found.rollouts))
        cases = {rollout: self._case(rollout, chosen) for rollout, chosen in views.items()}
        self._problems += [rollout.problem for rollout in cases if rollout.problem]
        self._check_instructions(cases)
        self._check_labels(cases)
        self._check_transforms(views)
        warnings = [
            Notice(
                caveat.code,
                f"{self._folder}: {caveat.message}",
                [cases[rollout].key for rollout in caveat.rollouts if rollout in cases],
            )
            for caveat in self._caveats
        ]
        views = {rollout: views[rollout] for rollout in cases}
        description, question = self._description(views), None
        if patterns := self._patterns_of_policies(list(views)):
            description += _hint(patterns)
            # Several sources, or a named one, are the policies themselves.
            if [split_source(source)[0] for source in self._options.manifest] == [None]:
                question = _question(patterns)
        return LoadedCases(
            list(cases.values()), description, warnings, self._problems, question=question
        )

    def _patterns_of_policies(self, rollouts: list[Rollout]) -> dict[str, list[str]]:
        """The other readings, unless something says that they are tasks."""
        are_tasks = any(map(self._supplied.task_instruction, _tasks(rollouts)))
        is_one_policy = len({rollout.policy for rollout in rollouts}) == 1
        return self._found.patterns_of_policies if is_one_policy and not are_tasks else {}

    def _without_duplicates(self, rollouts: list[Rollout]) -> list[Rollout]:
        first: dict[tuple[str, ...], Rollout] = {}
        for rollout in rollouts:
            if (earlier := first.setdefault(rollout.identity, rollout)) is not rollout:
                self._problems.append(
                    f"{rollout.path} and {earlier.path} are both {rollout.name} of one policy and "
                    "task. Move one away, or rename it."
                )
        return list(first.values())

    def _views(self, rollouts: list[Rollout]) -> dict[Rollout, dict[str, str]]:
        choices = camera_choices(self._options.camera)
        of_task: dict[tuple[str, ...], dict[str, object]] = defaultdict(dict)
        for rollout in rollouts:
            of_task[rollout.identity[:3]].update(rollout.cameras)
        try:
            check_choices(list({name: None for c in of_task.values() for name in c}), choices)
        except PrmJudgeError as error:
            raise PrmJudgeError(f"{self._folder}: {error}") from None
        usual = {task: choose_views(list(own), choices) for task, own in of_task.items() if own}
        views, incomplete = dict[Rollout, dict[str, str]](), []
        for rollout in rollouts:
            if not rollout.cameras:
                views[rollout] = {}
                continue
            chosen = expected = usual[rollout.identity[:3]]
            if not rollout.cameras.keys() >= set(expected.values()):
                incomplete.append(rollout)
                chosen = choose_views(list(rollout.cameras), choices)
            if chosen["video"] == expected["video"] or not is_wrist(chosen["video"]):
                views[rollout] = chosen
            elif rollout.outcomes:  # it counts by its label
                views[rollout] = {}
        if incomplete:
            message = (
                f"a camera is missing from {some([rollout.name for rollout in incomplete])}, so "
                "the judge sees fewer views there than in the rest of the task."
            )
            if left_out := len(rollouts) - len(views):
                message += f" Left out {left_out} with only a wrist view."
            self._caveats.append(Caveat("missing_camera", message, incomplete))
        return views

    def _case(self, rollout: Rollout, views: dict[str, str]) -> EvalCase:
        options, supplied = self._options, self._supplied
        instruction = supplied.instruction(rollout.task) or rollout.instruction
        clips = {view: rollout.cameras[camera] for view, camera in views.items()}
        for view, clip in clips.items() if options.rollout_fps or self._transforms else ():
            transform = transform_of(view, views[view], self._transforms, clip.transform)
            fps = options.rollout_fps or clip.fps
            clips[view] = attrs.evolve(clip, fps=fps, transform=transform)
        label, source = settle(rollout)
        main = clips.get("video")
        return EvalCase(
            case_id=rollout.name,
            task=instruction,
            task_name=rollout.task.strip(),
            videos={view: clip.path for view, clip in clips.items()},
            clips={view: clip for view, clip in clips.items() if clip.fps or not clip.is_whole},
            goal_image=supplied.goal_image(rollout.task) or rollout.goal_image,
            reference_videos=supplied.references(rollout.task, instruction),
            label=label,
            marks=rollout.marks,
            benchmark=(options.benchmark_name or rollout.benchmark).strip(),
            model=rollout.policy.strip(),
            trial=rollout.trial,
            progress=rollout.progress,
            timestamps=rollout.timestamps,
            source_scale="0_1" if rollout.progress else None,
            stated_frames=rollout.stated_frames,
            metadata=rollout.metadata | ({"label_source": source} if source else {}),
            origin=str(main.path) if main and main.is_whole else f"{rollout.path} ({rollout.name})",
        )

    def _successes(self, folder: Path) -> Iterator[tuple[str, Clip]]:
        options = FolderOptions(camera=self._options.camera)
        for rollout in read_folder(folder, options).rollouts:
            if rollout.cameras and (not rollout.outcomes or settle(rollout)[0] == "success"):
                main = choose_views(list(rollout.cameras), camera_choices(options.camera))["video"]
                clip = rollout.cameras[main]
                transform = transform_of("video", main, self._transforms, clip.transform)
                yield rollout.task, attrs.evolve(clip, transform=transform)

    def _check_instructions(self, cases: dict[Rollout, EvalCase]) -> None:
        # In a dataset that names its tasks by their instructions, some episodes may have none.
        nameless = [r for r, case in cases.items() if case.videos and not (case.task or r.task)]
        if nameless and any(r.instruction and r.instruction == r.task for r in cases):
            message = (
                f"left out {some([rollout.name for rollout in nameless])}, which have no "
                "instruction. To judge them, give --instruction TEXT."
            )
            self._caveats.append(Caveat("no_instruction", message))
            for rollout in nameless:
                del cases[rollout]
        doubts: dict[tuple[str, str], list[Rollout]] = defaultdict(list)
        for rollout in cases:
            if rollout.doubt and not self._supplied.instruction(rollout.task):
                doubts[rollout.doubt].append(rollout)
        for (code, doubt), rollouts in doubts.items():
            message = f"{doubt} Use {_INSTRUCTION_FLAGS} for {some(_tasks(rollouts))}."
            self._caveats.append(Caveat(code, message, rollouts))
        shared = [r for r in cases if r.instruction and not self._supplied.task_instruction(r.task)]
        if self._options.instruction and len(_tasks(shared)) > 1:
            message = (
                f"--instruction replaces those of different tasks: {some(_tasks(shared))}. To "
                f"give each its own, use {_INSTRUCTION_FLAGS}."
            )
            self._caveats.append(Caveat("one_instruction", message, shared))
        tasks = _tasks(list(cases))
        if unknown := sorted(self._supplied.tasks_named - set(map(task_key, tasks))):
            known = f"Its tasks: {some(tasks)}." if any(tasks) else "It has one unnamed task."
            message = f"the flags name {some(unknown)}, which is no task here. {known}"
            self._caveats.append(Caveat("unknown_task", message))

    def _check_labels(self, cases: dict[Rollout, EvalCase]) -> None:
        unsettled = [r for r, c in cases.items() if not c.label and "label_source" in c.metadata]
        if unsettled:
            example = cases[unsettled[0]]
            message = (
                f"the outcome is conflicting or unclear in {count(len(unsettled), 'rollout')}, "
                f"left without a label. In {example.case_id}, {example.metadata['label_source']}."
            )
            self._caveats.append(Caveat("label_conflict", message, unsettled))
        labels = {case.label for case in cases.values()}
        if len(labels) == 2 and None in labels:
            unlabelled = [r for r, case in cases.items() if not case.label and not r.outcomes]
            if unlabelled and not any(c.code == "missing_labels" for c in self._caveats):
                other = "failure" if "success" in labels else "success"
                message = (
                    f"every label is {max(labels, key=bool)}, while "
                    f"{some([rollout.name for rollout in unlabelled])} have none. If only one "
                    f"outcome is ever marked, give --codes {other}=blank. If not, label the rest."
                )
                self._caveats.append(Caveat("one_outcome", message, unlabelled))

    def _check_transforms(self, views: dict[Rollout, dict[str, str]]) -> None:
        used = {pair for chosen in views.values() for pair in chosen.items()}
        for name in self._transforms:
            if used and not any(transform_of(*pair, {name: "any"}) for pair in used):
                known = some(sorted({short_name(camera) or view for view, camera in used}))
                message = f"--camera-transform names {name}, which is none of {known}."
                self._caveats.append(Caveat("unknown_camera", message))

    def _description(self, views: dict[Rollout, dict[str, str]]) -> str:
        found = self._found
        mappings = dict.fromkeys(
            ", ".join(f"{view}={short_name(camera)}" for view, camera in chosen.items() if camera)
            for chosen in views.values()
        )
        cameras = dict.fromkeys(camera for rollout in views for camera in rollout.cameras)
        used = {camera for chosen in views.values() for camera in chosen.values()}
        sources = dict.fromkeys(_in_general(s, r) for r in views for s in r.outcomes)
        sentences = [f"Read as {found.layout}."]
        if any(mappings):
            sentences.append(f"Views: {' or '.join([*filter(None, mappings)][:3])}.")
        if unused := [short_name(camera) for camera in cameras if camera and camera not in used]:
            sentences.append(f"Cameras not used: {some(unused)}; see --camera.")
        sentences.append(f"Outcomes: from {listed([*sources])}." if sources else "No outcomes.")
        sentences.append(self._decoded)
        if found.passed_over:
            sentences.append(f"Passed over: {listed(found.passed_over)}.")
        return " ".join(filter(None, sentences))


def _hint(patterns: dict[str, list[str]]) -> str:
    first, *others = patterns
    what = "Subfolders" if "{model}" in first.split("/") else "Words in the names"
    inner = "".join(f", or {shlex.quote(one)} if the inner ones are" for one in others)
    flag = f"--path-pattern {shlex.quote(first)}{inner}"
    return f" {what} are read as tasks. If they are policies, add {flag}."


def _question(patterns: dict[str, list[str]]) -> Question:
    names = {pattern: listed(own, 4) for pattern, own in patterns.items()}
    if len(names) == 1:
        [(pattern, tasks)] = names.items()
        readings = {"Tasks of one policy": {}, "Policies to compare": {"path_pattern": pattern}}
        return Question(f"Are {tasks} tasks or policies?", readings)
    levels = {own: {"path_pattern": pattern} for pattern, own in names.items()}
    return Question("Which are the policies?", {"None: all are tasks of one policy": {}} | levels)


def _in_general(source: str, rollout: Rollout) -> str:
    stems = (clip.path.stem for clip in rollout.cameras.values())
    stem = source.removesuffix(".json")
    if stem != source and (stem == rollout.name.rpartition("/")[2] or stem in stems):
        return "each video's JSON file"
    return f"{source}s" if source in ("file name", "folder name") else source


def _tasks(rollouts: list[Rollout]) -> list[str]:
    return list(dict.fromkeys(rollout.task for rollout in rollouts))
