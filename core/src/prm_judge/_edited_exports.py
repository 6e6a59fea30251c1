"""An export that comes back as a file of labels.

It says one outcome in several columns, of which a person changes one. Its `success` is never read
as a label, and so still tells what was exported.
"""

from typing import Any

from prm_judge.marks import parse_label, parse_marks
from prm_judge.rubrics import Rubric

Row = dict[str, Any]


def as_edited(row: Row, rubric: Rubric) -> Row:
    """The row without the cells that an edit has outdated, or that only follow from others."""
    if "outcome_source" not in row:
        return row
    try:
        return row | dict.fromkeys(["outcome_source", *_outdated(row, rubric)])
    except ValueError:  # the row's reader names the fault
        return row | {"outcome_source": None}


def _outdated(row: Row, rubric: Rubric) -> list[str]:
    exported, word = parse_label(row.get("success")), parse_marks({"label": row.get("label")})[0]
    marks = parse_marks({key: row.get(key) for key in ("stage", "credit", "interventions")})[1]
    last, place = len(rubric.stages), rubric.place(marks.stage) if rubric and marks.stage else None
    if row["outcome_source"] == "judge":
        return ["time_to_success"] if exported == "success" else []
    if word is None:
        return []
    if word == "success" and marks.interventions:
        # An assisted success is exported with the credit that it counts as.
        return ["credit"]
    if exported and word != exported:
        says_success = {"credit": marks.credit == 1, "stage": place == last}
        return [key for key, says in says_success.items() if says == (exported == "success")]
    if place is not None and _is_of_another_stage(marks.credit, place, rubric):
        return ["label", "credit"]
    has_lost_credit = word == "success" and marks.credit is not None and marks.credit < 1
    return ["label", "stage"] if has_lost_credit else []


def _is_of_another_stage(credit: float | None, place: int, rubric: Rubric) -> bool:
    others = (rubric.credit(other) for other in range(len(rubric.stages) + 1) if other != place)
    return credit is None or any(abs(credit - worth) < 1e-9 for worth in others)
