"""Comparisons in words, and the few of them that go under the leaderboard."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from prm_judge._kit.words import count, listed
from prm_judge.results import Metric, Row, format_value
from prm_judge_metrics_stats._moments import ALPHA

_MOST_FINDINGS = 6


@attrs.frozen
class Standing:
    """One benchmark's policies on one metric."""

    metric: Metric
    best_first: list[str]
    comparisons: list[Row]


def sentence(row: Row, metric: Metric, family: int) -> str:
    """From the side of the policy that is ahead, so that the lead is positive."""
    towards_a = 1 if metric.better == "higher" else -1
    a_is_ahead = row["difference"] * towards_a >= 0
    first, second = (row["model_a"], row["model_b"])[:: 1 if a_is_ahead else -1]
    sign = towards_a if a_is_ahead else -towards_a
    ends = sorted(sign * row[end] for end in ("ci_low", "ci_high") if row[end] is not None)
    lead = _amount(abs(row["difference"]), ends, metric)
    if row["leader"] is not None:
        return f"{first} leads {second} by {lead}.{_left_out(row)}"
    among = f", allowing for {family} comparisons" if row["p_value"] < ALPHA else ""
    text = f"{first} against {second} is not resolved at this sample size{among}: {lead}."
    if row["more_rollouts"] is not None:
        text += f" About {count(row['more_rollouts'], 'more rollout')} each would resolve that gap."
    elif row["difference"]:
        text += " No practical number of rollouts would resolve that gap."
    return text + _left_out(row)


def findings(standings: Sequence[Standing], *, name_benchmark: bool) -> list[str]:
    """The top of every standing before the lower places of any."""
    metrics = list(dict.fromkeys(standing.metric.name for standing in standings))
    candidates = []
    for position, standing in enumerate(standings):
        name = standing.metric.name
        place = f"{standing.comparisons[0]['benchmark']}, " if name_benchmark else ""
        for depth, text in enumerate(_texts(standing)):
            candidates.append((depth, metrics.index(name), position, f"{place}{name}: {text}"))
    chosen = sorted(sorted(candidates)[:_MOST_FINDINGS], key=lambda c: (c[2], c[0]))
    texts = [candidate[3] for candidate in chosen]
    every = [row for standing in standings for row in standing.comparisons]
    if len(every) > len(texts):
        resolved = sum(row["leader"] is not None for row in every)
        texts.append(
            f"Resolved: {resolved:,} of {len(every):,} comparisons. Their tables give every pair."
        )
    return texts


def _texts(standing: Standing) -> list[str]:
    """The first against the second, then against the nearest that it leads, then neighbours."""
    place = {model: i for i, model in enumerate(standing.best_first)}

    def places(row: Row) -> list[int]:
        return sorted((place[row["model_a"]], place[row["model_b"]]))

    rows = sorted(standing.comparisons, key=places)
    nearest_led = [row for row in rows if row["leader"] == standing.best_first[0]][:1]
    neighbours = [row for row in rows if places(row)[1] - places(row)[0] == 1]
    texts = list(dict.fromkeys(row["sentence"] for row in (rows[0], *nearest_led, *neighbours)))
    if len(place) > 3:
        texts.insert(1, _overview(standing.best_first, rows))
    return texts


def _overview(best_first: list[str], rows: list[Row]) -> str:
    top, *others = best_first
    beaten = {row[side] for row in rows if row["leader"] == top for side in ("model_a", "model_b")}
    level = [model for model in others if model not in beaten]
    if not level:
        return f"{top} leads all {len(others)} other policies."
    if len(level) == len(others):
        return f"{top} comes first, but is not shown to lead any of the {len(others)} others."
    led = len(others) - len(level)
    return f"{top} leads {led} of the {len(others)} other policies, but not {listed(level)}."


def _amount(lead: float, ends: list[float], metric: Metric) -> str:
    if metric.is_percent:
        # A decimal appears where rounding would turn a small figure into 0.
        digits = 1 if any(0 < abs(value) <= 0.005 for value in (lead, *ends)) else 0
        amount, *limits = (f"{round(100 * v, digits) + 0:.{digits}f}" for v in (lead, *ends))
        amount += " point" if amount == "1" else " points"
    else:
        amount, limits = format_value(lead, metric.unit), [format_value(end + 0) for end in ends]
    return f"{amount} ({' to '.join(limits)})" if limits else amount


def _left_out(row: Row) -> str:
    gaps = [
        (len(row["tasks_only_a"]) + len(row["tasks_only_b"]), "unshared task"),
        (row["unmatched_a"] + row["unmatched_b"], "unmatched rollout"),
        (row["failed_a"] + row["failed_b"], "failed case"),
    ]
    parts = [count(number, noun) for number, noun in gaps if number]
    return f" Left out: {listed(parts)}." if parts else ""
