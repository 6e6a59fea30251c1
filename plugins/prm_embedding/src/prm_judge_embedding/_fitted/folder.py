"""A fitted judge, and its folder of JSON and safetensors."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from prm_judge import CaseError, PrmJudgeError
from prm_judge.digests import file_digest
from prm_judge.files import write_file, write_json
from prm_judge.rubrics import NO_RUBRIC, Rubric
from prm_judge.schema import UNNAMED, EvalCase
from prm_judge.supplied import task_key
from prm_judge.text import listed
from prm_judge_embedding._fitted import first_frames
from prm_judge_embedding._fitted.bank import Vectors
from prm_judge_embedding._fitted.features import Patches
from prm_judge_embedding._fitted.lessons import Lesson
from prm_judge_embedding._fitted.scores import Accuracy

FORMAT_VERSION = 2
DESCRIPTION, TENSORS = "fitted.json", "heads.safetensors"


@attrs.frozen(eq=False)
class Camera:
    heads: NDArray[np.float32]
    """One for each fit. Each leaves out one fold, but for the last, which saw everything."""
    starts: NDArray[np.float32]
    """The vectors of first frames."""
    reach: float
    """How far from the nearest of them a first frame may lie."""
    bank: Patches | None = None
    sources: list[str] = attrs.Factory(list)
    """For each patch of the bank, the mark of the footage that it came from."""
    episodes: Sequence[Vectors] = ()
    """Those of the task's lessons that have this view."""
    successes: Patches | None = None
    """The last frames of a few, in the main view."""

    def is_strange(self, vectors: Vectors) -> bool:
        if self.bank is None:
            return bool(np.linalg.norm(self.starts[0] - vectors[0]) > self.reach)
        return first_frames.loss(self.starts, vectors[0]) > self.reach


@attrs.frozen
class Task:
    benchmark: str
    task_name: str
    reach: dict[str, float]
    """By view."""
    fold_of_footage: dict[str, int]
    fold_of_trial: dict[str, int]
    beats_guessing: bool
    accuracy: Accuracy | None = None
    stage_accuracy: Accuracy | None = None
    stages: str | None = None
    """The rubric of its lessons, as `--stages` takes it."""
    knows_stages: bool = False
    """Whether they were enough to learn it."""
    lessons: list[Lesson] = attrs.Factory(list)
    first_frame_tells: bool = False

    @property
    def rubric(self) -> Rubric:
        return Rubric.parse(self.stages) if self.stages else NO_RUBRIC

    def fold(self, marks: Iterable[str], trial: object) -> int:
        """The fit that never saw this rollout. Its content counts before its trial's name."""
        known = [self.fold_of_footage[mark] for mark in marks if mark in self.fold_of_footage]
        if known or trial is None:
            return known[0] if known else -1
        return self.fold_of_trial.get(str(trial), -1)


@attrs.frozen
class _Description:
    format_version: int
    encoder: str
    encoder_identity: str
    tensors_sha256: str
    tasks: list[Task]
    sources: dict[str, list[str]] = attrs.Factory(dict)
    """Those of each camera's bank."""


