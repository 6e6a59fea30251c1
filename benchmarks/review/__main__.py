"""From `prmjudge serve FOLDERS` to the verdict, in Chromium, with a scripted labeller.

CUBE holds a folder of videos for each policy, and `cases.jsonl` with their labels. The labeller
gives those, three seconds after each rollout shows. The baseline is the same job with no judge.
Each job starts with an empty cache, and with the encoder downloaded.

python -m benchmarks.review CUBE [POLICY ...]
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from playwright.sync_api import Error, Page, TimeoutError, sync_playwright

import prm_judge
from prm_judge_review._rollouts import Rollouts
from tests.support import PRMJUDGE, chromium_path

SECONDS_A_ROLLOUT = 3
MAIN_VIDEO = "document.querySelector('#rollouts video')"
SHOWN = f"""(before) => document.body.ariaBusy === "false" && {MAIN_VIDEO}?.readyState >= 2
    && {MAIN_VIDEO}.src !== before && performance.now()"""
NOTE_KEYS = 'addEventListener("keydown", (event) => (window.pressedAt = event.timeStamp), true)'


@dataclass
class Figures:
    first_video: float = 0
    waits: list[float] = field(default_factory=list)
    waits_during_a_fit: list[float] = field(default_factory=list)
    verdict_delay: float = 0
    labels: int = 0
    seconds: float = 0
    verdict: str = ""


def label_until_the_verdict(page: Page, url: str, root: Path, truth, started: float) -> Figures:
    page.add_init_script(NOTE_KEYS)
    page.goto(url)
    page.wait_for_selector("#begin")
    page.keyboard.press("Enter")
    page.wait_for_url("**/label")
    page.wait_for_function(SHOWN, arg="")
    pressed = time.perf_counter()
    found = Figures(first_video=time.perf_counter() - started)
    rollouts = Rollouts(prm_judge.open_run(root), None)
    while not has_left(page):
        video = page.evaluate(f"{MAIN_VIDEO}.src")
        case = rollouts.by_token[video.split("/")[-3].rpartition(".")[2]]
        is_fitting = any(word in page.inner_text("#background") for word in ("Fitting", "watching"))
        pressed = time.perf_counter()
        page.keyboard.press("s" if truth[case.videos["video"].resolve()] == "success" else "f")
        found.labels += 1
        if found.labels < len(rollouts.cases):
            with contextlib.suppress(Error):  # the verdict may come first
                shown = page.wait_for_function(SHOWN, arg=video, timeout=10_000).json_value()
                wait = (shown - page.evaluate("pressedAt")) / 1000
                (found.waits_during_a_fit if is_fitting else found.waits).append(wait)
    found.verdict = page.inner_text(".guide-sentence")
    found.verdict_delay, found.seconds = (time.perf_counter() - t for t in (pressed, started))
    return found


def has_left(page: Page) -> bool:
    """Watches the rollout, unless the page goes on to the verdict."""
    with contextlib.suppress(TimeoutError):
        page.wait_for_url("**/verdict", timeout=1000 * SECONDS_A_ROLLOUT)
    return page.url.endswith("/verdict")


def measure(browser, folders: list[Path], truth, *flags: str) -> Figures:
    with tempfile.TemporaryDirectory() as scratch, browser.new_page(bypass_csp=True) as page:
        root, started = Path(scratch, "run"), time.perf_counter()
        environment = os.environ | {"PRMJUDGE_CACHE_DIR": f"{scratch}/cache", "BROWSER": "true"}
        environment.pop("OMP_NUM_THREADS", None)
        command = [PRMJUDGE, "serve", *folders, "--run-root", root, "--port", "0", *flags]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=environment, text=True
        ) as server:
            try:
                url = server.stdout.readline().split()[1]
                return label_until_the_verdict(page, url, root, truth, started)
            finally:
                server.terminate()


def waits(seconds: list[float]) -> str:
    if not seconds:
        return "none"
    return (
        f"median {statistics.median(seconds):.3f} s, at most {max(seconds):.3f} s ({len(seconds)})"
    )


def main(data: Path, policies: list[str]) -> None:
    cases = prm_judge.load_cases(data / "cases.jsonl")
    truth = {case.videos["video"].resolve(): case.label for case in cases}
    folders = [data / policy for policy in policies]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path())
        baseline = measure(browser, folders, truth, "--plugins", "no:prm_embedding")
        ours = measure(browser, folders, truth)
    for name, one in (("No judge", baseline), ("With the judge", ours)):
        print(
            f"{name}: {one.verdict}",
            f"  first video after {one.first_video:.1f} s",
            f"  next rollout: {waits(one.waits)}; during a fit: {waits(one.waits_during_a_fit)}",
            f"  verdict {one.verdict_delay:.1f} s after the last label",
            f"  {one.labels} labels, {one.seconds / 60:.1f} minutes from the command",
            sep="\n",
        )
    print(f"With the judge it takes {ours.seconds / baseline.seconds:.2f}× the time.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["relative_touch", "raw"])
