import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.digests import value_digest
from prm_judge.frames import Frame
from prm_judge.plugin import option
from prm_judge.prm.base import BatchedAdapter, CaseInputs, CasePlan, Prepared, WorkerContext
from prm_judge.prm.checkpoint import Checkpoint, resolve_checkpoint
from prm_judge.rubrics import NO_RUBRIC
from prm_judge.schema import EvalCase, Notice, ProgressTrace
from prm_judge_embedding._fitted.bank import Vectors, vectors_of
from prm_judge_embedding._fitted.endings import ending
from prm_judge_embedding._fitted.evidence import evidence
from prm_judge_embedding._fitted.features import (
    BATCH,
    CacheOptions,
    FeatureReader,
    Footage,
    Opened,
    Patches,
    first_and_last,
    samples,
    usual_interval,
)
from prm_judge_embedding._fitted.folder import Camera, Fitted, Task
from prm_judge_embedding._fitted.heads import outputs
from prm_judge_embedding._fitted.readings import read
from prm_judge_embedding._fitted.threads import one_blas_thread
from prm_judge_embedding._pixels import ENCODER_FILES

_ALGORITHM = 1
_UNLIKE_FIT = Notice(
    "unlike_fit",
    "The first frame is unlike any that the judge was fitted on, as after a move of the camera or "
    "a change of scene. The judge says nothing of these rollouts until it has six labels of such.",
)
_NO_BETTER_THAN_GUESSING = Notice(
    "fit_unproven",
    "On this task the fitted judge has not been shown to beat guessing. Go by labels, or label "
    "more and add them: `prmjudge fit --run-root RUN --prm-path JUDGE --out JUDGE`.",
)
_READS_THE_SET_UP = Notice(
    "fit_sees_set_up",
    "Among the labels that the judge was fitted to, the first frame already tells the outcome. It "
    "may be reading the set-up, such as a day's light, so its accuracy may not hold on another. "
    "Label both outcomes from each set-up.",
)


@attrs.frozen(kw_only=True)
class FittedOptions(CacheOptions):
    prm_path: str = option("", "The folder that `prmjudge fit` wrote.", affects_results=False)
    encoder: str | None = option(
        None, "Where the fit's encoder is now, if its folder has moved.", affects_results=False
    )
    frame_interval: int | Literal["auto"] | None = option(
        None,
        "Frames between samples. Default: one step for each task, which gives a few dozen "
        "points. auto sets it for each video.",
        minimum=1,
    )


@attrs.frozen
class _Episode:
    views: dict[str, Opened]
    """The main one first."""
    is_glance: bool


