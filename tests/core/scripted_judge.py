"""A judge that does what each case's metadata says, and logs every call to $JUDGE_LOG."""

import json
import os
import signal
import subprocess
import sys
import time
import zlib
from pathlib import Path

import attrs

from prm_judge import frames
from prm_judge.plugin import Judge, hookimpl, option
from prm_judge.prm.base import BasePRMAdapter, BatchedAdapter, CaseInputs, CasePlan, Prepared
from prm_judge.schema import Gap, ProgressTrace


def log(event, **details):
    with open(os.environ["JUDGE_LOG"], "a") as file:
        file.write(json.dumps({"event": event, "pid": os.getpid(), **details}) + "\n")


def misbehave(action, output_dir):
    if action == "die_once" and not (output_dir / ".died").exists():
        (output_dir / ".died").touch()
        action = "die"
    if action == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if action == "hang":
        time.sleep(600)
    if action == "raise" and not os.environ.get("JUDGE_MENDED"):
        raise RuntimeError("scripted fault")


@attrs.frozen
class Options:
    gain: float = option(1.0, "Scales every curve.")
    weights: str = option("v1", "Stands for the weights' identity.", affects_results=False)
    on_load: str = option("", "What to do while loading.", affects_results=False)
    broken_gpus: tuple[str, ...] = option((), "Where every case fails.", affects_results=False)
    breaks_by: str = option("raise", "How it fails there.", affects_results=False)
    api_token: str = option("", "A secret.", secret=True)


class Scripted(BasePRMAdapter):
    def __init__(self, options):
        self.options = options

    def fingerprint(self):
        return {"weights": self.options.weights} if self.options.weights else None

    def case_inputs(self, case):
        clips = {view: case.clip(view) for view in case.videos}
        return CaseInputs(clips=clips, values=case.metadata)

    def plan_case(self, case):
        return CasePlan(cost=case.metadata.get("cost"))

    def on_worker_start(self, context):
        child = None
        if self.options.on_load == "spawn":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid
        self.devices, threads = map(os.environ.get, ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS"))
        log("load", devices=self.devices, threads=threads, child=child)
        if self.options.broken_gpus and self.devices not in self.options.broken_gpus:
            time.sleep(1)  # so that the broken ones get the first cases
        misbehave(self.options.on_load, context.run_root)

    def close(self):
        log("close")

    def predict(self, case, output_dir):
        log("judge", case=case.case_id)
        if self.options.broken_gpus and self.devices in self.options.broken_gpus:
            misbehave(self.options.breaks_by, output_dir)
        time.sleep(case.metadata.get("sleep", 0))
        misbehave(case.metadata.get("do"), output_dir)
        if case.videos:
            frames.read_frames(case.clip(), [0])
        (output_dir / "reply.txt").write_text(case.task)
        top = zlib.crc32(case.task.encode()) % 100 / 100 * self.options.gain
        gaps = [Gap(3, "no reply", retryable=True)] if case.metadata.get("gap") else []
        curve = [top * step / 9 for step in range(10)]
        return ProgressTrace(case.case_id, curve, source_scale="0_1", gaps=gaps)


class Staged(BatchedAdapter):
    batch_size = 8

    def __init__(self, options):
        pass

    def prepare(self, case, output_dir):
        log("prepare", case=case.case_id)
        misbehave(case.metadata.get("in_prepare"), output_dir)
        return Prepared(range(10), (case, output_dir), case.metadata.get("nbytes", 0))

    def score(self, prepared, batch):
        case, output_dir = prepared.context
        if len(batch) > case.metadata.get("fits", 8):
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        time.sleep(case.metadata.get("sleep", 0))
        misbehave(case.metadata.get("do"), output_dir)
        log("score", case=case.case_id, size=len(batch))
        return [item / 10 for item in batch]

    def assemble(self, case, prepared, scores, output_dir: Path):
        log("done", case=case.case_id)
        return ProgressTrace(case.case_id, scores, source_scale="0_1")


@hookimpl
def prmjudge_judges():
    return [Judge("scripted", Scripted, options=Options), Judge("staged", Staged, options=Options)]
