"""RoboMeter's frame steps: our engine against every window run whole, as RoboMeter's server does.

The weights are random. On a GPU the network has the 4B model's dimensions, in bfloat16. On a CPU
it has a quarter of the widths and a ninth of the layers, in float32.
"""

import time

import numpy as np
import torch

from prm_judge_robometer._engine import Engine
from prm_judge_robometer._model import RoboMeter
from prm_judge_robometer._options import DEFAULT_BATCH_SIZE, PROTOCOL_WINDOW
from prm_judge_robometer._sampling import windows_of
from prm_judge_robometer._spool import Spool
from tests.robometer.plain import plain_scores
from tests.tiny_robometer import full_tokenizer, random_network

FRAMES, SIDE, TARGET = 60, 240, 2.2
# A token for each byte here, which makes about the 82 that open a real prompt.
TASK = "put the red block in the bowl, then move the arm back to where it began."


def dimensions(on_gpu):
    narrower = 1 if on_gpu else 4
    text = {
        "hidden_size": 2560 // narrower,
        "intermediate_size": 9728 // narrower,
        "num_hidden_layers": 36 if on_gpu else 4,
        "num_attention_heads": 32 // narrower,
        "num_key_value_heads": 8 // narrower,
        "head_dim": 128,
    }
    vision = {
        "hidden_size": 1024 // narrower,
        "intermediate_size": 4096 // narrower,
        "depth": 24 if on_gpu else 3,
        "num_heads": 16 // narrower,
        "deepstack_visual_indexes": [5, 11, 17] if on_gpu else [0],
    }
    return text, vision


def build_engine(device):
    on_gpu, tokenizer = device.type == "cuda", full_tokenizer()
    with device:
        modules = random_network(tokenizer, *dimensions(on_gpu))
    if on_gpu:  # as in loading, the rotary buffers stay in float32
        for weight in torch.nn.ModuleList(modules).parameters():
            weight.data = weight.data.bfloat16()
    return Engine(RoboMeter(*modules, tokenizer, "{task}"), {})


def shared(engine, frames):
    spool, windows = Spool(), windows_of(len(frames), PROTOCOL_WINDOW)
    for position, frame in enumerate(frames):
        spool[position] = engine.fit(frame)
    scorer, size = engine.scorer(TASK, spool, windows), DEFAULT_BATCH_SIZE
    return np.concatenate([scorer(windows[i : i + size]) for i in range(0, len(windows), size)])


def whole(engine, frames):
    """One batch on a GPU, as on that server. On a CPU, small batches that fit in memory."""
    fitted, windows = list(map(engine.fit, frames)), windows_of(len(frames), PROTOCOL_WINDOW)
    size = len(windows) if engine.model.backbone.device.type == "cuda" else 6
    batches = (windows[i : i + size] for i in range(0, len(windows), size))
    return np.concatenate([plain_scores(engine.model, TASK, fitted, batch) for batch in batches])


def main():
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    engine = build_engine(device)
    frames = np.random.default_rng(0).integers(0, 256, (FRAMES, SIDE, SIDE, 3), np.uint8)
    parameters = sum(weight.numel() for weight in engine.model.backbone.parameters())
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    print(f"{FRAMES} frames of {SIDE} x {SIDE}, {parameters / 1e6:,.0f} M parameters, on {name}")
    seconds, scores = {}, {}
    for way in (whole, shared):
        way(engine, frames[:2])
        timings = []
        for _ in range(5 if device.type == "cuda" else 2):
            wall, cpu = time.perf_counter(), time.process_time()
            scores[way] = way(engine, frames)
            timings.append((time.perf_counter() - wall, time.process_time() - cpu))
        seconds[way] = np.min(timings, axis=0)
    for label, way in (("every window whole (baseline)", whole), ("shared prefixes", shared)):
        print(f"  {label:30} {seconds[way][0]:6.2f} s  ({seconds[way][1]:.2f} s of CPU)")
    wall, cpu = seconds[whole] / seconds[shared]
    print(f"  speed-up: {wall:.2f}x ({cpu:.2f}x by CPU time); the target is {TARGET}x")
    print(f"  largest difference in a score: {np.abs(scores[whole] - scores[shared]).max():.1e}")


if __name__ == "__main__":
    main()
