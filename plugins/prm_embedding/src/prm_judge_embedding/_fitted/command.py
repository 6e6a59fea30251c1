"""`prmjudge fit`."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs
import numpy as np
from tqdm import tqdm

from prm_judge import CaseError, PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import CaseLoader, Context, option
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.rubrics import stages_option
from prm_judge.schema import EvalCase
from prm_judge.text import count, listed
from prm_judge_embedding._fitted import labelled
from prm_judge_embedding._fitted.examples import Wanted, gather, watch
from prm_judge_embedding._fitted.features import CacheOptions, FeatureReader
from prm_judge_embedding._fitted.folder import Camera, Fitted, Task, keep_if_needed
from prm_judge_embedding._fitted.heads import within_limit
from prm_judge_embedding._fitted.judge import weights_identity
from prm_judge_embedding._fitted.labelled import Recording, Source
from prm_judge_embedding._fitted.task import TaskReport, TooFewLabels, check, fit_task
from prm_judge_embedding._fitted.threads import one_blas_thread
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES

log = logging.getLogger("prm_judge")


@attrs.frozen(kw_only=True)
class FitOptions(CacheOptions):
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )
    out: Path = option(help="The folder to write the judge to. An earlier fit there is replaced.")
    run_root: Path | None = option(
        None, "Learn from this run's rollouts and labels, in place of sources."
    )
    stages: tuple[str, ...] = stages_option()
    labels: tuple[Path, ...] = option(
        (), "Tables of labels by case_id. They overrule the source's.", metavar="FILE"
    )
    prm_path: Path | None = option(
        None, "Add to what this fitted judge learnt, without needing its videos."
    )
    encoder: str | None = option(
        None, f"A DINOv2 checkpoint: a folder, or a Hugging Face id. Default: {DEFAULT_ENCODER}."
    )


class NothingFitted(PrmJudgeError):
    """No task has enough labels."""


@attrs.frozen
class Fit:
    folder: Path
    tasks: list[TaskReport]
    skipped: dict[str, str]
    """Why each of the other tasks was not fitted."""
    selection: list[str]
    """The arguments with which `prmjudge run` selects the same rollouts."""
    baseline: str | None
    """The run's judge."""
    label_files: list[Path]
    """Those that the run has read, beside any of `--labels`."""
    replaced: Path | None = None
    """Where the judge that was in the folder now is, if it had labels that this fit lacks."""


def fit(options: FitOptions, context: Context) -> Fit:
    earlier = _earlier(options.prm_path)
    source = _source(options, context, earlier)
    jobs, skipped = {}, {}
    for name, rollouts in _by_task(source.rollouts, earlier).items():
        try:
            jobs[name] = _Job.of(rollouts, earlier)
        except TooFewLabels as error:
            skipped[name] = str(error)
    if not jobs:
        raise _nothing_fitted(skipped)
    options.out.mkdir(parents=True, exist_ok=True)
    name = options.encoder or (earlier.encoder if earlier else DEFAULT_ENCODER)
    checkpoint = resolve_checkpoint(name, flag="--encoder", patterns=ENCODER_FILES)
    if earlier and weights_identity(checkpoint) != earlier.encoder_identity:
        raise PrmJudgeError(
            f"--prm-path was fitted with {earlier.encoder}. Give that as --encoder."
        )
    reader, tasks, reports = FeatureReader(checkpoint, options), [], []
    total = sum(len(job.wanted) for job in jobs.values())
    log.info("Learning %s from %s.", count(len(jobs), "task"), count(total, "rollout"))
    with tqdm(
        total=total, desc="Reading", unit="rollout", leave=False, delay=1, disable=None
    ) as bar:
        for number, (name, job) in enumerate(jobs.items(), 1):
            log.info("%d of %d: %s", number, len(jobs), name)
            try:
                task, cameras, report = job.fitted(name, reader, bar.update)
            except TooFewLabels as error:
                skipped[name] = str(error)
            else:
                tasks.append((task, cameras))
                reports.append(report)
    if not tasks:
        raise _nothing_fitted(skipped)
    renewed = {(task.benchmark, task.task_name) for task, _ in tasks}
    tasks += [
        pair
        for pair in (earlier.tasks if earlier else ())
        if (pair[0].benchmark, pair[0].task_name) not in renewed
    ]
    is_folder = checkpoint.identity.startswith("sha256:")
    encoder = str(checkpoint.folder) if is_folder else checkpoint.identity
    fitted = Fitted(encoder, weights_identity(checkpoint), tasks)
    replaced = keep_if_needed(options.out, fitted)
    fitted.save(options.out)
    loaders = [loader.options for loader, _ in context.components(CaseLoader)]
    selection = labelled.arguments(source.settings, loaders)
    return Fit(options.out, reports, skipped, selection, source.judge, source.label_files, replaced)


