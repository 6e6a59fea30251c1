"""The HTML report of a large run: its cost to write, its size, and how soon it answers.

python -m benchmarks.report [CASES]
"""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from benchmarks._measure import measure_python
from benchmarks.recorded import write_manifest
from prm_judge import frames

TARGET_SECONDS, TARGET_MB = 3, 15
SMALL = 100


def make_run(folder: Path, cases: int) -> Path:
    """Simulated curves, each with an H.264 file of its own."""
    (folder / "videos").mkdir(parents=True)
    np.save(folder / "frames.npy", np.zeros((100, 96, 160, 3), np.uint8))
    frames.write_video(folder / "frames.npy", folder / "video.mp4")
    for index in range(cases):
        shutil.copyfile(folder / "video.mp4", folder / "videos" / f"{index}.mp4")
    manifest, root = write_manifest(folder / "cases.jsonl", cases), folder / "run"
    arguments = ["--manifest", manifest, "--prm", "recorded", "--run-root", root]
    measure_python("-m", "prm_judge", "run", *arguments)
    return root


def open_page(browser: Browser, root: Path) -> list[float]:
    """Seconds until the page answers, until every chart is drawn, and for one search."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.add_init_script(
        """window.times = [];
        new MutationObserver(() => times.push(performance.now() / 1000))
            .observe(document, {subtree: true, attributeFilter: ["data-state"]});"""
    )
    page.goto((root / "visualizations" / "report.html").as_uri())
    page.wait_for_selector("body[data-state=drawn]", timeout=120_000)
    start = time.perf_counter()
    page.get_by_label("Search rollouts").fill("policy_3")
    page.wait_for_selector("#case-list li:first-child:has-text('policy_3')")
    times = [*page.evaluate("times"), time.perf_counter() - start]
    page.close()
    return times


def main() -> None:
    cases = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        small, large = make_run(Path(folder, "a"), SMALL), make_run(Path(folder, "b"), cases)
        rebuild = ["-m", "prm_judge", "report", "--run-root", large]
        whole = measure_python(*rebuild)
        without = measure_python(*rebuild, "--plugins", "no:report_html")
        chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium)
        base, times = (
            [statistics.median(t) for t in zip(*loads, strict=True)]
            for loads in ([open_page(browser, root) for _ in range(3)] for root in (small, large))
        )
        megabytes = (large / "visualizations" / "report.html").stat().st_size / 1e6
    print(f"{cases:,} cases: {megabytes:.1f} MB, {megabytes / TARGET_MB:.2f}x the {TARGET_MB} MB")
    print(
        f"  writing it adds {whole.cpu - without.cpu:.1f} s of CPU and "
        f"{whole.peak_mib - without.peak_mib:.0f} MiB; {whole.cpu / without.cpu:.2f}x "
        "a rebuild without it"
    )
    steps = (f"interactive (target {TARGET_SECONDS} s)", "every chart drawn", "one search")
    for step, seconds, baseline in zip(steps, times, base, strict=True):
        print(f"  {step}: {seconds:.2f} s, {seconds / baseline:.1f}x a report of {SMALL} cases")


if __name__ == "__main__":
    main()
