"""An analysed run, as reporters, notebooks and an `Analyser` see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge._base import codec
from prm_judge._kit.libraries import library
from prm_judge._kit.rows import curve_columns, rollout_columns
from prm_judge.schema import EvalCase, Notice, ProgressTrace

__all__ = [
    "CaseResult",
    "Column",
    "Metric",
    "Row",
    "Run",
    "Standing",
    "Table",
    "Verdict",
    "format_value",
]

Row = dict[str, Any]
Source = Literal["labels", "corrected", "judge"]
"""Every rollout's label; random labels with the judge; or the judge alone, unchecked."""
_NO_CURVE: NDArray[np.float64] = np.empty(0)


@attrs.define(eq=False)
class CaseResult:
    """One judged case. With an `error`, it has no curves and no metrics."""

    case: EvalCase
    trace: ProgressTrace | None = None
    error: str | None = None
    folder: str = ""
    """The case's folder, relative to the run's."""
    unsmoothed: NDArray[np.float64] = _NO_CURVE
    """The raw curve, scaled and clipped to [0, 1]."""
    curve: NDArray[np.float64] = _NO_CURVE
    """The curve after every step, which most metrics read."""
    label: str | None = attrs.Factory(lambda self: self.case.label, takes_self=True)
    """The case's label, or a reviewer's correction of it."""
    success: bool | None = None
    """Whether the case counts as a success, by `--success-source`."""
    verdict: bool | None = None
    """Whether the judge calls it a success. Labels never enter this."""
    metrics: dict[str, float | None] = attrs.Factory(dict)
    details: dict[str, Any] = attrs.Factory(dict)
    """Further JSON values, stored as keys of the case's record."""
    key: str = attrs.field(
        init=False, default=attrs.Factory(lambda self: self.case.key, takes_self=True)
    )
    video_digest: str | None = None
    """Of the main view, when it was judged."""
    judged: bool = True
    """False in a run with no judge, whose cases have only their labels."""

    @property
    def status(self) -> Literal["ok", "error"]:
        return "ok" if self.error is None else "error"


@attrs.frozen
class Metric:
    """A per-case figure, which every table and report shows. None means undefined.

    A `rate` is 0 or 1 for each case and a `fraction` lies in [0, 1]; both show as percentages.
    Any other unit, such as `s`, is shown after the number.
    """

    name: str
    label: str
    meaning: str
    better: Literal["higher", "lower"] = attrs.field(
        default="higher", validator=attrs.validators.in_(("higher", "lower"))
    )
    unit: str = "fraction"
    compute: Callable[[CaseResult], float | None] | None = None
    # The default is for plugins that gave these three before a metric could say so.
    headline: bool = attrs.Factory(lambda self: self.name in ("SR", "MP", "TAIL"), takes_self=True)
    """Whether it is shown first, ranks the policies and is compared between them."""

    @property
    def is_percent(self) -> bool:
        return self.unit in ("rate", "fraction")

    @property
    def arrow(self) -> str:
        return "↑" if self.better == "higher" else "↓"


@attrs.frozen
class Column:
    key: str
    label: str
    unit: str = ""
    """As for a metric. Text and counts have none."""


@attrs.frozen
class Table:
    """A plugin's table, which reporters show without knowing the plugin.

    A row may list case keys under `cases`, and the report then links it to them.
    """

    name: str
    title: str
    columns: list[Column]
    rows: list[Row]
    description: str = ""
    section: str = ""
    """Tables that share a section appear under one heading."""
    chart: Literal["heat_map", "curves"] | None = None
    """Draws `success` by `model` and `value`, and puts the table first, with its `description` as
    the answer. Its rows also have `benchmark`, `ci_low`, `ci_high`, `marked` and maybe `change`."""


@attrs.frozen(kw_only=True)
class Standing:
    """A policy's success rate by the best source at hand, with its 95% interval."""

    model: str
    success: float | None
    ci_low: float | None
    ci_high: float | None
    source: Source
    rollouts: int
    labelled: int
    """The labels behind the figure."""