@attrs.frozen
class _Job:
    unfitted: Task
    wanted: Wanted
    earlier: tuple[Task, dict[str, Camera]] | None

    @classmethod
    def of(cls, rollouts: Sequence[Recording], judge: Fitted | None) -> "_Job":
        case, rubric = rollouts[0].case, rollouts[0].outcome.rubric
        earlier = _known(judge, case)
        if earlier and not rubric.has_stages(earlier[0].rubric.stages):
            raise PrmJudgeError(
                f"--prm-path has the stages {earlier[0].stages or 'none'} for {case.task_name}, "
                f"and these labels {rubric or 'none'}. Give the same --stages, or fit anew."
            )
        names = earlier[0] if earlier else case
        stages = str(rubric) if rubric else None
        unfitted = Task(names.benchmark, names.task_name, {}, {}, {}, False, stages=stages)
        return cls(unfitted, _wanted(rollouts, earlier), earlier)

    def fitted(
        self, name: str, reader: FeatureReader, tick: Callable[[], object]
    ) -> tuple[Task, dict[str, Camera], TaskReport]:
        seen, problems = watch(self.wanted, self.unfitted.rubric, reader, tick)
        if 2 * len(problems) > len(self.wanted):
            raise PrmJudgeError(
                f"{len(problems):,} of the {len(self.wanted):,} videos of {name} can't be read, "
                f"such as {problems[0]} If they have moved, put them back, or repeat "
                "`prmjudge run` with their new place and the same --run-root, which keeps the "
                "labels."
            )
        for problem in problems:
            log.warning("Left out %s", problem)
        with one_blas_thread():
            return fit_task(name, self.unfitted, *gather(seen, self.earlier))


def _earlier(folder: Path | None) -> Fitted | None:
    judge = Fitted.load(folder.expanduser()) if folder else None
    if judge and not all(task.lessons for task, _ in judge.tasks):
        raise PrmJudgeError(
            f"The judge in {folder} is of format 1, which keeps nothing of its rollouts. Fit it "
            "again from them once, and later labels can then be added."
        )
    return judge


def _source(options: FitOptions, context: Context, earlier: Fitted | None) -> Source:
    known = {name: task.rubric for name, task in earlier.by_name().items()} if earlier else {}
    keywords = dict(context.keywords)
    manifests = [*options.sources, *labelled.as_list(keywords.pop("manifest", ()))]
    if bool(manifests) == bool(options.run_root):
        raise PrmJudgeError("Give either the rollouts' folder or manifest, or --run-root RUN.")
    if not options.run_root:
        return labelled.from_sources(
            {**keywords, "manifest": manifests}, options.labels, options.stages, known
        )
    if unusable := sorted(keywords.keys() - {"plugins", "columns"}):
        flag = unusable[0].replace("_", "-")
        raise PrmJudgeError(f"--run-root takes the run's own rollouts. Leave out --{flag}.")
    return labelled.from_run(options.run_root, keywords, options.labels, options.stages, known)


def _by_task(rollouts: Sequence[Recording], earlier: Fitted | None) -> dict[str, list[Recording]]:
    """Those that an earlier judge takes for one task are one."""

    def names(rollout: Recording) -> tuple[str, str]:
        known = _known(earlier, rollout.case)
        named = known[0] if known else rollout.case
        return named.benchmark, named.task_name

    tasks = grouped(rollouts, names)
    if len({benchmark for benchmark, _ in tasks}) > 1:
        return {f"{benchmark}/{task}": own for (benchmark, task), own in tasks.items()}
    return {task: own for (_, task), own in tasks.items()}


def _known(earlier: Fitted | None, case: EvalCase) -> tuple[Task, dict[str, Camera]] | None:
    with contextlib.suppress(CaseError):  # a new task
        return earlier.task_of(case) if earlier else None
    return None


def _wanted(
    rollouts: Sequence[Recording], earlier: tuple[Task, dict[str, Camera]] | None
) -> Wanted:
    """The labelled rollouts, in the views that the whole task has, then the demonstrations."""
    filmed = [rollout for rollout in rollouts if "video" in rollout.case.videos]
    if not filmed:
        raise TooFewLabels("Its rollouts have no local video.")
    chosen = [rollout for rollout in filmed if rollout.outcome.label_success is not None]
    demonstrations = dict.fromkeys(clip for r in filmed for clip in r.case.reference_videos)
    views = sorted(set.intersection(*(set(rollout.case.videos) for rollout in filmed)))
    if not earlier:
        check([bool(rollout.outcome.label_success) for rollout in chosen], len(demonstrations))
    elif not chosen:
        raise TooFewLabels("It has no new label, so it stays as it was.")
    elif lacking := sorted(earlier[1].keys() - set(views)):
        raise TooFewLabels(f"Its rollouts lack {listed(lacking)}, so it stays as it was.")
    wanted: Wanted = [(r, {view: r.case.clip(view) for view in views}) for r in chosen]
    wanted += [(None, {"video": clip}) for clip in demonstrations]
    outcomes = np.array([not r or bool(r.outcome.label_success) for r, _ in wanted])
    return [wanted[place] for place in within_limit(outcomes)]


def _nothing_fitted(skipped: dict[str, str]) -> NothingFitted:
    lines = [f"  {name}: {reason}" for name, reason in skipped.items()]
    advice = (
        "Give labels with --labels FILE, or in the browser: `prmjudge serve SOURCE` fits a judge "
        "while you label."
    )
    return NothingFitted("\n".join(["No task can be fitted.", *lines, advice]))
