"""Follow the guides, and take the manual's pictures: python -m docs.pictures"""

import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from tests import manual
from tests.support import chromium_path

IMAGES = Path(__file__).parent / "images"
# Each picture's run, its place in the report, and the part of the page to keep.
_OF_REPORTS = {
    "report": ("demo", "", None),
    "funnel": ("rubric", "", "#about-where-they-differ"),
    "stopped": ("live", "", None),
    "trends": ("week", "", "#about-trend"),
    "explorer": ("timed", "view=explorer&case={drop}&t=3.4", "#explorer"),
    "metric": ("timed", "", "#leaderboard table"),
}
_DROP = "simulated_tabletop/scripted_clumsy/stack_blocks/stack_blocks-clumsy-0"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        clone = manual.make_clone(Path(scratch))
        browser = playwright.chromium.launch(executable_path=chromium_path())
        page = browser.new_page(bypass_csp=True)
        manual.execute([sys.executable, "examples/demo/run.py"], clone)
        for guide in ("rubric-and-paper", "stop-early", "nightly", "plugin"):
            manual.follow(manual.GUIDES / f"{guide}.md", clone)
        for name, (run, place, part) in _OF_REPORTS.items():
            report = clone / "eval" / "results" / run / "visualizations" / "report.html"
            page.goto("about:blank")
            page.goto(f"{report.as_uri()}#{place.format(drop=_DROP)}")
            _save(page, name, part)
        _of_the_served_pages(page, clone)


def _of_the_served_pages(page: Page, clone: Path) -> None:
    with manual.serving_the_demo(clone) as address:
        page.goto(address)
        page.wait_for_selector("#begin")
        _save(page, "start", height=370)
        page.keyboard.press("Enter")
        page.wait_for_url("**/label")
        _save(page, "label", height=690)
        print(manual.label_until_the_verdict(page, clone), "labels gave a verdict.")
        page.get_by_role("button", name="Save the judge").click(trial=True, timeout=120_000)
        _save(page, "verdict", height=340)


def _save(page: Page, name: str, part: str | None = None, height: int = 545) -> None:
    page.set_viewport_size({"width": 1200, "height": height})
    page.wait_for_timeout(3000)  # for charts and videos
    path = IMAGES / f"{name}.png"
    if part:
        page.locator(part).first.screenshot(path=path, style="nav { display: none }")
    else:
        page.screenshot(path=path)
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


if __name__ == "__main__":
    main()
