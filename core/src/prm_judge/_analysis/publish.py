"""Write an analysed run's records and reports."""

from pathlib import Path

import attrs

from prm_judge._analysis.pipeline import analyse, contained
from prm_judge._analysis.plan import Plan
from prm_judge._analysis.reviews import import_labels
from prm_judge._store import outputs
from prm_judge._store.case_files import writing_case_files
from prm_judge._store.stored_run import PER_CASE, StoredRun
from prm_judge.results import Run
from prm_judge.schema import Notice


def publish(stored: StoredRun, plan: Plan) -> Run:
    run = keep_records(stored, plan)
    folders = [result.folder for result in (*run.results, *run.unfair)]
    with writing_case_files(str(run.root / PER_CASE), folders):
        return _write_reports(run, stored, plan)


def keep_records(stored: StoredRun, plan: Plan) -> Run:
    """Write what the run's other files are made from."""
    run = analyse(stored, plan)
    import_labels(stored, plan.labels)
    outputs.write_records(run, stored, plan.curve_settings)
    return run


def export(stored: StoredRun, plan: Plan, folder: Path | None) -> Run:
    """Write the summary and reports alone: to `folder`, or else to the report's folder."""
    run = analyse(stored, plan)
    folder = folder or run.report_dir
    return _write_reports(attrs.evolve(run, files_dir=folder, report_dir=folder), stored, plan)


def _write_reports(run: Run, stored: StoredRun, plan: Plan) -> Run:
    providers = {metric.name: plugin for metric, plugin in stored.metrics.items()}
    providers |= {m.name: family.plugin for family in plan.families for m in family.work.metrics}
    outputs.write_summary(run, providers)
    warnings = len(run.warnings)
    for reporter, options in plan.reporters:
        paths, notices = list(run.reports), list(run.warnings)
        with contained(notices, f"reporter {reporter.name}"):
            for written in reporter.write(run, options) or ():
                if isinstance(written, Notice):
                    notices.append(written)
                else:
                    paths.append(written)
        run = attrs.evolve(run, reports=paths, warnings=notices)
    if len(run.warnings) > warnings:
        outputs.write_summary(run, providers)
    return run
