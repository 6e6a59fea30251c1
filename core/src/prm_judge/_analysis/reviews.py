"""Stage 1: the labels and the votes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import attrs

from prm_judge import reviews
from prm_judge._analysis.reviewers import on_reviewers, on_unfair_trials
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import operational, option
from prm_judge._kit.tables import columns_option
from prm_judge._kit.words import count
from prm_judge._store.stored_run import StoredRun
from prm_judge.files import atomic_path, to_json
from prm_judge.records import Notes, Rollout, Study
from prm_judge.reviews import Label, OnProblem, Vote, read_labels, read_votes
from prm_judge.schema import EvalCase

T = TypeVar("T")
IMPORTED = "imported_labels.jsonl"
_MOST_PROBLEMS = 5


@attrs.frozen(kw_only=True)
class LabelOptions:
    labels: Path | None = operational(
        None,
        "A table of outcomes by case_id. They overrule the source's, and stay with the run.",
        metavar="FILE",
    )
    columns: tuple[str, ...] = columns_option()
    random_labels: bool = option(
        False, "Labels that don't say how they were drawn are of a random subset."
    )


def with_reviews(study: Study, options: LabelOptions) -> Study:
    cases = [rollout.case for rollout in study.rollouts]
    digests = {rollout.key: rollout.video_digest for rollout in study.rollouts}
    files, label_notes = [], Notes()
    for path in (options.labels or study.root / IMPORTED, *reviews._label_files(study.root)):
        read = functools.partial(read_labels, path, cases, digests, columns=options.columns)
        file, notes = _read(path, "labels_skipped", read)
        files += [file] if file else []
        label_notes += notes
    given = [[f.latest[r.key] for f in files if r.key in f.latest] for r in study.rollouts]
    votes: list[Vote] = []
    vote_notes = Notes()
    for path in reviews._vote_files(study.root):
        cast_votes, notes = _read(
            path, "votes_unreadable", functools.partial(_all_votes, path, options.columns)
        )
        votes += cast_votes or ()
        vote_notes += notes
    if outdated := [
        r
        for r, own in zip(study.rollouts, given, strict=True)
        if not own and any(r.key in f.outdated for f in files)
    ]:
        label_notes += Notes.warning(
            "labels_outdated",
            f"{count(len(outdated), 'label was', 'labels were')} given to another video than the "
            "one that was judged, and left out. Resume the run if the video has just changed, or "
            "else label the new one.",
            outdated,
        )
    rollouts = [_labelled(*pair, options) for pair in zip(study.rollouts, given, strict=True)]
    unfair = [rollout for rollout in rollouts if _is_unfair(rollout)]
    label_notes += on_unfair_trials(unfair) + on_reviewers(files, rollouts)
    return study._with(
        label_notes + vote_notes,
        rollouts=tuple(rollout for rollout in rollouts if not _is_unfair(rollout)),
        unfair=unfair,
        votes=tuple(_linked(vote, digests) for vote in votes),
    )


def checked_labels(
    options: LabelOptions, cases: list[EvalCase], digests: dict[str, str | None] | None = None
) -> dict[str, Label]:
    """Those of `--labels`. A file with none that can be used is a mistake in the call."""
    if options.labels is None:
        return {}
    problems: list[str] = []
    file = read_labels(options.labels, cases, digests, problems.append, options.columns)
    if not (labels := file.latest):
        cause = problems[0] if problems else "Give each row a case_id and a label."
        raise PrmJudgeError(f"--labels {options.labels} has no label for this run. {cause}")
    return dict(labels)


def import_labels(stored: StoredRun, options: LabelOptions) -> None:
    """Keep the labels of `--labels` in the run folder, in place of any given so before."""
    digests = {key: record.video_digest for key, record in stored.records.items()}
    if labels := checked_labels(options, stored.cases, digests):
        labelled = (case for case in stored.cases if case.key in labels)
        lines = (reviews._line(case, labels[case.key], digests.get(case.key)) for case in labelled)
        with atomic_path(stored.root / IMPORTED) as temporary:
            temporary.write_bytes(b"".join(to_json(line) + b"\n" for line in lines))


def _all_votes(path: Path, columns: tuple[str, ...], on_problem: OnProblem) -> list[Vote]:
    return list(read_votes(path, on_problem, columns))


def _read(path: Path, code: str, read: Callable[[OnProblem], T]) -> tuple[T | None, Notes]:
    """A damaged file of reviews never costs the report."""
    if not path.exists():
        return None, Notes()
    problems: list[str] = []
    try:
        content = read(problems.append)
    except PrmJudgeError as error:
        return None, Notes.warning(code, f"No line of {path.name} counts. {error}")
    if not problems:
        return content, Notes()
    opening = f"{count(len(problems), 'line')} of {path.name} can't be used; the others count."
    return content, Notes.warning(code, " ".join([opening, *problems[:_MOST_PROBLEMS]]))


def _labelled(rollout: Rollout, reviewed: list[Label], options: LabelOptions) -> Rollout:
    """The source's label, then those of `--labels`, then the reviewers': the last one wins."""
    case, own = rollout.case, []
    if case.label is not None:
        source = str(case.metadata.get("label_source", "manifest"))
        own = [Label(cast(Any, case.label), source=source)]
    if not own and not reviewed:
        return rollout
    unstated: Any = "random" if options.random_labels else "chosen"
    labels = [one if one.drawn else attrs.evolve(one, drawn=unstated) for one in own + reviewed]
    label = functools.reduce(reviews._following, labels)
    details: dict[str, Any] = {"label_source": label.source}
    if reviewed:
        details["review"] = {"label": label.outcome, "drawn": label.drawn}
        details["review"] |= {k: v for k in ("reason", "settles") if (v := getattr(label, k))}
    return attrs.evolve(rollout, label=label, details=details)


def _is_unfair(rollout: Rollout) -> bool:
    return rollout.label is not None and rollout.label.outcome == "unfair"


def _linked(vote: Vote, digests: dict[str, str | None]) -> Vote:
    """A vote on a replaced video still ranks the policies, but says nothing of the new rollout."""
    for key, seen in ((vote.key_a, vote.video_digest_a), (vote.key_b, vote.video_digest_b)):
        if seen and digests.get(key) not in (None, seen):
            return vote._replace(key_a="", key_b="")
    return vote
