"""An export that comes back as labels or as a source.

It says one outcome in several columns, of which a person changes one. Its `success` and `implied`
are never read as a label, and so still tell what was exported.
"""

from typing import Any

from prm_judge.marks import parse_credit, parse_label, parse_marks
from prm_judge.rubrics import NO_RUBRIC, Rubric

Row = dict[str, Any]
_ROUNDING = 0.0051
"""A spreadsheet may save two thirds as 0.67."""


def as_edited(row: Row, rubric: Rubric = NO_RUBRIC) -> Row:
    """The row without the cells that only follow from others, or that an edit has outdated."""
    if "outcome_source" not in row:
        return row
    try:
        if row["outcome_source"] == "judge":
            judged = _implied(row, rubric) if "implied" in row else ["stage", "credit"]
            is_timed = parse_label(row.get("success", row.get("outcome"))) == "success"
            return row | dict.fromkeys([*judged, "time_to_success"] if is_timed else judged)
        row = row | dict.fromkeys(_implied(row, rubric))
        return row | dict.fromkeys(_outdated(row, rubric))
    except ValueError:  # the row's reader names the fault
        return row


def _implied(row: Row, rubric: Rubric) -> list[str]:
    """Taken as given, these would make credit decide, and outlast a change of the rubric."""
    marks = parse_marks({key: row.get(key) for key in ("stage", "credit")})[1]
    pairs = (pair.partition("=") for pair in str(row.get("implied") or "").split(";"))
    implied = {name.strip(): value for name, _, value in pairs}
    if "implied" not in row:  # the column was deleted
        if parse_label(row.get("success")) == "success":
            implied["credit"] = "1"
        elif rubric and marks.stage:
            implied["credit"] = str(rubric.credit(rubric.place(marks.stage)))
    found = ["stage"] if marks.stage == implied.get("stage") else []
    if marks.credit is None:
        return found
    if "credit" in implied:
        is_same = abs(marks.credit - parse_credit(implied["credit"])) < _ROUNDING
        return [*found, "credit"] if is_same else found
    # A changed stage overrules the credit from which the old one followed.
    followed = rubric.name(rubric.place_of_credit(marks.credit)) == implied.get("stage")
    return ["credit"] if followed and marks.stage and not found else found


def _outdated(row: Row, rubric: Rubric) -> list[str]:
    """Where a cell now tells the other outcome, those that still tell the exported one."""
    word = parse_marks({"label": row.get("label")})[0]
    marks = parse_marks({key: row.get(key) for key in ("stage", "credit", "interventions")})[1]
    says_done = {"label": word == "success"} if word else {}
    if marks.credit is not None:
        says_done["credit"] = marks.credit == 1
    if rubric and marks.stage:
        says_done["stage"] = rubric.place(marks.stage) == len(rubric.stages)
    exported = parse_label(row.get("success"))
    same = [
        key
        for key, is_done in says_done.items()
        if exported == ("success" if is_done and not marks.interventions else "failure")
    ]
    return same if len(same) < len(says_done) else []
