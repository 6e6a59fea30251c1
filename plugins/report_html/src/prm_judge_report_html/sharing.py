"""A run as it may leave this machine: with no absolute path, and no URL's credentials or query."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs

from prm_judge.results import CaseResult, Run

_URL = re.compile(r"(?P<scheme>\b\w+://)(?:[^/\s@]*@)?(?P<place>[^\s?#]*)(?:[?#][^\s'\"`]*)?")
_FOLDERS = re.compile(r"(?<![^\s'\"`(\[=,])~?/(?:[^\s/'\"`]+/)+")


def without_query(text: str) -> str:
    return _URL.sub(r"\g<scheme>\g<place>", text)


def redactor(run: Run) -> Callable[[str], str]:
    """Shortens each absolute path in a text to its last name."""
    # A pattern can't tell where a name with a space ends, so the run's own folders go first.
    spaced = sorted({folder for folder in _folders(run) if " " in folder}, key=len, reverse=True)

    def redacted(text: str) -> str:
        if "/" not in text:
            return text
        for folder in spaced:
            text = text.replace(f"{folder}/", "")
        return _FOLDERS.sub("", without_query(text))

    return redacted


def shareable(run: Run) -> Run:
    """With every message, table and sentence redacted. The cases keep their files."""
    redacted = redactor(run)

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return redacted(value)
        if isinstance(value, dict):
            return {key: item if key == "cases" else clean(item) for key, item in value.items()}
        return [*map(clean, value)] if isinstance(value, list | tuple) else value

    def changed(record: Any, *names: str) -> Any:
        return attrs.evolve(record, **{name: clean(getattr(record, name)) for name in names})

    def result(one: CaseResult) -> CaseResult:
        if one.trace and one.trace.gaps:
            gaps = [changed(gap, "reason") for gap in one.trace.gaps]
            one = attrs.evolve(one, trace=dataclasses.replace(one.trace, gaps=gaps))
        if one.outcome.reason:
            outcome = attrs.evolve(one.outcome, label=changed(one.outcome.label, "reason"))
            one = attrs.evolve(one, outcome=outcome)
        return changed(one, "error") if one.error else one

    verdicts = [
        attrs.evolve(changed(one, "sentence", "basis"), next_step=changed(one.next_step, "text"))
        for one in run.verdicts
    ]
    return attrs.evolve(
        run,
        root=Path(run.root.resolve().name),
        results=tuple(map(result, run.results)),
        label_files={
            path: attrs.evolve(
                file, group_reasons={key: redacted(one) for key, one in file.group_reasons.items()}
            )
            for path, file in run.label_files.items()
        },
        verdicts=verdicts,
        warnings=[changed(warning, "message") for warning in run.warnings],
        tables=[changed(table, "rows", "description") for table in run.tables],
        findings=clean(run.findings),
        config=clean(dict(run.config)),
        summary={key: clean(run.summary.get(key)) for key in ("methods", "references")},
    )


def _folders(run: Run) -> Iterator[str]:
    cases = [result.case for result in run.results]
    paths = [run.root, *(path for case in cases for path in case.videos.values())]
    paths += [case.goal_image for case in cases if case.goal_image]
    named = (value for value in run.params.values() if isinstance(value, str))
    paths += [Path(value) for value in named if os.path.isabs(value)]
    for parent in {path.absolute().parent for path in paths}:
        yield from map(str, (parent, *parent.parents))
