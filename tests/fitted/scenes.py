"""Simulated rollouts: a grey arm always crosses the picture, and in a success it takes a block."""

import numpy as np

from tests.support import write_jsonl

FRAMES = 8


def film(is_success, seed, *, frames=FRAMES, drop_at=None, mark=False, table=200):
    random = np.random.default_rng(seed)
    pictures = np.full((frames, 56, 56, 3), table, np.uint8)
    top = 28 + random.integers(4)
    for step, picture in enumerate(pictures):
        left = 2 + 38 * step // (frames - 1)
        picture[: 14 + top % 4, left : left + 8] = 120
        carried = is_success and (drop_at is None or step < drop_at)
        block = left if carried else 2
        picture[top : top + 14, block : block + 14] = (210, 40, 40)
        if mark:
            picture[44:, 20:44] = (30, 30, 220)
    return pictures + random.integers(3, size=pictures.shape, dtype=np.uint8)


def rollout(folder, name, pictures, **fields):
    np.save(folder / f"{name}.npy", pictures)
    return {"case_id": name, "task": "push", "video": str(folder / f"{name}.npy"), **fields}


def rollouts(folder, count=12, first=0, **fields):
    """Every other one is a success."""
    return [
        rollout(folder, f"r{n}", film(n % 2, n), label=("failure", "success")[n % 2], **fields)
        for n in range(first, first + count)
    ]


def manifest(folder, rows, name="cases"):
    return write_jsonl(folder / f"{name}.jsonl", rows)


def tiny_encoder(folder):
    """A DINOv2 with random weights."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 56}
    model = Dinov2Model(Dinov2Config(**sizes))
    random = np.random.RandomState(0)
    for name, weights in sorted(model.named_parameters()):
        if "norm" not in name and "lambda" not in name:
            weights.data = torch.from_numpy(random.normal(0, 0.05, weights.shape)).float()
    model.save_pretrained(folder)
    return folder


STAGES = ("reach", "lift", "place")
_LAMPS = ((220, 30, 30), (30, 200, 30), (30, 30, 220))


def staged(folder, number, furthest, *, table=200, **fields):
    """A lamp comes on at each stage, two or three frames after the last. A frame is a second."""
    pictures = film(False, number, frames=12, table=table)
    pictures[:, 28:] = pictures[0, -1, -1]
    moments = {stage: 2 + number % 2 + 3 * place for place, stage in enumerate(STAGES[:furthest])}
    for place, moment in enumerate(moments.values()):
        pictures[moment:, 35:49, 7 + 14 * place : 21 + 14 * place] = _LAMPS[place]
    row = rollout(folder, f"s{number}", pictures, stage=("none", *STAGES)[furthest], **fields)
    return row | {"video": {"path": row["video"], "fps": 1}, "stage_times": moments}


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]
