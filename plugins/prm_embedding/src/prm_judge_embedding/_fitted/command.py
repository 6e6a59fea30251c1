"""`prmjudge fit`."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs
from tqdm import tqdm

from prm_judge import CaseError, PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.plugin import CaseLoader, Context, option
from prm_judge.prm.checkpoint import resolve_checkpoint
from prm_judge.rubrics import stages_option
from prm_judge.schema import Clip
from prm_judge.text import count
from prm_judge_embedding._fitted import labelled
from prm_judge_embedding._fitted.features import CacheOptions, FeatureReader
from prm_judge_embedding._fitted.folder import Fitted
from prm_judge_embedding._fitted.heads import frames_of_each, thinned
from prm_judge_embedding._fitted.judge import weights_identity
from prm_judge_embedding._fitted.labelled import Recording, Source
from prm_judge_embedding._fitted.task import Example, TaskReport, TooFewLabels, check, fit_task
from prm_judge_embedding._pixels import DEFAULT_ENCODER, ENCODER_FILES

log = logging.getLogger("prm_judge")
_Wanted = list[tuple[Recording | None, dict[str, Clip]]]


@attrs.frozen(kw_only=True)
class FitOptions(CacheOptions):
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )
    out: Path = option(help="The folder to write the judge to. An earlier fit there is replaced.")
    run_root: Path | None = option(None, "Learn from this run's rollouts and labels instead.")
    stages: tuple[str, ...] = stages_option()
    labels: tuple[Path, ...] = option(
        (), "Outcomes by case_id. They overrule the source's.", metavar="FILE"
    )
    encoder: str = option(DEFAULT_ENCODER, "A DINOv2 checkpoint: a folder, or a Hugging Face id.")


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


def fit(options: FitOptions, context: Context) -> Fit:
    source = _source(options, context)
    wanted, skipped = {}, {}
    for name, rollouts in _by_task(source.rollouts).items():
        try:
            wanted[name] = _wanted(rollouts)
        except TooFewLabels as error:
            skipped[name] = str(error)
    if not wanted:
        raise _nothing_fitted(skipped)
    options.out.mkdir(parents=True, exist_ok=True)
    checkpoint = resolve_checkpoint(options.encoder, flag="--encoder", patterns=ENCODER_FILES)
    reader, tasks, reports = FeatureReader(checkpoint, options), [], []
    total = sum(map(len, wanted.values()))
    log.info("Learning %s from %s.", count(len(wanted), "task"), count(total, "rollout"))
    with tqdm(
        total=total, desc="Reading", unit="rollout", leave=False, delay=1, disable=None
    ) as bar:
        for number, (name, clips) in enumerate(wanted.items(), 1):
            log.info("%d of %d: %s", number, len(wanted), name)
            try:
                task, cameras, report = fit_task(name, _examples(clips, reader, bar.update))
            except TooFewLabels as error:
                skipped[name] = str(error)
            else:
                tasks.append((task, cameras))
                reports.append(report)
    if not tasks:
        raise _nothing_fitted(skipped)
    is_folder = checkpoint.identity.startswith("sha256:")
    encoder = str(checkpoint.folder) if is_folder else checkpoint.identity
    Fitted(encoder, weights_identity(checkpoint), tasks).save(options.out)
    loaders = [loader.options for loader, _ in context.components(CaseLoader)]
    selection = labelled.arguments(source.settings, loaders)
    return Fit(options.out, reports, skipped, selection, source.judge, source.label_files)


def _source(options: FitOptions, context: Context) -> Source:
    keywords = dict(context.keywords)
    manifests = [*options.sources, *labelled.as_list(keywords.pop("manifest", ()))]
    if bool(manifests) == bool(options.run_root):
        raise PrmJudgeError("Give either the rollouts' folder or manifest, or --run-root RUN.")
    if not options.run_root:
        return labelled.from_sources(
            {**keywords, "manifest": manifests}, options.labels, options.stages
        )
    if unusable := sorted(keywords.keys() - {"plugins", "columns"}):
        flag = unusable[0].replace("_", "-")
        raise PrmJudgeError(f"--run-root takes the run's own cases. Leave out --{flag}.")
    return labelled.from_run(options.run_root, keywords, options.labels, options.stages)


def _by_task(rollouts: Sequence[Recording]) -> dict[str, list[Recording]]:
    if len({rollout.case.benchmark for rollout in rollouts}) > 1:
        return grouped(rollouts, lambda r: f"{r.case.benchmark}/{r.case.task_name}")
    return grouped(rollouts, lambda rollout: rollout.case.task_name)


def _wanted(rollouts: Sequence[Recording]) -> _Wanted:
    """The labelled rollouts, in the views that the whole task has, then the demonstrations."""
    filmed = [rollout for rollout in rollouts if "video" in rollout.case.videos]
    if not filmed:
        raise TooFewLabels("Its rollouts have no local video.")
    chosen = [rollout for rollout in filmed if rollout.outcome.label_success is not None]
    demonstrations = dict.fromkeys(clip for r in filmed for clip in r.case.reference_videos)
    check([bool(rollout.outcome.label_success) for rollout in chosen], len(demonstrations))
    views = sorted(set.intersection(*(set(rollout.case.videos) for rollout in filmed)))
    wanted: _Wanted = [(r, {view: r.case.clip(view) for view in views}) for r in chosen]
    return wanted + [(None, {"video": clip}) for clip in demonstrations]


def _examples(wanted: _Wanted, reader: FeatureReader, tick: Callable[[], object]) -> list[Example]:
    examples, most = [], frames_of_each(len(wanted))
    for rollout, clips in wanted:
        try:
            footage = {view: reader.read(clip) for view, clip in clips.items()}
        except CaseError as error:
            log.warning(
                "Left out %s: %s", rollout.case.key if rollout else "a demonstration", error
            )
        else:
            views = {view: thinned(one.vectors, most) for view, one in footage.items()}
            examples.append(Example(rollout, views, footage["video"].marks))
        tick()
    return examples


def _nothing_fitted(skipped: dict[str, str]) -> PrmJudgeError:
    lines = [f"  {name}: {reason}" for name, reason in skipped.items()]
    advice = (
        "Give labels with --labels FILE, or in the browser: `prmjudge run SOURCE --prm none "
        "--run-root RUN`, `prmjudge serve --run-root RUN`, then fit with --run-root RUN."
    )
    return PrmJudgeError("\n".join(["No task can be fitted.", *lines, advice]))
