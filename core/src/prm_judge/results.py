"""An analysed run, as every stage, reporter and notebook sees it. Nothing in it changes."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.libraries import library
from prm_judge.columns import curve_columns, rollout_columns
from prm_judge.outcomes import Measure, Outcome, Source, SuccessRule
from prm_judge.reviews import Labels, Vote
from prm_judge.rubrics import NO_RUBRICS, Rubrics
from prm_judge.schema import EvalCase, Notice, ProgressTrace

OWN_JUDGE = "own_judge"
"""The folder, within a run's, of the judge that `serve` fits."""
Row = dict[str, Any]
_NO_CURVE: NDArray[np.float64] = np.empty(0)


@attrs.frozen(eq=False, kw_only=True)
class CaseResult:
    """One rollout. Unless it `is_scored`, it has no curves, no call and no metrics."""

    case: EvalCase
    key: str
    folder: str
    """The case's folder, relative to the run's."""
    trace: ProgressTrace | None = None
    error: str | None = None
    abstained: bool = False
    """The judge disowned its trace, which is therefore left out."""
    has_judge: bool = True
    """False in a run with none, where an error is that of a video which can't be read."""
    video_digest: str | None = None
    """Of the main view, when it was judged."""
    scale: str | None = None
    unsmoothed: NDArray[np.float64] = _NO_CURVE
    """The raw curve, scaled and clipped to [0, 1]."""
    curve: NDArray[np.float64] = _NO_CURVE
    """The curve after every step, which most metrics read."""
    outcome: Outcome = Outcome()
    metrics: Mapping[str, float | None] = attrs.Factory(dict)
    details: Mapping[str, Any] = attrs.Factory(dict)
    """Further JSON values, stored as keys of the case's record."""

    @property
    def success(self) -> bool | None:
        """By the label, or else by the judge's call."""
        return self.outcome.success

    @property
    def final_progress(self) -> float | None:
        return float(self.unsmoothed[-1]) if self.is_scored else None

    @property
    def label(self) -> str | None:
        """The word of the label that counts: `success`, `failure` or `unfair`."""
        return self.outcome.label.outcome if self.outcome.label else None

    @property
    def judged(self) -> bool:
        """False in a run with no judge, whose cases have only their labels."""
        has_failed = self.error is not None and self.has_judge
        return self.trace is not None or has_failed or self.abstained

    @property
    def is_scored(self) -> bool:
        return self.trace is not None and self.error is None

    @property
    def status(self) -> Literal["ok", "error"]:
        return "ok" if self.error is None else "error"


def has_own_judge(root: Path, params: Mapping[str, Any]) -> bool:
    """Whether the run's judge is the one that `serve` keeps fitted to its labels. Since then the
    run may have been renamed, or that judge deleted."""
    path = Path(params.get("prm_path") or "")
    return path.name == OWN_JUDGE and (path.parent.name == root.name or (root / OWN_JUDGE).is_dir())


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
    headline: bool = False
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
    chart: Literal["heat_map", "curves", "scatter", "funnel", "timeline", "counts"] | None = None
    """How to draw it, with its `description` as the answer. The manual lists each kind's keys."""


@attrs.frozen(kw_only=True)
class Standing:
    """A policy's figures with their 95% intervals. It has progress only where that decides."""

    model: str
    success: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    source: Source
    rollouts: int
    labelled: int
    progress: float | None = None
    progress_low: float | None = None
    progress_high: float | None = None
    credit: float | None = None
    credit_low: float | None = None
    credit_high: float | None = None
    time: float | None = None
    """The mean time to success in seconds, with a failure counted as the time limit."""
    time_low: float | None = None
    time_high: float | None = None

    @staticmethod
    def fields_of(measure: str) -> tuple[str, str, str]:
        prefix = "ci" if measure == "success" else measure
        return measure, f"{prefix}_low", f"{prefix}_high"

    def figure(self, measure: str) -> tuple[float | None, ...]:
        """The value and its ends."""
        return tuple(getattr(self, field) for field in self.fields_of(measure))


@attrs.frozen(kw_only=True)
class OutcomeFigure:
    """A policy's figure on one task or, where `task` is None, on all of them."""

    benchmark: str
    model: str
    task: str | None
    measure: str = "success"
    """Or `credit`, `time`, `reached:STAGE`, or `assisted` for success with or without help."""
    value: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    source: Source
    rollouts: int
    labelled: int
    known: int
    """The rollouts that have a value."""
    successes: int | None
    """Those of them that succeeded or reached the stage. Credit and time have none."""
    median: float | None = None
    """For time: that of the successes alone."""


@attrs.frozen
class NextStep:
    """What to do next, so that a page can act on it as well as print it."""

    kind: Literal["label", "resume", "run_trials", "fit", "mend", "done"]
    text: str
    count: int | None = None
    """How many labels or trials it asks for."""
    seconds: float | None = None
    """About how long those labels take."""

    def __str__(self) -> str:
        return self.text


@attrs.frozen(kw_only=True)
class Verdict:
    """One benchmark's answer."""

    benchmark: str
    measure: Measure = "success"
    leader: str | None
    """The policy that leads every other."""
    source: Source
    """The weakest source behind the answer."""
    sentence: str
    basis: str
    """What the answer rests on, in words."""
    next_step: NextStep
    policies: tuple[Standing, ...]
    """Best first."""
    covers: tuple[str, ...] = ()
    """The codes of warnings that it makes needless to repeat beside it."""


