"""Turn votes into a ranking: count them, split them into connected groups, and fit each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.results import Row
from prm_judge.reviews import Vote
from prm_judge.text import listed
from prm_judge_metrics_arena._bradley_terry import (
    A_WINS,
    ALONE,
    B_WINS,
    TIE,
    Fit,
    Integers,
    Tally,
    fit,
)
from prm_judge_metrics_arena._options import FitOptions
from prm_judge_metrics_arena._orders import places

_OUTCOMES = {"a": A_WINS, "b": B_WINS, "tie": TIE}
_MOST_POLICIES = 2000
_FEW_TASKS = 20
_UNRANKED = dict.fromkeys(("log_ability", "se", "ci_low", "ci_high", "rank", "group", "penalised"))


def rank_votes(votes: Iterable[Vote], options: FitOptions) -> dict[str, Any]:
    """The result of `prmjudge rank --json`."""
    names, everything = _count(votes, by_task=options.errors == "task")
    self_votes = int(everything.count[everything.first == everything.second].sum())
    tally = everything.select(everything.first != everything.second)
    rows = _records(names, tally)
    fitted = tally.select(tally.outcome != TIE) if options.ties == "drop" else tally
    groups: list[Row] = []
    for members, part in _connected_groups(fitted, len(names)):
        davidson = options.ties == "davidson"
        if davidson and (part.outcome == TIE).all():
            continue
        result = fit(
            part, len(members), davidson=davidson, errors=options.errors, penalty=options.penalty
        )
        groups.append(_describe(result, part, [rows[m] for m in members], len(groups) + 1))
    rows.sort(key=lambda row: (row["group"] or np.inf, row["rank"] or 0, row["model"]))
    return {
        "models": rows,
        "warnings": [*_input_warnings(names, self_votes), *_fit_warnings(rows, groups, options)],
        "groups": groups,
        "num_votes": int(tally.count.sum()),
        "num_ties": int(tally.count[tally.outcome == TIE].sum()),
        "ties": options.ties,
    }


def _count(votes: Iterable[Vote], *, by_task: bool) -> tuple[list[str], Tally]:
    clusters: dict[object, int] = {None: ALONE}
    counts = Counter(
        (
            vote.model_a,
            vote.model_b,
            _OUTCOMES[vote.winner],
            _task(vote) if by_task else None,
            clusters.setdefault(_cluster(vote), len(clusters) - 1),
        )
        for vote in votes
    )
    names = sorted({name for entry in counts for name in entry[:2]})
    if len(names) > _MOST_POLICIES:
        raise PrmJudgeError(
            f"The votes name {len(names):,} policies, over the limit of {_MOST_POLICIES:,}. "
            "Check that model_a and model_b hold policies, not rollouts' ids."
        )
    number = {name: index for index, name in enumerate(names)}
    tasks = {task: index for index, task in enumerate(dict.fromkeys(key[3] for key in counts))}
    entries = (
        (number[a], number[b], outcome, tasks[task], cluster, count)
        for (a, b, outcome, task, cluster), count in counts.items()
    )
    return names, Tally(*np.fromiter(entries, np.dtype((np.int64, 6)), len(counts)).T)


def _cluster(vote: Vote) -> object:
    """Votes on one start, or else on the same two rollouts, are not independent."""
    if vote.trial is not None:
        return vote.benchmark, vote.task, vote.trial
    return frozenset((vote.key_a, vote.key_b)) if vote.key_a and vote.key_b else None


def _task(vote: Vote) -> tuple[str, str]:
    if not vote.task:
        raise PrmJudgeError(
            f"A vote between {vote.model_a} and {vote.model_b} has no task. Give every vote one, "
            "or leave out --errors task."
        )
    return vote.benchmark, vote.task


def _records(names: list[str], tally: Tally) -> list[Row]:
    winners, losers = tally.arcs()
    tied = tally.count * (tally.outcome == TIE)

    def total(policies: Integers, counts: Integers) -> Integers:
        return np.bincount(policies, counts, len(names)).astype(np.int64)

    wins, losses = total(winners, tally.count - tied), total(losers, tally.count - tied)
    ties = total(winners, tied) + total(losers, tied)
    return [
        {"model": name, **_UNRANKED, "wins": int(won), "losses": int(lost), "ties": int(level)}
        for name, won, lost, level in zip(names, wins, losses, ties, strict=True)
    ]


def _connected_groups(tally: Tally, size: int) -> Iterator[tuple[Integers, Tally]]:
    """Each group's policies, and its votes with those policies numbered from 0. Largest first."""
    graph = sparse.csr_array((tally.count, (tally.first, tally.second)), shape=(size, size))
    labels = csgraph.connected_components(graph, directed=False)[1]
    entry_labels = labels[tally.first]
    for label, policies in Counter(labels.tolist()).most_common():
        if policies > 1:
            part, members = tally.select(entry_labels == label), np.flatnonzero(labels == label)
            first, second = np.searchsorted(members, [part.first, part.second])
            yield members, attrs.evolve(part, first=first, second=second)


