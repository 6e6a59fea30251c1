import itertools

import pytest
from PIL import Image

import prm_judge
from prm_judge_dopamine._judge import DopamineJudge
from prm_judge_dopamine._options import DopamineOptions
from tests import tiny_dopamine
from tests.dopamine.server import Server
from tests.support import encode_video, numbered_frames, write_jsonl


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return tiny_dopamine.shared_checkpoint(tmp_path_factory)


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """Frames 0-9 in front, 100-109 on the left and 200-209 on the right. The goal shows 999."""
    folder = tmp_path_factory.mktemp("media")
    for name, first, count in [("front", 0, 10), ("left", 100, 10), ("right", 200, 10)]:
        encode_video(folder / f"{name}.mp4", numbered_frames(range(first, first + count)))
    encode_video(folder / "short.mp4", numbered_frames(range(100, 107)))
    for name, number in [("goal", 999), ("other_goal", 888), ("start", 0)]:
        Image.fromarray(numbered_frames([number])[0]).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def manifest(tmp_path, media):
    """Writes a manifest of one case, whose files are named as in `media`."""

    def write(task="stack the cups", **files):
        files = {"video": "front.mp4", "goal_image": "goal.png"} | files
        paths = {field: str(media / name) for field, name in files.items() if name}
        return write_jsonl(tmp_path / "cases.jsonl", [{"case_id": "a", "task": task, **paths}])

    return write


@pytest.fixture
def judge_on_server(tmp_path, server, manifest):
    """Judges one case on `server`, in this process, and returns the run."""
    numbers = itertools.count()

    def judge(case=None, **options):
        usual = {"dopamine_url": server.url, "dopamine_prompt": "builtin", "frame_interval": 4}
        adapter = DopamineJudge(DopamineOptions(**usual | options))
        try:
            return prm_judge.run(
                manifest(**case or {}),
                prm=adapter,
                run_root=tmp_path / f"run{next(numbers)}",
                plugins="metrics_default,no:report_html,no:report_tables",
            )
        finally:
            adapter.close()

    return judge
