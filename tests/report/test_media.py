"""Every kind of footage plays the right frame: from disk, in a bundle and through `serve`."""

import functools
import os
import shutil
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import prm_judge
from prm_judge import frames
from prm_judge.schema import Clip
from tests.report.helpers import file_url, make_run, serving
from tests.support import (
    AWKWARD_VIDEOS,
    LoopbackServer,
    encode_video,
    frame_number,
    numbered_frames,
    prmjudge,
)

pytestmark = pytest.mark.slow

ORDINARY = ["plain.mp4", "audio.mp4", "editlist.mp4", "fragmented.mp4", "vfr.mp4", "av1.mp4"]
ORDINARY += ["vp9.webm", "vp9_live.webm"]
CONVERTED = ["opencv_mp4v.mp4", "hevc_10bit.mp4", "yuv444p.mp4", "mjpeg.avi", "anim.gif"]
CONVERTED += ["start_offset.mp4", "start_offset.ts", "vfr.mkv"]
SAMPLES = [0, 7, 13]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """A run whose every case has a sample at its own frame 13, and that frame's number."""
    folder = tmp_path_factory.mktemp("footage")
    np.save(folder / "array.npy", numbered_frames(range(100, 120)))
    (folder / "images").mkdir()
    for number, frame in enumerate(numbered_frames(range(200, 220))):
        Image.fromarray(frame).save(folder / "images" / f"{number}.png")
    for name in ORDINARY + CONVERTED:
        shutil.copyfile(AWKWARD_VIDEOS / name, folder / name)
    clips = [{"path": name} for name in [*ORDINARY, *CONVERTED]]
    clips += [
        {"path": "array.npy", "fps": 5},
        {"path": "images", "start_frame": 2, "fps": 20},
        {"path": "plain.mp4", "fps": 4},
        {"path": "opencv_mp4v.mp4", "start_frame": 5, "end_frame": 25},
        {"path": "start_offset.mp4", "start_frame": 5, "end_frame": 25},
    ]
    rows, numbers = [], {}
    for place, clip in enumerate(clips):
        located = Clip(**clip | {"path": folder / clip["path"]})
        times = frames.probe(located).timestamps(SAMPLES)
        name = f"{place}-{clip['path']}"
        rows.append({"case_id": name, "video": clip, "progress": [0, 0.5, 1], "timestamps": times})
        numbers[name] = frame_number(frames.read_frames(located, SAMPLES[-1:])[0])
    return make_run(folder, rows, bundle=folder / "bundle"), numbers


def shown_frames(report, url, names):
    page, shown = report.open(f"{url}#view=explorer"), {}
    for name in names:
        report.follow(f"case=manifest/default/stack/{name}&point=2")
        expect(page.locator(".lane h3").first).to_have_text(name)
        [shown[name]] = report.frames()
    return shown


def test_a_moved_bundle_shows_the_judged_frame_of_any_footage(report, footage, tmp_path):
    run, numbers = footage
    moved = shutil.copytree(run.root.parent / "bundle", tmp_path / "else where")
    report.page.on("request", lambda request: requested.append(request.url))
    requested = []
    assert shown_frames(report, (moved / "report.html").as_uri(), numbers) == numbers
    assert all(url.startswith((moved.as_uri(), "data:")) for url in requested)
    assert not [path for path in moved.rglob("*") if path.is_symlink()]


def test_only_what_browsers_cannot_play_is_copied_and_only_once(report, footage):
    run, numbers = footage

    def copies():
        return {path: path.stat().st_mtime_ns for path in (run.report_dir / "media").iterdir()}

    before = copies()
    assert len(before) == len(CONVERTED) + 4
    prm_judge.report(run.root)
    assert copies() == before
    chosen = {name: number for name, number in numbers.items() if "mp4v" in name}
    assert shown_frames(report, file_url(run), chosen) == chosen


def test_the_server_converts_a_video_when_it_is_opened(report, footage, tmp_path, monkeypatch):
    run, numbers = footage
    monkeypatch.setenv("PRMJUDGE_CACHE_DIR", str(tmp_path))
    chosen = {name: number for name, number in numbers.items() if "mp4v" in name}
    with serving(run.root) as server:
        assert shown_frames(report, f"{server.origin}/report.html", chosen) == chosen
    assert len(list(tmp_path.rglob("*.mp4"))) == 2


