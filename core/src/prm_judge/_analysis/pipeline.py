"""The order of an analysis."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Iterator

import attrs

from prm_judge._analysis.curves import ScaleOptions, with_curves
from prm_judge._analysis.estimates import AggregateOptions, with_estimates
from prm_judge._analysis.measures import with_measures, with_stored_measures
from prm_judge._analysis.outcomes import with_outcomes
from prm_judge._analysis.plan import Family, OutputOptions, Plan
from prm_judge._analysis.reviews import with_reviews
from prm_judge._base import codec
from prm_judge._base.errors import describe
from prm_judge._store.merge import missing_shards
from prm_judge._store.stored_run import StoredRun
from prm_judge.notices import PLUGIN_FAILED
from prm_judge.plugin import Stages
from prm_judge.records import Notes
from prm_judge.results import Run
from prm_judge.schema import Notice
from prm_judge.text import count, root_flag

log = logging.getLogger("prm_judge")


def up_to_outcomes(stored: StoredRun, plan: Plan) -> Run:
    """Each rollout's curves and outcome, which is all that a stopping rule reads."""
    run = with_reviews(_opened(stored, plan), stored, plan.labels)
    run = with_curves(run, plan.options(ScaleOptions), plan.steps)
    for calibrator in plan.calibrators:
        run = calibrator.apply(run, plan.options(calibrator.options))
    return with_outcomes(run)


def analyse(stored: StoredRun, plan: Plan) -> Run:
    run = up_to_outcomes(stored, plan)
    run, families = _each(plan.families, run, _measure)
    run = with_stored_measures(run, stored, plan)
    run = with_estimates(run)
    run, families = _each(families, run, lambda run, work: work.estimate(run))
    run, families = _each(families, run, _decide)
    return _each(families, run, lambda run, work: work.conclude(run).added_to(run))[0]


def _opened(stored: StoredRun, plan: Plan) -> Run:
    notes = Notes(warnings=codec.decode(stored.params.get("source_warnings", []), list[Notice]))
    if stored.damage:
        notes += Notes.warning(
            "run_damaged",
            f"{stored.damage[0]} Each rollout that has another intact record was restored from it.",
        )
    if unfinished := sum(case.key not in stored.records for case in stored.cases):
        notes += Notes.warning(
            "run_incomplete",
            f"The run stopped with {count(unfinished, 'rollout')} not judged, so its figures are "
            f"partial. Run the same command with {root_flag(stored.root)} to go on.",
        )
    if shards := stored.params.get("missing_shards"):
        message = f"The merge lacks shards {shards}, so its figures leave their rollouts out."
        notes += Notes.warning("missing_shards", message)
    columns = [*stored.params.get("columns", ()), *plan.settings["columns"]]
    run = Run(
        root=stored.root,
        params=stored.params | plan.settings | {"columns": [*dict.fromkeys(columns)]},
        files_dir=stored.root,
        report_dir=plan.options(OutputOptions).visualize_output_dir
        or stored.root / "visualizations",
        rule=plan.rule,
        equal_tasks=plan.options(AggregateOptions).task_weighting == "tasks",
        unfinished=unfinished,
        notebooks=plan.notebooks,
        missing_shards=missing_shards([stored]),
    )
    return notes.added_to(run)


def _each(
    families: Iterable[Family], run: Run, stage: Callable[[Run, Stages], Run]
) -> tuple[Run, list[Family]]:
    """Take the run through one stage of each family. Returns those that did not fail, too."""
    done, failures = [], list[Notice]()
    for family in families:
        with contained(failures, f"metric family {family.name}"):
            run = stage(run, family.work)
            done.append(family)
    return Notes(warnings=failures).added_to(run), done


def _measure(run: Run, work: Stages) -> Run:
    return with_measures(run, work.metrics, work.measure(run))


def _decide(run: Run, work: Stages) -> Run:
    return attrs.evolve(run, verdicts=work.decide(run))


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
