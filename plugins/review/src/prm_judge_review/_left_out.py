"""The labels that don't count, and the rollouts that labels have left out."""

from collections import Counter
from collections.abc import Collection, Sequence

from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Run, Table
from prm_judge.reviews import Labels
from prm_judge.text import count, listed
from prm_judge_markup import case_cells


def left_out_notes(run: Run) -> Notes:
    outdated = _on_outdated(run.label_files.values(), run.results)
    return outdated + _on_waiting(run.results) + _on_unfair_trials(run.unfair)


def _on_outdated(files: Collection[Labels], results: Sequence[CaseResult]) -> Notes:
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


def _on_waiting(results: Sequence[CaseResult]) -> Notes:
    labels = [result.outcome.label for result in results]
    waiting = sum(label.waiting for label in labels if label)
    # Once every rollout has a label, it no longer matters how they were drawn.
    if not waiting or all(labels):
        return Notes()
    return Notes.warning(
        "labels_waiting",
        f"{count(waiting, 'label waits', 'labels wait')} outside the random sample, behind a "
        "rollout that was skipped or is still open. Label that one with `prmjudge serve`, at "
        "/label?sample.",
    )


def _on_unfair_trials(unfair: Sequence[CaseResult]) -> Notes:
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
    labels = {"model": "Policy", "task": "Task", "case_id": "Rollout"}
    labels |= {"reason": "Reason", "reviewer": "Reviewer"}
    columns = [Column(key, label) for key, label in labels.items()]
    table = Table("unfair_trials", "Unfair trials", columns, rows, section="Reviewers")
    return Notes.warning("unfair_trials", message) + Notes(tables=[table], summary={"unfair": rows})
