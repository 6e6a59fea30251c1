"""Stage 1: the labels and the votes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge._kit.words import count
from prm_judge.records import Notes, Rollout, Study
from prm_judge.reviews import LABELS, VOTES, Label, Labels, OnProblem, Vote, read_labels, read_votes

T = TypeVar("T")
_MOST_PROBLEMS = 5


def with_reviews(study: Study) -> Study:
    cases = [rollout.case for rollout in study.rollouts]
    digests = {rollout.key: rollout.video_digest for rollout in study.rollouts}
    labels, label_notes = _read(
        study,
        LABELS,
        "labels_skipped",
        lambda p: read_labels(study.root / LABELS, cases, digests, p),
    )
    labels = labels or Labels({}, {})
    votes, vote_notes = _read(
        study, VOTES, "votes_unreadable", lambda p: [*read_votes(study.root / VOTES, p)]
    )
    if outdated := [rollout for rollout in study.rollouts if rollout.key in labels.outdated]:
        label_notes += Notes.warning(
            "labels_outdated",
            f"{count(len(outdated), 'label was', 'labels were')} given to another video than the "
            "one that was judged, and left out. Resume the run if the video has just changed, or "
            "else label the new one.",
            outdated,
        )
    return study._with(
        label_notes + vote_notes,
        rollouts=tuple(_labelled(r, labels.current.get(r.key)) for r in study.rollouts),
        votes=tuple(_linked(vote, digests) for vote in votes or ()),
    )


def _read(
    study: Study, name: str, code: str, read: Callable[[OnProblem], T]
) -> tuple[T | None, Notes]:
    """A damaged file of reviews never costs the report."""
    if not (study.root / name).exists():
        return None, Notes()
    problems: list[str] = []
    try:
        content = read(problems.append)
    except PrmJudgeError as error:
        return None, Notes.warning(code, f"No line of {name} counts. {error}")
    if not problems:
        return content, Notes()
    opening = f"{count(len(problems), 'line')} of {name} can't be used; the others count."
    return content, Notes.warning(code, " ".join([opening, *problems[:_MOST_PROBLEMS]]))


def _labelled(rollout: Rollout, reviewed: Label | None) -> Rollout:
    case = rollout.case
    if reviewed is not None:
        review = {"label": reviewed.outcome, "drawn": reviewed.drawn}
        details = {"label_source": reviewed.source, "review": review}
        return attrs.evolve(rollout, label=reviewed, details=details)
    if case.label is None:
        return rollout
    label = Label(cast(Any, case.label), source=case.metadata.get("label_source", "manifest"))
    return attrs.evolve(rollout, label=label, details={"label_source": label.source})


def _linked(vote: Vote, digests: dict[str, str | None]) -> Vote:
    """A vote on a replaced video still ranks the policies, but says nothing of the new rollout."""
    for key, seen in ((vote.key_a, vote.video_digest_a), (vote.key_b, vote.video_digest_b)):
        if seen and digests.get(key) not in (None, seen):
            return vote._replace(key_a="", key_b="")
    return vote
