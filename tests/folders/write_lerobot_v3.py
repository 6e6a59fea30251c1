"""Have the `lerobot` package write the synthetic v3.0 dataset in `lerobot_v3/`.

From the repository root, in an environment with lerobot 0.4.4, pytest and imageio-ffmpeg:

    HF_HUB_OFFLINE=1 python -m tests.folders.write_lerobot_v3

Each frame shows its number in the dataset, plus `WRIST_OFFSET` on the wrist camera. The wrist's
frames also carry noise, so its files fill sooner and its offsets differ from the front camera's.
"""

import shutil
from pathlib import Path

import numpy as np

from tests.support import numbered_frames

ROOT = Path(__file__).with_name("lerobot_v3")
WRIST_OFFSET = 500
# Length, instruction, and the frames on which `next.success` is set.
EPISODES = [
    (11, "put the cube in the bowl", [10]),
    (14, "put the cube in the bowl", []),
    (7, "open the drawer", [3, 4]),
    (13, "open the drawer", []),
    (17, "put the cube in the bowl", [15, 16]),
    (10, "open the drawer", []),
]


def main():
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    camera = {"dtype": "video", "shape": (96, 160, 3), "names": ["height", "width", "channels"]}
    flag = {"dtype": "bool", "shape": (1,), "names": None}
    features = {
        "observation.images.wrist": camera,
        "observation.images.front": dict(camera),
        "next.success": flag,
        "next.done": flag,
    }
    shutil.rmtree(ROOT, ignore_errors=True)
    dataset = LeRobotDataset.create("local/numbered", 30, features, ROOT, video_backend="pyav")
    dataset.meta.update_chunk_settings(chunks_size=2, video_files_size_in_mb=0.008)
    noise, first = np.random.default_rng(0), 0
    for length, task, successes in EPISODES:
        numbers = np.arange(first, first + length)
        front, wrist = numbered_frames(numbers), numbered_frames(numbers + WRIST_OFFSET)
        wrist[:, 80:, :16] = noise.integers(0, 256, (length, 16, 16, 1))
        for index in range(length):
            dataset.add_frame(
                {
                    "observation.images.wrist": wrist[index],
                    "observation.images.front": front[index],
                    "next.success": np.array([index in successes]),
                    "next.done": np.array([index == length - 1]),
                    "task": task,
                }
            )
        dataset.save_episode(parallel_encoding=False)
        first += length
    dataset.finalize()


if __name__ == "__main__":
    main()
