"""Devices, disks and downloads, against stand-ins for nvidia-smi, torch and the Hub."""

import hashlib
import json
import os
from http.server import BaseHTTPRequestHandler

import pytest

from tests.doctor.conftest import COUNTER, doctor
from tests.support import REPOSITORY, LoopbackServer, prmjudge

pytestmark = pytest.mark.slow

NVIDIA_SMI = """#!/bin/sh
case "$1" in
  *driver_version*) printf 'A10, %s\\n' "$DRIVER" "$DRIVER" ;;
  *) printf '0, 3, GPU-a\\n1, 3, GPU-b\\n' ;;
esac
"""
# A CUDA 13 build, whose GPU 1 is faulty.
TORCH = """
import os
from unittest.mock import MagicMock
__version__, version, cuda, ones = "2.13.0", MagicMock(cuda="13.0"), MagicMock(), MagicMock()
cuda.device_count.return_value, cuda.mem_get_info.return_value = 1, (20 * 10**9, 0)
if os.environ["DRIVER"] < "580":
    cuda.init.side_effect = RuntimeError("The NVIDIA driver on your system is too old")
if os.environ.get("CUDA_VISIBLE_DEVICES") == "1":
    ones.side_effect = RuntimeError("CUDA error: uncorrectable ECC error encountered")
"""
COMMIT, PROMPT = "c0" * 20, "{task}" + "<image>" * 8
FILES = {"config.json": b'{"model_type": "qwen3_vl"}', "model.safetensors": b"weights" * 300_000}


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    (folder := tmp_path / "stand_ins").mkdir()
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    (folder / "torch.py").write_text(TORCH)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{folder}{os.pathsep}{REPOSITORY}")
    monkeypatch.setenv("DRIVER", "580.65")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    return folder


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, path := self.path.partition("?")[0]))
        if "/tree/" in path:
            oids = {name: hashlib.sha1(content).hexdigest() for name, content in FILES.items()}
            listing = [
                {"type": "file", "path": n, "size": len(FILES[n]), "oid": oids[n]} for n in FILES
            ]
            body = json.dumps(listing).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "lab/grm", "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = FILES.get(path.rpartition("/")[2], PROMPT.encode())
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch, gpus):
    """It also hosts the authors' prompt."""
    with LoopbackServer(Hub) as server:
        server.requests = []
        digest = hashlib.sha256(PROMPT.encode()).hexdigest()
        (gpus / "own_prompt.py").write_text(
            "import attrs; from prm_judge_dopamine import _prompt as p; "
            f"p.AUTHORS = attrs.evolve(p.AUTHORS, url='{server.origin}/prompt', "
            f"sha256='{digest}', start=0)\n"
            "from prm_judge.plugin import hookimpl\n"
            "@hookimpl\ndef prmjudge_commands(): return []"
        )
        server.flags = ("--prm-path", "lab/grm", "--plugins", gpus / "own_prompt.py")
        monkeypatch.setenv("HF_ENDPOINT", server.origin)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


def weights_of(gigabytes, folder):
    with (folder / "model.safetensors").open("wb") as sparse:
        sparse.truncate(int(gigabytes * 10**9))
    return ("--prm-path", folder)


@pytest.mark.parametrize("prm", ["dopamine", "robometer"])
def test_an_old_driver_stops_a_run_before_any_download(hub, manifest, prm):
    arguments = ("run", manifest(), "--prm", prm, *hub.flags)
    message = prmjudge(*arguments, env={"DRIVER": "535.104"}, status=2).stderr
    assert "needs driver 580 or later, and this machine has 535.104. Update" in message
    assert not hub.requests


def test_the_doctor_names_an_old_driver_and_downloads_nothing(hub):
    found = doctor(*hub.flags, env={"DRIVER": "535.104"}, status=1)
    assert "needs driver 580" in found["GPU 0"]["detail"]
    assert "2 MB to download" in found["download"]["detail"]
    assert not [path for method, path in hub.requests if method == "GET" and "/resolve/" in path]


def test_the_real_torch_is_asked(gpus):
    (gpus / "torch.py").unlink()
    torch = pytest.importorskip("torch")
    if torch.cuda.is_available():
        assert doctor(*COUNTER)["GPU 0"]["status"] == "ok"
    else:
        assert "The GPU (A10) can't be used" in doctor(*COUNTER, status=1)["GPU 0"]["detail"]


def test_each_gpu_is_checked(gpus):
    found = doctor(*COUNTER, "--gpus", "0,1", status=1)
    assert found["GPU 0"]["status"] == "ok" and "ECC error" in found["GPU 1"]["detail"]


@pytest.mark.parametrize(
    ("gigabytes", "workers", "status", "remedy"),
    [
        (9, 1, "ok", ""),
        (18, 1, "warning", "batch"),
        (21, 1, "failed", "--gpus"),
        (11, 2, "failed", "--workers"),
    ],
)
def test_free_memory_is_set_against_the_weights(gpus, gigabytes, workers, status, remedy):
    flags = (*weights_of(gigabytes, gpus), "--workers", workers)
    memory = doctor(*COUNTER, *flags, status=int(status == "failed"))["memory"]
    assert memory["status"] == status and remedy in memory["detail"]


def test_a_large_model_on_the_cpu_is_a_warning(tmp_path):
    assert doctor(*COUNTER, *weights_of(1, tmp_path))["device"]["status"] == "warning"


def test_gpus_that_are_asked_for_but_absent_fail(gpus):
    (gpus / "nvidia-smi").write_text("#!/bin/sh\nexit 9\n")
    assert "Leave out --gpus" in doctor(*COUNTER, "--gpus", "0,1", status=1)["device"]["detail"]


def test_a_broken_ffmpeg_and_an_unwritable_cache_are_named(tmp_path):
    (tmp_path / "file").touch()
    env = {"IMAGEIO_FFMPEG_EXE": str(tmp_path / "none"), "PRMJUDGE_CACHE_DIR": "file/cache"}
    found = doctor(*COUNTER, env=env, status=1)
    assert "IMAGEIO_FFMPEG_EXE" in found["ffmpeg"]["detail"]
    assert "Can't write" in found["cache"]["detail"]


def test_what_a_login_node_fetches_serves_a_node_without_internet(hub):
    offline = {"HF_HUB_OFFLINE": "1"}
    assert "doctor --fetch" in doctor(*hub.flags, env=offline, status=1)["judge"]["detail"]
    done = prmjudge("doctor", "--fetch", *hub.flags, env={"DRIVER": "470.1"})
    assert "HF_HUB_OFFLINE=1" in done.stdout
    hub.requests.clear()
    found = doctor(*hub.flags, env=offline, status=1)  # for these weights are no model
    assert found["weights"]["detail"] == f"lab/grm@{COMMIT}"
    assert (
        "authors'" in found["prompt"]["detail"] and "2 MB of weights" in found["memory"]["detail"]
    )
    assert not hub.requests