def _describe(result: Fit, part: Tally, rows: list[Row], number: int) -> Row:
    """Write the fit into its policies' rows, and return the group's own record."""
    figures = zip(result.ability.tolist(), result.se.tolist(), places(result.ability), strict=True)
    for row, (ability, se, place) in zip(rows, figures, strict=True):
        row |= {"log_ability": ability, "se": se, "rank": place, "group": number}
        row |= {"ci_low": ability - result.reach * se, "ci_high": ability + result.reach * se}
        row["penalised"] = result.penalty > 0
    return {
        "group": number,
        "models": [row["model"] for row in rows],
        "errors": result.errors,
        "penalty": result.penalty,
        "nu": result.nu,
        "num_tasks": len(np.unique(part.task)) if result.errors == "task" else None,
    }


def _warning(code: str, message: str, models: Sequence[str] = ()) -> Row:
    return {"code": code, "message": message, "models": list(models)}


def _input_warnings(names: list[str], self_votes: int) -> Iterator[Row]:
    if self_votes:
        message = f"Votes that set a policy against itself are left out: {self_votes:,}."
        yield _warning("self_votes", message)
    spellings = grouped(names, lambda name: name.casefold())
    if alike := [name for same in spellings.values() if len(same) > 1 for name in same]:
        message = (
            f"Names that differ only in letter case count as different policies: {listed(alike)}. "
            "If they are one policy, spell them alike."
        )
        yield _warning("similar_names", message, alike)


def _fit_warnings(rows: list[Row], groups: list[Row], options: FitOptions) -> Iterator[Row]:
    if unranked := [row["model"] for row in rows if row["group"] is None]:
        message = f"No decisive vote involves {listed(unranked)}, so there is no rank to give."
        yield _warning("unranked", message, unranked)
    if len(groups) > 1:
        members = listed([f"({listed(group['models'], 3)})" for group in groups])
        message = (
            f"The policies form {len(groups)} disconnected groups, which no fitted vote links: "
            f"{members}. Each is ranked and centred alone, so don't compare abilities across "
            "them. Collect votes between the groups."
        )
        yield _warning("disconnected", message)
    for group in groups:
        names = group["models"]
        if group["penalty"]:
            cause = _why_unbounded([row for row in rows if row["group"] == group["group"]])
            message = (
                f"{cause}, so no finite best fit exists. This is a penalised fit (λ = "
                f"{group['penalty']:g}), whose gaps and intervals depend on λ. Collect more votes."
            )
            yield _warning("penalised_fit", message, names)
        elif group["errors"] != options.errors:
            message = (
                f"The votes on {listed(names)} vary too little for --errors {options.errors}, "
                "which would give an error of 0. Fisher errors are shown instead."
            )
            yield _warning("fisher_errors", message, names)
        elif group["num_tasks"] and group["num_tasks"] < _FEW_TASKS:
            message = (
                f"The errors are clustered over only {group['num_tasks']} tasks. With fewer than "
                f"about {_FEW_TASKS} they tend to be too small."
            )
            yield _warning("few_tasks", message, names)


def _why_unbounded(rows: list[Row]) -> str:
    kinds = {
        "undefeated": [row["model"] for row in rows if row["wins"] and not row["losses"]],
        "winless": [row["model"] for row in rows if row["losses"] and not row["wins"]],
    }
    causes = [
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} {kind}"
        for kind, names in kinds.items()
        if names
    ]
    everyone = listed([row["model"] for row in rows])
    return " and ".join(causes) or f"Some of {everyone} are undefeated by the rest"
