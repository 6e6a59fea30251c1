import pytest

import prm_judge
from tests.support import encode_video, numbered_frames, write_jsonl
from tests.vlm.server import ChatServer

NO_REPORTS = ["no:report_html", "no:report_tables", "no:metrics_stats"]
SCORED = [12, 24, 36, 48, 60]


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """6.1 s, whose frames show their index. At 1 fps the judge scores the frames in `SCORED`."""
    return encode_video(tmp_path_factory.mktemp("video") / "count.mp4", numbered_frames(range(61)))


@pytest.fixture
def manifest(tmp_path, video):
    """Writes a case for each name, which is also its task. A dict gives each further fields."""

    def write(cases):
        fields = cases if isinstance(cases, dict) else {name: {} for name in cases}
        rows = [{"case_id": n, "task": n, "video": str(video)} | own for n, own in fields.items()]
        return write_jsonl(tmp_path / "cases.jsonl", rows)

    return write


@pytest.fixture
def judge(tmp_path, server, manifest):
    def run(cases, **options):
        defaults = server.options() | {"run_root": tmp_path / "run", "plugins": NO_REPORTS}
        return prm_judge.run(manifest(cases), **defaults | options)

    return run


def by_id(run):
    return {result.case.case_id: result for result in run.results}
