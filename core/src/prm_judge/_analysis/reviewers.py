"""What the reviewers left out, and how well they agree."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from prm_judge._kit.rows import case_cells
from prm_judge._kit.words import count, listed
from prm_judge.records import Notes, Rollout
from prm_judge.results import Column, Table
from prm_judge.reviews import Labels

_SECTION = "Reviewers"
_CASE = [Column("model", "Policy"), Column("task", "Task"), Column("case_id", "Case")]


def on_unfair_trials(unfair: Sequence[Rollout]) -> Notes:
    if not unfair:
        return Notes()
    rows = [
        case_cells(rollout.case) | {"reason": label.reason, "reviewer": label.reviewer}
        for rollout in unfair
        if (label := rollout.label)
    ]
    shares = [f"{n} of {model}" for model, n in Counter(row["model"] for row in rows).items()]
    message = (
        f"Left out of every figure as no fair trial: {count(len(rows), 'rollout')} "
        f"({listed(shares, 8)}). Look again with `prmjudge serve`, at /label?unfair."
    )
    columns = [*_CASE, Column("reason", "Reason"), Column("reviewer", "Reviewer")]
    table = Table("unfair_trials", "Unfair trials", columns, rows, section=_SECTION)
    return Notes.warning("unfair_trials", message) + Notes(tables=[table], summary={"unfair": rows})


def on_reviewers(files: Sequence[Labels], rollouts: Sequence[Rollout]) -> Notes:
    twice = [
        (rollout, file, opinions)
        for file in files
        for rollout in rollouts
        if rollout.key in file.history and len(opinions := file.opinions(rollout.key)) > 1
    ]
    if not twice:
        return Notes()
    pairs = [a == b for *_, said in twice for a, b in itertools.combinations(said.values(), 2)]
    rows = [
        case_cells(rollout.case)
        | {
            "opinions": "; ".join(f"{name or 'unnamed'}: {said[name]}" for name in said),
            "state": "open" if file.is_disputed(rollout.key) else "settled",
            "label": file.latest[rollout.key].outcome,
            "cases": [rollout.key],
        }
        for rollout, file, said in twice
        if len(set(said.values())) > 1
    ]
    agreement = sum(pairs) / len(pairs)
    sentence = (
        f"Two reviewers agree {agreement:.0%} of the time, over {count(len(twice), 'rollout')} "
        "that more than one labelled."
    )
    columns = [
        *_CASE,
        Column("opinions", "Said"),
        Column("state", "State"),
        Column("label", "Label"),
    ]
    notes = Notes(
        findings=[sentence],
        tables=[Table("disagreements", "Disagreements", columns, rows, sentence, _SECTION)]
        * bool(rows),
        summary={"reviewers": {"agreement": agreement, "rollouts": len(twice), "differing": rows}},
    )
    if disputed := [rollout for rollout, file, _ in twice if file.is_disputed(rollout.key)]:
        notes += Notes.warning(
            "reviewers_disagree",
            f"Reviewers disagree on {count(len(disputed), 'rollout')}, where the last label counts "
            "for now. Settle it with `prmjudge serve`, at /label?disputed.",
            disputed,
        )
    return notes
