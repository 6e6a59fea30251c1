"""Look at a case before judging: what it reads, and whether it needs the judge at all."""

import contextlib
import os
from collections.abc import Sequence

import attrs

from prm_judge import frames, reviews
from prm_judge._runner.digests import inputs_digest
from prm_judge._runner.no_judge import NO_JUDGE
from prm_judge._runner.predict import Prediction, Task
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._store.cache import PredictionCache
from prm_judge._store.records import Record
from prm_judge.prm.base import CaseInputs, _all_inputs
from prm_judge.schema import EvalCase, Notice


@attrs.define(eq=False)
class Survey:
    task: Task
    folder: str
    stored: Record | None
    inputs: CaseInputs | None = None
    digest: str | None = None
    video_digest: str | None = None
    cost: float = 1.0
    warnings: Sequence[Notice] = ()
    is_finished: bool = False
    is_cached: bool = False
    prediction: Prediction | None = None

    @property
    def finished(self) -> Record | None:
        """The case's last record with a trace, whatever its inputs were."""
        return self.stored and self.stored.finished

    @property
    def is_out_of_reach(self) -> bool:
        """The case is as it was when it was judged, but a file that the judge reads is gone."""
        inputs = self.inputs or _all_inputs(self.task.case)
        paths = [
            *(c.path for c in inputs.clips.values()),
            *inputs.images.values(),
            *inputs.files.values(),
        ]
        return self._is_described_alike and not all(os.access(path, os.R_OK) for path in paths)

    @property
    def replaced_video(self) -> str | None:
        """The digest of the video that the case had, if it has another now."""
        if self.stored is None or self.video_digest is None:
            return None
        if old := self.stored.video_digest:
            return None if reviews.is_same_video(old, self.video_digest) else old
        # The first release stored no such digest, but the judge's inputs show the change too.
        has_changed = self.stored.trace and self.stored.inputs_digest not in (None, self.digest)
        is_replaced = has_changed and self.inputs and self.inputs.clips and self._is_described_alike
        return "unknown" if is_replaced else None

    @property
    def _is_described_alike(self) -> bool:
        if self.finished is None:
            return False
        then, now = (
            case.as_dict() | {"label": None, "marks": None, "frame_interval": None}
            for case in (self.finished.case, self.task.case)
        )
        return then == now


def look(survey: Survey, judge: SelectedJudge, cache: PredictionCache | None) -> Survey:
    case = survey.task.case
    survey.video_digest = reviews.video_digest(case)
    if judge.description is NO_JUDGE or case.is_label_only or _has_only_a_label(case):
        survey.prediction = Prediction()
        return survey
    try:
        inputs = survey.inputs = judge.planner.case_inputs(case)
        survey.digest = inputs_digest(case.task, inputs)
        survey.is_finished = _is_current(survey.finished, survey.digest, judge)
        if survey.is_finished:
            return survey
        if cache and (trace := cache.get(survey.digest, case.case_id, survey.task.output_dir)):
            survey.prediction, survey.is_cached = Prediction(trace), True
            return survey
        for image in inputs.images.values():
            frames.read_image(image)
        plan = judge.planner.plan_case(case)
        survey.warnings = plan.warnings
        survey.cost = plan.cost or plan.points or _size_in_bytes(inputs)
    except Exception as error:
        survey.prediction = Prediction.failure(error)
    return survey


def _has_only_a_label(case: EvalCase) -> bool:
    """As in a sheet of many trials, of which a few were filmed."""
    is_recorded = case.videos or case.remote_videos or case.states or case.progress is not None
    return not is_recorded and case.is_labelled


def _is_current(record: Record | None, digest: str, judge: SelectedJudge) -> bool:
    if record is None or record.trace is None or any(gap.retryable for gap in record.trace.gaps):
        return False
    if record.inputs_digest is None:  # written by 1.5, so taken on trust unless it is free
        return not judge.description.in_process
    return record.inputs_digest == digest and record.code_digest in (None, judge.code_digest)


def _size_in_bytes(inputs: CaseInputs) -> float:
    with contextlib.suppress(OSError):
        return max(1, sum(clip.path.stat().st_size for clip in inputs.clips.values()))
    return 1
