"""Turn robot rollout videos into progress curves, metrics and reports."""

from prm_judge._app.api import (
    check,
    command,
    compare,
    doctor,
    export,
    fit,
    gate,
    list_plugins,
    load_cases,
    merge,
    open_run,
    plan,
    rank,
    report,
    run,
    serve,
    watch,
)
from prm_judge._base.errors import CaseError, PrmJudgeError

__all__ = [
    "CaseError",
    "PrmJudgeError",
    "check",
    "command",
    "compare",
    "doctor",
    "export",
    "fit",
    "gate",
    "list_plugins",
    "load_cases",
    "merge",
    "open_run",
    "plan",
    "rank",
    "report",
    "run",
    "serve",
    "watch",
]
