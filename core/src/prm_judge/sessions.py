"""What a command needs to judge cases itself, as `watch` and `doctor` do."""

from prm_judge._app.context import LOADING, RUNNING
from prm_judge._app.live import LiveRun
from prm_judge._app.session import Session
from prm_judge._runner.dry_run import CheckedCase, DryRun
from prm_judge._store.records import Record

__all__ = ["LOADING", "RUNNING", "CheckedCase", "DryRun", "LiveRun", "Record", "Session"]
