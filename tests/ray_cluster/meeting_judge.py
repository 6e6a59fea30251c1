"""The example's pixel judge, which notes its host and waits until two hosts have a rollout."""

import runpy
import socket
import time
from pathlib import Path

from prm_judge.prm.base import BasePRMAdapter

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin" / "pixel_judge.py"


class Meeting(BasePRMAdapter):
    def on_worker_start(self, context):
        self.judge = runpy.run_path(str(EXAMPLE))["PixelJudge"]()
        self.folder = context.run_root.parent

    def predict(self, case, output_dir):
        (self.folder / f"{socket.gethostname()}.host").touch()
        deadline = time.monotonic() + 60
        while len(list(self.folder.glob("*.host"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.judge.predict(case, output_dir)
