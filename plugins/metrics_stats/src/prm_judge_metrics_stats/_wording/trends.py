"""`--over FIELD` as an answer and its table."""

from prm_judge.records import Notes
from prm_judge.results import Column, Row, Table
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.trends import Trends
from prm_judge_metrics_stats._wording import sentences


def trend_notes(found: Trends, replicate: str | None) -> Notes:
    notes = Notes(
        tables=[_table(found, replicate)] if found.cells else [],
        config={"over": found.over},
        summary={"trends": found.rows, "best_checkpoints": found.best},
    )
    return notes + sentences.lacking_notes(found.over, found.lacking)


def _best(over: str, row: Row) -> str:
    rate, low, high = (100 * row[key] for key in ("mean", "ci_low", "ci_high"))
    text = (
        f"{row['model']} is best at {over} {row['value']}: {rate:.0f}% ({low:.0f} to {high:.0f}, "
        f"as the pick of {row['of']})"
    )
    if row["level_with"]:
        return f"{text}; {listed(row['level_with'], 4)} can't be told from it."
    return f"{text}; it leads the rest." if row["of"] > 1 else f"{text}."


def _table(found: Trends, replicate: str | None) -> Table:
    over, cells, best, label = found.over, found.cells, found.best, sentences.LABELS[found.measure]
    answers = [_best(over, row) for row in sorted(best, key=lambda row: -row["mean"])[:3]]
    if found.measure == "progress":
        answers.insert(0, "These figures are where the judge's curves end, not success.")
    seeds = min(cell["seeds"] for cell in cells)
    spread = f"Ranges include the spread between {count(seeds, 'training run')}."
    if seeds == 1:
        spread = (
            f"With one {replicate or 'training run'}, a range speaks for that checkpoint alone."
        )
    columns = [
        *sentences.POLICY,
        Column("value", over),
        Column("success", label, "rate"),
        *sentences.RATE_ENDS,
        Column("marked", "Among the best"),
        Column("seeds", "Training runs"),
        Column("source", "Source"),
    ]
    description = sentences.marked_if_unchecked(" ".join([*answers, spread]), cells)
    return Table(
        "trends", f"{label} over {over}", columns, cells, description, "Checkpoints", "curves"
    )
