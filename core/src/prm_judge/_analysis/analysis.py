"""Everything after the raw traces: curves, metrics, aggregates, records and reports."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from prm_judge._analysis.aggregate import AggregateOptions, aggregate
from prm_judge._analysis.curves import process_curves
from prm_judge._analysis.warnings import add_trace_warnings
from prm_judge._errors import PrmJudgeError, describe
from prm_judge._options import Settings, recorded
from prm_judge._plugins import Registry
from prm_judge._run_options import OutputOptions, ScaleOptions
from prm_judge._store import outputs
from prm_judge._store.case_files import writing_case_files
from prm_judge._store.stored_run import PER_CASE, StoredRun
from prm_judge.plugin import Analyser, MetricFamily, Postprocessor, Reporter
from prm_judge.results import CaseResult, Metric, Run
from prm_judge.schema import Notice

log = logging.getLogger("prm_judge")
PLUGIN_FAILED = "plugin_failed"
_ROW_KEYS = {"benchmark", "model", "task", "num_cases", "num_errors", "num_tasks", "counts"}


def analysis_options(registry: Registry) -> list[tuple[str, type]]:
    """The options classes of an analysis, each with its heading in `--help`."""
    return [
        ("curves", ScaleOptions),
        *(("curves", step.options) for step in registry.all(Postprocessor)),
        ("metrics", AggregateOptions),
        *(("metrics", family.options) for family in registry.all(MetricFamily)),
        ("reports", OutputOptions),
        *(("reports", reporter.options) for reporter in registry.all(Reporter)),
    ]


class Analysis:
    """Built before any judging, so that a wrong flag costs nothing."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self._options: dict[type, Any] = {
            cls: settings.build(cls) for _, cls in analysis_options(registry)
        }
        self._steps = sorted(registry.all(Postprocessor), key=lambda step: step.order)
        families = sorted(registry.selected(MetricFamily), key=lambda family: family.order)
        self._analysers = [(f, f.factory(self._options[f.options])) for f in families]
        self._providers = self._metric_providers()

    @property
    def settings(self) -> dict[str, Any]:
        return {k: v for options in self._options.values() for k, v in recorded(options).items()}

    def analyse(self, stored: StoredRun) -> Run:
        return self._analyse(stored)[0]

    def publish(self, stored: StoredRun) -> Run:
        """Analyse the run, then write its records and reports."""
        run, scales = self._analyse(stored)
        outputs.write_records(run, stored, scales, self._curve_settings())
        with writing_case_files(str(run.root / PER_CASE), [r.folder for r in run.results]):
            return self._write_reports(run)

    def export(self, stored: StoredRun, folder: Path | None) -> Run:
        """Write the summary and reports alone: to `folder`, or else to the report's folder."""
        run = self.analyse(stored)
        run.files_dir = run.report_dir = folder or run.report_dir
        return self._write_reports(run)

    def _write_reports(self, run: Run) -> Run:
        outputs.write_summary(run, self._providers)
        warnings = len(run.warnings)
        for reporter in self._registry.selected(Reporter):
            with _contained(run, f"reporter {reporter.name}"):
                run.reports += reporter.write(run, self._options[reporter.options]) or ()
        if len(run.warnings) > warnings:
            outputs.write_summary(run, self._providers)
        return run

    def _analyse(self, stored: StoredRun) -> tuple[Run, dict[str, str]]:
        run = self._empty_run(stored)
        steps = [(step, self._options[step.options]) for step in self._steps]
        scales = process_curves(run.results, self._options[ScaleOptions], steps)
        add_trace_warnings(run)
        measured: list[tuple[str, Analyser]] = []
        for family, analyser in self._analysers:
            with _contained(run, f"metric family {family.name}"):
                analyser.measure(run)
                _settle_values(run, analyser)
                run.metrics += analyser.metrics
                measured.append((family.name, analyser))
        self._keep_absent_plugins_metrics(run, stored)
        aggregate(run, self._options[AggregateOptions])
        for name, analyser in measured:
            with _contained(run, f"metric family {name}"):
                analyser.summarize(run)
        return run, scales

    def _empty_run(self, stored: StoredRun) -> Run:
        records = [stored.records[c.key] for c in stored.cases if c.key in stored.records]
        report_dir = self._options[OutputOptions].visualize_output_dir
        report_dir = report_dir or stored.root / "visualizations"
        return Run(
            root=stored.root,
            params=stored.params | self.settings,
            results=[CaseResult(r.case, r.trace, r.error, r.folder) for r in records],
            files_dir=stored.root,
            report_dir=report_dir,
            unfinished=len(stored.cases) - len(records),
            warnings=[Notice(**warning) for warning in stored.params.get("source_warnings", ())],
        )

    def _curve_settings(self) -> dict[str, Any]:
        settings = recorded(self._options[ScaleOptions]) | {"clip_min": 0.0, "clip_max": 1.0}
        for step in self._steps:
            settings |= recorded(self._options[step.options])
        return settings

    def _metric_providers(self) -> dict[str, str]:
        providers: dict[str, str] = {}
        for family, analyser in self._analysers:
            plugin = self._registry.plugin_of(family).name
            for metric in analyser.metrics:
                if metric.name in providers or metric.name in _ROW_KEYS:
                    owner = providers.get(metric.name, "the core")
                    raise PrmJudgeError(
                        f"Both {owner} and {plugin} define the name {metric.name}. Rename one."
                    )
                providers[metric.name] = plugin
        return providers

    def _keep_absent_plugins_metrics(self, run: Run, stored: StoredRun) -> None:
        """A run may be opened where one of its metric plugins is not. Its values still hold
        while the curves are the same; the plugin itself is never loaded on a run's say-so."""
        present = {plugin.name for plugin in self._registry.plugins}
        same_curves = all(stored.params.get(k, v) == v for k, v in self._curve_settings().items())
        for definition in stored.metric_definitions:
            name, plugin = definition["name"], definition["plugin"]
            if plugin in present or any(metric.name == name for metric in run.metrics):
                continue
            if not same_curves:
                message = f"{name} is left out: the curves changed. Give --plugins {plugin}."
                run.warn("metric_dropped", message)
                continue
            fields = attrs.fields_dict(Metric)
            run.metrics.append(Metric(**{k: v for k, v in definition.items() if k in fields}))
            self._providers[name] = plugin
            for result in run.scored:
                result.metrics[name] = stored.records[result.key].metrics.get(name)


def _settle_values(run: Run, analyser: Analyser) -> None:
    """Plain floats for JSON, and None for NaN or a value that was never set."""
    names = [metric.name for metric in analyser.metrics]
    for result in run.scored:
        for name in names:
            value = result.metrics.get(name)
            defined = value is not None and math.isfinite(value)
            result.metrics[name] = float(value) if defined else None  # type: ignore[arg-type]


@contextlib.contextmanager
def _contained(run: Run, component: str) -> Iterator[None]:
    """One plugin's fault must not cost the user the other outputs."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        log.debug("The %s failed", component, exc_info=True)
        run.warn(PLUGIN_FAILED, f"The {component} failed: {describe(error)}")