@attrs.frozen(kw_only=True)
class Notebook:
    """How a reporter shows a run in a notebook."""

    html: Callable[["Run"], str]
    charts: Callable[["Run"], Mapping[str, Any]]


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Run:
    """A run's rollouts, figures and warnings.

    `groups` has a row for each benchmark, model and task; `leaderboard` and `medians` have one
    for each benchmark and model. A row holds `num_cases` (scored), `num_errors`, each metric's
    value by name, and `counts`: the cases behind each value. A statistics plugin may add
    `intervals`, `rank_range` and `letters`, each by metric. Metrics are the judge's figures;
    success by each rollout's outcome is in `outcomes`.
    """

    root: Path
    params: Mapping[str, Any]
    files_dir: Path
    """Where top-level files go: `root`, unless it is to stay as it is."""
    report_dir: Path
    rule: SuccessRule
    equal_tasks: bool
    """Whether a policy's metrics weigh its tasks equally, rather than its rollouts."""
    results: Sequence[CaseResult] = ()
    unfair: Sequence[CaseResult] = ()
    """Cases that reviewers left out of `results`, as no fair trial."""
    unfinished: int = 0
    """Cases that an interrupted run has yet to judge."""
    missing_shards: Sequence[int] = ()
    label_files: Mapping[Path, Labels] = attrs.Factory(dict)
    """What each file of labels says, the one with the last word last."""
    rubrics: Rubrics = NO_RUBRICS
    votes: Sequence[Vote] = ()
    metrics: Sequence[Metric] = ()
    outcomes: Sequence[OutcomeFigure] = ()
    groups: Sequence[Row] = ()
    leaderboard: Sequence[Row] = ()
    medians: Sequence[Row] = ()
    verdicts: Sequence[Verdict] = ()
    config: Mapping[str, Any] = attrs.Factory(dict)
    """The constants behind the metrics, such as `success_threshold`."""
    warnings: Sequence[Notice] = ()
    findings: Sequence[str] = ()
    """Conclusions, a sentence each, shown under the leaderboard."""
    tables: Sequence[Table] = ()
    summary: Mapping[str, Any] = attrs.Factory(dict)
    """Further keys of `run_summary.json`."""
    reports: Sequence[Path] = ()
    notebooks: Sequence[Notebook] = ()

    @functools.cached_property
    def scored(self) -> list[CaseResult]:
        return [result for result in self.results if result.is_scored]

    @property
    def failed(self) -> list[CaseResult]:
        return [result for result in self.results if result.error is not None]

    @property
    def headline(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.headline]

    @functools.cached_property
    def standings(self) -> dict[tuple[str, str], Standing]:
        """By benchmark and model."""
        return {(v.benchmark, s.model): s for v in self.verdicts for s in v.policies}

    def success_of(self, row: Row) -> OutcomeFigure:
        """The figure of `outcomes` that goes with a row of `groups`, `leaderboard` or `medians`."""
        return self._figures[row["benchmark"], row["model"], row.get("task"), "success"]

    def figure_of(self, row: Row, measure: str) -> OutcomeFigure | None:
        """As `success_of`, in any measure. None if the run has nothing to tell it by."""
        standing = self.standings.get((row["benchmark"], row["model"]))
        if (
            measure == "progress"
            and "task" not in row
            and standing
            and standing.progress is not None
        ):
            return attrs.evolve(
                self.success_of(row),
                measure=measure,
                value=standing.progress,
                ci_low=standing.progress_low,
                ci_high=standing.progress_high,
                source="judge",
                labelled=0,
                known=row["num_cases"],
                successes=None,
            )
        return self._figures.get((row["benchmark"], row["model"], row.get("task"), measure))

    @functools.cached_property
    def _figures(self) -> dict[tuple[str, str, str | None, str], OutcomeFigure]:
        return {(one.benchmark, one.model, one.task, one.measure): one for one in self.outcomes}

    def merit(self, row: Row, success: float | None) -> list[float]:
        """Sorts the best first: by success, then the headline metrics, undefined values last."""
        figures = [(success, "higher"), *((row[m.name], m.better) for m in self.headline)]
        signs = {"higher": -1, "lower": 1}
        return [np.inf if value is None else signs[better] * value for value, better in figures]

    def ranked(self, rows: Iterable[Row]) -> list[Row]:
        """Rows by benchmark, best first: as the verdicts have them, or else by `merit`."""
        places = {policy: place for place, policy in enumerate(self.standings)}

        def rank(row: Row) -> tuple[Any, ...]:
            place = 0 if "task" in row else places.get((row["benchmark"], row["model"]), 0)
            return row["benchmark"], place, self.merit(row, self.success_of(row).value)

        return sorted(rows, key=rank)

    def to_pandas(self, *, curves: bool = False) -> Any:
        """A DataFrame with a row for each rollout or, with `curves`, for each point of a curve."""
        columns = curve_columns(self.results) if curves else rollout_columns(self, self.results)
        return library("pandas", "to_pandas").DataFrame(columns)

    def charts(self) -> dict[str, Any]:
        """The main charts as Altair objects, named as their files in the folder `paper` are."""
        if not self.notebooks:
            raise PrmJudgeError("Charts need the plugin report_html. Load the run with it.")
        return {name: c for one in self.notebooks for name, c in one.charts(self).items()}

    def _repr_html_(self) -> str | None:
        return "".join(one.html(self) for one in self.notebooks) or None

    def __repr__(self) -> str:
        return f"<Run {self.root}: {len(self.scored)} scored, {len(self.failed)} failed>"
