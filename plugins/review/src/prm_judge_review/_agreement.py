"""How well the reviewers agree."""

from prm_judge.plugin import Stages
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Row, Run, Table
from prm_judge.reviews import Labels
from prm_judge.text import count
from prm_judge_markup import case_cells
from prm_judge_review._left_out import left_out_notes
from prm_judge_review._opinions import Opinion, agreements, corrections, is_disputed, opinions

_COLUMNS = (
    Column("model", "Policy"),
    Column("task", "Task"),
    Column("case_id", "Rollout"),
    Column("opinions", "Said"),
    Column("corrections", "Corrected to"),
    Column("state", "State"),
    Column("label", "Label"),
)


class Agreement(Stages):
    def conclude(self, run: Run) -> Notes:
        twice = [
            (rollout, file)
            for file in run.label_files.values()
            for rollout in (*run.results, *run.unfair)
            if len(file.history.get(rollout.key, ())) > 1
        ]
        return left_out_notes(run) + _on_agreement(twice) + _on_disputes(twice)


def _on_agreement(twice: list[tuple[CaseResult, Labels]]) -> Notes:
    rows = [_row(rollout, file) for rollout, file in twice if _differ(file, rollout.key)]
    compared = [pairs for one, file in twice if (pairs := agreements(opinions(file, one.key)))]
    notes, sentence = Notes(), ""
    if compared:
        agreement = sum(map(sum, compared)) / sum(map(len, compared))
        sentence = (
            f"Two reviewers agree {agreement:.0%} of the time, over "
            f"{count(len(compared), 'rollout')} that more than one labelled."
        )
        summary = {"agreement": agreement, "rollouts": len(compared), "differing": rows}
        notes = Notes(findings=[sentence], summary={"reviewers": summary})
    table = Table("disagreements", "Disagreements", list(_COLUMNS), rows, sentence, "Reviewers")
    return notes + Notes(tables=[table] if rows else [])


def _on_disputes(twice: list[tuple[CaseResult, Labels]]) -> Notes:
    if not (disputed := [rollout for rollout, file in twice if is_disputed(file, rollout.key)]):
        return Notes()
    return Notes.warning(
        "reviewers_disagree",
        f"Reviewers disagree on {count(len(disputed), 'rollout')}, where the last "
        "label counts for now. Settle it with `prmjudge serve`, at /label?disputed.",
        disputed,
    )


def _differ(file: Labels, key: str) -> bool:
    pairs = agreements(opinions(file, key)) + agreements(corrections(file, key))
    return not all(pairs) or is_disputed(file, key)


def _row(rollout: CaseResult, file: Labels) -> Row:
    return case_cells(rollout.case) | {
        "opinions": _by_name(opinions(file, rollout.key)),
        "corrections": _by_name(corrections(file, rollout.key)),
        "state": "open" if is_disputed(file, rollout.key) else "settled",
        "label": file.latest[rollout.key].outcome,
        "cases": [rollout.key],
    }


def _by_name(said: dict[str, Opinion]) -> str:
    return "; ".join(f"{name or 'unnamed'}: {opinion}" for name, opinion in said.items())
