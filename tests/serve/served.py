"""Folders of simulated rollouts, and a real `prmjudge serve` that was given them."""

import os
import signal
import subprocess
from pathlib import Path

import httpx

import prm_judge
from prm_judge_review._rollouts import Rollouts
from tests.fitted.scenes import film
from tests.support import PRMJUDGE, encode_video, read_json, wait_until

ENCODER = Path(__file__).parents[1] / "data/fitted_1/encoder"
NO_LEARNER = ("--plugins", "no:prm_embedding")
TRIALS = 14


def is_success(policy, trial):
    return policy == "steady" or trial == 0


def make_folders(folder, policies=("steady", "clumsy"), trials=TRIALS):
    for place, policy in enumerate(policies):
        for trial in range(trials):
            pictures = film(is_success(policy, trial), 100 * place + trial)
            encode_video(folder / policy / f"{trial}.mp4", pictures)
    return folder


class Served:
    """Again after it has ended, it starts on the same port."""

    def __init__(self, cwd, *arguments):
        self.cwd, self.arguments, self.port = cwd, arguments, "0"

    def __enter__(self):
        browser = self.cwd / "browser"
        browser.write_text('#!/bin/sh\necho "$1" > opened\n')
        browser.chmod(0o755)
        with (self.cwd / "log").open("w") as log:
            self.process = subprocess.Popen(
                [PRMJUDGE, "serve", *self.arguments, "--port", self.port],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=self.cwd,
                env=os.environ | {"BROWSER": str(browser)},
            )
        first = self.process.stdout.readline()
        assert first.startswith("Open: "), self.log
        self.url = first.split()[1].rstrip("/")
        self.port = self.url.rpartition(":")[2]
        self.root = self.cwd / self.log.partition("The run's folder: ")[2].splitlines()[0]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        return self

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return (self.cwd / "log").read_text()

    def stop(self, how=signal.SIGKILL):
        """Returns what it printed."""
        self.http.close()
        self.process.send_signal(how)
        return "" if self.process.stdout.closed else self.process.communicate(timeout=120)[0]

    def post(self, path, status=200, **fields):
        reply = self.http.post(f"/review/{path}", json=fields)
        assert reply.status_code == status, reply.text
        return reply.json() if status == 200 else reply.text

    def truth(self, offer_id):
        """What a person would see in the offer's video."""
        case = Rollouts(prm_judge.open_run(self.root), None).by_token[offer_id.rpartition(".")[2]]
        path = case.videos["video"]
        return "success" if is_success(path.parent.name, int(path.stem)) else "failure"

    def label(self, number=1):
        for _ in range(number):
            offer = self.post("label/next")
            self.post("label", id=offer["id"], label=self.truth(offer["id"]))

    def wait_for(self, job, state):
        wait_until(lambda: self.post("verdict")["jobs"][job]["state"] == state)
        return self.post("verdict")["jobs"][job]

    def verdict_on_disk(self):
        return read_json(self.root / "run_summary.json")["verdicts"][0]
