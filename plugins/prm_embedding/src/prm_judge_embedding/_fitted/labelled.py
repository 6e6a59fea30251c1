"""The labelled rollouts of a source or of a run."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.reviews import read_labels, video_digest
from prm_judge.schema import EvalCase

log = logging.getLogger("prm_judge")
_FILTERS = ("benchmark", "task_filter", "model_filter", "case_filter", "limit", "plugins")


@attrs.frozen
class Rollout:
    case: EvalCase
    is_success: bool | None
    baseline: bool | None = None
    """The verdict of the run's judge."""


@attrs.frozen
class Source:
    rollouts: list[Rollout]
    settings: Mapping[str, Any]
    """Among them, those that selected the rollouts."""
    judge: str | None = None
    """The name of the run's judge, if it gave verdicts."""


def from_sources(keywords: Mapping[str, Any], labels: Path | None) -> Source:
    cases = prm_judge.load_cases(**keywords)
    outcomes = {case.key: case.label == "success" for case in cases if case.label}
    if labels:
        problems: list[str] = []
        digests = {case.key: video_digest(case) for case in cases}
        given = read_labels(labels, cases, digests, problems.append).current
        if not given:
            cause = problems[0] if problems else "Give each row a case_id and a label."
            raise PrmJudgeError(f"--labels {labels} has no label for these rollouts. {cause}")
        if problems:
            log.warning("Lines of --labels left out: %d. The first: %s", len(problems), problems[0])
        outcomes |= {key: label.is_success for key, label in given.items()}
    return Source([Rollout(c, outcomes.get(c.key)) for c in cases], keywords)


def from_run(root: Path, keywords: Mapping[str, Any], labels: Path | None) -> Source:
    run = prm_judge.open_run(root, **keywords, **({"labels": labels} if labels else {}))
    for warning in run.warnings:
        if warning.code in ("labels_skipped", "labels_outdated"):
            log.warning("%s", warning.message)
    rollouts = []
    for result in run.results:
        outcome = result.label == "success" if result.label else None
        if result.label and result.video_digest not in (None, video_digest(result.case)):
            log.warning("Left out %s: its video is not the one that the run saw.", result.key)
            outcome = None
        rollouts.append(Rollout(result.case, outcome, result.verdict))
    judge = run.params.get("prm") if run.scored else None
    return Source(rollouts, run.params, judge)


def arguments(settings: Mapping[str, Any], loaders: Iterable[type]) -> list[str]:
    """The words with which `prmjudge run` selects the same rollouts."""
    defaults = {field.name: field.default for cls in loaders for field in attrs.fields(cls)}
    words = as_list(settings.get("manifest") or ())
    for name in dict.fromkeys([*defaults, *_FILTERS]):
        if name != "manifest" and (value := settings.get(name)) and value != defaults.get(name):
            words += [f"--{name.replace('_', '-')}={item}" for item in as_list(value)]
    return words


def as_list(sources: Any) -> list[str]:
    return list(map(str, sources if isinstance(sources, list | tuple) else [sources]))
