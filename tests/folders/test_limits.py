"""Small files that claim a huge shape, each read in a process of capped memory and time."""

import io
import json
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import h5py
import numpy as np
import pyarrow as pa
import pytest
from numpy.lib import format as npy
from pyarrow import parquet

from tests.folders.scenes import CAMERA, TASK, encoded, slide
from tests.folders.test_as_it_lies import write_scores
from tests.folders.test_datasets import MISSED, field, hdf5, lerobot, record, rlds
from tests.folders.test_lerobot import EPISODES_FILE
from tests.folders.write_lerobot_v3 import ROOT
from tests.support import REPOSITORY

# The imports come first, so that the caps apply to the reading alone. A busy machine slows even
# the CPU's clock, so that cap is ten times what a refusal may take.
DRY_RUN = """
import json, re, resource, sys, time
import h5py, pyarrow.compute, pyarrow.parquet
import prm_judge
from tests.folders.frame_judge import FrameJudge

def size(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

source, options = json.loads(sys.argv[1])
resource.setrlimit(resource.RLIMIT_DATA, (size("VmData") + 2**31,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + 20,) * 2)
try:
    found = prm_judge.check(source, prm=FrameJudge(), cache=False, **options)
    said = [warning.message for warning in found.warnings] + found.problems
    said += [problem for one in found.cases for problem in one.problems]
    sound = sum(not one.problems for one in found.cases)
except prm_judge.PrmJudgeError as error:
    said, sound = [str(error)], 0
print(json.dumps([" ".join(said), sound, size("VmHWM")]))
"""


@pytest.fixture
def refused(tmp_path_factory):
    def refused(source, **options):
        """How many rollouts are left to judge, once it has said that a limit was passed."""
        options |= {"instruction": TASK, "run_root": str(tmp_path_factory.mktemp("dry"))}
        command = [sys.executable, "-c", DRY_RUN, json.dumps([str(source), options])]
        done = subprocess.run(command, capture_output=True, text=True, cwd=REPOSITORY, timeout=300)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        said, sound, memory = json.loads(done.stdout.splitlines()[-1])
        assert "limit" in said and memory < 2**30, (said, memory)
        return sound

    return refused


def huge_png(side=13_000):
    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes((1 + side // 8) * side))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("obs/front_image", (4, 60_000, 60_000, 3), "u1"),
        ("obs/front_image", (10**9, 8, 8, 3), "u1"),
        ("obs/front_image", (10**5, 4000, 4000, 3), "f4"),  # each within its limit
        ("obs/front_image", (4, 10**10), "u1"),
        ("success", (10**10,), "?"),
        ("rewards", (10**5, 10**5), "f8"),
        ("instruction", (10**10,), "S99"),
    ],
)
def test_an_hdf5_dataset(tmp_path, refused, name, shape, dtype):
    with h5py.File(path := hdf5(tmp_path, [{}] * 3), "a") as file:
        file["data/demo_1"].pop(name, None)
        file["data/demo_1"].create_dataset(name, shape, dtype, chunks=True)
    assert refused(path) == 2


@pytest.mark.slow
def test_hdf5_groups_that_link_to_each_other(tmp_path, refused):
    with h5py.File(path := hdf5(tmp_path, [{}] * 3), "a") as file:
        for n in range(30):
            file[f"data/demo_1/again{n}"] = file["data/demo_1"]
    assert refused(path) == 2


def one_long_list():
    return pa.ListArray.from_arrays([0, 10**8], pa.repeat(pa.scalar(False), 10**8))


@pytest.mark.slow
@pytest.mark.parametrize(
    "columns",
    [
        lambda: {"episode_index": [1], "next.success": one_long_list()},
        lambda: {"episode_index": np.ones(20_000_000, np.int8)},
    ],
    ids=["list", "rows"],
)
def test_lerobots_table_of_frames(tmp_path, refused, columns):
    root = lerobot(tmp_path, [{}] * 3)
    parquet.write_table(pa.table(columns()), root / "data/chunk-000/episode_000001.parquet")
    assert refused(root) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "columns",
    [
        lambda: {"episode_index": np.ones(20_000_000, np.int8)},
        lambda: {"tasks": pa.DictionaryArray.from_arrays(np.zeros(10**5, "i4"), ["x" * 10**6])},
    ],
    ids=["rows", "text"],
)
def test_lerobots_list_of_episodes(tmp_path, refused, columns):
    root = shutil.copytree(ROOT, tmp_path / "a")
    file = (root / EPISODES_FILE).with_name("file-001.parquet")
    parquet.write_table(pa.table(columns()), file, store_schema=False)
    assert refused(root, check_recordings=False, limit=1) == 1


@pytest.mark.slow
def test_lerobots_scores(tmp_path, refused):
    write_scores(root := shutil.copytree(ROOT, tmp_path / "a"), {"progress": {}})
    names = ["index", "episode_index", "frame_index", "progress"]
    table = pa.table(dict.fromkeys(names, np.zeros(20_000_000, np.int8)))
    parquet.write_table(table, root / "scores/sarm.parquet")
    assert refused(root, scores="sarm") == 0


@pytest.mark.slow
@pytest.mark.parametrize("picture", [huge_png, lambda: bytes(2**26)], ids=["pixels", "bytes"])
def test_a_picture_inside_parquet(tmp_path, refused, picture):
    root = lerobot(tmp_path, [{}] * 3)
    table = pa.table({"episode_index": [1], CAMERA: [picture()]})
    parquet.write_table(table, root / "data/chunk-000/episode_000001.parquet", compression="zstd")
    assert refused(root) == 2


@pytest.mark.slow
def test_pngs(tmp_path, refused):
    for name, pictures in {"a": [huge_png()] * 3, "b": [*map(encoded, slide(0, 3))]}.items():
        (tmp_path / name).mkdir()
        for n, picture in enumerate(pictures):
            (tmp_path / name / f"{n}.png").write_bytes(picture)
    assert refused(tmp_path) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "is_fortran"),
    [
        ("a.npy", (4, 60_000, 60_000, 3), False),
        ("a.npz", (10**9, 8, 8, 3), False),
        ("a.npz", (10**5, 1000, 1000, 3), True),
    ],
)
def test_arrays(tmp_path, refused, name, shape, is_fortran):
    np.save(tmp_path / "b.npy", slide())
    about = {"descr": "|u1", "fortran_order": is_fortran, "shape": shape}
    npy.write_array_header_1_0(header := io.BytesIO(), about)
    if name.endswith(".npy"):
        (tmp_path / name).write_bytes(header.getvalue())
    else:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("arr_0.npy", header.getvalue())
    assert refused(tmp_path) == 1


def many_empty_frames():
    values = field(1, field(1, encoded(slide()[0])) + field(1, b"") * 10**7)
    data = field(1, field(1, field(1, b"steps/observation/image") + field(2, values)))
    return len(data).to_bytes(8, "little") + bytes(4) + data + bytes(4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        many_empty_frames,
        lambda: record({"steps/observation/image": [huge_png()]}),
        lambda: record({"steps/success": MISSED * 10**5}),
        lambda: ((1).to_bytes(8, "little") + bytes(9)) * 10**6,
    ],
    ids=["frames", "pixels", "numbers", "records"],
)
def test_tfrecord(tmp_path, refused, content):
    (tmp_path / "a-train.tfrecord-00001-of-00002").write_bytes(content())
    assert refused(rlds(tmp_path, [{}] * 2)) == 2
