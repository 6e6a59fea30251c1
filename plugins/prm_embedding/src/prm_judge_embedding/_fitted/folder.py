"""A fitted judge, and its folder of JSON and safetensors."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs
import cattrs
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from prm_judge import CaseError, PrmJudgeError
from prm_judge.files import write_file, write_json
from prm_judge.schema import EvalCase
from prm_judge.text import listed

FORMAT_VERSION = 1
DESCRIPTION, TENSORS = "fitted.json", "heads.safetensors"


@attrs.frozen(eq=False)
class Camera:
    heads: NDArray[np.float32]
    """Fits x (features + 1) x 2, for progress and the logit of success. Each fit leaves out one
    fold, but for the last, which saw everything."""
    start: NDArray[np.float32]
    """The mean first frame."""
    reach: float
    """How far from `start` a first frame may lie."""


@attrs.frozen
class Task:
    benchmark: str
    task_name: str
    reach: dict[str, float]
    """By view."""
    fold_of_footage: dict[str, int]
    fold_of_trial: dict[str, int]
    beats_guessing: bool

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


@attrs.frozen(eq=False)
class Fitted:
    encoder: str
    encoder_identity: str
    tasks: Sequence[tuple[Task, dict[str, Camera]]]

    def task_of(self, case: EvalCase) -> tuple[Task, dict[str, Camera]]:
        """The benchmark's name matters only where several have the task."""
        named = [pair for pair in self.tasks if pair[0].task_name == case.task_name]
        found = [pair for pair in named if len(named) == 1 or pair[0].benchmark == case.benchmark]
        if not found:
            known = [f"{task.benchmark}/{task.task_name}" for task, _ in self.tasks]
            raise CaseError(
                f"The judge was not fitted on the task {case.task_name!r}, only on "
                f"{listed(known)}. Label some at /label?unsure and run `prmjudge fit` again, or "
                "give the rollouts the task_name that they had in the fit."
            )
        return found[0]

    def save(self, folder: Path) -> None:
        content = safetensors.numpy.save(
            {
                f"{number}/{view}/{part}": np.ascontiguousarray(getattr(camera, part))
                for number, (_, cameras) in enumerate(self.tasks)
                for view, camera in cameras.items()
                for part in ("heads", "start")
            }
        )
        digest, tasks = hashlib.sha256(content).hexdigest(), [task for task, _ in self.tasks]
        described = _Description(FORMAT_VERSION, self.encoder, self.encoder_identity, digest, tasks)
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
        if (version := int(fields["format_version"])) != FORMAT_VERSION:
            raise PrmJudgeError(
                f"The fitted judge in {folder} has format {version}, and this release reads "
                f"format {FORMAT_VERSION}. Upgrade prm-judge, or run `prmjudge fit` again."
            )
        described = cattrs.structure(fields, _Description)
        pending = _pending(folder, described.tensors_sha256)
        content = (pending if pending.exists() else folder / TENSORS).read_bytes()
        if hashlib.sha256(content).hexdigest() != described.tensors_sha256:
            raise ValueError(f"{TENSORS} is not the one that {DESCRIPTION} was written with")
        tensors = safetensors.numpy.load(content)

        def cameras(number: int, task: Task) -> dict[str, Camera]:
            return {
                view: Camera(
                    tensors[f"{number}/{view}/heads"], tensors[f"{number}/{view}/start"], reach
                )
                for view, reach in task.reach.items()
            }

        tasks = [(task, cameras(number, task)) for number, task in enumerate(described.tasks)]
        return cls(described.encoder, described.encoder_identity, tasks)


def _pending(folder: Path, digest: str) -> Path:
    return folder / f".{Path(digest).name[:16]}.{TENSORS}"


_INVALID = cattrs.BaseValidationError
_DAMAGE = (
    *(OSError, ValueError, KeyError, TypeError, RecursionError),
    *(_INVALID, safetensors.SafetensorError),
)
