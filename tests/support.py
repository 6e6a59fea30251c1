"""What tests in every folder share."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import psutil
import pytest

REPOSITORY = Path(__file__).parent.parent
EXAMPLES = REPOSITORY / "examples"
AWKWARD_VIDEOS = Path(__file__).parent / "data" / "awkward_videos"
PRMJUDGE = str(Path(sys.executable).with_name("prmjudge"))
CORE_ONLY = "metrics_default,no:report_html,no:report_tables"


def outside_data(relative):
    """A file of the reference data beside the repository. If absent, skips (in CI, fails)."""
    path = REPOSITORY.parent / "shared" / relative
    if not path.exists():
        _missing(f"the reference data {relative} is not beside the repository")
    return path


def chromium_path():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    return path or _missing("Chromium is not on PATH; install it or set CHROMIUM")


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or _missing(f"{name} is not on PATH")


def _missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def prmjudge(*arguments, status=0, env=None, cwd=None):
    """Run the real command, and check its exit status and that it showed no traceback."""
    done = subprocess.run(
        [PRMJUDGE, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_ports(count=1):
    """The first of `count` free ports in a row."""
    while True:
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            first = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in range(first + 1, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.01)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _refuse_constant(name):
    raise AssertionError(f"{name} is not strict JSON")


def read_json(path):
    return json.loads(Path(path).read_text(), parse_constant=_refuse_constant)


def read_jsonl(path):
    lines = Path(path).read_bytes().splitlines()
    return [json.loads(line, parse_constant=_refuse_constant) for line in lines]


def records(run_root):
    """A run's records by case id."""
    return {row["case_id"]: row for row in read_jsonl(Path(run_root) / "per_case.jsonl")}


def warning_codes(run):
    return {warning.code for warning in run.warnings}


def encode_video(path, frames, fps=10, codec=("libx264", "-pix_fmt", "yuv420p", "-crf", "12")):
    frames = np.asarray(frames, np.uint8)
    height, width = frames.shape[1:3]
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -".split()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *source, "-c:v", *codec, f"file:{path}"]
    subprocess.run(command, input=frames.tobytes(), check=True, capture_output=True)
    return path


def numbered_frames(numbers):
    """160 x 96 frames that each show a number below 1024, which `frame_number` reads back."""
    bits = (np.asarray(list(numbers))[:, None] >> np.arange(9, -1, -1)) & 1
    row = np.repeat(bits * 255, 16, axis=1)[:, None, :, None]
    frames = np.full((len(bits), 96, 160, 3), 128, np.uint8)
    frames[:, :32], frames[:, 32:64] = row, 255 - row
    return frames


def frame_number(rgb):
    rgb = np.asarray(rgb)
    bits = [rgb[8:24, 16 * b + 4 : 16 * b + 12].mean() > 128 for b in range(10)]
    return sum(int(bit) << (9 - b) for b, bit in enumerate(bits))


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port, from a thread, inside a `with` block."""

    request_queue_size = 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.shutdown()
        self.server_close()
