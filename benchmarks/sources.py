"""A dry run's time over many episodes of each format, against a tenth as many.

    python -m benchmarks.sources [--episodes 10000] [--formats hdf5 rlds] [--no-frames]
                                 [--baseline COMMIT]

Linear time gives a ratio of 1 for each episode. `--no-frames` leaves out the decoding, which for
videos is three ffmpeg processes an episode. `--baseline` also times the source of that commit.
"""

from __future__ import annotations

import argparse
import io
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import xlsxwriter
from PIL import Image
from pyarrow import parquet

import prm_judge
from benchmarks._measure import measure
from prm_judge import frames
from prm_judge.prm.base import BasePRMAdapter, CaseInputs

TASK, CAMERA, LENGTH, PER_FILE = "put the cube in the bowl", "observation.images.top", 4, 500


def pictures(episode):
    return np.random.default_rng(episode).integers(0, 255, (LENGTH, 16, 16, 3), np.uint8)


def jpegs(episode):
    for picture in pictures(episode):
        Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG")
        yield buffer.getvalue()


def save_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows), path, row_group_size=PER_FILE)


def save_video(path, episodes):
    with tempfile.TemporaryDirectory() as scratch:
        np.save(array := Path(scratch, "a.npy"), np.concatenate([*map(pictures, episodes)]))
        frames.write_video(array, path)


def padding(number):
    """It tells equal videos apart, or they would be counted once."""
    return b"\0\0\0\x0cfree" + number.to_bytes(4, "big")


def save_info(root, version, dtype):
    (root / "meta").mkdir()
    info = {"codebase_version": version, "fps": 10, "features": {CAMERA: {"dtype": dtype}}}
    (root / "meta/info.json").write_text(json.dumps(info))


def hdf5(root, count):
    with h5py.File(root / "demos.hdf5", "w") as file:
        for n in range(count):
            file[f"data/demo_{n}/obs/agentview_image"] = pictures(n)


def aloha(root, count):
    for n in range(count):
        with h5py.File(root / f"episode_{n}.hdf5", "w") as file:
            file["observations/images/cam_high"] = pictures(n)


def rlds(root, count):
    def field(number, data):
        size = len(data)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data

    with open(root / "a-train.tfrecord-00000-of-00001", "wb") as file:
        for n in range(count):
            values = field(1, b"".join(field(1, data) for data in jpegs(n)))
            record = field(1, field(1, field(1, b"steps/observation/image") + field(2, values)))
            file.write(len(record).to_bytes(8, "little") + bytes(4) + record + bytes(4))


def lerobot_v2(root, count):
    save_info(root, "v2.1", "video")
    save_video(video := root / ".video.mp4", [0])
    with open(root / "meta/episodes.jsonl", "w") as listing:
        for n in range(count):
            print(json.dumps({"episode_index": n, "tasks": [TASK], "length": LENGTH}), file=listing)
            save_table(root / f"data/chunk-{n // 1000}/episode_{n}.parquet", [{"episode_index": n}])
            (folder := root / f"videos/chunk-{n // 1000}/{CAMERA}").mkdir(
                parents=True, exist_ok=True
            )
            (folder / f"episode_{n}.mp4").write_bytes(video.read_bytes() + padding(n))


def lerobot_v3(root, count, dtype="video"):
    save_info(root, "v3.0", dtype)
    listed = []
    for number, first in enumerate(range(0, count, PER_FILE)):
        episodes, name = range(first, min(count, first + PER_FILE)), f"chunk-0/file-{number}"
        rows = [
            {"episode_index": n, CAMERA: {"bytes": data}} for n in episodes for data in jpegs(n)
        ]
        save_table(root / f"data/{name}.parquet", rows)
        if dtype == "video":
            save_video(root / f"videos/{CAMERA}/{name}.mp4", episodes)
        for n in episodes:
            start, place = (n - first) * LENGTH / 10, {"chunk_index": 0, "file_index": number}
            times = {"from_timestamp": start, "to_timestamp": start + LENGTH / 10}
            listed.append(
                {"episode_index": n, "length": LENGTH, "tasks": [TASK]}
                | {f"data/{key}": value for key, value in place.items()}
                | {f"videos/{CAMERA}/{key}": value for key, value in (place | times).items()}
            )
    save_table(root / "meta/episodes/chunk-0/file-0.parquet", listed)


