import json
from pathlib import Path

import pytest

from tests.doctor.judges import FRAMES, TASK
from tests.support import REPOSITORY, encode_video, numbered_frames, prmjudge, write_jsonl

COUNTER = ("--plugins", Path(__file__).with_name("judges.py"))


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("doctor") / "a.mp4", numbered_frames(range(FRAMES)))


@pytest.fixture
def manifest(tmp_path, video):
    def write(cases=2, **fields):
        rows = [{"case_id": f"c{n}", "task": TASK, "video": str(video)} for n in range(cases)]
        return write_jsonl(tmp_path / "cases.jsonl", [row | fields for row in rows])

    return write


def doctor(*arguments, **expectations):
    """The JSON report, with each check and control under its name too."""
    found = json.loads(prmjudge("doctor", *arguments, "--json", **expectations).stdout)
    return found | {check["name"]: check for check in found["checks"] + found["controls"]}
