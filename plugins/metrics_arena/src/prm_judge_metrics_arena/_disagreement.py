"""The cases and policies on which the peak (MP) and the ending (TAIL) tell different stories."""

from collections import defaultdict

import numpy as np

from prm_judge.grouping import grouped
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Row, Run, Table
from prm_judge_markup import case_cells
from prm_judge_metrics_arena._orders import leads, places

_SECTION = "Final window"
_MOST_CASE_ROWS = 100
_LOST, _LATE, _SMOOTHED = "lost progress", "rose late", "smoothing lowered MP"
_NAMES = [Column("benchmark", "Benchmark"), Column("model", "Policy")]
_FIGURES = [
    Column("MP", "MP", "fraction"),
    Column("TAIL", "TAIL", "fraction"),
    Column("gap", "MP − TAIL", "points"),
]


def disagreements(run: Run, least_gap: float) -> Notes:
    with_both = (row for row in run.leaderboard if None not in (row.get("MP"), row.get("TAIL")))
    benchmarks = grouped(with_both, lambda row: row["benchmark"])
    if not benchmarks:
        return Notes()
    cases = [found for rollout in run.scored if (found := _case_row(rollout, least_gap))]
    cases.sort(key=lambda row: -abs(row["gap"]))
    keys: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in cases:
        keys[row["benchmark"], row["model"]] += row["cases"]
    policies = [row for rows in benchmarks.values() for row in _policy_rows(rows, keys)]
    reversals = [text for rows in benchmarks.values() if (text := _reversal(rows))]
    notes = Notes(findings=reversals, tables=[_policy_table(policies, least_gap)])
    if not cases:
        return notes if reversals else Notes()
    finding = _case_finding(cases, len(run.scored), least_gap)
    return notes + Notes(findings=[finding], tables=[_case_table(cases, least_gap)])


def _case_row(rollout: CaseResult, least_gap: float) -> Row | None:
    peak, tail = rollout.metrics.get("MP"), rollout.metrics["TAIL"]
    if peak is None or tail is None or round(abs(peak - tail), 9) < least_gap:
        return None
    # A curve that ends nearer its peak than its window's mean was still climbing in the window.
    ends_high = rollout.unsmoothed[-1] >= (peak + tail) / 2
    return {
        **case_cells(rollout.case),
        "MP": peak,
        "TAIL": tail,
        "gap": peak - tail,
        "window": rollout.details["tail_window"],
        "cause": _SMOOTHED if tail > peak else _LATE if ends_high else _LOST,
        "cases": [rollout.key],
    }


def _policy_rows(rows: list[Row], keys: dict[tuple[str, str], list[str]]) -> list[Row]:
    by_peak, by_tail = (places([row[name] for row in rows]) for name in ("MP", "TAIL"))
    table = [
        {name: row[name] for name in ("benchmark", "model", "MP", "TAIL")}
        | {"gap": row["MP"] - row["TAIL"], "mp_rank": peak_place, "tail_rank": tail_place}
        | {"num_apart": len(apart := keys[row["benchmark"], row["model"]]), "cases": apart}
        for row, peak_place, tail_place in zip(rows, by_peak, by_tail, strict=True)
    ]
    return sorted(table, key=lambda row: row["mp_rank"])


def _reversal(rows: list[Row]) -> str | None:
    """The clearest pair of one benchmark's policies that MP and TAIL order differently."""
    peaks, tails = (np.array([row[name] for row in rows]) for name in ("MP", "TAIL"))
    pairs, clearest = 0, (0.0, 0, 0)
    for index in range(len(rows)):
        margins = np.minimum(leads(peaks, index), -leads(tails, index))
        pairs += int((margins > 0).sum())
        clearest = max(clearest, (float(margins.max()), index, int(margins.argmax())))
    if not pairs:
        return None
    first, second = rows[clearest[1]], rows[clearest[2]]
    others = f" They reverse {pairs:,} pairs of policies in all." if pairs > 1 else ""
    return (
        f"MP and TAIL disagree on {first['benchmark']}: {first['model']} peaks higher than "
        f"{second['model']} (MP {first['MP']:.1%} against {second['MP']:.1%}) but ends lower "
        f"(TAIL {first['TAIL']:.1%} against {second['TAIL']:.1%}).{others}"
    )


def _case_finding(cases: list[Row], scored: int, least_gap: float) -> str:
    phrases = {_LOST: "lost progress", _LATE: "rose late", _SMOOTHED: "had MP lowered by smoothing"}
    counts = {cause: sum(row["cause"] == cause for row in cases) for cause in phrases}
    causes = ", ".join(f"{count:,} {phrases[cause]}" for cause, count in counts.items() if count)
    return (
        f"MP and TAIL are {100 * least_gap:g} points or more apart in {len(cases):,} of "
        f"{scored:,} rollouts: {causes}."
    )


def _policy_table(rows: list[Row], least_gap: float) -> Table:
    ranks = [Column("mp_rank", "Rank by MP"), Column("tail_rank", "Rank by TAIL")]
    return Table(
        "tail_policies",
        "Policies by peak and by ending",
        [*_NAMES, *_FIGURES, *ranks, Column("num_apart", "Rollouts apart")],
        rows,
        "MP is a rollout's best moment and TAIL is how it ended. Ranks order the means within a "
        "benchmark, with no test of significance. Rollouts apart have the two figures "
        f"{100 * least_gap:g} points or more from each other.",
        _SECTION,
    )


def _case_table(rows: list[Row], least_gap: float) -> Table:
    names = [*_NAMES, Column("task", "Task"), Column("case_id", "Rollout")]
    cut = ""
    if len(rows) > _MOST_CASE_ROWS:
        cut = f" These are the {_MOST_CASE_ROWS} widest of {len(rows):,}."
    return Table(
        "tail_cases",
        "Rollouts where MP and TAIL disagree",
        [*names, *_FIGURES, Column("window", "Points in window"), Column("cause", "Cause")],
        rows[:_MOST_CASE_ROWS],
        f"The two are {100 * least_gap:g} points or more apart. A rollout that lost progress ends "
        "well below its peak. One that rose late ends near its peak, but reached it only inside "
        f"the window.{cut}",
        _SECTION,
    )