class FittedJudge(BatchedAdapter[Frame, Patches]):
    """A task's heads count among a case's inputs, not in the fingerprint. So a run, which holds
    the labels, can be resumed after a refit, and judges anew just the tasks that changed."""

    batch_size = BATCH
    writes_files = False

    def __init__(self, options: FittedOptions) -> None:
        if not options.prm_path:
            raise PrmJudgeError("Give --prm-path the folder that `prmjudge fit --out` wrote.")
        self._options = options
        self._fitted = Fitted.load(Path(options.prm_path).expanduser())
        is_format_1 = not any(task.lessons for task, _ in self._fitted.tasks)
        # Its curves, and so their metrics, stay as they were.
        self._interval = options.frame_interval or ("auto" if is_format_1 else None)
        self._digests = {id(task): _digest(task, cameras) for task, cameras in self._fitted.tasks}

    @functools.cached_property
    def _checkpoint(self) -> Checkpoint:
        name = self._options.encoder or self._fitted.encoder
        found = resolve_checkpoint(name, flag="--encoder", patterns=ENCODER_FILES)
        if weights_identity(found) != self._fitted.encoder_identity:
            raise PrmJudgeError(
                f"--encoder {name} has other weights than the judge was fitted with. Give a copy "
                f"of {self._fitted.encoder}, or run `prmjudge fit` again."
            )
        return found

    def fingerprint(self) -> dict[str, Any]:
        return {"encoder": weights_identity(self._checkpoint), "algorithm": _ALGORITHM}

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        task, cameras = self._fitted.task_of(case)
        clips = {view: case.clip(view) for view in cameras}
        values = [self._digests[id(task)], task.fold((), case.trial), case.frame_interval]
        return CaseInputs(clips=clips, values=values)

    def preferred_interval(self, frame_count: int) -> int | None:
        return None if self._interval else usual_interval(frame_count)

    def rubrics(self) -> dict[str, str]:
        tasks = self._fitted.by_name().items()
        return {name: str(task.rubric) if task.knows_stages else "" for name, task in tasks}

    def plan_case(self, case: EvalCase) -> CasePlan:
        return CasePlan(points=len(self._samples(case, "video")))

    def on_worker_start(self, context: WorkerContext) -> None:
        self._reader = FeatureReader(self._checkpoint, self._options)

    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Frame]:
        return self._prepared(case, is_glance=False)

    def prepare_glance(self, case: EvalCase) -> Prepared[Frame]:
        return self._prepared(case, is_glance=True)

    def score(self, prepared: Prepared[Frame], batch: Sequence[Frame]) -> list[Patches]:
        return list(self._reader.encoded(batch))

    def assemble(
        self, case: EvalCase, prepared: Prepared[Frame], scores: list[Patches], output_dir: Path
    ) -> ProgressTrace:
        episode: _Episode = prepared.context
        rest = iter(scores)
        footage = {
            view: self._reader.complete(opened, [next(rest) for _ in opened.missing])
            for view, opened in episode.views.items()
        }
        with one_blas_thread():
            return self._trace(case, footage, [*episode.views["video"].indices], episode.is_glance)

    def _samples(self, case: EvalCase, view: str) -> list[int]:
        """The task's step is in frames of the main camera."""
        step = case.frame_interval if view == "video" else None
        return samples(case.clip(view), self._interval or step)

    def _prepared(self, case: EvalCase, *, is_glance: bool) -> Prepared[Frame]:
        views = {}
        for view in sorted(self._fitted.task_of(case)[1], key=lambda view: view != "video"):
            indices = first_and_last(case.clip(view)) if is_glance else self._samples(case, view)
            views[view] = self._reader.open(case.clip(view), indices)
        pictures = [picture for opened in views.values() for picture in opened.pictures]
        nbytes = sum(opened.nbytes for opened in views.values())
        return Prepared(pictures, _Episode(views, is_glance), nbytes)

    def _trace(
        self, case: EvalCase, footage: dict[str, Footage], indices: list[int], is_glance: bool
    ) -> ProgressTrace:
        task, cameras = self._fitted.task_of(case)
        vectors = {view: _vectors(own, cameras[view]) for view, own in footage.items()}
        fold = task.fold(footage["video"].marks, case.trial)
        votes = [outputs(cameras[view].heads[fold], own) for view, own in vectors.items()]
        is_strange = any(cameras[view].is_strange(own) for view, own in vectors.items())
        rubric = task.rubric if task.knows_stages and not is_glance else NO_RUBRIC
        reading = read(votes, rubric)
        successes = cameras["video"].successes
        differences = None
        if successes is not None and reading.chances[-1] < 0.5 and not (is_strange or is_glance):
            differences = evidence(footage["video"].patches[-1], successes)
        warnings = [_UNLIKE_FIT] if is_strange else []
        if not task.beats_guessing:
            warnings.append(_NO_BETTER_THAN_GUESSING)
        elif task.first_frame_tells and not is_strange:
            warnings.append(_READS_THE_SET_UP)
        metadata = {"adapter": "fitted", "fit": self._digests[id(task)], "held_out": fold >= 0}
        if task.accuracy:
            metadata["held_out_accuracy"] = attrs.asdict(task.accuracy)
        if task.stage_accuracy:
            metadata["held_out_stage_accuracy"] = attrs.asdict(task.stage_accuracy)
        return ProgressTrace(
            case_id=case.case_id,
            progress=reading.progress.round(4).tolist(),
            success_probs=None if is_strange else reading.chances.round(4).tolist(),
            stages=list(rubric.stages) or None,
            stages_reached=None if is_strange else reading.stages_reached,
            ending=None if is_strange else ending(vectors["video"]),
            evidence=differences,
            abstains=is_strange,
            frame_indices=indices,
            timestamps=frames.probe(case.clip()).timestamps(indices),
            source_scale="0_1",
            metadata=metadata,
            warnings=warnings,
        )


@functools.cache
def weights_identity(checkpoint: Checkpoint) -> str:
    """By content, so that a Hub model and a copy of its files on another machine are the same."""
    return resolve_checkpoint(str(checkpoint.folder), patterns=("*.safetensors",)).identity


def _vectors(footage: Footage, camera: Camera) -> Vectors:
    vectors = vectors_of(footage.patches, camera.bank)
    if vectors.shape[1] != camera.starts.shape[1]:
        raise CaseError("The judge's heads don't fit its encoder. Run `prmjudge fit` again.")
    return vectors


def _digest(task: Task, cameras: dict[str, Camera]) -> str:
    heads = [hashlib.sha256(camera.heads.tobytes()).hexdigest() for camera in cameras.values()]
    return value_digest([attrs.asdict(task), heads])[:16]
