"""`Run`, the mutable view of a study that reporters, notebooks and an `Analyser` are given."""

from __future__ import annotations

import operator
from pathlib import Path
from typing import Any, cast

import attrs

from prm_judge._base import codec
from prm_judge.records import Figures, Notes, Rollout, Study
from prm_judge.results import CaseResult, Row, Run
from prm_judge.reviews import Label

_SHARED = (
    *("case", "trace", "error", "folder", "video_digest"),
    *("unsmoothed", "curve", "verdict", "success"),
)
_shared_values = operator.attrgetter(*_SHARED)
_encode_figures = codec.stored_as(
    Figures,
    optional=("task", "num_tasks", "intervals", "rank_range", "letters"),
    never=("values", "details"),
)


class View:
    """Shows every study through the same objects, since an `Analyser` may hold on to them."""

    def __init__(self, root: Path, report_dir: Path) -> None:
        self._run = Run(root, {}, [], root, report_dir)
        self._results: dict[str, CaseResult] = {}

    def show(self, study: Study) -> Run:
        run, notes, estimates = self._run, study.notes, study.estimates
        run.params, run.unfinished = dict(study.params), study.unfinished
        run.results, run.metrics = list(map(self._result, study.rollouts)), list(study.metrics)
        run.groups, run.leaderboard, run.medians = (
            list(map(_row, figures))
            for figures in (estimates.groups, estimates.leaderboard, estimates.medians)
        )
        run.warnings, run.findings = list(notes.warnings), list(notes.findings)
        run.tables, run.config = list(notes.tables), dict(notes.config)
        run.summary, run.verdicts = dict(notes.summary), list(study.verdicts)
        run.unfair = list(map(self._result, study.unfair))
        return run

    def edited(self, study: Study) -> Study:
        """The study that was last shown, with what was done to its view."""
        run, before = self._run, {rollout.key: rollout for rollout in study.rollouts}
        notes = Notes(
            warnings=run.warnings,
            findings=run.findings,
            tables=run.tables,
            config=run.config,
            summary=run.summary,
        )
        rollouts = tuple(_rollout(result, before[result.key]) for result in run.results)
        return attrs.evolve(
            study, params=run.params, rollouts=rollouts, metrics=tuple(run.metrics), notes=notes
        )

    def _result(self, rollout: Rollout) -> CaseResult:
        if (result := self._results.get(rollout.key)) is None:
            result = self._results[rollout.key] = CaseResult(rollout.case)
        for name, value in zip(_SHARED, _shared_values(rollout), strict=True):
            setattr(result, name, value)
        result.judged = rollout.trace is not None or rollout.error is not None
        result.label = rollout.label.outcome if rollout.label else None
        result.metrics, result.details = dict(rollout.metrics), dict(rollout.details)
        return result


def _rollout(result: CaseResult, before: Rollout) -> Rollout:
    label = before.label
    if result.label != (label and label.outcome):
        label = Label(cast(Any, result.label), source="plugin") if result.label else None
    shared = dict(zip(_SHARED, _shared_values(result), strict=True))
    return attrs.evolve(
        before, **shared, label=label, metrics=result.metrics, details=result.details
    )


def _row(figures: Figures) -> Row:
    return {**_encode_figures(figures), **figures.values, **figures.details}
