"""The frozen records that the stages of an analysis take and give.

A `Study` passes through labels and votes, curves, outcomes, measures, estimates and verdicts, and
each stage returns a new one with its own part filled in.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge.results import Metric, Table, Verdict
from prm_judge.reviews import Label, Vote
from prm_judge.schema import EvalCase, Notice, ProgressTrace

__all__ = ["Estimates", "Figures", "Measures", "Notes", "Rollout", "Study", "SuccessRule"]

_NO_CURVE: NDArray[np.float64] = np.empty(0)


@attrs.frozen(eq=False, kw_only=True)
class Rollout:
    """One case. Unless `is_scored`, it has no curves, outcome or metrics."""

    case: EvalCase
    key: str
    folder: str
    trace: ProgressTrace | None = None
    error: str | None = None
    video_digest: str | None = None
    """Of the main view, when it was judged."""
    label: Label | None = None
    """The reviewers' last word, or else the source's."""
    scale: str | None = None
    unsmoothed: NDArray[np.float64] = _NO_CURVE
    """The raw curve, scaled and clipped to [0, 1]."""
    curve: NDArray[np.float64] = _NO_CURVE
    """The curve after every step."""
    verdict: bool | None = None
    """Whether the judge calls it a success. Labels never enter this."""
    success: bool | None = None
    """Whether it counts towards SR, by `--success-source`."""
    metrics: Mapping[str, float | None] = attrs.Factory(dict)
    details: Mapping[str, Any] = attrs.Factory(dict)
    """Further JSON values, stored as keys of the case's record."""

    @property
    def is_scored(self) -> bool:
        return self.error is None and self.trace is not None


@attrs.frozen(kw_only=True)
class SuccessRule:
    source: Literal["progress", "label", "raw", "judge"]
    threshold: float
    metric_version: Literal["1.5", "1.0"]


@attrs.frozen(kw_only=True)
class Notes:
    """What a stage tells the reader. Notes add up with `+`."""

    warnings: Sequence[Notice] = ()
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    config: Mapping[str, Any] = attrs.Factory(dict)
    """The constants behind its figures."""
    summary: Mapping[str, Any] = attrs.Factory(dict)
    """Further keys of `run_summary.json`."""

    @classmethod
    def warning(cls, code: str, message: str, rollouts: Iterable[Rollout] = ()) -> Notes:
        return cls(warnings=(Notice(code, message, (rollout.key for rollout in rollouts)),))

    def __add__(self, other: Notes) -> Notes:
        return Notes(
            warnings=(*self.warnings, *other.warnings),
            findings=(*self.findings, *other.findings),
            tables=(*self.tables, *other.tables),
            config={**self.config, **other.config},
            summary={**self.summary, **other.summary},
        )


@attrs.frozen
class Measures:
    """By name, a value for each of `Study.scored`. None and NaN mean undefined."""

    values: Mapping[str, Sequence[float | None]] = attrs.Factory(dict)
    details: Mapping[str, Sequence[Any]] = attrs.Factory(dict)
    notes: Notes = Notes()


@attrs.frozen(kw_only=True)
class Figures:
    """One policy's figures, on one task or on all. The mappings are by metric."""

    benchmark: str
    model: str
    task: str | None = None
    num_tasks: int | None = None
    num_cases: int
    num_errors: int
    values: Mapping[str, float | None]
    counts: Mapping[str, int]
    intervals: Mapping[str, Sequence[float] | None] | None = None
    rank_range: Mapping[str, Sequence[int]] | None = None
    letters: Mapping[str, str] | None = None
    details: Mapping[str, Any] = attrs.Factory(dict)
    """Further keys of its row."""


@attrs.frozen
class Estimates:
    groups: Sequence[Figures] = ()
    """For each benchmark, model and task."""
    leaderboard: Sequence[Figures] = ()
    medians: Sequence[Figures] = ()


@attrs.frozen(kw_only=True)
class Study:
    root: Path
    params: Mapping[str, Any]
    rule: SuccessRule
    equal_tasks: bool
    """Whether a policy's figures weigh its tasks equally, rather than its rollouts."""
    unfinished: int
    rollouts: Sequence[Rollout]
    unfair: Sequence[Rollout] = ()
    """Those that reviewers left out, as no fair trial."""
    votes: Sequence[Vote] = ()
    metrics: Sequence[Metric] = ()
    estimates: Estimates = Estimates()
    verdicts: Sequence[Verdict] = ()
    notes: Notes = Notes()

    @property
    def scored(self) -> list[Rollout]:
        return [rollout for rollout in self.rollouts if rollout.is_scored]

    def _with(self, notes: Notes | None = None, **parts: Any) -> Study:
        return attrs.evolve(self, notes=self.notes + (notes or Notes()), **parts)
