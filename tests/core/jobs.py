"""Drive real runs of the scripted judge."""

import subprocess
from pathlib import Path

from tests.support import CORE_ONLY, PRMJUDGE, is_alive, prmjudge, read_jsonl, records, write_jsonl

JUDGE_FILE = Path(__file__).with_name("scripted_judge.py")


class Job:
    def __init__(self, folder, monkeypatch):
        self.folder, self.root = folder, folder / "run"
        self.manifest, self.log = folder / "cases.jsonl", folder / "judge.log"
        self.log.touch()
        monkeypatch.setenv("JUDGE_LOG", str(self.log))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def write(self, rows):
        rows = [{}] * rows if isinstance(rows, int) else rows
        base = {"task_name": "stack", "progress": [0]}
        lines = [{"case_id": f"c{i}", "task": f"t{i}", **base, **row} for i, row in enumerate(rows)]
        write_jsonl(self.manifest, lines)
        return self

    def arguments(self, *flags):
        plugins = ["--plugins", JUDGE_FILE, CORE_ONLY, "--prm", "scripted"]
        words = ["run", "--manifest", self.manifest, *plugins, "--run-root", self.root, *flags]
        return [str(word) for word in words]

    def run(self, *flags, **options):
        return prmjudge(*self.arguments(*flags), **options)

    def start(self, *flags, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([PRMJUDGE, *self.arguments(*flags)], **pipes, **options)

    def events(self, name=None):
        return [row for row in read_jsonl(self.log) if name in (None, row["event"])]

    def judged(self):
        return [row["case"] for row in self.events("judge")]

    def forget(self):
        self.log.write_text("")

    def results(self, root=None):
        keys = ("case_id", "status", "progress_raw", "progress_processed", "metrics")
        return [[row.get(key) for key in keys] for row in records(root or self.root).values()]

    def survivors(self):
        loads = self.events("load")
        pids = [pid for row in loads for pid in (row["pid"], row["child"]) if pid]
        return [pid for pid in pids if is_alive(pid)]
