"""Episodes whose frames lie inside HDF5, TFRecord and Parquet files, and on the Hub."""

import contextlib
import functools
import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import h5py
import numpy as np
import pytest
from pyarrow import parquet

import prm_judge
from prm_judge import PrmJudgeError, frames
from prm_judge.schema import Clip
from tests.folders.frame_judge import FrameJudge
from tests.folders.helpers import cases_of, facts, warning
from tests.folders.scenes import CAMERA, TASK, encoded, write_info, write_table
from tests.folders.write_lerobot_v3 import ROOT
from tests.review.site import Site
from tests.support import (
    CORE_ONLY,
    LoopbackServer,
    frame_number,
    numbered_frames,
    outside_data,
    prmjudge,
    read_jsonl,
    warning_codes,
)


def numbers(episode, offset=0):
    return list(range(offset + 20 * episode + 1, offset + 20 * episode + 11))


def seen(run):
    return [result.trace.metadata["seen"] for result in run.results]


def libero(path, demos=(0, 2, 10)):
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["problem_info"] = json.dumps({"language_instruction": TASK})
        data.attrs["macros_image_convention"] = "opengl"
        data.attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": 20}})
        for n in demos:
            demo = data.create_group(f"demo_{n}")
            demo.attrs["success"] = n == 2
            demo["actions"] = np.zeros((10, 7))
            demo["obs/agentview_depth"] = np.zeros((10, 96, 160, 3), np.uint8)
            demo["obs/agentview_rgb"] = numbered_frames(numbers(n))[:, ::-1]
            demo["obs/eye_in_hand_rgb"] = numbered_frames(numbers(n, 500))[:, ::-1]
            demo["next_obs/agentview_image"] = numbered_frames(numbers(n, 1))
    return path


def test_each_demo_is_an_upright_rollout(tmp_path, to_report):
    run = to_report(libero(tmp_path / "bowl_demo.hdf5"))
    assert seen(run) == [{"video": numbers(n), "wrist_video": numbers(n, 500)} for n in (0, 2, 10)]
    assert facts(cases_of(run), "model", "task_name", "trial", "label") == [
        ("bowl_demo", TASK, n, "success" if n == 2 else "failure") for n in (0, 2, 10)
    ]
    assert run.results[0].trace.timestamps[-1] == 9 / 20
    assert "same_recording" not in warning_codes(run)


def test_episodes_of_one_file_and_transforms_never_share_a_cached_score(tmp_path):
    class Cached(FrameJudge):
        def fingerprint(self):
            return "1"

        def case_inputs(self, case):
            return type(super().case_inputs(case))(clips={"video": case.clip()})

    file, firsts = libero(tmp_path / "a.hdf5"), []
    for n, how in [(0, "flip"), (2, "flip"), (2, "mirror")]:
        options = {"case_filter": f"demo_{n}", "camera_transform": how, "plugins": CORE_ONLY}
        run = prm_judge.run(file, prm=Cached(), run_root=tmp_path / f"{how}{n}", **options)
        firsts.append(seen(run)[0]["video"][0])
    assert firsts[:2] == [1, 41] and firsts[2] != 41


@pytest.mark.slow
def test_the_frames_reach_a_judge_of_paths_the_explorer_and_the_labelling_page(tmp_path):
    class OfPaths(FrameJudge):
        reads_frame_ranges = False

        def predict(self, case, output_dir):
            assert case.clip().is_whole and case.videos["video"].suffix == ".mp4"
            return super().predict(case, output_dir)

    file = libero(tmp_path / "a.hdf5", demos=(0, 2))
    run = prm_judge.run(file, prm=OfPaths(), run_root=tmp_path / "run")
    assert [views["video"] for views in seen(run)] == [numbers(0), numbers(2)]
    copies = (run.root / "visualizations/media").iterdir()
    assert {frame_number(frames.read_frames(copy, [0])[0]) for copy in copies} == {1, 41, 501, 541}
    with Site(run.root) as site:
        key = run.results[1].key
        shown = site.http.get(f"/{site.post('label/case', key=key)['rollouts'][0][0]}")
    (tmp_path / "shown.mp4").write_bytes(shown.content)
    assert frame_number(frames.read_frames(tmp_path / "shown.mp4", [9])[0]) == 50


@pytest.mark.parametrize("stored", ["raw", "padded", "ragged"])
def test_aloha(tmp_path, to_report, stored):
    for n in (0, 1):
        with h5py.File(tmp_path / f"episode_{n}.hdf5", "w") as file:
            file["observations/qpos"] = np.zeros((10, 14))
            for camera, offset in [
                ("cam_high", 0),
                ("cam_left_wrist", 100),
                ("cam_right_wrist", 200),
            ]:
                pictures, key = numbered_frames(numbers(n, offset)), f"observations/images/{camera}"
                if stored == "ragged":
                    data = file.create_dataset(key, (10,), h5py.vlen_dtype(np.uint8))
                    for index, picture in enumerate(pictures):
                        data[index] = np.frombuffer(encoded(picture), np.uint8)
                else:
                    padded = [list(encoded(picture).ljust(5000, b"\0")) for picture in pictures]
                    file[key] = pictures if stored == "raw" else np.array(padded, np.uint8)
    (tmp_path / "episode_2.hdf5").write_bytes((tmp_path / "episode_1.hdf5").read_bytes()[:3000])
    run = to_report(tmp_path, instruction=TASK)
    assert [list(views.values()) for views in seen(run)] == [
        [numbers(n, offset) for offset in (0, 100, 200)] for n in (0, 1)
    ]
    assert "episode_2.hdf5" in warning(run, "damaged_files").message