@attrs.frozen(eq=False)
class Fitted:
    encoder: str
    encoder_identity: str
    tasks: Sequence[tuple[Task, dict[str, Camera]]]

    def task_of(self, case: EvalCase) -> tuple[Task, dict[str, Camera]]:
        """The benchmark's name matters only where several have the task."""
        if case.task_name == UNNAMED and len(self.tasks) == 1:
            return self.tasks[0]
        named = [pair for pair in self.tasks if pair[0].task_name == case.task_name] or [
            pair for pair in self.tasks if task_key(pair[0].task_name) == task_key(case.task_name)
        ]
        found = [pair for pair in named if len(named) == 1 or pair[0].benchmark == case.benchmark]
        if not found:
            known = [f"{task.benchmark}/{task.task_name}" for task, _ in self.tasks]
            raise CaseError(
                f"The judge was not fitted on the task {case.task_name!r}, only on "
                f"{listed(known)}. If it is one of those, name it so with --instruction, or with "
                "task_name in a manifest. If not, label some and add them: `prmjudge fit "
                "--run-root RUN --prm-path JUDGE --out JUDGE`."
            )
        return found[0]

    def by_name(self) -> dict[str, Task]:
        """Rollouts that name no task are of a judge's only one."""
        named = {task.task_name: task for task, _ in self.tasks}
        return {UNNAMED: self.tasks[0][0]} | named if len(self.tasks) == 1 else named

    def save(self, folder: Path) -> None:
        tensors: dict[str, NDArray[Any]] = {}
        sources = {}
        for number, (_, cameras) in enumerate(self.tasks):
            for view, camera in cameras.items():
                assert camera.bank is not None, "format 1 is only read"
                sources[name := f"{number}/{view}"] = camera.sources
                tensors[f"{name}/heads"], tensors[f"{name}/bank"] = camera.heads, camera.bank
                tensors[f"{name}/frames"] = np.concatenate(camera.episodes)
                if camera.successes is not None:
                    tensors[f"{name}/successes"] = camera.successes
        content = safetensors.numpy.save(tensors)
        digest, tasks = hashlib.sha256(content).hexdigest(), [task for task, _ in self.tasks]
        described = _Description(
            FORMAT_VERSION, self.encoder, self.encoder_identity, digest, tasks, sources
        )
        # Writing the description is the one step that changes judges: until then the old tensors
        # stay, and from then on the new ones are found under either name.
        pending = write_file(_pending(folder, digest), content)
        write_json(folder / DESCRIPTION, attrs.asdict(described))
        pending.replace(folder / TENSORS)
        for leftover in folder.glob(_pending(folder, "*").name):
            leftover.unlink()

    @classmethod
    def load(cls, folder: Path) -> Fitted:
        if not (folder / DESCRIPTION).is_file():
            raise PrmJudgeError(
                f"--prm-path {folder} has no {DESCRIPTION}. Give the folder that `prmjudge fit "
                "--out` wrote."
            )
        try:
            return cls._read(folder)
        except _DAMAGE as error:
            cause = cattrs.transform_error(error)[0] if isinstance(error, _INVALID) else error
            raise PrmJudgeError(
                f"The fitted judge in {folder} is damaged ({cause}). Copy the whole folder "
                "again, or run `prmjudge fit` again."
            ) from None

    @classmethod
    def _read(cls, folder: Path) -> Fitted:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if (version := int(fields["format_version"])) not in (1, FORMAT_VERSION):
            raise PrmJudgeError(
                f"The fitted judge in {folder} has format {version}, and this release reads "
                f"formats 1 and {FORMAT_VERSION}. Upgrade prm-judge, or run `prmjudge fit` again."
            )
        described = cattrs.structure(fields, _Description)
        pending = _pending(folder, described.tensors_sha256)
        content = (pending if pending.exists() else folder / TENSORS).read_bytes()
        if hashlib.sha256(content).hexdigest() != described.tensors_sha256:
            raise ValueError(f"{TENSORS} is not the one that {DESCRIPTION} was written with")
        tensors = safetensors.numpy.load(content)

        def camera(name: str, task: Task, view: str) -> Camera:
            heads = tensors[f"{name}/heads"]
            if version == 1:
                return Camera(heads, tensors[f"{name}/start"][None], task.reach[view])
            lengths = [len(lesson.times[view]) for lesson in task.lessons if view in lesson.times]
            bank, frames = tensors[f"{name}/bank"], tensors[f"{name}/frames"]
            if frames.shape != (sum(lengths), len(sources := described.sources[name])):
                raise ValueError(f"the lessons of {task.task_name} don't fit their frames")
            episodes = np.split(frames, np.cumsum(lengths)[:-1])
            starts, successes = first_frames.starts_of(episodes), tensors.get(f"{name}/successes")
            return Camera(heads, starts, task.reach[view], bank, sources, episodes, successes)

        tasks = [
            (task, {view: camera(f"{number}/{view}", task, view) for view in task.reach})
            for number, task in enumerate(described.tasks)
        ]
        for task, cameras in tasks:
            _check(task, cameras)
        return cls(described.encoder, described.encoder_identity, tasks)


def keep_if_needed(folder: Path, new: Fitted) -> Path | None:
    """A copy of the judge in `folder`, if it has labels that the `new` one lacks: their videos may
    be gone."""

    def footage(judge: Fitted) -> set[str]:
        return {lesson.marks[1] for task, _ in judge.tasks for lesson in task.lessons}

    try:
        old = Fitted.load(folder)
    except PrmJudgeError:
        return None
    if footage(old) <= footage(new):
        return None
    copy = folder / f"replaced-{file_digest(folder / DESCRIPTION)[-8:]}"
    copy.mkdir(exist_ok=True)
    old.save(copy)
    return copy


def _check(task: Task, cameras: dict[str, Camera]) -> None:
    folds = {-1, *task.fold_of_footage.values(), *task.fold_of_trial.values()}
    columns = 2 + len(task.rubric.stages) * task.knows_stages
    for camera in cameras.values():
        if not 0 <= camera.reach < math.inf:
            raise ValueError(f"the reach of {task.task_name} is {camera.reach}")
        if camera.heads.shape[2] != columns or not folds <= set(range(-1, len(camera.heads))):
            raise ValueError(f"the stages or the folds of {task.task_name} don't fit its heads")
    if "video" not in cameras:
        raise ValueError(f"{task.task_name} has no main view")


def _pending(folder: Path, digest: str) -> Path:
    return folder / f".{Path(digest).name[:16]}.{TENSORS}"


_INVALID = cattrs.BaseValidationError
_DAMAGE = (
    *(OSError, ValueError, KeyError, TypeError, RecursionError),
    *(_INVALID, safetensors.SafetensorError),
)
