"""A case's own files. They name no case or folder, as the cache may restore them for another."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from prm_judge.files import atomic_path, write_json
from prm_judge.frames import Frame
from prm_judge_dopamine._curves import Reading
from prm_judge_dopamine._episode import GOAL, ImageKey, Pair


def keeping_frames(
    images: Iterable[tuple[ImageKey, Frame]], output_dir: Path
) -> Iterator[tuple[ImageKey, Frame]]:
    for key, frame in images:
        with atomic_path(output_dir / _image_path(key)) as temporary:
            Image.fromarray(frame).save(temporary, compress_level=1)
        yield key, frame


def write_samples(pairs: Iterable[Pair], task: str, output_dir: Path) -> None:
    write_json(output_dir / "sample.json", [_sample(pair, task) for pair in pairs])


def write_predictions(readings: Iterable[Reading], task: str, output_dir: Path) -> Path:
    path = output_dir / "pred_vllm.json"
    rows = [
        _sample(r.pair, task) | {"pred": r.reply, "hop": r.hop, "progress": r.progress}
        for r in readings
    ]
    write_json(path, rows)
    return path


def _sample(pair: Pair, task: str) -> dict[str, Any]:
    return {
        "id": f"{pair.mode}-{pair.frame:06d}",
        "mode": pair.mode,
        "frame_index": pair.frame,
        "task": task,
        "image": [_image_path(key) for key in pair.slots],
    }


def _image_path(key: ImageKey) -> str:
    return ".cache/goal.png" if key == GOAL else f".cache/{key.view}/frame_{key.frame:06d}.png"
