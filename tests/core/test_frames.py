import json
import shutil
import subprocess
import tracemalloc

import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from prm_judge import CaseError, frames
from prm_judge.schema import Clip
from tests.support import AWKWARD_VIDEOS, encode_video, frame_number, numbered_frames, records

FILES = json.loads((AWKWARD_VIDEOS / "expected.json").read_text())["files"]
READABLE = [name for name, facts in FILES.items() if "frames" in facts]
CAUSES = {
    "missing_index": "missing its index",
    "truncated": "truncated",
    "empty_file": "empty file",
    "git_lfs_pointer": "Git LFS pointer",
}


def numbers(clip, indices):
    return [frame_number(frame) for frame in frames.read_frames(clip, indices)]


def copy_of(name, folder):
    """The oddly named files are copies of plain.mp4, made here as not every system stores them."""
    source = AWKWARD_VIDEOS / name
    return shutil.copyfile(
        source if source.exists() else AWKWARD_VIDEOS / "plain.mp4", folder / name
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", READABLE)
def test_awkward_videos_give_the_right_frames(name, tmp_path, monkeypatch):
    facts = FILES[name]
    copy_of(name, tmp_path)
    monkeypatch.chdir(tmp_path)
    assert frames.probe(name).frame_count == facts["frames"]
    for interval in (72, 7):
        indices = frames.sample_indices(facts["frames"], interval)
        read = frames.read_frames(name, indices)
        assert [frame_number(frame) - facts["first_pattern"] for frame in read] == indices
    assert read[0].shape == (facts["height"], facts["width"], 3)
    if name not in ("grey.mp4", "anim.gif"):
        assert np.abs(read[0][68, 80].astype(int) - (200, 60, 40)).max() <= 8


@pytest.mark.slow
def test_broken_videos_fail_their_own_case_and_the_rest_complete(job):
    job.write([{"case_id": name, "video": str(copy_of(name, job.folder))} for name in FILES])
    job.run(status=1)
    rows = records(job.root)
    assert len(READABLE) == 31
    assert [name for name, row in rows.items() if row["status"] == "ok"] == READABLE
    for name in FILES.keys() - set(READABLE):
        assert CAUSES[FILES[name]["error"]] in rows[name]["error"].replace(name, "")
        assert "metrics" not in rows[name]


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.sampled_from(["plain.mp4", "open_gop.mp4", "av1_gop50.mp4", "vfr.mkv", "start_offset.ts"]),
    st.integers(0, 100),
    st.lists(st.integers(0, 49), min_size=1, max_size=8),
)
def test_any_frames_of_any_range_equal_a_plain_full_decode(name, start, indices):
    path = AWKWARD_VIDEOS / name
    flags = ["-v", "error", "-fps_mode", "passthrough", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    raw = subprocess.check_output(
        [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-i", path, *flags]
    )
    whole = np.frombuffer(raw, np.uint8).reshape(-1, 96, 160, 3)
    read = frames.read_frames(Clip(path, start, start + 50), indices)
    assert np.array_equal(read, whole[start:][indices])


@pytest.mark.parametrize("name", ["vp9.webm", "vfr.mkv", "mjpeg.avi", "fragmented.mp4"])
def test_a_cut_file_is_refused_in_any_container(name, tmp_path):
    content = (AWKWARD_VIDEOS / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 2 // 3])
    with pytest.raises(CaseError, match=r"truncated|damaged"):
        frames.probe(tmp_path / name)


def test_undecodable_frames_name_the_file_and_codec(tmp_path):
    content = bytearray((AWKWARD_VIDEOS / "av1.mp4").read_bytes())
    start = content.index(b"mdat") + 4000
    content[start : start + 6000] = bytes(6000)
    (tmp_path / "wrist.mp4").write_bytes(content)
    with pytest.raises(CaseError, match=r"wrist\.mp4 \(av1\) can't be decoded"):
        frames.read_frames(tmp_path / "wrist.mp4", range(150))


def test_times_are_true_and_count_from_the_episodes_start():
    assert frames.probe(AWKWARD_VIDEOS / "start_offset.mp4").timestamps([0, 30]) == [0, 1]
    assert frames.probe(AWKWARD_VIDEOS / "vfr.mp4").timestamps([30, 149]) == [1, 9.15]
    episode = frames.probe(Clip(AWKWARD_VIDEOS / "plain.mp4", 60, 120))
    assert (episode.timestamps([0, 30]), episode.file_times[0]) == ([0, 1], pytest.approx(2))


def test_a_range_beyond_the_file_is_refused():
    with pytest.raises(CaseError, match="has 150 frames"):
        frames.probe(Clip(AWKWARD_VIDEOS / "plain.mp4", 100, 151))


@pytest.mark.slow
def test_thousands_of_samples_fit_one_decode_and_memory_follows_the_samples(tmp_path):
    video = encode_video(tmp_path / "long.mp4", numbered_frames(i % 1024 for i in range(3000)))
    assert numbers(video, range(0, 3000, 2)) == [i % 1024 for i in range(0, 3000, 2)]
    tracemalloc.start()
    assert numbers(video, [0, 2999]) == [0, 2999 % 1024]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 96 * 160 * 3


def test_one_file_behind_three_views_is_decoded_once():
    video = AWKWARD_VIDEOS / "plain.mp4"
    main, left, right = frames.read_views([video, video, Clip(video, 10)], [10, 0])
    assert main[0] is left[0] is right[1]


@pytest.mark.parametrize("name", ["{}.png", "frame_{}.JPG", "t{}.5.png", "cam2-{:06}.bmp"])
def test_an_image_folder_is_read_in_numeric_order(name, tmp_path):
    for index, frame in enumerate(numbered_frames(range(12))):
        Image.fromarray(frame).save(tmp_path / name.format(index))
    (tmp_path / "._0.png").write_bytes(b"macOS leaves these")
    (tmp_path / "notes.txt").write_text("not a frame")
    assert numbers(tmp_path, range(12)) == list(range(12))
    assert frames.probe(tmp_path).timestamps([1]) is None
    assert frames.probe(Clip(tmp_path, fps=4)).timestamps([1]) == [0.25]


@pytest.mark.parametrize(
    "stored",
    [
        lambda a: a,
        lambda a: a.transpose(0, 3, 1, 2).copy(),
        lambda a: a[..., :1],
        lambda a: a / 255,
        lambda a: a.astype(np.float32),
        np.asfortranarray,
    ],
    ids=["THWC", "TCHW", "grey", "unit floats", "floats", "fortran"],
)
@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_arrays_in_every_layout_give_the_same_frames(stored, save, tmp_path):
    array, path = numbered_frames(range(9)), tmp_path / f"a.np{'y' if save is np.save else 'z'}"
    save(path, stored(array))
    assert np.array_equal(frames.read_frames(Clip(path, 2), [6, 0]), array[[8, 2]])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{"pickled": True}]), "object values"),
        (np.zeros((5, 8)), "has shape"),
        (np.zeros((0, 8, 8, 3)), "no frames"),
        (np.full((2, 8, 8, 3), np.nan), "holds values"),
        (np.full((2, 8, 8, 3), -1.0), "holds values"),
    ],
)
def test_an_array_that_is_no_video_is_refused(array, cause, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(CaseError, match=cause):
        frames.read_frames(tmp_path / "a.npy", [0])


@pytest.mark.parametrize("name", ["odd_size.mp4", "opencv_mp4v.mp4", "rotate90.mp4"])
def test_a_copy_for_browsers_has_just_the_clips_frames(name, tmp_path):
    for clip in (Clip(AWKWARD_VIDEOS / name), Clip(AWKWARD_VIDEOS / name, 40, 70)):
        frames.write_video(clip, tmp_path / "copy.mp4")
        info = frames.probe(tmp_path / "copy.mp4")
        assert (info.codec, info.fps) == ("h264", pytest.approx(30))
        ends = numbers(tmp_path / "copy.mp4", [0, info.frame_count - 1])
        assert ends == [clip.start_frame, (clip.end_frame or 150) - 1]
