"""What a command needs to judge cases itself, as `watch`, `serve` and `doctor` do."""

from prm_judge._app.context import LOADING, RUNNING
from prm_judge._app.live import LiveRun, quietly
from prm_judge._app.session import Session
from prm_judge._base.errors import BusyError
from prm_judge._cases.sources import split_source
from prm_judge._plugins.install_hints import install_hint
from prm_judge._runner.dry_run import CheckedCase, DryRun
from prm_judge._store.records import Record

OPERATOR = "operator"
"""The reviewer of labels that are given while the trials run, and so in sight of the policy."""

__all__ = [
    "LOADING",
    "OPERATOR",
    "RUNNING",
    "BusyError",
    "CheckedCase",
    "DryRun",
    "LiveRun",
    "Record",
    "Session",
    "install_hint",
    "quietly",
    "split_source",
]