@attrs.frozen(kw_only=True)
class Verdict:
    """One benchmark's answer."""

    benchmark: str
    leader: str | None
    """The policy that leads every other."""
    source: Source
    """The weakest source behind the answer."""
    sentence: str
    basis: str
    """What the answer rests on, in words."""
    next_step: str
    policies: tuple[Standing, ...]
    """Best first."""
    covers: tuple[str, ...] = ()
    """The codes of warnings that it makes needless to repeat beside it."""


codec.stored_as(Verdict, never=("covers",))


@attrs.define(eq=False, repr=False)
class Run:
    """A run's cases, figures and warnings.

    `groups` has a row for each benchmark, model and task; `leaderboard` and `medians` have one
    for each benchmark and model. A row holds `num_cases` (scored), `num_errors`, each metric's
    value by name, and `counts`: the cases behind each value. A statistics plugin may add
    `intervals`, `rank_range` and `letters`, each by metric.
    """

    root: Path
    params: dict[str, Any]
    results: list[CaseResult]
    files_dir: Path
    """Where top-level files go: `root`, unless it is to stay as it is."""
    report_dir: Path
    unfinished: int = 0
    """Cases that an interrupted run has yet to judge."""
    metrics: list[Metric] = attrs.Factory(list)
    groups: list[Row] = attrs.Factory(list)
    leaderboard: list[Row] = attrs.Factory(list)
    medians: list[Row] = attrs.Factory(list)
    config: dict[str, Any] = attrs.Factory(dict)
    """The constants behind the metrics, such as `success_threshold`."""
    warnings: list[Notice] = attrs.Factory(list)
    findings: list[str] = attrs.Factory(list)
    """Conclusions, a sentence each, shown under the leaderboard."""
    tables: list[Table] = attrs.Factory(list)
    summary: dict[str, Any] = attrs.Factory(dict)
    """Further keys of `run_summary.json`."""
    reports: list[Path] = attrs.Factory(list)
    verdicts: list[Verdict] = attrs.Factory(list)

    @property
    def scored(self) -> list[CaseResult]:
        return [result for result in self.results if result.judged and result.error is None]

    @property
    def failed(self) -> list[CaseResult]:
        return [result for result in self.results if result.error is not None]

    @property
    def headline(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.headline]

    @property
    def standings(self) -> dict[tuple[str, str], Standing]:
        """By benchmark and model."""
        return {(v.benchmark, s.model): s for v in self.verdicts for s in v.policies}

    def warn(self, code: str, message: str, results: Iterable[CaseResult] = ()) -> None:
        self.warnings.append(Notice(code, message, tuple(result.key for result in results)))

    def ranked(self, rows: Iterable[Row]) -> list[Row]:
        """Rows by benchmark, best first: as the verdicts have them, or else by the headline
        metrics, with undefined values last."""
        places = {policy: place for place, policy in enumerate(self.standings)}
        signs = {metric.name: -1 if metric.better == "higher" else 1 for metric in self.headline}

        def rank(row: Row) -> tuple[Any, ...]:
            figures = (np.inf if row.get(n) is None else s * row[n] for n, s in signs.items())
            place = 0 if "task" in row else places.get((row["benchmark"], row.get("model", "")), 0)
            return (row["benchmark"], place, *figures)

        return sorted(rows, key=rank)

    def to_pandas(self, *, curves: bool = False) -> Any:
        """A DataFrame with a row for each rollout or, with `curves`, for each point of a curve."""
        columns = curve_columns(self.results) if curves else rollout_columns(self, self.results)
        return library("pandas", "to_pandas").DataFrame(columns)

    def __repr__(self) -> str:
        return f"<Run {self.root}: {len(self.scored)} scored, {len(self.failed)} failed>"


def format_value(value: Any, unit: str = "") -> str:
    """A cell's text: blank where undefined, and a percentage for a rate or a fraction."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return str(value)
    if unit in ("rate", "fraction"):
        return f"{value:.1%}"
    number = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{number} {unit}".strip()
