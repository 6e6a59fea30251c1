"""How well the reviewers agree."""

from prm_judge.plugin import Stages
from prm_judge.records import Notes
from prm_judge.results import Column, Run, Table
from prm_judge.text import count
from prm_judge_markup import case_cells
from prm_judge_review._left_out import left_out_notes
from prm_judge_review._opinions import agreements, is_disputed, opinions


class Agreement(Stages):
    def conclude(self, run: Run) -> Notes:
        return left_out_notes(run) + _agreement_notes(run)


def _agreement_notes(run: Run) -> Notes:
    files, rollouts = run.label_files.values(), (*run.results, *run.unfair)
    twice = [
        (rollout, file, said)
        for file in files
        for rollout in rollouts
        if rollout.key in file.history and len(said := opinions(file, rollout.key)) > 1
    ]
    if not twice:
        return Notes()
    pairs = [agree for *_, said in twice for agree in agreements(said)]
    rows = [
        case_cells(rollout.case)
        | {
            "opinions": "; ".join(f"{name or 'unnamed'}: {said[name]}" for name in said),
            "state": "open" if is_disputed(file, rollout.key) else "settled",
            "label": file.latest[rollout.key].outcome,
            "cases": [rollout.key],
        }
        for rollout, file, said in twice
        if not all(agreements(said))
    ]
    agreement = sum(pairs) / len(pairs)
    sentence = (
        f"Two reviewers agree {agreement:.0%} of the time, over {count(len(twice), 'rollout')} "
        "that more than one labelled."
    )
    columns = [
        Column("model", "Policy"),
        Column("task", "Task"),
        Column("case_id", "Case"),
        Column("opinions", "Said"),
        Column("state", "State"),
        Column("label", "Label"),
    ]
    table = Table("disagreements", "Disagreements", columns, rows, sentence, "Reviewers")
    notes = Notes(
        findings=[sentence],
        tables=[table] if rows else [],
        summary={"reviewers": {"agreement": agreement, "rollouts": len(twice), "differing": rows}},
    )
    if disputed := [rollout for rollout, file, _ in twice if is_disputed(file, rollout.key)]:
        notes += Notes.warning(
            "reviewers_disagree",
            f"Reviewers disagree on {count(len(disputed), 'rollout')}, where the last "
            "label counts for now. Settle it with `prmjudge serve`, at /label?disputed.",
            disputed,
        )
    return notes
