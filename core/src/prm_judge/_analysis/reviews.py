"""Stage 1: the labels and the votes."""

import functools
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import attrs

from prm_judge import reviews
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import operational, option
from prm_judge._store.records import Record
from prm_judge._store.stored_run import StoredRun
from prm_judge._tables import columns_option
from prm_judge.columns import case_cells
from prm_judge.files import to_json, write_file
from prm_judge.outcomes import Outcome
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Run, Table
from prm_judge.reviews import Label, Labels, OnProblem, Vote, read_labels, read_votes
from prm_judge.schema import EvalCase
from prm_judge.text import count, listed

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


def with_reviews(run: Run, stored: StoredRun, options: LabelOptions) -> Run:
    """The run with a result for each case that has a record, and with its votes."""
    records = [(case, record) for case in stored.cases if (record := stored.records.get(case.key))]
    cases = [case for case, _ in records]
    digests = {case.key: record.video_digest for case, record in records}
    files, notes = {}, Notes()
    for path in (options.labels or run.root / IMPORTED, *reviews.label_files(run.root)):
        read = functools.partial(read_labels, path, cases, digests, columns=options.columns)
        file, problems = _read(path, "labels_skipped", read)
        notes += problems
        if file:
            files[path] = file
    results = [_result(case, record, files.values(), options) for case, record in records]
    unfair = [result for result in results if result.label == "unfair"]
    notes += _on_outdated(files.values(), results) + _on_unfair_trials(unfair)
    votes: list[Vote] = []
    for path in reviews.vote_files(run.root):
        read_all = functools.partial(_all_votes, path, options.columns)
        cast_votes, problems = _read(path, "votes_unreadable", read_all)
        votes += cast_votes or ()
        notes += problems
    return attrs.evolve(
        notes.added_to(run),
        results=tuple(result for result in results if result.label != "unfair"),
        unfair=tuple(unfair),
        label_files=files,
        votes=tuple(_linked(vote, digests) for vote in votes),
    )


def given_labels(
    options: LabelOptions, cases: list[EvalCase], digests: dict[str, str | None] | None = None
) -> dict[str, Label]:
    """Those of `--labels`. Raises `PrmJudgeError` if it has none for these cases."""
    if options.labels is None:
        return {}
    return reviews.read_given_labels(options.labels, cases, digests, options.columns)[0].latest


def import_labels(stored: StoredRun, options: LabelOptions) -> None:
    """Keep the labels of `--labels` in the run folder, in place of any given so before."""
    digests = {key: record.video_digest for key, record in stored.records.items()}
    if labels := given_labels(options, stored.cases, digests):
        labelled = (case for case in stored.cases if case.key in labels)
        lines = (reviews._line(case, labels[case.key], digests.get(case.key)) for case in labelled)
        write_file(stored.root / IMPORTED, b"".join(to_json(line) + b"\n" for line in lines))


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


def _result(
    case: EvalCase, record: Record, files: Collection[Labels], options: LabelOptions
) -> CaseResult:
    key, details = case.key, dict[str, Any]()
    if label := reviews.resolve_label(case, files, random=options.random_labels):
        details["label_source"] = label.source
        if any(key in file.latest for file in files):
            details["review"] = {"label": label.outcome, "drawn": label.drawn}
            details["review"] |= {k: v for k in ("reason", "settles") if (v := getattr(label, k))}
    return CaseResult(
        case=case,
        key=key,
        folder=record.folder,
        trace=record.trace,
        error=record.error,
        video_digest=record.video_digest,
        outcome=Outcome(label),
        details=details,
    )


def _on_outdated(files: Collection[Labels], results: list[CaseResult]) -> Notes:
    keys = {key for file in files for key in file.outdated}
    keys -= {key for file in files for key in file.latest}
    if not keys:
        return Notes()
    return Notes.warning(
        "labels_outdated",
        f"{count(len(keys), 'label was', 'labels were')} given to another video than the one that "
        "was judged, and left out. Resume the run if the video has just changed, or else label "
        "the new one.",
        [result for result in results if result.key in keys],
    )


def _linked(vote: Vote, digests: dict[str, str | None]) -> Vote:
    """A vote on a replaced video still ranks the policies, but says nothing of the new rollout."""
    for key, seen in ((vote.key_a, vote.video_digest_a), (vote.key_b, vote.video_digest_b)):
        if seen and digests.get(key) not in (None, seen):
            return vote._replace(key_a="", key_b="")
    return vote


def _on_unfair_trials(unfair: list[CaseResult]) -> Notes:
    if not unfair:
        return Notes()
    rows = [
        case_cells(rollout.case) | {"reason": label.reason, "reviewer": label.reviewer}
        for rollout in unfair
        if (label := rollout.outcome.label)
    ]
    shares = [f"{n} of {model}" for model, n in Counter(row["model"] for row in rows).items()]
    message = (
        f"Left out of every figure as no fair trial: {count(len(rows), 'rollout')} "
        f"({listed(shares, 8)}). Look again with `prmjudge serve`, at /label?unfair."
    )
    labels = {"model": "Policy", "task": "Task", "case_id": "Case"}
    labels |= {"reason": "Reason", "reviewer": "Reviewer"}
    columns = [Column(key, label) for key, label in labels.items()]
    table = Table("unfair_trials", "Unfair trials", columns, rows, section="Reviewers")
    return Notes.warning("unfair_trials", message) + Notes(tables=[table], summary={"unfair": rows})


def _all_votes(path: Path, columns: tuple[str, ...], on_problem: OnProblem) -> list[Vote]:
    return list(read_votes(path, on_problem, columns))
