import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from prm_judge import frames
from prm_judge.files import atomic_path, write_json
from prm_judge.prm.base import BatchedAdapter, CaseInputs, CasePlan, Prepared, WorkerContext
from prm_judge.schema import EvalCase, Notice, ProgressTrace
from prm_judge_robometer._backend import Backend, Reading, Scorer, check_task
from prm_judge_robometer._options import JudgeOptions
from prm_judge_robometer._protocol import reply_body
from prm_judge_robometer._sampling import Window, sample_frames, windows_of
from prm_judge_robometer._spool import Spool

_BUILTIN_PROMPT = Notice(
    "builtin_prompt",
    "RoboMeter was given the builtin prompt, not the wording that it was trained on, so its scores "
    "differ from published ones. For its authors' wording, use --robometer-prompt authors.",
)


@attrs.frozen
class _Episode:
    info: frames.ClipInfo
    indices: list[int]
    scorer: Scorer


class RoboMeterJudge(BatchedAdapter[Window, list[Reading]]):
    _backend: Backend

    def __init__(self, options: JudgeOptions) -> None:
        self._options, self._view = options, options.robometer_view
        self._window = options.robometer_window if options.robometer_use_frame_steps else None
        self._resources = contextlib.ExitStack()
        self.batch_size = options.robometer_frame_steps_micro_batch_size or options.batch_size
        self.uses_gpu = options.robometer_auto_start or not options.robometer_server_url

    def fingerprint(self) -> Mapping[str, Any]:
        from prm_judge_robometer._connect import identify

        options = self._options
        identity = identify(options)
        # RoboMeter's own server tells only a name, under which the weights may change. And
        # given both a URL and auto-start, a worker may not find the server that answered here.
        is_undecided = options.robometer_auto_start and options.robometer_server_url
        self.cacheable = "weights" in identity and not is_undecided
        return identity

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        return CaseInputs(clips={self._view: case.clip(self._view)})

    def plan_case(self, case: EvalCase) -> CasePlan:
        check_task(case.task)
        info = frames.probe(case.clip(self._view))
        return CasePlan(
            points=len(sample_frames(info, self._options.robometer_fps)),
            note="" if info.fps else "every frame, since it has no frame rate",
            warnings=[_BUILTIN_PROMPT] if self._options.robometer_prompt == "builtin" else [],
        )

    def on_worker_start(self, context: WorkerContext) -> None:
        from prm_judge_robometer._connect import open_backend

        self._backend = open_backend(self._options, context, self._resources)

    def close(self) -> None:
        self._resources.close()

    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Window]:
        clip = case.clip(self._view)
        info = frames.probe(clip)
        indices = sample_frames(info, self._options.robometer_fps)
        sampled = Spool()
        for position, frame in enumerate(frames.iter_frames(clip, indices)):
            sampled[position] = self._backend.fit(frame)
        windows = windows_of(len(indices), self._window)
        episode = _Episode(info, indices, self._backend.scorer(case.task, sampled, windows))
        return Prepared(windows, episode, sampled.memory_bytes)

    def score(self, prepared: Prepared[Window], batch: Sequence[Window]) -> list[list[Reading]]:
        episode: _Episode = prepared.context
        readings = episode.scorer(batch)
        return [window[-1:] for window in readings] if self._window else readings

    def assemble(
        self,
        case: EvalCase,
        prepared: Prepared[Window],
        scores: list[list[Reading]],
        output_dir: Path,
    ) -> ProgressTrace:
        episode: _Episode = prepared.context
        readings = [reading for score in scores for reading in score]
        success = [reading.success for reading in readings if reading.success is not None]
        timestamps = episode.info.timestamps(episode.indices)
        spacing = None
        if timestamps and len(timestamps) > 1:
            spacing = round(timestamps[-1] / (len(timestamps) - 1), 6)
        is_builtin = self._backend.identity.get("prompt_source") == "builtin"
        trace = ProgressTrace(
            case_id=case.case_id,
            progress=[reading.progress for reading in readings],
            success_probs=success if len(success) == len(readings) else None,
            frame_indices=episode.indices,
            timestamps=timestamps,
            source_scale="0_1",
            raw_output_path=output_dir / "robometer_response.json",
            warnings=[_BUILTIN_PROMPT] if is_builtin else [],
            metadata={
                "adapter": "robometer",
                "view": self._view,
                "use_frame_steps": self._window is not None,
                "window": self._window,
                "fps": self._options.robometer_fps,
                "source_fps": episode.info.fps,
                "source_frames": episode.info.frame_count,
                "sample_spacing_s": spacing,
            },
        )
        write_json(output_dir / "robometer_response.json", reply_body([readings]))
        _write_curves(trace, output_dir)
        return trace


def _write_curves(trace: ProgressTrace, folder: Path) -> None:
    fields = ("progress", "success_probs", "frame_indices", "timestamps")
    curves = {name: getattr(trace, name) for name in fields}
    write_json(folder / "robometer_progress.json", curves | trace.metadata)
    for name, values in (("rewards", trace.progress), ("success_probs", trace.success_probs)):
        with atomic_path(folder / f"robometer_{name}.npy") as temporary:
            np.save(temporary, np.array(values or [], np.float32))
