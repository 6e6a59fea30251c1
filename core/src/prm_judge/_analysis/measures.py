"""Stage 4: each rollout's metrics."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from prm_judge._analysis.plan import Plan
from prm_judge._store.stored_run import StoredRun
from prm_judge.records import Measures, Notes, Study
from prm_judge.results import Metric


def with_measures(study: Study, metrics: Sequence[Metric], measures: Measures) -> Study:
    """Values become plain floats for JSON, and None where they are NaN or missing."""
    scored = study.scored
    absent = [None] * len(scored)
    values = {m.name: list(map(_settled, measures.values.get(m.name, absent))) for m in metrics}
    if any(len(column) != len(scored) for column in (*values.values(), *measures.details.values())):
        raise ValueError("each measure needs one value for each scored rollout")
    measured = {
        rollout: attrs.evolve(
            rollout,
            metrics={**rollout.metrics, **own},
            details={**rollout.details, **details},
        )
        for rollout, own, details in zip(
            scored, _rows(values), _rows(measures.details), strict=False
        )
        if own or details
    }
    return study._with(
        measures.notes,
        rollouts=tuple(measured.get(rollout, rollout) for rollout in study.rollouts),
        metrics=(*study.metrics, *metrics),
    )


def with_stored_measures(study: Study, stored: StoredRun, plan: Plan) -> Study:
    """A run may be opened where one of its metric plugins is not. Its values still hold while the
    curves are the same; the plugin itself is never loaded on a run's say-so."""
    same_curves = all(stored.params.get(k, v) == v for k, v in plan.curve_settings.items())
    for old in stored.metrics:
        if old.plugin in plan.plugins or any(metric.name == old.name for metric in study.metrics):
            continue
        if not same_curves:
            message = f"{old.name} is left out: the curves changed. Give --plugins {old.plugin}."
            study = study._with(Notes.warning("metric_dropped", message))
            continue
        metric = Metric(old.name, old.label, old.meaning, old.better, old.unit, None, old.headline)
        values = [stored.records[rollout.key].metrics.get(old.name) for rollout in study.scored]
        study = with_measures(study, [metric], Measures({old.name: values}))
    return study


def _rows(columns: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """Endless if there are no columns."""
    rows = zip(*columns.values(), strict=True) if columns else itertools.repeat(())
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _settled(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
