"""The judge interface. Only `predict` is required, and no subclass need call `__init__`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import attrs

from prm_judge._base.errors import CaseError
from prm_judge.schema import Clip, EvalCase, Notice, ProgressTrace

Item = TypeVar("Item")
Score = TypeVar("Score")


@attrs.frozen(kw_only=True)
class CaseInputs:
    """All that a judge reads for a case, by role. Resume and the cache go by this content."""

    clips: Mapping[str, Clip] = attrs.Factory(dict)
    images: Mapping[str, Path] = attrs.Factory(dict)
    files: Mapping[str, Path] = attrs.Factory(dict)
    values: Any = None
    """Any JSON value. The task text is always included."""


@attrs.frozen(kw_only=True)
class CasePlan:
    """What judging a case will take, found without the model."""

    points: int | None = None
    cost: float | None = None
    """Relative to the judge's other cases; the longest start first. Default: `points`."""
    counts: Mapping[str, int] = attrs.Factory(dict)
    """Totals for a dry run to add up, such as requests."""
    warnings: Sequence[Notice] = ()
    note: str = ""


@attrs.frozen(kw_only=True)
class WorkerContext:
    index: int
    run_root: Path
    gpus: tuple[str, ...] = ()
    """The devices in this worker's `CUDA_VISIBLE_DEVICES`."""


def _all_inputs(case: EvalCase) -> CaseInputs:
    references = {f"reference_videos[{i}]": c for i, c in enumerate(case.reference_videos)}
    return CaseInputs(
        clips={view: case.clip(view) for view in case.videos} | references,
        images={"goal_image": case.goal_image} if case.goal_image else {},
        files={"states": case.states} if case.states else {},
        values=[case.key, case.trial, case.metadata, repr(case.progress), case.remote_videos],
    )


class BasePRMAdapter(ABC):
    """A judge.

    One that defines `fingerprint`, `case_inputs` or `plan_case` is also built in the main
    process, so it loads its model in `on_worker_start`, not in `__init__`.
    """

    reads_frame_ranges = False
    """Whether it reads views through `case.clip`. If not, a range is first cut to its own file."""
    uses_gpu = True
    writes_files = True
    """Whether `output_dir` is made before `predict`."""
    cacheable = True
    """False if the fingerprint, though worth recording, can't tell all models apart."""

    @abstractmethod
    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        """Judge one case. An exception makes it an error; `CaseError` gives a plain message."""

    def set_run_root(self, path: Path) -> None:  # noqa: B027
        """Called once before any prediction."""

    def on_worker_start(self, context: WorkerContext) -> None:  # noqa: B027
        """Load the model. An exception stops the run."""

    def close(self) -> None:  # noqa: B027
        """Release what the judge holds, even if it never started."""

    def fingerprint(self) -> Mapping[str, Any] | str | None:
        """What decides the scores beside the options: weights, prompt, code version.

        A judge with no fingerprint is not cached.
        """
        return None

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        """What `predict` reads. By default, everything that the case has."""
        return _all_inputs(case)

    def preferred_interval(self, frame_count: int) -> int | None:
        """Frames between the samples of such a video. A judge that says so gets each task's one
        step as `case.frame_interval`, which belongs among its `case_inputs`."""
        return None

    def rubrics(self) -> Mapping[str, str]:
        """By task name, the stages that it grades, as `--stages` takes them, or an empty text. A
        run without a rubric takes these."""
        return {}

    def plan_case(self, case: EvalCase) -> CasePlan:
        """Check a case before any model loads. `CaseError` fails it there."""
        return CasePlan()


@attrs.frozen
class Prepared(Generic[Item]):
    """A case made ready for the device."""

    items: Sequence[Item]
    context: Any = None
    """What the items share, such as the decoded frames."""
    nbytes: int = 0
    """The memory that it holds, which bounds how far the core decodes ahead."""


class BatchedAdapter(BasePRMAdapter, Generic[Item, Score]):
    """A model judge in three stages, so that the next case decodes while this one scores."""

    reads_frame_ranges = True
    batch_size = 1
    cases_at_once = 3
    """The case being scored and those prepared ahead, as far as 1 GiB of them allows."""

    @abstractmethod
    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Item]:
        """Decode and resize. Runs on CPU threads, several cases at a time."""

    def prepare_glance(self, case: EvalCase) -> Prepared[Item]:
        """Like `prepare`, for a cheap trace that ends on the same `success_probs`. A run whose
        judge defines this says a first verdict before it fills in the curves."""
        raise NotImplementedError

    @abstractmethod
    def score(self, prepared: Prepared[Item], batch: Sequence[Item]) -> Sequence[Score]:
        """Score consecutive items on one thread. After running out of memory, it is called
        again with the first half of them."""

    @abstractmethod
    def assemble(
        self, case: EvalCase, prepared: Prepared[Item], scores: list[Score], output_dir: Path
    ) -> ProgressTrace:
        """Make the trace from every item's score."""

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        return self._finish(case, self.prepare(case, output_dir), output_dir)

    def _finish(self, case: EvalCase, prepared: Prepared[Item], output_dir: Path) -> ProgressTrace:
        return self.assemble(case, prepared, list(self._scores(prepared)), output_dir)

    def _scores(self, prepared: Prepared[Item]) -> Iterator[Score]:
        start, size = 0, self.batch_size
        while batch := prepared.items[start : start + size]:
            try:
                scores = self.score(prepared, batch)
            except (MemoryError, RuntimeError) as error:
                if not _is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise CaseError(
                        "Out of memory even at a batch of one. Use smaller frames or more memory."
                    ) from None
                size = len(batch) // 2
                continue
            if len(scores) != len(batch):
                raise CaseError(f"The judge gave {len(scores)} scores for {len(batch)} items.")
            yield from scores
            start += len(batch)


def _is_out_of_memory(error: Exception) -> bool:
    # By its text, since the core does not import torch.
    signs = ("out of memory", "can't allocate memory")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)