def videos(root, names):
    save_video(video := root / ".video.mp4", [0])
    for n, name in enumerate(names):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(video.read_bytes() + padding(n))


def plain(root, count, endings=("",)):
    stems = (f"task{n % 10}/ep{n}_{'success' if n % 3 else 'failure'}" for n in range(count))
    videos(root, [f"{stem}{ending}.mp4" for stem in stems for ending in endings])


def side_file(root, count):
    videos(root, [f"{n}.mp4" for n in range(count)])
    episodes = [{"episode_id": n, "success": bool(n % 3)} for n in range(count)]
    (root / "trajectory.json").write_text(json.dumps({"episodes": episodes}))


def manifest(suffix):
    def write(root, count):
        path = root / f"cases.{suffix}"
        rows = [{"case_id": f"c{n}", "task": TASK, "progress": "[0, 1]"} for n in range(count)]
        lines = [[*rows[0]], *([*row.values()] for row in rows)]
        if suffix == "parquet":
            save_table(path, rows)
        elif suffix == "xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for number, line in enumerate(lines):
                    sheet.write_row(number, 0, line)
        else:
            path.write_text(
                json.dumps(rows) if suffix == "json" else "\n".join(map(";".join, lines))
            )
        return path

    return write


FORMATS = {
    **{suffix: manifest(suffix) for suffix in ("csv", "xlsx", "parquet", "json")},
    **{write.__name__: write for write in (hdf5, aloha, rlds, lerobot_v2, lerobot_v3)},
    "lerobot_pictures": lambda root, count: lerobot_v3(root, count, "image"),
    **{write.__name__: write for write in (plain, side_file)},
    "two_views": lambda root, count: plain(root, count, ("_front", "_wrist")),
}


class Unseeing(BasePRMAdapter):
    def case_inputs(self, case):
        return CaseInputs()

    def predict(self, case, output_dir):
        raise AssertionError("a dry run judges nothing")


def cpu_seconds(name, count, judge):
    root = Path(tempfile.mkdtemp())
    try:
        (folder := root / "policy").mkdir()
        source = FORMATS[name](folder, count) or folder

        def dry_run():
            options = {"instruction": TASK, "run_root": root / "run", "cache": False}
            found = prm_judge.check(source, prm=judge, **options)
            assert len(found.cases) == count and not found.problems, found.problems[:1]

        return measure(dry_run).cpu
    finally:
        shutil.rmtree(root)


def seconds_at(commit, name, arguments):
    with tempfile.TemporaryDirectory() as copy:
        archive = subprocess.check_output(["git", "archive", commit])
        subprocess.run(["tar", "-x", "-C", copy], input=archive, check=True)
        path = os.pathsep.join(map(str, Path(copy).glob("**/src")))
        command = [sys.executable, "-m", __spec__.name, "--formats", name]
        command += ["--episodes", str(arguments.episodes), *["--no-frames"] * arguments.no_frames]
        table = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)
    return float(table.split()[-2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=[*FORMATS])
    parser.add_argument("--no-frames", action="store_true")
    parser.add_argument("--baseline", metavar="COMMIT")
    arguments = parser.parse_args()
    logging.disable()
    judge, many = Unseeing() if arguments.no_frames else "recorded", arguments.episodes
    print(f"{'Format':18}{many // 10:>10,}{many:>10,}  Ratio for each episode (CPU seconds)")
    for name in arguments.formats:
        _, few, all_ = (cpu_seconds(name, count, judge) for count in (2, many // 10, many))
        row = f"{name:18}{few:10.2f}{all_:10.2f}  {all_ / few / 10:.2f}"
        if commit := arguments.baseline:
            row += f"  {all_ / seconds_at(commit, name, arguments):.2f} times {commit}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
