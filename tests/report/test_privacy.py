"""What a bundle and the server give away."""

import subprocess

import httpx
import imageio_ffmpeg
import pytest

import prm_judge
from prm_judge import frames
from tests.report.helpers import make_run, serving
from tests.stats.runs import judged, policy
from tests.support import encode_video, frame_number, numbered_frames, prmjudge


def test_a_bundle_holds_only_the_episodes_pictures_and_no_path_or_token(tmp_path):
    folder, ffmpeg = tmp_path / "private lab", imageio_ffmpeg.get_ffmpeg_exe()
    silent, phone = encode_video(folder / "all.mp4", numbered_frames(range(30))), folder / "p.mp4"
    extras = ["-f", "lavfi", "-i", "sine=duration=3", "-metadata", "location=+48.85+002.35/"]
    subprocess.run(
        [ffmpeg, "-v", "error", "-i", silent, *extras, "-c:v", "copy", phone], check=True
    )
    videos = {
        "episode": {"path": str(silent), "start_frame": 10, "end_frame": 20},
        "phone": str(phone),
        "signed": "https://user:pass@example.invalid/a.mp4?Signature=TOKEN",
        "lost": str(folder / "lost.mp4"),
    }
    rows = [{"case_id": name, "video": video, "progress": [0, 1]} for name, video in videos.items()]
    make_run(folder, rows, bundle=tmp_path / "bundle")
    page = (tmp_path / "bundle/report.html").read_text()
    assert "https://example.invalid/a.mp4" in page and "lost.mp4" in page
    assert not [
        word for word in ("TOKEN", "user:pass", "private lab", tmp_path.name) if word in page
    ]
    shown = []
    for copy in (tmp_path / "bundle/media").glob("*.mp4"):
        streams = subprocess.run([ffmpeg, "-i", copy], capture_output=True, text=True).stderr
        assert "Audio" not in streams and "location" not in streams
        count = frames.probe(copy).frame_count
        shown.append([frame_number(frame) for frame in frames.read_frames(copy, range(count))])
    assert sorted(shown) == [[*range(30)], [*range(10, 20)]]


@pytest.mark.slow
@pytest.mark.parametrize("is_owner", [True, False])
def test_the_server_is_for_its_owner_and_whoever_has_the_link(tmp_path, monkeypatch, is_owner):
    run = make_run(tmp_path, [{"case_id": "a", "progress": [0, 1]}])
    if not is_owner:  # the server takes itself for another user's
        (tmp_path / "sitecustomize.py").write_text("import os\nos.getuid = lambda: 54321")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with serving(run.root) as server, httpx.Client(base_url=server.origin, trust_env=False) as http:

        def statuses():
            pages = [http.get(path) for path in ("/report.html", "/label", "/version?key=guess")]
            return {one.status_code for one in (*pages, http.post("/review/label/next", json={}))}

        assert statuses() == {200 if is_owner else 403}
        assert http.get(server.addresses.split()[-1]).status_code == 200
        assert statuses() == {200}


@pytest.mark.slow
def test_names_stay_text_in_a_pull_request(tmp_path):
    name = "@everyone \u202egnp.exe"
    root = judged(tmp_path, policy(name, [1]) + policy("old", [1])).root
    prm_judge.gate(root, new=name, against="old")
    text = (root / "gate.md").read_text()
    assert "everyone" in text and "@everyone" not in text and "\u202e" not in text
    assert "\u202e" not in prmjudge("report", "--run-root", root).stdout