def test_hdf5_without_cameras_leaves_the_videos_as_the_rollouts(make):
    root = make("a", "ep1.mp4")
    with h5py.File(root / "ep1.h5", "w") as file:
        file["actions"] = np.zeros((10, 7))
    assert prm_judge.load_cases(root, instruction=TASK)[0].clip() == Clip(root / "ep1.mp4")
    with pytest.raises(PrmJudgeError, match="with a camera"):
        prm_judge.load_cases(root / "ep1.h5")


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("flip", [[3, 4], [1, 2]]),
        ("mirror", [[2, 1], [4, 3]]),
        ("rotate90", [[3, 1], [4, 2]]),
        ("rotate180", [[4, 3], [2, 1]]),
        ("Rotate270 + flip", [[1, 3], [2, 4]]),
        ("bgr", [[0, 0], [0, 0]]),
    ],
)
def test_transforms(tmp_path, how, expected):
    video = np.zeros((1, 2, 2, 3), np.uint8)
    video[..., 0] = [[1, 2], [3, 4]]
    np.save(tmp_path / "a.npy", video)
    [frame] = frames.read_frames(Clip(tmp_path / "a.npy", transform=how), [0])
    assert frame[..., 0].tolist() == expected


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # real frames show no number
def test_real_rlds(to_report):
    root = outside_data("data/rlds")
    cases = prm_judge.load_cases(root)
    assert [case.benchmark for case in cases] == [
        f"bridge_dataset_{split}" for split in ("train", "val") for _ in range(25)
    ]
    assert {frames.probe(case.clip()).frame_count for case in cases} == {10}
    with pytest.raises(PrmJudgeError, match=r"Choose from image_0, image_1, image_2\."):
        prm_judge.load_cases(root, camera="video=image_3")
    run = to_report(root, limit=2)
    assert all(" " in case.task and "image_0" in case.clip().key for case in cases_of(run))
    assert frames.read_frames(cases[0].clip(), [9])[0].std() > 20


def test_a_truncated_shard_keeps_its_whole_records(tmp_path, check):
    source = outside_data("data/rlds/bridge_dataset/1.0.0")
    shard = next(source.glob("*train*"))
    data = bytearray(shard.read_bytes()[:1_000_000])
    data[12:20] = b"\xff" * 8
    (tmp_path / shard.name).write_bytes(data)
    shutil.copy(source / "dataset_info.json", tmp_path)
    found = check(tmp_path, instruction=TASK)
    assert found.cases[0].case.case_id == "episode_0_1" and len(found.cases) > 3
    assert "Record 0" in warning(found, "damaged_files").message
    assert "25 episodes" in warning(found, "count_mismatch").message


@pytest.mark.parametrize("group_size", [7, 1000])
def test_pictures_inside_the_parquet(tmp_path, to_report, group_size):
    write_info(tmp_path, codebase_version="v3.0", features={CAMERA: {"dtype": "image"}})
    place = {"data/chunk_index": 0, "data/file_index": 0, "length": 10, "tasks": [TASK]}
    episodes = [place | {"episode_index": n} for n in range(4)]
    write_table(tmp_path / "meta/episodes/chunk-000/file-000.parquet", episodes)
    rows = [
        {"episode_index": n, CAMERA: {"bytes": encoded(frame, "PNG"), "path": None}}
        for n in range(4)
        for frame in numbered_frames(numbers(n))
    ]
    write_table(data := tmp_path / "data/chunk-000/file-000.parquet", rows)
    parquet.write_table(parquet.read_table(data), data, row_group_size=group_size)
    run = to_report(tmp_path)
    assert seen(run) == [{"video": numbers(n)} for n in range(4)]
    assert run.results[3].trace.timestamps[-1] == 0.9


class Hub(BaseHTTPRequestHandler):
    """Serves its server's `root` as `lab/eval_act`."""

    commit = "c" * 40

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        root = self.server.root
        files = {str(f.relative_to(root)): f.read_bytes() for f in root.rglob("*") if f.is_file()}
        status, body = 200, b""
        if "/lab/eval_act" not in path:
            status = 404
        elif "/resolve/" in path:
            name = path.partition("/resolve/")[2].partition("/")[2]
            body = files[name]
            self.server.fetched.add(name)
        elif "/tree/" in path:
            entries = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for name, data in files.items()
            ]
            body = json.dumps(entries).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps(
                {"id": "lab/eval_act", "sha": self.commit, "siblings": siblings}
            ).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", self.commit)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def on_the_hub(root, tmp_path):
    """Gives a dry run, whose cases go to `r`, and the names of the files that it fetches."""
    with LoopbackServer(Hub) as hub:
        hub.root, hub.fetched = root, set()
        env = {
            "HF_ENDPOINT": hub.origin,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_HUB_CACHE": str(tmp_path / "hf/hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        flags = ["--prm", "recorded", "--dry-run", "--run-root", tmp_path / "r"]
        yield functools.partial(prmjudge, "run", *flags, "--manifest", env=env), hub.fetched


@pytest.mark.slow
def test_a_hub_dataset_brings_only_the_cameras_in_use(tmp_path):
    with on_the_hub(ROOT, tmp_path) as (dry_run, fetched):
        dry_run("hf://datasets/lab/eval_act", "--camera", "wrist=none")
        missing = dry_run("hf:lab/other", status=2)
    cases = read_jsonl(tmp_path / "r/cases.jsonl")
    assert [(case["model"], "label" in case) for case in cases] == [("eval_act", True)] * 6
    assert any("front" in name for name in fetched)
    assert not any("wrist" in name for name in fetched)
    assert "Can't fetch the dataset lab/other" in missing.stderr
