"""What every tracker is sent."""

import re
from collections.abc import Sequence
from typing import Any

import attrs

from prm_judge.columns import Columns, of_one_type, rollout_columns
from prm_judge.digests import value_digest
from prm_judge.results import Row, Run, Standing
from prm_judge_report_html.sharing import shareable

PREFIX = "prm_judge"
# Figures, and the names that tell whose they are. Paths and metadata stay on this machine.
_OF_A_ROLLOUT = (
    *("benchmark", "model", "task_name", "case_id", "trial", "status"),
    *("label", "success", "judge_success", "outcome_source", "failure_kind"),
    *("credit", "stage", "time_to_success", "interventions"),
)
# What people typed stays too: tables that list it, and the column that quotes it.
_TYPED, _QUOTING = {"reason", "opinions"}, {"grows"}
_MEASURES = ("success", "credit", "time")


@attrs.frozen
class Content:
    name: str
    verdict: str
    settings: dict[str, Any]
    figures: dict[str, float]
    """An undefined figure is left out."""
    tables: dict[str, Columns]


def content_of(run: Run) -> Content:
    run, figures = shareable(run), {}
    for row in run.leaderboard:
        for metric in run.metrics:
            figures[_tag(row["benchmark"], row["model"], metric.name)] = row.get(metric.name)
    standings = []
    for verdict in run.verdicts:
        for standing in verdict.policies:
            standings.append({"benchmark": verdict.benchmark, **attrs.asdict(standing)})
            for key in (*(k for m in _MEASURES for k in Standing.fields_of(m)), "progress"):
                figures[_tag(verdict.benchmark, standing.model, key)] = getattr(standing, key)
    metrics, rollouts = [metric.name for metric in run.metrics], rollout_columns(run, run.results)
    if not any(figure.measure == "credit" for figure in run.outcomes):
        rollouts["credit"] = []  # It would only repeat the successes.
    names = ["num_cases", "num_errors", *metrics, *_MEASURES]
    policies, tasks = (
        [row | _measured(run, row) for row in rows]
        for rows in (run.ranked(run.leaderboard), run.groups)
    )
    tables = {
        "verdict": _columns(standings, [*standings[0]] if standings else []),
        "leaderboard": _columns(policies, ["benchmark", "model", *names]),
        "tasks": _columns(tasks, ["benchmark", "model", "task", *names]),
        "rollouts": {name: rollouts[name] for name in (*_OF_A_ROLLOUT, *metrics)},
    }
    for table in run.tables:
        keys = [column.key for column in table.columns if column.key not in _QUOTING]
        if _TYPED.isdisjoint(keys):
            tables.setdefault(_safe(table.name), _columns(table.rows, keys))
    said = [text for v in run.verdicts for text in (v.sentence, v.basis, v.next_step.text) if text]
    warnings = [f"Warning: {warning.message}" for warning in run.warnings]
    return Content(
        run.root.name,
        "\n\n".join([*(said or run.findings), *warnings]),
        {"judge": run.params.get("prm"), "run": run.root.name, **run.config},
        {tag: float(value) for tag, value in figures.items() if value is not None},
        {name: filled for name, table in tables.items() if (filled := _without_blanks(table))},
    )


def _measured(run: Run, row: Row) -> Row:
    return {name: figure.value for name in _MEASURES if (figure := run.figure_of(row, name))}


def _without_blanks(table: Columns) -> Columns:
    return {key: cells for key, cells in table.items() if any(c is not None for c in cells)}


def _columns(rows: Sequence[Row], keys: list[str]) -> Columns:
    return {key: of_one_type([row.get(key) for row in rows]) for key in keys}


def _tag(*parts: str) -> str:
    return "/".join([PREFIX, *map(_safe, parts)])


def _safe(name: str) -> str:
    """MLflow makes a path of a name. Two names never become one."""
    plain = re.sub(r"[^\w.-]+", "_", name)[:60].strip(".")
    return name if plain == name else f"{plain}_{value_digest(name)[:6]}"
