"""`prmjudge rank`."""

import itertools
from collections.abc import Iterator
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.files import to_json
from prm_judge.results import Row
from prm_judge.reviews import VOTES, read_votes, vote_files
from prm_judge_metrics_arena._options import TIE_RULES, RankOptions

_ERRORS = {
    "sandwich": "sandwich errors",
    "fisher": "Fisher errors",
    "task": "sandwich errors clustered by task",
}


def rank(options: RankOptions) -> dict[str, Any]:
    from prm_judge_metrics_arena._ranking import rank_votes

    path = options.file
    files = vote_files(path) if path.is_dir() else [path]
    if not files:
        raise PrmJudgeError(
            f"{options.file} has no {VOTES}. Collect votes with `prmjudge serve --vote`."
        )
    votes = (vote for file in files for vote in read_votes(file, None, options.columns))
    if options.benchmark is not None:
        votes = (vote for vote in votes if vote.benchmark == options.benchmark)
    ranking = rank_votes(votes, options)
    if not ranking["num_votes"]:
        scope = "" if options.benchmark is None else f" on the benchmark {options.benchmark}"
        raise PrmJudgeError(
            f"{path} holds no votes between two policies{scope}. Each line needs model_a, model_b "
            "and winner."
        )
    return ranking


def render(ranking: dict[str, Any], options: RankOptions) -> str:
    if options.json:
        return to_json(ranking, indent=True).decode()
    return "\n".join(_lines(ranking))


def _lines(ranking: dict[str, Any]) -> Iterator[str]:
    for warning in ranking["warnings"]:
        yield f"Warning [{warning['code']}]: {warning['message']}\n"
    for number, rows in itertools.groupby(ranking["models"], lambda row: row["group"]):
        yield _heading(ranking["groups"], number)
        yield f"Rank  Log-ability     SE  {'95% interval':>16}     Wins   Losses     Ties  Policy"
        yield from map(_row, rows)
        yield ""
    ties = f"{ranking['num_ties']:,}, {TIE_RULES[ranking['ties']]}"
    yield f"Votes: {ranking['num_votes']:,}. Ties: {ties}."


def _heading(groups: list[Row], number: int | None) -> str:
    if number is None:
        return "Not ranked"
    group = groups[number - 1]
    parts = [
        f"Penalised fit (λ = {group['penalty']:g})" if group["penalty"] else "Bradley-Terry fit",
        _ERRORS[group["errors"]],
        *([] if group["nu"] is None else [f"tie parameter ν = {group['nu']:.3g}"]),
    ]
    return f"Group {number}: {', '.join(parts)}" if len(groups) > 1 else ", ".join(parts)


def _row(row: Row) -> str:
    figures = f"{'-':>4}"
    if row["rank"]:
        interval = f"[{row['ci_low']:+.2f}, {row['ci_high']:+.2f}]"
        figures = f"{row['rank']:4}  {row['log_ability']:+11.3f}  {row['se']:5.3f}  {interval:>16}"
    record = "".join(f"{row[key]:9,}" for key in ("wins", "losses", "ties"))
    # The name comes last, so that no length or script of name breaks the columns.
    return f"{figures:42}{record}  {' '.join(row['model'].splitlines())}"
