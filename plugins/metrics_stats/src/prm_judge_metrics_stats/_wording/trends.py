"""`--over FIELD` as an answer and its table."""

from collections.abc import Mapping

from prm_judge.records import Notes
from prm_judge.results import Column, Row, Table
from prm_judge.text import count, listed
from prm_judge_metrics_stats._questions.trends import Trends
from prm_judge_metrics_stats._wording import sentences

_MEAN: sentences.Keys = ("mean", "ci_low", "ci_high")
_SLOPE: sentences.Keys = ("slope", "ci_low", "ci_high")
_MOST_NAMED, _MANY_STEPS = 3, 10


def trend_notes(found: Trends, replicate: str | None, seconds: Mapping[str, float | None]) -> Notes:
    """`seconds` has those of each benchmark's gauge."""

    def scale(row: Row) -> float | None:
        return seconds[row["benchmark"]] if row.get("metric", found.measure) == "time" else None

    def in_unit(rows: list[Row]) -> list[Row]:
        return [sentences.converted(row, scale(row), [_MEAN]) for row in rows]

    def named(rows: list[Row]) -> list[Row]:
        return [r | {"model": r["model"] + sentences.on_benchmark(r, seconds)} for r in rows]

    tests = sorted(named(found.tests), key=lambda row: row["p"])
    answers = [_direction(found, row, scale(row)) for row in tests[:_MOST_NAMED]]
    best = sorted(named(found.best), key=lambda row: -row["mean"])[:_MOST_NAMED]
    # Of a few checkpoints one wants the best. Among many steps that are level, the best is luck.
    wants_the_best = not _is_of_runs(found) and all(row["of"] < _MANY_STEPS for row in best)
    if wants_the_best or not answers:
        answers = [*(_best(found, row) for row in in_unit(best)), *answers]
    else:
        answers += [
            _best(found, row) for row in in_unit(best) if len(row["level_with"]) <= _MOST_NAMED
        ]
    if names := [value for value in found.unordered if isinstance(value, str)]:
        answers.append(
            f"No trend is tested, since the order of {listed(names)} is not known. Give numbers, "
            "or dates as 2026-03-01."
        )
    cells = [cell | {"success": cell["mean"]} for cell in in_unit(found.cells)]
    notes = Notes(
        tables=[_table(found, cells, answers, replicate)] if cells else [],
        config={"over": found.over},
        summary={
            "trends": in_unit(found.rows),
            "best_checkpoints": in_unit(found.best),
            "trend_tests": [_entry(row, scale(row)) for row in found.tests],
        },
    )
    return notes + sentences.lacking_notes(found.over, found.lacking)


def _is_of_runs(found: Trends) -> bool:
    return found.over.lower() in ("date", "run")


def _entry(row: Row, seconds: float | None) -> Row:
    """In seconds, a policy that improves has a time that is falling."""
    entry = sentences.converted(row, seconds, [], [_SLOPE])
    if seconds and row["direction"]:
        entry["direction"] = "rising" if entry["slope"] > 0 else "falling"
    return entry | ({"tasks": [_entry(t, seconds) for t in row["tasks"]]} if "tasks" in row else {})


def _direction(found: Trends, row: Row, seconds: float | None) -> str:
    sign = -1 if row["direction"] == "falling" else 1
    # A line through a curve that levels off may span more than there is.
    whole, *ends = (max(-1, min(1, sign * row[key] * row["steps"])) for key in _SLOPE)
    change = sentences.amount(seconds, whole, *sorted(ends))
    over, subject = found.over, f"{row['model']} is"
    span = f"from the first {over} to the last"
    if row["direction"]:
        words = ("getting quicker", "getting slower") if seconds else ("rising", "falling")
        each = abs(row["slope"]) * (seconds or 100)
        text = (
            f"{subject} {words[sign < 0]}: by {change} {span}, or {each:.2g}"
            f"{' s' if seconds else ''} from each to the next."
        )
    else:
        verb = "the time saved changes" if seconds else "it changes"
        text = f"{subject} not shown to rise or fall: {verb} by {change} {span}."
    drops = {t["task"]: min(1, -t["slope"] * row["steps"]) for t in row["tasks"] if t["slope"] < 0}
    if fell := [f"{task} (by {sentences.amount(seconds, drop)})" for task, drop in drops.items()]:
        return f"{text} Tasks that {'slowed' if seconds else 'fell'}: {listed(fell, 6)}."
    return f"{text} No task is shown to get worse." if row["num_tasks"] > 1 else text


def _best(found: Trends, row: Row) -> str:
    figure = sentences.figure(found.measure, *map(row.get, _MEAN)).removesuffix(")")
    text = f"{row['model']} is best at {found.over} {row['value']}: {figure}"
    text += f", as the pick of {row['of']})"
    if row["level_with"]:
        return f"{text}; {listed(row['level_with'], 4)} can't be told from it."
    return f"{text}; it leads the rest." if row["of"] > 1 else f"{text}."


def _table(found: Trends, cells: list[Row], answers: list[str], replicate: str | None) -> Table:
    over, label = found.over, sentences.LABELS[found.measure]
    if found.measure == "progress":
        answers = ["These figures are where the judge's curves end, not success.", *answers]
    seeds = min(cell["seeds"] for cell in cells)
    spread = f"Intervals include the spread between {count(seeds, 'training run')}."
    if seeds == 1:
        spread = (
            f"With one {replicate or 'training run'}, an interval speaks for that checkpoint alone."
        )
    is_of_runs = _is_of_runs(found)
    if seeds > 1 or not is_of_runs:
        answers = [*answers, spread]
    columns = [
        *sentences.POLICY,
        Column("value", over),
        Column("success", label, sentences.units_of(found.measure)[0]),
        *sentences.ends_of(found.measure),
        Column("marked", "Among the best"),
        Column("seeds", "Training runs"),
        Column("source", "Source"),
    ]
    description = sentences.marked_if_unchecked(" ".join(answers), cells)
    section = "Trend" if is_of_runs else "Checkpoints"
    return Table("trends", f"{label} over {over}", columns, cells, description, section, "curves")
