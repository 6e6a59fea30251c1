"""What a metric family's stages return."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from prm_judge.results import CaseResult, Run, Table
from prm_judge.schema import Notice


@attrs.frozen(kw_only=True)
class Notes:
    """What a stage tells the reader. Notes add up with `+`."""

    warnings: Sequence[Notice] = ()
    findings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    config: Mapping[str, Any] = attrs.Factory(dict)
    """The constants behind its figures."""
    summary: Mapping[str, Any] = attrs.Factory(dict)
    """Further keys of `run_summary.json`."""

    @classmethod
    def warning(cls, code: str, message: str, results: Iterable[CaseResult] = ()) -> Notes:
        return cls(warnings=(Notice(code, message, (result.key for result in results)),))

    def __add__(self, other: Notes) -> Notes:
        return Notes(
            warnings=(*self.warnings, *other.warnings),
            findings=(*self.findings, *other.findings),
            tables=(*self.tables, *other.tables),
            config={**self.config, **other.config},
            summary={**self.summary, **other.summary},
        )

    def added_to(self, run: Run) -> Run:
        so_far = Notes(**{name: getattr(run, name) for name in attrs.fields_dict(Notes)})
        return attrs.evolve(run, **attrs.asdict(so_far + self, recurse=False))


@attrs.frozen
class Measures:
    """By name, a value for each of `Run.scored`. None and NaN mean undefined."""

    values: Mapping[str, Sequence[float | None]] = attrs.Factory(dict)
    details: Mapping[str, Sequence[Any]] = attrs.Factory(dict)
    notes: Notes = Notes()
