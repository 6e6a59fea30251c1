"""Stage 4: each rollout's metrics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from prm_judge._analysis.plan import Plan
from prm_judge._store.stored_run import StoredRun
from prm_judge.records import Measures, Notes
from prm_judge.results import Metric, Run


def with_measures(run: Run, metrics: Sequence[Metric], measures: Measures) -> Run:
    """Values become plain floats for JSON, and None where they are NaN or missing."""
    absent = [None] * len(run.scored)
    values = {m.name: list(map(_settled, measures.values.get(m.name, absent))) for m in metrics}
    if any(len(column) != len(absent) for column in (*values.values(), *measures.details.values())):
        raise ValueError("each measure needs one value for each scored rollout")
    if values or measures.details:
        measured = {
            result: attrs.evolve(
                result,
                metrics={**result.metrics, **_entries(values, place)},
                details={**result.details, **_entries(measures.details, place)},
            )
            for place, result in enumerate(run.scored)
        }
        run = attrs.evolve(run, results=tuple(measured.get(r, r) for r in run.results))
    return measures.notes.added_to(attrs.evolve(run, metrics=(*run.metrics, *metrics)))


def with_stored_measures(run: Run, stored: StoredRun, plan: Plan) -> Run:
    """A run may be opened where one of its metric plugins is not. Its values still hold while the
    curves are the same; the plugin itself is never loaded on a run's say-so."""
    same_curves = all(stored.params.get(k, v) == v for k, v in plan.curve_settings.items())
    for old, plugin in stored.metrics.items():
        if plugin in plan.plugins or any(metric.name == old.name for metric in run.metrics):
            continue
        if not same_curves:
            message = f"{old.name} is left out: the curves changed. Give --plugins {plugin}."
            run = Notes.warning("metric_dropped", message).added_to(run)
            continue
        values = [stored.records[rollout.key].metrics.get(old.name) for rollout in run.scored]
        run = with_measures(run, [old], Measures({old.name: values}))
    return run


def _entries(columns: Mapping[str, Sequence[Any]], place: int) -> dict[str, Any]:
    return {name: column[place] for name, column in columns.items()}


def _settled(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
