import functools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.prm.base import BatchedAdapter, CaseInputs, CasePlan, Prepared, WorkerContext
from prm_judge.prm.checkpoint import Checkpoint, Prompt, refuse_adapter, resolve_checkpoint
from prm_judge.schema import EvalCase, Notice, ProgressTrace
from prm_judge_dopamine._case_files import keeping_frames, write_predictions, write_samples
from prm_judge_dopamine._curves import read_mode
from prm_judge_dopamine._engine import Engine, Session
from prm_judge_dopamine._episode import MAIN_VIEW, Episode, Step
from prm_judge_dopamine._options import USUAL_INTERVAL, DopamineOptions
from prm_judge_dopamine._prompt import load_prompt
from prm_judge_dopamine._trace import build_trace
from prm_judge_dopamine._warnings import BUILTIN_PROMPT, input_warnings
from prm_judge_runner_local.devices import refuse_unusable_gpu

_ALGORITHM = 1
"""Raise it when a change to this plugin changes scores, so that cached ones lapse."""
_FAMILIES = ("qwen3_vl", "qwen2_5_vl")


@attrs.frozen
class _OpenCase:
    episode: Episode
    session: Session
    warnings: list[Notice]


class DopamineJudge(BatchedAdapter[Step, list[str]]):
    """An item is one sample in all its modes, so that they share its encoded frames."""

    def __init__(self, options: DopamineOptions) -> None:
        self._options = options
        self._engine: Engine | None = None
        self.batch_size = options.batch_size
        # A server tells its model's name, which may stay while the weights change.
        self.uses_gpu = self.cacheable = not options.dopamine_url
        if options.dopamine_prompt not in (None, "", "authors"):
            load_prompt(options.dopamine_prompt, None)  # a bad file stops even a dry run

    @functools.cached_property
    def _checkpoint(self) -> Checkpoint:
        checkpoint = resolve_checkpoint(self._options.prm_path, before_download=refuse_unusable_gpu)
        refuse_adapter(checkpoint.folder)
        _check_family(checkpoint.folder)
        return checkpoint

    @functools.cached_property
    def _prompt(self) -> Prompt:
        # With a server, a Hub id is never fetched; a folder still gives its prompt.txt.
        is_local = not self._options.dopamine_url
        folder = self._checkpoint.folder if is_local else Path(self._options.prm_path).expanduser()
        return load_prompt(self._options.dopamine_prompt, folder)

    def fingerprint(self) -> dict[str, Any]:
        prompt = self._prompt
        if self._options.dopamine_url:
            from prm_judge_dopamine._server import served_model

            weights = f"server:{served_model(self._options).identity}"
        else:
            weights = self._checkpoint.identity
        return {
            "weights": weights,
            "prompt_source": prompt.source,
            "prompt_sha256": prompt.sha256,
            "algorithm": _ALGORITHM,
        }

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        views = (MAIN_VIEW, *case.videos, *case.remote_videos)
        goal = case.goal_image or self._options.goal_fallback
        return CaseInputs(
            clips={view: case.clip(view) for view in views},
            images={"goal_image": goal} if goal else {},
            values=case.frame_interval,
        )

    def preferred_interval(self, frame_count: int) -> int | None:
        return None if self._options.frame_interval else USUAL_INTERVAL

    def plan_case(self, case: EvalCase) -> CasePlan:
        episode = Episode.of(case, self._options)
        points = len(episode.samples) - 1
        counts = {"pairs": points * len(episode.modes)}
        return CasePlan(points=points, counts=counts, warnings=input_warnings(episode))

    def on_worker_start(self, context: WorkerContext) -> None:
        options, template = self._options, self._prompt.template
        if options.dopamine_url:
            from prm_judge_dopamine._server import ServerEngine

            self._engine = ServerEngine(options, template)
        else:
            from prm_judge_dopamine._local.engine import LocalEngine
            from prm_judge_dopamine._local.loading import load_model

            folder = self._checkpoint.folder
            model = load_model(folder, len(context.gpus), options.dopamine_dtype)
            self._engine = LocalEngine(model, folder, template, options.dopamine_max_pixels)

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()
            self._engine = None

    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Step]:
        assert self._engine is not None, "on_worker_start comes first"
        episode = Episode.of(case, self._options)
        warnings = input_warnings(episode)
        if self._prompt.source == "builtin":
            warnings.append(BUILTIN_PROMPT)
        steps, images = episode.steps(), episode.images()
        pairs = [pair for step in steps for pair in step]
        if self._options.keep_cache:
            write_samples(pairs, case.task, output_dir)
            images = keeping_frames(images, output_dir)
        session = self._engine.open(case.task, images, pairs)
        return Prepared(steps, _OpenCase(episode, session, warnings), session.nbytes)

    def score(self, prepared: Prepared[Step], batch: Sequence[Step]) -> list[list[str]]:
        opened: _OpenCase = prepared.context
        replies = opened.session.replies([pair for step in batch for pair in step])
        return [[replies[pair] for pair in step] for step in batch]

    def assemble(
        self, case: EvalCase, prepared: Prepared[Step], scores: list[list[str]], output_dir: Path
    ) -> ProgressTrace:
        assert self._engine is not None
        opened: _OpenCase = prepared.context
        modes = map(read_mode, zip(*prepared.items, strict=True), zip(*scores, strict=True))
        steps = list(zip(*modes, strict=True))
        # Written first, so that the replies of a case that fails are kept too.
        path = write_predictions((r for step in steps for r in step), case.task, output_dir)
        trace = build_trace(case.case_id, opened.episode, steps)
        trace.raw_output_path = path
        trace.warnings += opened.warnings
        trace.usage |= opened.session.usage()
        trace.metadata |= {
            "adapter": "dopamine",
            "eval_mode": self._options.eval_mode,
            "frame_interval": opened.episode.interval,
            "frame_counts": opened.episode.frame_counts,
            "goal": "image" if opened.episode.goal else "blank",
            **self._engine.description,
        }
        return trace


def _check_family(folder: Path) -> None:
    remedy = "Give --prm-path a Qwen3-VL or Qwen2.5-VL checkpoint of Robo-Dopamine."
    try:
        family = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, LookupError, TypeError):
        raise PrmJudgeError(f"{folder} has no readable config.json. {remedy}") from None
    if family not in _FAMILIES:
        raise PrmJudgeError(f"{folder} holds a {family} model. {remedy}")
