"""A small run whose names all say "secret", and a real server for it."""

import subprocess

import httpx
import numpy as np

import prm_judge
from tests.support import PRMJUDGE, encode_video, read_jsonl, write_jsonl

# A policy's videos are all of one grey, by which a test knows them as a reviewer would.
GREYS = {"secret_dark": 40, "secret_mid": 130, "secret_light": 220}
TASK = "</script><img src=x onerror=alert(1)> 抓取"
# A page drops an answer while it is busy, or has only just shown the video.
READY = "body[aria-busy=false]:not([data-unseen])"


def make_run(folder, trials=(0, 1), edit=lambda rows: None, **options):
    rows = []
    for model, grey in GREYS.items():
        tagged = ("libx264", "-pix_fmt", "yuv420p", "-metadata", f"title={model}")
        tagged += ("-metadata:s:v", f"handler_name={model}")
        video = encode_video(folder / f"{model}.mp4", np.full((20, 48, 64, 3), grey), codec=tagged)
        rows += [
            {
                "case_id": f"secret_{number}",
                "benchmark": "secret_bench",
                "model": model,
                "task": TASK,
                "task_name": "secret_task",
                "trial": trial,
                "video": str(video),
                "progress": [0, grey / 220, grey / 220],
            }
            for number, trial in enumerate(trials)
        ]
    edit(rows)
    manifest = write_jsonl(folder / "cases.jsonl", rows)
    prm_judge.run(
        manifest,
        run_root=folder / "run",
        plugins=["no:report_html"],
        **{"prm": "recorded", "success_threshold": 0.99} | options,
    )
    return folder / "run"


class Site:
    def __init__(self, root, *flags):
        self.root, self.port = root, "0"
        self._command = [PRMJUDGE, "serve", "--run-root", root, *flags]

    def __enter__(self):
        """Again after `stop`, it restarts on the same port."""
        command = [*self._command, "--port", self.port]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self._process.stdout.readline().split()[1].removesuffix("/report.html")
        self.port = self.url.rpartition(":")[2]
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.http.close()
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()

    def post(self, path, status=200, **fields):
        reply = self.http.post(f"/review/{path}", json=fields)
        assert reply.status_code == status, reply.text
        assert "secret" not in reply.text
        return reply.json() if status == 200 else reply.text

    def lines(self, name):
        return read_jsonl(self.root / name) if (self.root / name).exists() else []


def ready(page):
    page.wait_for_selector(READY, timeout=120_000)


def press(page, keys):
    for key in keys:
        ready(page)
        page.keyboard.press(key)
    ready(page)


def greys_on_screen(page):
    return page.evaluate(
        """() => [...document.querySelectorAll("video")].map((video) => {
            const context = new OffscreenCanvas(1, 1).getContext("2d");
            context.drawImage(video, 0, 0, 1, 1);
            return context.getImageData(0, 0, 1, 1).data[0];
        })"""
    )


def record_traffic(page):
    replies = []
    page.on("response", lambda reply: "/presence" in reply.url or replies.append(reply))
    return replies


def assert_blind(site, page, replies):
    assert "secret" not in page.content()
    assert any("/media/" in reply.url for reply in replies)
    for reply in replies:
        assert reply.url.startswith(site.url)
        assert "secret" not in f"{reply.url} {reply.headers}"
    for url in {reply.url for reply in replies if reply.request.method == "GET"}:
        assert b"secret" not in site.http.get(url).content
    for reply in replies:
        if reply.request.method == "POST":
            assert "secret" not in reply.text()
