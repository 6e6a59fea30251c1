"""Apply a run's `labels.jsonl`, and record where each label came from."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.files import read_jsonl
from prm_judge.plugin import Analyser
from prm_judge.results import CaseResult, Run
from prm_judge.schema import parse_label
from prm_judge_metrics_stats._words import count

LABELS = "labels.jsonl"
_QUALIFIERS = ("benchmark", "model", "task_name")
_MOST_PROBLEMS = 5


class ReviewedLabels(Analyser):
    def __init__(self, _options: object) -> None:
        pass

    def measure(self, run: Run) -> None:
        for result in run.results:
            if result.label is not None:
                result.details["label_source"] = result.case.metadata.get(
                    "label_source", "manifest"
                )
        if (run.root / LABELS).exists() and (problems := _apply_file(run.root / LABELS, run)):
            more = len(problems) - _MOST_PROBLEMS
            rest = [f"There are {count(more, 'more such line')}."] if more > 0 else []
            opening = f"Part of {LABELS} was skipped; the other labels count."
            run.warn("labels_skipped", " ".join([opening, *problems[:_MOST_PROBLEMS], *rest]))


def _apply_file(path: Path, run: Run) -> list[str]:
    """Returns what is wrong with the lines that could not be applied."""
    by_id: dict[str, list[CaseResult]] = defaultdict(list)
    for result in run.results:
        by_id[result.case.case_id.strip()].append(result)
    problems: list[str] = []
    try:
        for number, line in read_jsonl(path, on_problem=problems.append):
            try:
                _apply(line, _case_named(line, by_id))
            except ValueError as error:
                problems.append(f"{path}:{number}: {error}")
    except PrmJudgeError as error:
        problems.append(str(error))
    return problems


def _case_named(line: dict[str, Any], by_id: dict[str, list[CaseResult]]) -> CaseResult:
    if not (case_id := _text(line.get("case_id"))):
        raise ValueError("the line has no case_id. Add one.")
    given = {field: text for field in _QUALIFIERS if (text := _text(line.get(field)))}
    matches = [
        result
        for result in by_id.get(case_id, ())
        if all(getattr(result.case, field).strip() == text for field, text in given.items())
    ]
    if not matches:
        named = ", ".join(f"{k} {text[:80]!r}" for k, text in {"case_id": case_id, **given}.items())
        raise ValueError(f"the run has no case with {named}. Correct the line, or remove it.")
    if len(matches) > 1:
        differing = [f for f in _QUALIFIERS if len({getattr(r.case, f) for r in matches}) > 1]
        raise ValueError(
            f"{len(matches)} cases have the case_id {case_id!r}. Add {' and '.join(differing)}."
        )
    return matches[0]


def _apply(line: dict[str, Any], result: CaseResult) -> None:
    label = parse_label(line.get("label"))
    if label is None:
        raise ValueError('the line has no label. Add "success" or "failure".')
    drawn = _text(line.get("drawn")).lower() or "random"
    if drawn not in ("random", "chosen"):
        raise ValueError(f'drawn is {drawn[:80]!r}. Use "random" or "chosen".')
    # A second look changes the label, but takes no case out of the random sample.
    if result.details.get("review", {}).get("drawn") == "random":
        drawn = "random"
    result.label = label
    result.details |= {"label_source": LABELS, "review": {"label": label, "drawn": drawn}}


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()
