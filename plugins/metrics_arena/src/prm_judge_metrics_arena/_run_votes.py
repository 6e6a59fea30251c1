"""A run's votes, ranked beside its progress figures. Neither answer is folded into the other."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from prm_judge import PrmJudgeError
from prm_judge.grouping import grouped
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Column, Row, Run, Table
from prm_judge.reviews import VOTES, Vote
from prm_judge_metrics_arena._options import TIE_RULES, FitOptions, Ties
from prm_judge_metrics_arena._orders import leads, places

_SECTION = "Votes"
_MOST_REASONS, _LONGEST_REASON = 500, 2000
_BENCHMARK = Column("benchmark", "Benchmark")


def vote_notes(run: Run, ties: Ties) -> Notes:
    if not (votes := run.votes):
        return Notes()
    from prm_judge_metrics_arena._ranking import rank_votes

    benchmarks = {row["benchmark"] for row in run.leaderboard}
    unstated = benchmarks.pop() if len(benchmarks) == 1 else "(not stated)"
    by_benchmark = grouped(votes, lambda vote: vote.benchmark or unstated)
    results = {result.key: result for result in run.results}
    measures = [metric.name for metric in run.metrics if metric.headline]
    notes, summary, standings, agreements = Notes(), {}, [], []
    for benchmark, own in sorted(by_benchmark.items()):
        try:
            ranking = rank_votes(own, FitOptions(ties=ties))
        except PrmJudgeError as error:
            notes += Notes.warning(
                "votes_unreadable", f"The votes on {benchmark} are left out. {error}"
            )
            continue
        for warning in ranking["warnings"]:
            notes += Notes.warning(
                f"votes_{warning['code']}", f"Votes on {benchmark}: {warning['message']}"
            )
        groups = _beside_progress(run, benchmark, ranking, measures)
        agreement = [
            {"measure": name}
            | _policy_agreement(groups, name)
            | _vote_agreement(own, results, name)
            for name in measures
        ]
        summary[benchmark] = ranking | {"agreement": agreement}
        standings += [row for rows in groups.values() for row in rows]
        agreements += [{"benchmark": benchmark} | row for row in agreement]
        notes += Notes(findings=_finding(benchmark, ranking, agreement))
    tables = (
        _ranking_table(standings, measures, ties),
        _agreement_table(agreements),
        _reason_table(votes, results),
    )
    return notes + Notes(tables=[t for t in tables if t.rows], summary={"votes": summary})


def _beside_progress(
    run: Run, benchmark: str, ranking: dict[str, Any], measures: list[str]
) -> dict[int | None, list[Row]]:
    """The ranked policies by group, each with its progress figures and their ranks in the group."""
    progress = {row["model"]: row for row in run.leaderboard if row["benchmark"] == benchmark}
    groups: dict[int | None, list[Row]] = defaultdict(list)
    for row in ranking["models"]:
        figures = {name: progress.get(row["model"], {}).get(name) for name in measures}
        ranks = {f"{name}_rank": None for name in measures}
        groups[row["group"]].append({"benchmark": benchmark, **row, **figures, **ranks})
    for name in measures:
        for rows in _comparable(groups, name):
            for row, place in zip(rows, places([row[name] for row in rows]), strict=True):
                row[f"{name}_rank"] = place
    return groups


def _comparable(groups: dict[int | None, list[Row]], measure: str) -> list[list[Row]]:
    """For each fitted group, the policies that have both answers."""
    return [[r for r in rows if r[measure] is not None] for group, rows in groups.items() if group]


def _policy_agreement(groups: dict[int | None, list[Row]], measure: str) -> Row:
    alike = opposite = split_by_votes = split_by_measure = pairs = 0
    for rows in _comparable(groups, measure):
        abilities, figures = (np.array([r[key] for r in rows]) for key in ("log_ability", measure))
        pairs += math.comb(len(rows), 2)
        for index in range(len(rows)):
            ahead, lead = leads(abilities, index) > 0, leads(figures, index)
            alike += int((ahead & (lead > 0)).sum())
            opposite += int((ahead & (lead < 0)).sum())
            split_by_votes += int(ahead.sum())
            split_by_measure += int((lead > 0).sum())
    scale = math.sqrt(split_by_votes * split_by_measure)
    tau = (alike - opposite) / scale if scale else None
    return {"pairs": pairs, "pairs_alike": alike, "pairs_opposite": opposite, "kendall_tau": tau}


def _vote_agreement(votes: list[Vote], results: dict[str, CaseResult], measure: str) -> Row:
    """How often the rollout that won a vote is the one that the measure puts higher."""
    agreed = []
    for vote in votes:
        pair = [results.get(key) for key in (vote.key_a, vote.key_b)]
        a, b = (result.metrics.get(measure) if result else None for result in pair)
        if vote.winner != "tie" and a is not None and b is not None and round(a - b, 9):
            agreed.append((a > b) == (vote.winner == "a"))
    share = sum(agreed) / len(agreed) if agreed else None
    return {"votes_compared": len(agreed), "votes_agreeing": share}


def _finding(benchmark: str, ranking: dict[str, Any], agreement: list[Row]) -> list[str]:
    groups = ranking["groups"]
    if not groups:
        return []
    leaders = " and ".join([row["model"] for row in ranking["models"] if row["rank"] == 1])
    finding = f"put {leaders} first"
    if groups[0]["penalty"]:
        finding += " in a penalised fit"
    if len(groups) > 1:
        finding = f"rank {len(groups)} groups of policies separately"
    sentence = f"The votes on {benchmark} ({ranking['num_votes']:,} cast) {finding}"
    shares = [
        f"with {row['measure']} on {row['pairs_alike']:,} of {row['pairs']:,}"
        for row in agreement
        if row["pairs"] and row["measure"] != "SR"
    ]
    if shares:
        sentence += f"; their order agrees {' and '.join(shares)} pairs of policies"
    return [sentence + "."]


def _ranking_table(rows: list[Row], measures: list[str], ties: Ties) -> Table:
    columns = [
        _BENCHMARK,
        Column("model", "Policy"),
        Column("group", "Group"),
        Column("rank", "Rank by votes"),
        Column("log_ability", "Log-ability"),
        Column("ci_low", "95% low"),
        Column("ci_high", "95% high"),
        Column("penalised", "Penalised fit"),
        *(Column(key, key.capitalize()) for key in ("wins", "losses", "ties")),
    ]
    is_needed = {
        "group": any(row["group"] not in (1, None) for row in rows),
        "penalised": any(row["penalised"] for row in rows),
    }
    columns = [column for column in columns if is_needed.get(column.key, True)]
    for name in measures:
        columns += [Column(name, name, "fraction"), Column(f"{name}_rank", f"Rank by {name}")]
    description = (
        "Two separate answers: which policy the voters preferred (Bradley–Terry), and how far the "
        f"judge says that it got. Ties are {TIE_RULES[ties]}. Ranks count only the policies that "
        "the votes link."
    )
    fitted = ("log_ability", "ci_low", "ci_high")
    shown = [row | {key: round(row[key], 2) for key in fitted if row["rank"]} for row in rows]
    return Table("vote_ranking", "Votes beside progress", columns, shown, description, _SECTION)


def _agreement_table(rows: list[Row]) -> Table:
    columns = [
        _BENCHMARK,
        Column("measure", "Measure"),
        Column("pairs", "Pairs of policies"),
        Column("pairs_alike", "Same order"),
        Column("pairs_opposite", "Opposite order"),
        Column("kendall_tau", "Kendall τb"),
        Column("votes_compared", "Votes compared"),
        Column("votes_agreeing", "Winner scored higher", "fraction"),
    ]
    description = (
        "Kendall τb compares the two rankings: 1 is the same order and −1 the reverse. The last "
        "columns take each decisive vote whose two rollouts the measure tells apart."
    )
    title = "Agreement of votes and progress"
    return Table("vote_agreement", title, columns, rows, description, _SECTION)


def _reason_table(votes: Sequence[Vote], results: dict[str, CaseResult]) -> Table:
    explained = [vote for vote in votes if vote.reason]
    rows = [
        {
            "benchmark": vote.benchmark,
            "task": vote.task,
            "trial": vote.trial or "",
            "model_a": vote.model_a,
            "model_b": vote.model_b,
            "preferred": {"a": vote.model_a, "b": vote.model_b, "tie": "(tie)"}[vote.winner],
            "reason": vote.reason[:_LONGEST_REASON],
            "cases": [key for key in (vote.key_a, vote.key_b) if key in results],
        }
        for vote in reversed(explained[-_MOST_REASONS:])
    ]
    columns = [
        *(Column(key, key.capitalize()) for key in ("benchmark", "task", "trial")),
        Column("model_a", "A"),
        Column("model_b", "B"),
        Column("preferred", "Preferred"),
        Column("reason", "Reason"),
    ]
    description = "Newest first."
    if len(explained) > _MOST_REASONS:
        description += (
            f" These are the last {_MOST_REASONS} of {len(explained):,}; {VOTES} has them all."
        )
    return Table("vote_reasons", "Written reasons", columns, rows, description, _SECTION)
