"""Write an analysed run's records and reports."""

from __future__ import annotations

from pathlib import Path

from prm_judge._analysis.pipeline import analyse, contained
from prm_judge._analysis.plan import Plan
from prm_judge._analysis.reviews import LabelOptions, import_labels
from prm_judge._store import outputs
from prm_judge._store.case_files import writing_case_files
from prm_judge._store.stored_run import PER_CASE, StoredRun
from prm_judge.results import Run


def publish(stored: StoredRun, plan: Plan) -> Run:
    study, run = analyse(stored, plan)
    import_labels(stored, plan.options(LabelOptions))
    scales = {rollout.key: rollout.scale for rollout in study.rollouts}
    del study
    outputs.write_records(run, stored, scales, plan.curve_settings)
    with writing_case_files(
        str(run.root / PER_CASE), [r.folder for r in (*run.results, *run.unfair)]
    ):
        return _write_reports(run, stored, plan)


def export(stored: StoredRun, plan: Plan, folder: Path | None) -> Run:
    """Write the summary and reports alone: to `folder`, or else to the report's folder."""
    run = analyse(stored, plan)[1]
    run.files_dir = run.report_dir = folder or run.report_dir
    return _write_reports(run, stored, plan)


def _write_reports(run: Run, stored: StoredRun, plan: Plan) -> Run:
    providers = {metric.name: metric.plugin for metric in stored.metrics}
    providers |= {m.name: family.plugin for family in plan.families for m in family.work.metrics}
    outputs.write_summary(run, providers)
    warnings = len(run.warnings)
    for reporter, options in plan.reporters:
        with contained(run.warnings, f"reporter {reporter.name}"):
            run.reports += reporter.write(run, options) or ()
    if len(run.warnings) > warnings:
        outputs.write_summary(run, providers)
    return run
