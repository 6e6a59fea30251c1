"""Small episodes in which a block slides across a table, and datasets that hold them."""

import io
import json

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from tests.support import encode_video, write_jsonl

CAMERA = "observation.images.top"
TASK = "put the cube in the bowl"


def slide(seed=0, length=20):
    frames = np.full((length, 96, 128, 3), (150, 130, 100), np.uint8)
    frames[:, :20] = 60
    top = 30 + seed % 8
    for frame, left in zip(frames, np.linspace(4, 96, length).astype(int), strict=True):
        frame[top : top + 24, left : left + 24] = (220, 30 + 9 * seed % 200, 30)
    return frames


def uncut(trials):
    """Each 90 frames: a rest, the slide from frame 20 to 50, another rest, and the way back."""
    there = slide(length=30)
    one = [there[:1].repeat(20, 0), there, there[-1:].repeat(10, 0), there[::-1]]
    return np.concatenate(one * trials)


def encoded(frame, kind="JPEG"):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, kind)
    return buffer.getvalue()


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows), path)


def write_info(root, **info):
    (root / "meta").mkdir(parents=True, exist_ok=True)
    info = {"fps": 10, "features": {CAMERA: {"dtype": "video"}}, **info}
    (root / "meta/info.json").write_text(json.dumps(info))


def lerobot_v2(root, videos, tasks=(TASK,), listed_as=None, **info):
    templates = {
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/"
        "episode_{episode_index:06d}.mp4",
    }
    write_info(root, codebase_version="v2.1", **templates | info)
    texts = [{"task_index": i, "task": task} for i, task in enumerate(tasks)]
    write_jsonl(root / "meta/tasks.jsonl", texts)
    episodes = []
    for i, video in enumerate(videos):
        task = i % len(tasks)
        episodes.append({"episode_index": i, "tasks": [listed_as or tasks[task]], "length": 20})
        rows = [{"episode_index": i, "task_index": task}] * 20
        write_table(root / f"data/chunk-000/episode_{i:06d}.parquet", rows)
        encode_video(root / f"videos/chunk-000/{CAMERA}/episode_{i:06d}.mp4", video)
    write_jsonl(root / "meta/episodes.jsonl", episodes)
    return root
