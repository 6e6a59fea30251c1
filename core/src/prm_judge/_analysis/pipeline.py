"""The order of an analysis."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator

from prm_judge._analysis.calibration import with_calibration
from prm_judge._analysis.curves import ScaleOptions, with_curves
from prm_judge._analysis.estimates import AggregateOptions, with_estimates
from prm_judge._analysis.measures import with_measures, with_stored_measures
from prm_judge._analysis.outcomes import OutcomeOptions, with_outcomes
from prm_judge._analysis.plan import Family, OutputOptions, Plan
from prm_judge._analysis.reviews import LabelOptions, with_reviews
from prm_judge._analysis.view import View
from prm_judge._base import codec
from prm_judge._base.errors import describe
from prm_judge._kit.words import count
from prm_judge._store.stored_run import StoredRun
from prm_judge.plugin import Analyser, Stages
from prm_judge.records import Measures, Notes, Rollout, Study
from prm_judge.results import Run
from prm_judge.schema import Notice

log = logging.getLogger("prm_judge")
PLUGIN_FAILED = "plugin_failed"
_OUTCOMES_ORDER = 10


def analyse(stored: StoredRun, plan: Plan) -> tuple[Study, Run]:
    report_dir = plan.options(OutputOptions).visualize_output_dir or stored.root / "visualizations"
    view, families = View(stored.root, report_dir), plan.families
    early = [f for f in families if not isinstance(f.work, Stages) and f.order < _OUTCOMES_ORDER]

    study = _opened(stored, plan)
    study = with_reviews(study, plan.options(LabelOptions))
    study = with_curves(study, plan.options(ScaleOptions), plan.steps)
    study, early_done = _each(early, study, lambda s, work: _measure(s, work, view))
    if plan.options(OutcomeOptions).calibrate:
        study = with_calibration(study)
    study = with_outcomes(study)
    later = [family for family in families if family not in early]
    study, later_done = _each(later, study, lambda s, work: _measure(s, work, view))
    study = with_stored_measures(study, stored, plan)
    study = with_estimates(study)
    study, families = _each(early_done + later_done, study, _estimate)
    study, families = _each(families, study, _decide)
    study, families = _each(families, study, _conclude)

    run = view.show(study)
    first = {code for verdict in study.verdicts for code in verdict.covers[:1]}
    run.warnings.sort(key=lambda warning: warning.code not in first)
    for family in families:
        if not isinstance(family.work, Stages):
            with contained(run.warnings, f"metric family {family.name}"):
                family.work.summarize(run)
    return study, run


def _opened(stored: StoredRun, plan: Plan) -> Study:
    rollouts = tuple(
        Rollout(
            case=case,
            key=case.key,
            folder=record.folder,
            trace=record.trace,
            error=record.error,
            video_digest=record.video_digest,
        )
        for case in stored.cases
        if (record := stored.records.get(case.key))
    )
    notes = Notes(warnings=codec.decode(stored.params.get("source_warnings", []), list[Notice]))
    if stored.damage:
        notes += Notes.warning(
            "run_damaged",
            f"{stored.damage[0]} Each case that has another intact record was restored from it.",
        )
    if unfinished := len(stored.cases) - len(rollouts):
        notes += Notes.warning(
            "run_incomplete",
            f"The run stopped with {count(unfinished, 'case')} not judged, so its figures are "
            f"partial. Run the same command with --run-root {stored.root} to go on.",
        )
    return Study(
        root=stored.root,
        params=stored.params | plan.settings,
        rule=plan.options(OutcomeOptions).rule,
        equal_tasks=plan.options(AggregateOptions).task_weighting == "tasks",
        unfinished=unfinished,
        rollouts=rollouts,
        notes=notes,
    )


def _each(
    families: Iterable[Family], study: Study, stage: Callable[[Study, Stages | Analyser], Study]
) -> tuple[Study, list[Family]]:
    """Take the study through one stage of each family. Returns those that did not fail, too."""
    done, failures = [], list[Notice]()
    for family in families:
        with contained(failures, f"metric family {family.name}"):
            study = stage(study, family.work)
            done.append(family)
    return study._with(Notes(warnings=failures)), done


def _measure(study: Study, work: Stages | Analyser, view: View) -> Study:
    if isinstance(work, Stages):
        return with_measures(study, work.metrics, work.measure(study))
    work.measure(view.show(study))
    study = view.edited(study)
    values = {m.name: [r.metrics.get(m.name) for r in study.scored] for m in work.metrics}
    return with_measures(study, work.metrics, Measures(values))


def _estimate(study: Study, work: Stages | Analyser) -> Study:
    return study._with(estimates=work.estimate(study)) if isinstance(work, Stages) else study


def _decide(study: Study, work: Stages | Analyser) -> Study:
    return study._with(verdicts=work.decide(study)) if isinstance(work, Stages) else study


def _conclude(study: Study, work: Stages | Analyser) -> Study:
    return study._with(work.conclude(study)) if isinstance(work, Stages) else study


@contextlib.contextmanager
def contained(warnings: list[Notice], component: str) -> Iterator[None]:
    """One plugin's fault must not cost the user the other outputs."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        log.debug("The %s failed", component, exc_info=True)
        warnings.append(Notice(PLUGIN_FAILED, f"The {component} failed: {describe(error)}"))
