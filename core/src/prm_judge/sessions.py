"""What a command needs to judge cases itself, as `watch` and `doctor` do."""

from prm_judge._app.context import LOADING, RUNNING
from prm_judge._app.live import LiveRun
from prm_judge._app.session import Session
from prm_judge._runner.dry_run import CheckedCase, DryRun
from prm_judge._store.records import Record

OPERATOR = "operator"
"""The reviewer of labels that are given while the trials run, and so in sight of the policy."""

__all__ = [
    "LOADING",
    "OPERATOR",
    "RUNNING",
    "CheckedCase",
    "DryRun",
    "LiveRun",
    "Record",
    "Session",
]
