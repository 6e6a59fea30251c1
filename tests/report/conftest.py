import numpy as np
import pytest
from playwright.sync_api import expect

from tests.report.helpers import Report, make_run, serving
from tests.support import encode_video, numbered_frames

expect.set_options(timeout=30_000)
RISE = np.linspace(0, 1, 11).tolist()
DROP = [0, 0.2, 0.5, 0.8, 0.1, 0.1, 0.1]
DROP_TIMES = [0, 0.5, 1, 2.9, 3, 8, 9.9]


@pytest.fixture
def report(browser):
    page = browser.new_page(viewport={"width": 1300, "height": 900})
    page.set_default_timeout(60_000)
    report = Report(page)
    yield report
    page.close()
    assert report.faults == []


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """`steady` succeeds 9 times in 10 at `stack`; `clumsy` drops the block at 3 s.

    Its episode is 20 to 30 s of a longer file, and 5 to 15 s of it for the wrist camera.
    """
    folder = tmp_path_factory.mktemp("study")
    encode_video(folder / "short #1 50%.mp4", numbered_frames(range(100)))
    encode_video(folder / "long.mp4", numbered_frames(range(400)))
    whole = {"video": "short #1 50%.mp4", "model": "steady"}
    rows = [whole | {"case_id": f"good_{n}", "trial": n, "progress": RISE} for n in range(9)]
    rows += [
        whole | {"case_id": "unfinished", "progress": [0, 0.2, 0.4, 0.4, 0.4], "label": "success"},
        whole | {"case_id": "idle", "task": "pour", "progress": [0.0] * 5},
        {
            "case_id": "dropped",
            "model": "clumsy",
            "trial": 0,
            "video": {"path": "long.mp4", "start_frame": 200, "end_frame": 300},
            "wrist_video": {"path": "long.mp4", "start_frame": 50, "end_frame": 150},
            "progress": DROP,
            "timestamps": DROP_TIMES,
        },
        {"case_id": "unseen", "model": "clumsy", "task": "pour", "progress": [0, 0.5, 1]},
        whole | {"case_id": "no_curve"},
    ]
    return make_run(folder, rows)


@pytest.fixture(scope="module")
def study_origin(study):
    with serving(study.root) as server:
        yield server.origin
