"""The labelled rollouts of a source or of a run."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import prm_judge
from prm_judge.outcomes import Outcome
from prm_judge.reviews import is_same_video, read_given_labels, resolve_label, video_digest
from prm_judge.rubrics import Rubric, Rubrics, read_rubrics
from prm_judge.schema import EvalCase

log = logging.getLogger("prm_judge")
_FILTERS = (
    "benchmark",
    "task_filter",
    "model_filter",
    "case_filter",
    "limit",
    "plugins",
    "columns",
    "stages",
)


@attrs.frozen
class Recording:
    """A case with its label, and with the call of the run's judge as the baseline."""

    case: EvalCase
    outcome: Outcome


@attrs.frozen
class Source:
    rollouts: list[Recording]
    settings: Mapping[str, Any]
    """Among them, those that selected the rollouts."""
    judge: str | None = None
    """The name of the run's judge, if it made calls."""
    label_files: list[Path] = attrs.Factory(list)


def from_sources(
    keywords: Mapping[str, Any],
    labels: Sequence[Path],
    stages: Sequence[str],
    known: Mapping[str, Rubric],
) -> Source:
    """`known` has an earlier judge's rubrics, which count where nothing else gives any."""
    cases, files = prm_judge.load_cases(**keywords), []
    rubrics = Rubrics.parse(stages) if stages else Rubrics.learnt(known, cases)
    digests = {case.key: video_digest(case) for case in cases} if labels else {}
    for path in labels:
        given, problems = read_given_labels(
            path, cases, digests, as_list(keywords.get("columns", ())), rubrics
        )
        if problems:
            log.warning("Lines of --labels left out: %d. The first: %s", len(problems), problems[0])
        files.append(given)
    resolved = ((case, resolve_label(case, files, rubrics=rubrics)) for case in cases)
    fair = [(case, label) for case, label in resolved if not label or label.outcome != "unfair"]
    rollouts = [Recording(case, Outcome(label, rubric=rubrics.of(case))) for case, label in fair]
    return Source(rollouts, {**keywords, "stages": rubrics.words})


def from_run(
    root: Path,
    keywords: Mapping[str, Any],
    labels: Sequence[Path],
    stages: Sequence[str],
    known: Mapping[str, Rubric],
) -> Source:
    if any(known.values()) and not stages and not read_rubrics(root):
        cases = [result.case for result in prm_judge.open_run(root, **keywords).results]
        stages = Rubrics.learnt(known, cases).words
    run = prm_judge.open_run(root, **keywords, labels=labels, stages=stages)
    for warning in run.warnings:
        if warning.code in ("labels_skipped", "labels_outdated"):
            log.warning("%s", warning.message)
    rollouts = []
    for result in run.results:
        outcome = result.outcome
        if result.label and not is_same_video(result.video_digest, video_digest(result.case)):
            log.warning("Left out %s: its video is not the one that the run saw.", result.key)
            outcome = Outcome(call=outcome.call)
        rollouts.append(Recording(result.case, outcome))
    judge = run.params.get("prm") if run.scored else None
    settings = {**run.params, "stages": run.rubrics.words}
    return Source(rollouts, settings, judge, [*filter(Path.exists, run.label_files)])


def arguments(settings: Mapping[str, Any], loaders: Iterable[type]) -> list[str]:
    """The words with which `prmjudge run` selects the same rollouts."""
    defaults = {field.name: field.default for cls in loaders for field in attrs.fields(cls)}
    words = as_list(settings.get("manifest") or ())
    for name in dict.fromkeys([*defaults, *_FILTERS]):
        if name != "manifest" and (value := settings.get(name)) and value != defaults.get(name):
            words += [f"--{name.replace('_', '-')}={item}" for item in as_list(value)]
    return [*words, "--random-labels"] if settings.get("random_labels") else words


def as_list(sources: Any) -> list[str]:
    return list(map(str, sources if isinstance(sources, list | tuple) else [sources]))
