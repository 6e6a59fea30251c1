"""Make runs, serve them, and read the report as a person does."""

import contextlib
import io
import signal
import subprocess
from pathlib import Path

from PIL import Image

import prm_judge
from tests.support import PRMJUDGE, frame_number, write_jsonl

RICH_PLUGIN = Path(__file__).with_name("rich_plugin.py")


def make_run(folder, rows, **options):
    manifest = write_jsonl(folder / "cases.jsonl", [{"task": "stack", **row} for row in rows])
    options = {"prm": "recorded", "smoothing": "none", "outlier_method": "none"} | options
    options.setdefault("success_threshold", 0.99)
    run = prm_judge.run(manifest, run_root=folder / "run", **options)
    assert not [warning for warning in run.warnings if warning.code == "plugin_failed"]
    return run


def file_url(run):
    return (run.report_dir / "report.html").as_uri()


@contextlib.contextmanager
def serving(root, *flags):
    """Gives the server's origin. Afterwards, Ctrl-C must stop it quietly."""
    command = [PRMJUDGE, "serve", "--run-root", root, "--port", "0", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith("Report: "), server.stderr.read()
            server.origin = line.split()[1].removesuffix("/report.html")
            # Read now, since `communicate` goes past what `readline` has buffered.
            server.addresses = "".join(iter(server.stdout.readline, "Stop with Ctrl-C.\n"))
            yield server
        finally:
            server.send_signal(signal.SIGINT)
            server.errors = server.communicate(timeout=60)[1]
    assert "Traceback" not in server.errors, server.errors


class Report:
    """A browser tab that notes every console error and every request to another site."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._note)
        page.on("request", self._check)

    def _note(self, message):
        # A served page goes on asking for the run's version after a test has stopped the server.
        if message.type == "error" and not message.location["url"].endswith("/version"):
            self.faults.append(message.text)

    def _check(self, request):
        if not request.url.startswith(("data:", "blob:", self.origin)):
            self.faults.append(f"a request for {request.url}")

    def open(self, url):
        self.origin = "file://" if url.startswith("file:") else url.partition("/report.html")[0]
        self.page.goto("about:blank")
        self.page.goto(url)
        self.page.wait_for_selector("body[data-state=drawn]")
        return self.page

    def follow(self, address):
        self.page.evaluate("address => { location.hash = address; }", address)

    def fact(self, name, within=".lane"):
        return self.page.locator(f'{within} [data-fact="{name}"] dd').first

    def listed(self):
        return self.page.locator("#case-list .id")

    def mark(self, figure, *words):
        """A chart's mark, by the words that a screen reader gives for it."""
        label = "".join(f'[aria-label*="{word}"]' for word in words)
        return self.page.locator(f"#{figure} path{label}").first

    def click_mark(self, figure, *words):
        # A figure may be written on the mark, and takes the click for it.
        self.mark(figure, *words).click(force=True)

    def frames(self):
        """The number that each camera shows, once that has settled. Chromium may paint the first
        frame over a seek, which the page then makes again."""
        readings = [self._frames_now()]
        while len(readings) < 10 and readings[-2:-1] != readings[-1:]:
            self.page.evaluate("new Promise(f => requestAnimationFrame(() => setTimeout(f, 60)))")
            readings.append(self._frames_now())
        return readings[-1]

    def _frames_now(self):
        self.page.wait_for_function(
            """() => [...document.querySelectorAll("video")]
                .every(video => video.readyState >= 2 && !video.seeking)"""
        )
        videos = self.page.locator("video").all()
        return [frame_number(_picture(video.screenshot())) for video in videos]


def _picture(png):
    return Image.open(io.BytesIO(png)).convert("RGB").resize((160, 96))
