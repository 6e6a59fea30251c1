"""Which files an export may replace."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.marks import parse_label
from prm_judge.outcomes import Outcome
from prm_judge.plugin import Columns, read_table
from prm_judge.results import CaseResult, Row, Run
from prm_judge.reviews import Labels, resolve_label

_READ_BY_A_RUN = ("labels", "preferences", "votes", "metrics", "per_case", "run_params")
_IDENTITY = ("benchmark", "model", "task_name", "case_id")
_MARKS = ("stage", "credit", "time_to_success", "reason", "interventions")


def refuse_own_files(run: Run, targets: list[Path]) -> None:
    if len({path.resolve() for path in targets}) < len(targets):
        raise PrmJudgeError("--to, --curves and --episodes each need a file of their own.")
    sources = run.params.get("manifest") or []
    given = [sources] if isinstance(sources, str) else sources
    start = run.params.get("working_directory") or ""
    inputs = {
        os.path.realpath(os.path.join(start, os.path.expanduser(name)))
        for source in given
        for name in (source, source.partition("=")[2])
    }
    for path in targets:
        is_in_run = path.resolve().parent == run.root.resolve()
        is_runs_own = path.stem in _READ_BY_A_RUN or path.suffix.startswith(".json")
        if str(path.resolve()) in inputs or (is_in_run and is_runs_own and path.stem != "episodes"):
            raise PrmJudgeError(f"{path} is a name that the run itself uses. Choose another.")
        if not _may_be_replaced(run, path):
            raise PrmJudgeError(
                f"{path} holds labels or other work that this would erase. Choose another name."
            )


def _may_be_replaced(run: Run, path: Path) -> bool:
    """Of tables, only an earlier export whose labels and marks nobody has touched."""
    if not path.exists() or not path.stat().st_size:
        return True
    known = (label for file in run.label_files.values() for label in file.latest.values())
    if any(label.file == str(path.resolve()) for label in known):
        return False
    results = {_name(getattr(r.case, f) for f in _IDENTITY): r for r in (*run.results, *run.unfair)}

    def is_untouched(row: Row) -> bool:
        result = results.get(_name(map(row.get, _IDENTITY)))
        return _is_as_exported(row) and not _has_new_marks(row, run, result)

    try:
        rows = read_table(path, Columns(("case_id", "label", "success", "judge_success"), {}))
        return all("unsmoothed" in row or is_untouched(row) for _, row in rows)
    except (PrmJudgeError, ValueError):
        return path.suffix == ".json"  # a list of episodes


def _is_as_exported(row: Row) -> bool:
    """An export's `success` follows its label, so an edited label no longer fits it."""
    if "label" not in row or "judge_success" not in row:
        return False
    if row["label"] is None:
        return True
    if row.get("outcome_source", "label") != "label":
        return False
    if row["label"] == "unfair":
        return row.get("success") is None
    is_assisted = _comparable(row.get("interventions")) not in (None, 0)
    by_label = "failure" if is_assisted else parse_label(row["label"])
    return by_label == parse_label(row.get("success"))


def _has_new_marks(row: Row, run: Run, result: CaseResult | None) -> bool:
    """Whether it has a stage, a reason or the like that no label of the run ever gave."""
    marks = {name: cell for name in _MARKS if (cell := _comparable(row.get(name))) is not None}
    # These two come with any success, whichever run the table is of.
    if row["label"] == "success" and marks.get("credit") == 1:
        del marks["credit"]
    if row.get("outcome_source") == "judge" and parse_label(row.get("success")) == "success":
        marks.pop("time_to_success", None)
    for outcome in _outcomes_so_far(run, result) if marks and result else ():
        marks = {n: cell for n, cell in marks.items() if cell != _comparable(getattr(outcome, n))}
        if not marks:
            break
    return bool(marks)


def _outcomes_so_far(run: Run, result: CaseResult) -> Iterator[Outcome]:
    """The present one, then those that an earlier export may have had."""
    yield result.outcome
    key = result.key
    labels = [label for file in run.label_files.values() for label in file.history.get(key, ())]
    for files in ([], *([Labels({key: label})] for label in labels)):
        label = resolve_label(result.case, files, rubrics=run.rubrics)
        yield Outcome(label, rubric=result.outcome.rubric)


def _name(cells: Iterable[object]) -> tuple[str | float | None, ...]:
    return tuple(map(_comparable, cells))


def _comparable(cell: object) -> str | float | None:
    """The same for a value and for its cell in any format. CSV puts ' before a formula."""
    text = "" if cell is None else str(cell).strip().lstrip("'")
    try:
        return round(float(text), 9) if text[-1:].isdigit() else text or None
    except ValueError:
        return text
