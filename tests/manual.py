"""The manual's pages, and a place to follow them in."""

import contextlib
import csv
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import prm_judge
from prm_judge_review._rollouts import Rollouts
from tests.review.site import READY
from tests.support import EXAMPLES, REPOSITORY, wait_until

GUIDES = REPOSITORY / "docs" / "guides"
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "plugins/*/README.md", "examples/README.md")
    for page in REPOSITORY.glob(pattern)
)
STAGES = ("none", "reach", "lift", "carry", "place")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def make_clone(folder):
    """Looks like the repository's root, but what commands write stays out of it."""
    for name in ("examples", "tests"):
        (folder / name).symlink_to(REPOSITORY / name)
    (folder / "eval").mkdir()
    for script in ("run_eval.sh", "run_judge.py"):
        (folder / "eval" / script).write_bytes((REPOSITORY / "eval" / script).read_bytes())
    # The guide to plugins has its reader save this.
    (folder / "half_time.py").write_text(blocks(GUIDES / "plugin.md", "python")[1])
    return folder


def environment():
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "BROWSER": "true"}


def execute(command, folder):
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def follow(page, folder):
    """Blocks that need a large model, a server or the user's own files are marked `sh` instead."""
    return execute(["bash", "-euo", "pipefail", "-c", "".join(blocks(page, "bash"))], folder)


def true_stages():
    """The simulator's, for the demo's videos, by policy and trial."""
    with (EXAMPLES / "demo" / "all_labels.csv").open() as file:
        return {(row["policy"], int(row["trial"])): row["stage"] for row in csv.DictReader(file)}


@contextlib.contextmanager
def serving_the_demo(folder):
    """The address of the server that the first guide starts."""
    command = [*shlex.split(blocks(GUIDES / "compare-videos.md", "sh")[0]), "--port", "0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


def label_until_the_verdict(page, folder):
    """From the labelling page, by the simulator's stages. Gives the number of labels."""
    [params] = folder.glob("eval/results/*/.serve.json")
    rollouts, truth = Rollouts(prm_judge.open_run(params.parent), None), true_stages()
    answered = []
    answerable = f"{READY} #rollouts video"

    def next_video():
        if page.url.endswith("/verdict"):
            return "none"
        with contextlib.suppress(Exception):  # the page may be leaving for the verdict
            video = page.evaluate("css => document.querySelector(css)?.src", answerable)
            return video not in answered and video

    while True:
        wait_until(next_video)
        page.wait_for_timeout(700)  # the last answer may yet bring the verdict
        if (video := next_video()) == "none":
            return len(answered)
        if video:
            case = rollouts.by_token[video.split("/")[-3].rpartition(".")[2]]
            digit = str(STAGES.index(truth[case.model, case.trial]))
            page.keyboard.type("11" if digit == "1" else digit)
            answered.append(video)