def test_a_changed_source_gets_a_new_copy(report, tmp_path):
    rows = [{"case_id": "a", "video": "a.npy", "progress": [0, 1]}]
    for first in (10, 500):
        np.save(tmp_path / "a.npy", numbered_frames(range(first, first + 5)))
        run = make_run(tmp_path, rows)
    report.open(file_url(run))
    assert report.frames() == [500]


def test_ordinary_videos_need_no_ffmpeg(tmp_path):
    names = [name for name in ORDINARY if name != "fragmented.mp4"]
    rows = [{"case_id": n, "video": str(AWKWARD_VIDEOS / n), "progress": [0, 1]} for n in names]
    run = make_run(tmp_path, rows)
    prmjudge("report", "--run-root", run.root, env={"IMAGEIO_FFMPEG_EXE": "/no/such/ffmpeg"})
    page = (run.report_dir / "report.html").read_text()
    assert all(f'awkward_videos/{name}"' in page for name in names)


def test_copies_for_the_page_on_disk_are_limited(tmp_path):
    np.save(tmp_path / "a.npy", numbered_frames(range(70)))
    clips = [{"path": "a.npy", "start_frame": start} for start in range(62)]
    run = make_run(
        tmp_path, [{"case_id": n, "video": c, "progress": [0, 1]} for n, c in enumerate(clips)]
    )
    assert len(list((run.report_dir / "media").iterdir())) == 60
    assert (run.report_dir / "report.html").read_text().count("`prmjudge serve` converts it") == 2


def test_broken_footage_is_explained_and_never_bundled(report, tmp_path):
    (tmp_path / "notes.txt").write_text("private\n" * 500)
    os.mkfifo(tmp_path / "pipe.mp4")
    reasons = {
        "notes.txt": "is not a video",
        "pipe.mp4": "is not a video",
        "gone.mp4": "does not exist",
        str(AWKWARD_VIDEOS / "lfs_pointer.mp4"): "Git LFS pointer",
        str(AWKWARD_VIDEOS / "zero_bytes.mp4"): "empty file",
        str(AWKWARD_VIDEOS / "truncated_no_moov.mp4"): "missing its index",
    }
    rows = [{"case_id": n, "video": v, "progress": [0, 1]} for n, v in enumerate(reasons)]
    make_run(tmp_path, rows, bundle=tmp_path / "bundle")
    assert [p.name for p in (tmp_path / "bundle").rglob("*") if p.is_file()] == ["report.html"]
    page = report.open((tmp_path / "bundle" / "report.html").as_uri())
    expect(page.locator("#notices")).to_contain_text("6 rollouts have no video")
    for number, reason in enumerate(reasons.values()):
        report.follow(f"case=manifest/default/stack/{number}")
        expect(page.locator(".camera")).to_contain_text(reason)


def test_a_video_at_a_url_is_fetched_only_when_asked_for(report, tmp_path):
    encode_video(tmp_path / "site" / "a.mp4", numbered_frames(range(30, 40)))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with LoopbackServer(handler) as site:
        url = f"{site.origin}/a.mp4"
        run = make_run(tmp_path, [{"case_id": "a", "video": url, "progress": [0, 1]}])
        page = report.open(file_url(run))
        assert report.faults == []
        page.get_by_text("Load from 127.0.0.1").click()
        assert report.frames() == [30]
        assert set(report.faults) == {f"a request for {url}"}
        report.faults.clear()


def test_no_damaged_header_stops_the_report(tmp_path):
    rng, rows = np.random.default_rng(0), []
    whole = (AWKWARD_VIDEOS / "plain.mp4").read_bytes()
    index = whole.index(b"moov")
    for number in range(150):
        damaged = np.frombuffer(whole, np.uint8).copy()
        places = rng.integers(index + 8, min(index + 700, len(whole)), 3)
        damaged[places] = rng.choice([0, 1, 255], 3)
        (tmp_path / f"{number}.mp4").write_bytes(damaged.tobytes())
        rows.append({"case_id": number, "video": f"{number}.mp4", "progress": [0, 1]})
    assert len(make_run(tmp_path, rows, plugins=["report_html"]).scored) == 150
