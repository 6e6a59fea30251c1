"""A judge that notes where it runs, starts a child process, and can be held up or crashed."""

import os
import signal
import subprocess
import time

from prm_judge.files import append_jsonl
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace


class Witness(BasePRMAdapter):
    def on_worker_start(self, context):
        self.folder = context.run_root.parent
        self.node = os.environ.get("NODE_NAME")
        child = subprocess.Popen(["sleep", "600"])
        worker = {
            "node": self.node,
            "pids": [os.getpid(), child.pid],
            "visible": os.environ.get("CUDA_VISIBLE_DEVICES"),
            "gpus": context.gpus,
        }
        append_jsonl(self.folder / "workers.jsonl", worker)

    def predict(self, case, output_dir):
        append_jsonl(self.folder / "started.jsonl", {"case_id": case.case_id, "node": self.node})
        if case.metadata.get("crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        while case.metadata.get("held") and not (self.folder / "release").exists():
            time.sleep(0.05)
        return ProgressTrace(case.case_id, case.progress)
